"""The queue runner: it sends every submitted study's jobs, and records how each one ends."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

from equiprog.errors import RunError
from equiprog.pipeline.jobs import SERVICES, WORK_VERSION, Service, result_keys
from equiprog.pipeline.schedule import WorkerCapacity
from equiprog.store import records
from equiprog.store.artifacts import DamagedResult
from equiprog.store.records import DamagedRecord, NewerFormat
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.coordinator.in_flight import InFlightJobs
from equiprog_services.coordinator.metrics import Metrics
from equiprog_services.coordinator.tracker import DIED, Tracker
from equiprog_services.coordinator.uploads import UploadWatch
from equiprog_services.worker.app import celery_app, send
from equiprog_services.worker.ledger import FailedAttempt, Ledger
from equiprog_services.worker.logs import log, log_failure
from equiprog_services.worker.messages import (
    GPU_QUEUE,
    LONG_JOB,
    SLOW_JOB,
    Delivery,
    JobMessage,
    JobOutcome,
    Queue,
    new_id,
    queue_of,
)
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings

TRAIN_QUEUES = queue_of("train"), GPU_QUEUE
LARGE_STUDY = 60  # estimated seconds on one core
KEEPS_DAMAGING = "Its stored result was damaged each time. Check the store's disks."


class Dispatcher:
    """Any step may be cut short by an outage, so each reads all that it needs before it changes anything."""

    def __init__(self, settings: ServiceSettings, redis_state: RedisState) -> None:
        self._settings, self._redis, self._app = settings, redis_state, celery_app(settings)
        self._ledger = Ledger(settings.store(timeout=settings.lease_seconds / 3))
        self._planner, self.metrics = ThreadPoolExecutor(1), Metrics()
        self._workers: Counter[Queue] = Counter()
        self._narrowest = 1
        self.reset()

    def reset(self) -> None:
        """Forget everything, so that the next scan rebuilds it from the store."""
        self._trackers: dict[str, Tracker] = {}
        self.in_flight = InFlightJobs(grace_seconds=2 * self._settings.heartbeat_seconds)
        self._uploads = UploadWatch(self._ledger, self._redis, self._settings.lease_seconds)
        self._next_scan = 0.0
        self._last_served: dict[Service, float] = dict.fromkeys(SERVICES, 0.0)
        self.metrics.update([], [], [])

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
        for service in SERVICES:
            self._dispatch(service)
        # GPUs are served last, so that the cores have work before bundles take most of it.
        self._dispatch("train", for_gpu=True)
        for service in SERVICES:
            self._dispatch(service, short=True)

    def tick(self, lost: list[Delivery]) -> None:
        """Find what sends no event: workers that came, went or died."""
        workers = [worker for worker in self._redis.workers(helpers=True) if worker.version == WORK_VERSION]
        self._workers = Counter(worker.queue for worker in workers)
        self._narrowest = min(filter(None, (worker.narrowest_bundle for worker in workers)), default=1)
        for queue, other in permutations(TRAIN_QUEUES):
            if self.in_flight.count[queue] and self._workers[other] and not self._workers[queue]:
                # Its jobs are then found lost, and batched again for the workers that there are.
                self._redis.purge(queue)
        for queue in (queue_of(service, short=True) for service in SERVICES):
            if self.in_flight.count[queue] and not self._workers[queue]:
                self._redis.purge(queue)
        for delivery in lost:
            if delivery.id in self.in_flight.deliveries:
                self._record_outcome(delivery, self._redis.unfinished_outcome(delivery))
        for study, tracker in list(self._trackers.items()):
            tracker.most_workers = max(tracker.most_workers, sum(self._workers[queue] for queue in TRAIN_QUEUES))
            self._publish_status(study, tracker)
        schedules = [tracker.schedule for tracker in self._trackers.values()]
        self.metrics.update(schedules, self.in_flight.deliveries.values(), workers)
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

    def _dispatch(self, service: Service, for_gpu: bool = False, short: bool = False) -> None:
        """The study that has had the least of this service's time goes next."""
        queue, gpus = queue_of(service, for_gpu, short), self._workers[GPU_QUEUE] if service == "train" else 0
        capacity = WorkerCapacity(self._workers[queue_of(service)], gpus, self._narrowest)
        while self.in_flight.has_room(queue, self._workers[queue]):
            ready = [study for study, tracker in self._trackers.items() if tracker.schedule.ready(service)]
            if short:
                ready = [study for study in ready if self._is_held_up(study, service)]
            if not ready:
                return
            study = min(ready, key=lambda study: self._trackers[study].served[service])
            tracker = self._trackers[study]
            job = capacity.take(tracker.schedule, service, for_gpu)
            if not job:
                return
            seconds = tracker.schedule.seconds(result_keys(job))
            if not short:
                # A study that was new or waiting has saved up no time.
                self._last_served[service] = max(self._last_served[service], tracker.served[service])
                tracker.served[service] = self._last_served[service] + seconds
            large = tracker.schedule.seconds_to_do > LARGE_STUDY
            message = JobMessage(
                id=new_id(), study=study, job=job, for_gpu=for_gpu, short=short, seconds=seconds, low_priority=large
            )
            delivery = message.delivery()
            self.in_flight.add(delivery)
            self._hold([delivery], list(self._trackers))
            needs_helper = seconds > LONG_JOB or (seconds >= SLOW_JOB and len(self._trackers) > 1)
            send(self._app, self._redis.queue_name(queue), message, needs_helper)

    def _is_held_up(self, study: str, service: Service) -> bool:
        """Its next job is short, and other studies have a slow one for each of the service's workers."""
        queues = TRAIN_QUEUES if service == "train" else [queue_of(service)]
        workers = sum(self._workers[queue] for queue in queues)
        held_up = sum(job.study != study for job in self.in_flight.slow(queues)) >= workers
        return held_up and self._trackers[study].schedule.next_seconds(service) <= LONG_JOB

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
            if cause and missing:
                self.metrics.count_failure(delivery, died)
        if owner and outcome:
            owner.schedule.time_job(delivery.keys, delivery.bundle, outcome.seconds)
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
