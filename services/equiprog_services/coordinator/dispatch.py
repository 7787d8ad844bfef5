"""The queue runner: it sends every submitted study's jobs, and records how each one ends."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count, permutations

from equiprog.errors import RunError
from equiprog.pipeline.jobs import WORK_VERSION, Service
from equiprog.pipeline.schedule import WorkerCapacity
from equiprog.store import records
from equiprog.store.artifacts import DamagedResult
from equiprog.store.records import DamagedRecord, NewerFormat
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.coordinator.tracker import Tracker
from equiprog_services.coordinator.uploads import UploadWatch
from equiprog_services.worker.app import celery_app, send
from equiprog_services.worker.ledger import FailedAttempt, Ledger
from equiprog_services.worker.logs import log, log_failure
from equiprog_services.worker.messages import QUEUES, Delivery, JobMessage, JobOutcome, Queue, new_id
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings

# One running and two queued: a worker never waits, and a new study never waits for long.
# A bundle is not queued, since it would keep its many models from the workers that are free.
SENT_PER_WORKER, SENT_PER_GPU = 3, 1
TRAIN_QUEUES: tuple[Queue, Queue] = "train", "gpu"
DIED = "Its process died, most likely for lack of memory."
KEEPS_DAMAGING = "Its stored result was damaged each time. Check the store's disks."


class InFlightJobs:
    def __init__(self, grace_seconds: float) -> None:
        """`grace_seconds` covers the moment when a job has left its queue and is not yet leased."""
        self.deliveries: dict[str, Delivery] = {}
        self.count: Counter[Queue] = Counter()
        self._grace_seconds = grace_seconds
        self._lost_after: dict[str, float] = {}

    def add(self, delivery: Delivery) -> None:
        if delivery.id not in self.deliveries:
            self.deliveries[delivery.id] = delivery
            self._lost_after[delivery.id] = time.monotonic() + self._grace_seconds
            self.count[delivery.queue] += 1

    def remove(self, delivery: Delivery) -> None:
        del self.deliveries[delivery.id], self._lost_after[delivery.id]
        self.count[delivery.queue] -= 1

    def lost(self, redis_state: RedisState) -> list[Delivery]:
        """Those that are neither queued nor leased."""
        deliveries, now = list(self.deliveries.values()), time.monotonic()
        queued, leased = redis_state.queued(deliveries), redis_state.leased(deliveries)
        # A job that was seen leased gets no grace.
        self._lost_after |= dict.fromkeys(leased, now) | dict.fromkeys(queued, now + self._grace_seconds)
        return [delivery for delivery in deliveries if now > self._lost_after[delivery.id]]


class Dispatcher:
    """Any step may be cut short by an outage, so each reads all that it needs before it changes anything."""

    def __init__(self, settings: ServiceSettings, redis_state: RedisState) -> None:
        self._settings, self._redis, self._app = settings, redis_state, celery_app(settings)
        self._ledger = Ledger(settings.store(timeout=settings.lease_seconds / 3))
        self._planner, self._turn = ThreadPoolExecutor(1), count(1)
        self._workers: Counter[Queue] = Counter()
        self._narrowest = 1
        self.reset()

    def reset(self) -> None:
        """Forget everything, so that the next scan rebuilds it from the store."""
        self._trackers: dict[str, Tracker] = {}
        self.in_flight = InFlightJobs(grace_seconds=2 * self._settings.heartbeat_seconds)
        self._uploads = UploadWatch(self._ledger, self._redis, self._settings.lease_seconds)
        self._next_scan = 0.0

    def handle_events(self, events: list[JobOutcome | None]) -> None:
        """An event is a job's outcome, or None if a study changed. The cost depends on the events, not the plans."""
        if None in events:
            self._next_scan = 0
        for outcome in filter(None, events):
            if delivery := self.in_flight.deliveries.get(outcome.delivery_id):
                self._record_outcome(delivery, outcome)
        if time.monotonic() >= self._next_scan:
            self._scan()
        for study, tracker in list(self._trackers.items()):
            if tracker.awaits_plan:
                self._plan(study, tracker)
            if tracker.finished:
                self._publish_status(study, tracker)
        for queue in QUEUES:
            self._dispatch(queue)

    def tick(self, lost: list[Delivery]) -> None:
        """Find what sends no event: workers that came, went or died."""
        workers = [worker for worker in self._redis.workers() if worker.version == WORK_VERSION]
        self._workers = Counter(worker.queue for worker in workers)
        self._narrowest = min(filter(None, (worker.narrowest_bundle for worker in workers)), default=1)
        for queue, other in permutations(TRAIN_QUEUES):
            if self.in_flight.count[queue] and self._workers[other] and not self._workers[queue]:
                # Its jobs are then found lost, and batched again for the workers that there are.
                self._redis.purge(queue)
        for delivery in lost:
            if delivery.id in self.in_flight.deliveries:
                self._record_outcome(delivery, self._redis.unfinished_outcome(delivery))
        for study, tracker in list(self._trackers.items()):
            tracker.most_workers = max(tracker.most_workers, sum(self._workers[queue] for queue in TRAIN_QUEUES))
            self._publish_status(study, tracker)
        self._uploads.cancel_abandoned()

    def _scan(self) -> None:
        active = self._ledger.active()
        for study in self._trackers.keys() - active:
            log.info("study=%s is cancelled", study)
            del self._trackers[study]
        for study in active:
            if study not in self._trackers:
                try:
                    self._start_tracking(study)
                except NewerFormat:
                    log.error("study=%s was submitted by a later version, and waits for its coordinator", study)
                except DamagedRecord as error:
                    log.error("study=%s cannot run: %s", study, error)
                    self._ledger.retire(study)
        self._next_scan = time.monotonic() + self._settings.lease_seconds

    def _start_tracking(self, study: str) -> None:
        if self._ledger.has_ended(study) or not (submission := self._ledger.submission(study)):
            self._ledger.retire(study)
            return
        # Attempts are read before results, so a job that ends in between is found among the one or the other.
        attempts, tracker = self._ledger.open_attempts(study), Tracker(submission, self._ledger)
        for delivery in attempts:
            self.in_flight.add(delivery)
        self._trackers[study] = tracker
        log.info("study=%s is being tracked", study)
        self._hold(list(self.in_flight.deliveries.values()), [study])

    def _plan(self, study: str, tracker: Tracker) -> None:
        future = tracker.plan_future
        if not future:
            tracker.plan_future = self._planner.submit(tracker.make_plan)
            tracker.plan_future.add_done_callback(lambda _: self._redis.wake_coordinator())
        elif future.done():
            tracker.plan_future = None
            try:
                tracker.set_plan(*future.result())
            except StoreUnreachable:
                raise
            except DamagedResult as error:
                self._make_again([error.key], tracker)
            except Exception as error:
                tracker.abort("planning", log_failure(f"study={study} planning", error))
            self._hold(list(self.in_flight.deliveries.values()), [study])

    def _hold(self, deliveries: list[Delivery], studies: list[str]) -> None:
        """Studies of one cohort have results in common, and each is made once."""
        shared = []
        for study in studies:
            schedule = self._trackers[study].schedule
            for delivery in deliveries:
                schedule.hold(delivery.keys)
                if study != delivery.study and any(map(schedule.lacks, delivery.keys)):
                    shared.append((delivery, study))
        for delivery, study in shared:
            self._redis.share(delivery, study)

    def _dispatch(self, queue: Queue) -> None:
        service: Service = "train" if queue == "gpu" else queue
        for_gpu = queue == "gpu"
        gpus = self._workers["gpu"] if service == "train" else 0
        capacity = WorkerCapacity(self._workers[service], gpus, self._narrowest)
        while self.in_flight.count[queue] < (SENT_PER_GPU if for_gpu else SENT_PER_WORKER) * self._workers[queue]:
            ready = [study for study, tracker in self._trackers.items() if tracker.schedule.ready(service)]
            if not ready:
                return
            study = min(ready, key=lambda study: self._trackers[study].last_turn[queue])
            self._trackers[study].last_turn[queue] = next(self._turn)
            if job := capacity.take(self._trackers[study].schedule, service, for_gpu):
                message = JobMessage(id=new_id(), study=study, job=job, for_gpu=for_gpu)
                delivery = message.delivery()
                self.in_flight.add(delivery)
                self._hold([delivery], list(self._trackers))
                send(self._app, self._redis.queue_name(queue), message)

    def _record_outcome(self, delivery: Delivery, outcome: JobOutcome | None) -> None:
        done, owner = bool(outcome and outcome.done), self._trackers.get(delivery.study)
        missing = [] if done else [key for key in delivery.keys if not self._ledger.store.has(key)]
        if outcome and outcome.damaged:
            self._make_again(outcome.damaged, owner)
        if not done:
            died = not outcome and self._ledger.was_attempted(delivery)
            cause = DIED if died else outcome and outcome.cause
            if cause and missing and owner and delivery.bundle:
                # It is not known which model failed. Bundles halve until the cores take over, which can tell.
                owner.schedule.halve_bundles(len(delivery.keys))
                log.warning("%s failed as a bundle of %d, so bundles are halved", delivery, len(delivery.keys))
            elif cause and missing and owner:
                # Results are made in order, so the first that is missing is the one to blame.
                self._count_failure(owner, FailedAttempt(delivery_id=delivery.id, key=missing[0], cause=cause))
                log.warning("%s used an attempt%s", delivery, ": its process died" if died else "")
            self._ledger.close_attempt(delivery)
        if owner and outcome:
            owner.seconds[delivery.service] += outcome.seconds
            owner.devices |= {outcome.device} - {""}
        self.in_flight.remove(delivery)
        stored = [key for key in delivery.keys if key not in missing]
        for tracker in self._trackers.values():
            tracker.record(stored, missing)

    def _make_again(self, keys: Sequence[str], finder: Tracker | None) -> None:
        """These results are damaged or missing. Only the coordinator removes them, so each counts once."""
        for key in filter(self._ledger.store.has, keys):
            log.warning("%s is damaged, and will be made again", key)
            if finder:
                self._count_failure(finder, FailedAttempt(delivery_id=new_id(), key=key, cause=KEEPS_DAMAGING))
            self._ledger.store.delete(key)
        for study, tracker in self._trackers.items():
            if any(tracker.may_need(key) and not tracker.schedule.lacks(key) for key in keys):
                tracker.start_over()
                self._hold(list(self.in_flight.deliveries.values()), [study])

    def _count_failure(self, tracker: Tracker, failure: FailedAttempt) -> None:
        try:
            self._ledger.add_failure(tracker.submission.id, failure)
        except StoreUnreachable:
            raise
        except RunError:
            pass  # The store is full. The count in memory still ends the study.
        tracker.count_failure(failure)

    def _publish_status(self, study: str, tracker: Tracker) -> None:
        in_flight = self.in_flight.deliveries.values()
        running = {delivery.service for delivery in in_flight if any(map(tracker.schedule.lacks, delivery.keys))}
        status = tracker.status(running)
        if status.ended:
            try:
                self._ledger.end(study, tracker.ending(status))
            except StoreUnreachable:
                raise
            except DamagedResult as error:
                self._make_again([error.key], tracker)
                status = tracker.status(set())
            except (RunError, KeyError) as error:
                tracker.abort("recording the study's end", str(error))
                status = tracker.status(running)
            else:
                log.info("study=%s is %s", study, status.state)
                del self._trackers[study]
        self._redis.set_status(study, records.dump(status))
