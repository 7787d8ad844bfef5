"""The process that runs jobs: lease, attempt, result."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError
from redis import RedisError
from redis.exceptions import LockError
from redis.lock import Lock

from equiprog.errors import RunError
from equiprog.pipeline.devices import Device
from equiprog.pipeline.jobs import Job
from equiprog.pipeline.workspace import Workspace
from equiprog_services.bucket import StoreUnreachable
from equiprog_services.worker.ledger import Ledger
from equiprog_services.worker.logs import Outages, log, log_failure
from equiprog_services.worker.messages import Delivery, Heartbeat, JobMessage, JobOutcome
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings

Handler = Callable[[Job, Workspace], None]

# In leases: how long a job waits for an absent store before it is handed back, and how long unused data is kept.
PATIENCE, CACHE_LIFE = 4, 2
UNREADABLE = "A worker could not read its message. Check that every service runs the same code."


@dataclass(frozen=True)
class _Running:
    ticket: Delivery
    lease: Lock


class Worker:
    def __init__(self, settings: ServiceSettings, presence: Heartbeat, handler: Handler, device: Device | None) -> None:
        self._settings, self._presence, self._handler = settings, presence, handler
        self._board = RedisState(settings)
        self._ledger = Ledger(settings.store(patience=PATIENCE * settings.lease_seconds))
        self._workspace = Workspace(self._ledger.store, CACHE_LIFE * settings.lease_seconds, device)
        self._running: _Running | None = None
        self._switching = threading.Lock()
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def receive(self, message_id: str, body: str) -> None:
        try:
            order = JobMessage.model_validate_json(body)
            ticket = order.ticket()
        except ValidationError:
            log.error("Dropped a message that is not a job")
            # If the coordinator did send it, it would otherwise send it again for ever.
            with suppress(ValidationError, RedisError):
                self._board.announce(JobOutcome(ticket=message_id, cause=UNREADABLE))
            return
        try:
            lease = self._board.lease(ticket)
            if lease.acquire():
                self._hold(_Running(ticket, lease), order.job)
            else:
                log.info("%s is already running elsewhere", ticket)
        except RedisError as error:
            # The coordinator sees that it is neither queued nor leased, and looks in the store.
            log.warning("%s lost touch with Redis: %s", ticket, error)

    def _hold(self, running: _Running, job: Job) -> None:
        # What stands if the service is told to stop in the middle.
        outcome = JobOutcome(ticket=running.ticket.id)
        try:
            self._running = running
            outcome = self._attempt(running.ticket, job)
        except StoreUnreachable as error:
            log.warning("%s is handed back: %s", running.ticket, error)
        except RedisError:
            raise
        except SystemExit:
            # If the whole stack is going down, the word below goes with Redis, and an open attempt reads as a death.
            with suppress(RunError):
                Ledger(self._settings.store(self._settings.heartbeat_seconds)).close_attempt(running.ticket)
            raise
        except Exception as error:
            outcome = JobOutcome(ticket=running.ticket.id, cause=log_failure(running.ticket, error))
        finally:
            with self._switching:
                self._running = None
            # In this order, so that a lease that is gone with no word means a worker that is gone.
            self._board.announce(outcome)
            with suppress(LockError):
                running.lease.release()
        if running.ticket.bundle and outcome.cause:
            # After most of CUDA's errors a process can never use the GPU again. Celery replaces it.
            os._exit(0)

    def _attempt(self, ticket: Delivery, job: Job) -> JobOutcome:
        if all(map(self._ledger.store.has, ticket.keys)):
            log.info("%s is already done", ticket)
            return JobOutcome(ticket=ticket.id, done=True)
        if not self._is_wanted(ticket, self._ledger):
            log.info("%s is dropped: its study has ended", ticket)
            return JobOutcome(ticket=ticket.id)
        self._ledger.open_attempt(ticket)
        started = time.perf_counter()
        try:
            self._handler(job, self._workspace)
        except StoreUnreachable:
            raise
        except Exception:
            self._remove_if_deleted(ticket, self._ledger)
            raise
        self._remove_if_deleted(ticket, self._ledger)
        seconds = time.perf_counter() - started
        self._ledger.close_attempt(ticket)
        log.info("%s is done: %s, %d stored, %.2f s", ticket, job.kind, len(ticket.keys), seconds)
        return JobOutcome(
            ticket=ticket.id, done=True, seconds=seconds, device=self._presence.device if ticket.bundle else ""
        )

    def _is_wanted(self, ticket: Delivery, ledger: Ledger) -> bool:
        return ledger.is_active(ticket.study) or any(map(ledger.is_active, self._board.sharers(ticket)))

    def _remove_if_deleted(self, ticket: Delivery, ledger: Ledger) -> None:
        """`delete` waits for leases, and so not for a worker that is cut off from Redis.

        It drops its reference and then sweeps, and a worker writes and then looks for references. So one of the two
        removes each result.
        """
        if not (ledger.is_active(ticket.study) or ledger.users_of(ticket.data_folder)):
            for key in ticket.keys:
                ledger.store.delete(key)

    def _keep_beating(self) -> None:
        # With a store of its own that does not wait, since the lease must be renewed during an outage too.
        ledger, outages = Ledger(self._settings.store(timeout=self._settings.heartbeat_seconds)), Outages()
        while True:
            self._workspace.drop_idle()
            try:
                self._beat(ledger)
                outages.clear()
            except (RedisError, RunError) as error:
                outages.note(error)
            time.sleep(self._settings.heartbeat_seconds)

    def _beat(self, ledger: Ledger) -> None:
        with self._switching:
            if running := self._running:
                try:
                    running.lease.reacquire()
                except LockError:
                    running.lease.acquire()
        self._board.show_presence(self._presence.model_copy(update={"doing": str(running.ticket) if running else ""}))
        self._settings.show_health()
        if running and not self._is_wanted(running.ticket, ledger):
            self._abandon(running, ledger)

    def _abandon(self, running: _Running, ledger: Ledger) -> None:
        """End the process, which Celery replaces: nothing else stops compiled code and leaves no state half made."""
        with self._switching:
            if self._running is running:
                log.info("%s is stopped: its study has ended", running.ticket)
                with suppress(RedisError):
                    self._board.announce(JobOutcome(ticket=running.ticket.id))
                    # Not released: a write that is under way must land before `delete` sweeps.
                    running.lease.extend(self._settings.heartbeat_seconds, replace_ttl=True)
                with suppress(RunError):
                    self._remove_if_deleted(running.ticket, ledger)
                os._exit(0)
