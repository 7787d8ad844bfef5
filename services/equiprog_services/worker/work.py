"""The process that runs jobs: lease, attempt, result."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from pydantic import ValidationError
from redis import RedisError
from redis.exceptions import LockError
from redis.lock import Lock

from equiprog.errors import RunError
from equiprog.models.estimator import factories
from equiprog.pipeline.devices import Device
from equiprog.pipeline.jobs import Job, TrainJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store.artifacts import DamagedResult, damaged
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.worker.ledger import Ledger
from equiprog_services.worker.logs import OutageLog, log, log_failure
from equiprog_services.worker.messages import Delivery, Heartbeat, JobMessage, JobOutcome
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings

Handler = Callable[[Job, Workspace], None]

# In leases: how long a job waits for an absent store before it is handed back, and how long unused data is kept.
STORE_WAIT, CACHE_LIFE = 4, 2
LOW_PRIORITY = 10
UNREADABLE = "A worker could not read its message. Check that every service runs the same code."


class _RunningJob(NamedTuple):
    delivery: Delivery
    lease: Lock


def _lower_priority() -> None:
    # Only on Linux is this of one thread. Elsewhere it would slow the heartbeat and every later job too.
    if sys.platform == "linux":
        os.nice(LOW_PRIORITY)


class Worker:
    def __init__(self, settings: ServiceSettings, info: Heartbeat, handler: Handler, device: Device | None) -> None:
        self._settings, self._heartbeat, self._handler = settings, info, handler
        factories.allow(settings.allowed_factories)
        self._redis = RedisState(settings)
        self._ledger = Ledger(settings.store(retry_seconds=STORE_WAIT * settings.lease_seconds))
        self._workspace = Workspace(self._ledger.store, CACHE_LIFE * settings.lease_seconds, device)
        self._running: _RunningJob | None = None
        self._running_lock = threading.Lock()
        # Two threads, since a priority that was lowered cannot be raised again.
        self._usual_thread = ThreadPoolExecutor(1)
        self._low_priority_thread = ThreadPoolExecutor(1, initializer=_lower_priority)
        threading.Thread(target=self._heartbeat_loop, daemon=True).start()

    def receive(self, message_id: str, body: str) -> None:
        try:
            message = JobMessage.model_validate_json(body)
            delivery = message.delivery()
        except ValidationError:
            log.error("Dropped a message that is not a job")
            # If the coordinator did send it, it would otherwise send it again for ever.
            with suppress(ValidationError, RedisError):
                self._redis.send_outcome(JobOutcome(delivery_id=message_id, cause=UNREADABLE))
            return
        try:
            lease = self._redis.lease(delivery)
            if lease.acquire():
                thread = self._low_priority_thread if message.low_priority else self._usual_thread
                self._run_leased(_RunningJob(delivery, lease), message.job, thread)
            else:
                log.info("%s is already running elsewhere", delivery)
        except RedisError as error:
            # The coordinator sees that it is neither queued nor leased, and looks in the store.
            log.warning("%s lost touch with Redis: %s", delivery, error)

    def _run_leased(self, running: _RunningJob, job: Job, thread: ThreadPoolExecutor) -> None:
        # If the service is stopped in the middle of the job, this hands it back.
        outcome = JobOutcome(delivery_id=running.delivery.id)
        try:
            self._running = running
            outcome = self._attempt(running.delivery, job, thread)
        except StoreUnreachable as error:
            log.warning("%s is handed back: %s", running.delivery, error)
        except RedisError:
            raise
        except SystemExit:
            # If the whole stack is going down, Redis loses the outcome, and an open attempt would count as a crash.
            with suppress(RunError):
                Ledger(self._settings.store(self._settings.heartbeat_seconds)).close_attempt(running.delivery)
            raise
        except Exception as error:
            outcome = JobOutcome(delivery_id=running.delivery.id, cause=log_failure(running.delivery, error))
        finally:
            with self._running_lock:
                self._running = None
            # In this order, so that a missing lease with no outcome means that the worker died.
            self._redis.send_outcome(outcome)
            with suppress(LockError):
                running.lease.release()
        if running.delivery.bundle and outcome.cause:
            # After most of CUDA's errors a process can never use the GPU again. Celery replaces it.
            os._exit(0)

    def _attempt(self, delivery: Delivery, job: Job, thread: ThreadPoolExecutor) -> JobOutcome:
        if all(map(self._ledger.store.has, delivery.keys)):
            log.info("%s is already done", delivery)
            return JobOutcome(delivery_id=delivery.id, done=True)
        if not self._is_wanted(delivery, self._ledger):
            log.info("%s is dropped: its study has ended", delivery)
            return JobOutcome(delivery_id=delivery.id)
        self._ledger.open_attempt(delivery)
        started = time.perf_counter()
        try:
            # In a thread, since compiled code heeds no signal, and a worker that is stopped must hand back at once.
            thread.submit(self._handler, job, self._workspace).result()
        except StoreUnreachable:
            raise
        except DamagedResult as error:
            self._remove_if_deleted(delivery, self._ledger)
            log.warning("%s is handed back: %s is damaged or missing", delivery, error.key)
            # All at once, or it would come back for each.
            needs = {key for work in (job.experiments if isinstance(job, TrainJob) else [job]) for key in work.needs}
            others = damaged(self._ledger.store, sorted(needs - {error.key}))
            return JobOutcome(delivery_id=delivery.id, damaged=(error.key, *others))
        except Exception:
            self._remove_if_deleted(delivery, self._ledger)
            raise
        self._remove_if_deleted(delivery, self._ledger)
        seconds = time.perf_counter() - started
        self._ledger.close_attempt(delivery)
        log.info("%s is done: %s, %d stored, %.2f s", delivery, job.kind, len(delivery.keys), seconds)
        device = self._heartbeat.device if delivery.bundle else ""
        return JobOutcome(delivery_id=delivery.id, done=True, seconds=seconds, device=device)

    def _is_wanted(self, delivery: Delivery, ledger: Ledger) -> bool:
        return ledger.is_active(delivery.study) or any(map(ledger.is_active, self._redis.sharers(delivery)))

    def _remove_if_deleted(self, delivery: Delivery, ledger: Ledger) -> None:
        """`delete` waits for leases, and so not for a worker that is cut off from Redis.

        It drops its reference and then sweeps, and a worker writes and then looks for references. So one of the two
        removes each result.
        """
        if not (ledger.is_active(delivery.study) or ledger.users_of(delivery.data_folder)):
            for key in delivery.keys:
                ledger.store.delete(key)

    def _heartbeat_loop(self) -> None:
        # With a store of its own that does not wait, since the lease must be renewed during an outage too.
        ledger, outages = Ledger(self._settings.store(timeout=self._settings.heartbeat_seconds)), OutageLog()
        while True:
            self._workspace.drop_idle()
            try:
                self._send_heartbeat(ledger)
                outages.clear()
            except (RedisError, RunError) as error:
                outages.note(error)
            time.sleep(self._settings.heartbeat_seconds)

    def _send_heartbeat(self, ledger: Ledger) -> None:
        with self._running_lock:
            if running := self._running:
                try:
                    running.lease.reacquire()
                except LockError:
                    running.lease.acquire()
        doing = str(running.delivery) if running else ""
        self._redis.send_heartbeat(self._heartbeat.model_copy(update={"doing": doing}))
        self._settings.touch_health_file()
        if running and not self._is_wanted(running.delivery, ledger):
            self._stop_job(running, ledger)

    def _stop_job(self, running: _RunningJob, ledger: Ledger) -> None:
        """End the process, which Celery replaces: nothing else stops compiled code and leaves no state half made."""
        with self._running_lock:
            if self._running is running:
                log.info("%s is stopped: its study has ended", running.delivery)
                with suppress(RedisError):
                    self._redis.send_outcome(JobOutcome(delivery_id=running.delivery.id))
                    # Not released: a write that is under way must land before `delete` sweeps.
                    running.lease.extend(self._settings.heartbeat_seconds, replace_ttl=True)
                with suppress(RunError):
                    self._remove_if_deleted(running.delivery, ledger)
                os._exit(0)
