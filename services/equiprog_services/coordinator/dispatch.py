"""The queue runner: it sends every submitted study's jobs, and accounts for each one sent."""

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count, permutations

from redis import RedisError

from equiprog.errors import RunError
from equiprog.pipeline.capacity import WorkerCapacity
from equiprog.pipeline.jobs import WORK_VERSION, Service
from equiprog.store.versions import NewerFormat
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.coordinator.in_flight import InFlightJobs
from equiprog_services.coordinator.status import Ending
from equiprog_services.coordinator.tracker import Planning, Tracker
from equiprog_services.worker.app import celery_app, send
from equiprog_services.worker.ledger import FailedAttempt, Ledger
from equiprog_services.worker.logs import log, log_failure
from equiprog_services.worker.messages import LANES, Delivery, JobMessage, JobOutcome, Queue, new_id
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings

# One running and two queued: a worker never waits, and a new study never waits for long.
# A bundle is not queued, since it would keep its many models from the workers that are free.
SENT_PER_WORKER, SENT_PER_GPU = 3, 1
TRAIN_LANES: tuple[Queue, Queue] = "train", "gpu"
DIED = "Its process died without a word, most likely for lack of memory."


class Dispatcher:
    """Any step may be cut short by an outage, so each reads all that it needs before it changes anything."""

    def __init__(self, settings: ServiceSettings, board: RedisState) -> None:
        self._settings, self._board, self._app = settings, board, celery_app(settings)
        self._ledger = Ledger(settings.store(timeout=settings.lease_seconds / 3))
        self._planner, self._turn = ThreadPoolExecutor(1), count(1)
        self._workers: Counter[Queue] = Counter()
        self._narrowest = 1
        self.forget()

    def forget(self) -> None:
        """Rebuild everything from the store."""
        self._trackers: dict[str, Tracker] = {}
        self._plans: dict[str, Future[Planning]] = {}
        self._turns: dict[str, Counter[Queue]] = {}
        self._flights = InFlightJobs()
        self._next_scan = 0.0

    def hear(self, news: list[JobOutcome | None]) -> None:
        """Act on what has changed. The cost follows the news alone."""
        if None in news:
            self._next_scan = 0
        for outcome in filter(None, news):
            if ticket := self._flights.get(outcome.ticket):
                self._settle(ticket, outcome)
        if time.monotonic() >= self._next_scan:
            self._scan()
        for study, tracker in list(self._trackers.items()):
            if tracker.awaits_plan:
                self._plan(study, tracker)
            if tracker.finished:
                self._report(study, tracker)
        for lane in LANES:
            self._dispatch(lane)

    def find_lost(self) -> list[Delivery]:
        return self._flights.lost(self._board, 2 * self._settings.heartbeat_seconds)

    def tick(self, lost: list[Delivery]) -> None:
        """Find what no one announces: workers that came, went or died."""
        workers = [worker for worker in self._board.workers() if worker.version == WORK_VERSION]
        self._workers = Counter(worker.lane for worker in workers)
        self._narrowest = min(filter(None, (worker.narrowest_bundle for worker in workers)), default=1)
        for lane, other in permutations(TRAIN_LANES):
            if self._flights.count[lane] and self._workers[other] and not self._workers[lane]:
                # Its jobs are then found lost, and cut anew for the workers that there are.
                self._board.empty(lane)
        for ticket in lost:
            if self._flights.get(ticket.id):
                self._settle(ticket, self._board.setback(ticket))
        for study, tracker in list(self._trackers.items()):
            tracker.most_workers = max(tracker.most_workers, sum(self._workers[lane] for lane in TRAIN_LANES))
            self._report(study, tracker)

    def _scan(self) -> None:
        active = self._ledger.active()
        for study in self._trackers.keys() - active:
            log.info("study=%s is cancelled", study)
            self._drop(study)
        for study in active:
            if study not in self._trackers:
                try:
                    self._follow(study)
                except NewerFormat:
                    log.error("study=%s was submitted by a later version, and waits for its coordinator", study)
        self._next_scan = time.monotonic() + self._settings.lease_seconds

    def _follow(self, study: str) -> None:
        submission = self._ledger.submission(study)
        if not submission or self._ledger.ending(study, Ending):
            self._ledger.deactivate(study)
            return
        # Attempts are read before results, so a job that ends in between is found among the one or the other.
        attempts, tracker = self._ledger.open_attempts(study), Tracker(submission, self._ledger)
        for ticket in attempts:
            self._flights.add(ticket)
        self._trackers[study], self._turns[study] = tracker, Counter()
        log.info("study=%s is taken up", study)
        self._hold_flights(study)

    def _drop(self, study: str) -> None:
        del self._trackers[study], self._turns[study]
        self._plans.pop(study, None)

    def _plan(self, study: str, tracker: Tracker) -> None:
        if study not in self._plans:
            self._plans[study] = self._planner.submit(tracker.make_plan)
            self._plans[study].add_done_callback(self._wake)
        elif self._plans[study].done():
            try:
                tracker.adopt(self._plans.pop(study).result())
            except StoreUnreachable:
                raise
            except Exception as error:
                tracker.abort("planning", log_failure(f"study={study} planning", error))
            self._hold_flights(study)

    def _wake(self, _: object) -> None:
        # Without Redis, the next tick does.
        with suppress(RedisError):
            self._board.announce()

    def _hold_flights(self, study: str) -> None:
        self._hold(list(self._flights), [study])

    def _hold(self, tickets: list[Delivery], studies: list[str]) -> None:
        """Studies of one cohort have results in common, and each is made once."""
        shared = []
        for study in studies:
            schedule = self._trackers[study].schedule
            for ticket in tickets:
                schedule.hold(ticket.keys)
                if study != ticket.study and any(map(schedule.lacks, ticket.keys)):
                    shared.append((ticket, study))
        for ticket, study in shared:
            self._board.share(ticket, study)

    def _dispatch(self, lane: Queue) -> None:
        service: Service = "train" if lane == "gpu" else lane
        capacity = WorkerCapacity(
            self._workers[service], self._workers["gpu"] if service == "train" else 0, self._narrowest
        )
        for_gpu = lane == "gpu"
        while self._flights.count[lane] < (SENT_PER_GPU if for_gpu else SENT_PER_WORKER) * self._workers[lane]:
            ready = [study for study, tracker in self._trackers.items() if tracker.schedule.ready(service)]
            if not ready:
                return
            study = min(ready, key=lambda study: self._turns[study][lane])
            self._turns[study][lane] = next(self._turn)
            if job := capacity.take(self._trackers[study].schedule, service, for_gpu):
                order = JobMessage(id=new_id(), study=study, job=job, for_gpu=for_gpu)
                self._flights.add(ticket := order.ticket())
                self._hold([ticket], list(self._trackers))
                send(self._app, self._board.queue(lane), order)

    def _settle(self, ticket: Delivery, outcome: JobOutcome | None) -> None:
        done, owner = bool(outcome and outcome.done), self._trackers.get(ticket.study)
        undone = [] if done else [key for key in ticket.keys if not self._ledger.store.has(key)]
        if not done:
            cause = outcome.cause if outcome else DIED if self._ledger.was_attempted(ticket) else ""
            if cause and undone and owner and ticket.bundle:
                # None of its models is to blame yet. Bundles halve until the cores take over, where one can be.
                owner.schedule.halve_bundles(len(ticket.keys))
                log.warning("%s failed as a bundle of %d, so bundles are halved", ticket, len(ticket.keys))
            elif cause and undone and owner:
                # Results are made in order, so the first that is missing is the one to blame.
                self._count_failure(owner, FailedAttempt(ticket=ticket.id, key=undone[0], cause=cause))
                log.warning("%s used an attempt%s", ticket, "" if outcome else ": its process died")
            self._ledger.close_attempt(ticket)
        if owner and outcome:
            owner.seconds[ticket.service] += outcome.seconds
            owner.devices |= {outcome.device} - {""}
        self._flights.remove(ticket)
        stored = [key for key in ticket.keys if key not in undone]
        for tracker in self._trackers.values():
            tracker.settle(stored, undone)

    def _count_failure(self, tracker: Tracker, failure: FailedAttempt) -> None:
        try:
            self._ledger.add_failure(tracker.submission.id, failure)
        except StoreUnreachable:
            raise
        except RunError:
            pass  # The store is full. The count in memory still ends the study.
        tracker.count_failure(failure)

    def _report(self, study: str, tracker: Tracker) -> None:
        under_way = {ticket.service for ticket in self._flights if any(map(tracker.schedule.lacks, ticket.keys))}
        status = tracker.status(under_way)
        if status.ended:
            try:
                self._ledger.end(study, tracker.ending(status))
            except StoreUnreachable:
                raise
            except (RunError, KeyError) as error:
                tracker.abort("recording the study's end", str(error))
                status = tracker.status(under_way)
            else:
                log.info("study=%s is %s", study, status.state)
                self._drop(study)
        self._board.publish(study, status.model_dump_json())
