"""What the services share in Redis, beside Celery's queues. Losing all of it costs time, never a result."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from pydantic import ValidationError
from redis.lock import Lock

from equiprog.pipeline.jobs import SERVICES, WORK_VERSION
from equiprog_services.worker.messages import QUEUES, Delivery, Heartbeat, JobOutcome, Queue
from equiprog_services.worker.settings import ServiceSettings

EVENTS_KEPT = 10_000
EXPIRY_SECONDS = 24 * 3600


def _outcome(text: bytes | None) -> JobOutcome | None:
    # During an upgrade, workers of two versions share the stream of events.
    return JobOutcome.model_validate_json(text, extra="ignore") if text else None


class RedisState:
    def __init__(self, settings: ServiceSettings) -> None:
        self._prefix, self._lease_seconds = f"equiprog:{settings.s3_bucket}:", settings.lease_seconds
        self._lease_ms = round(1000 * settings.lease_seconds)
        timeout = settings.tick_seconds + settings.lease_seconds / 3
        self._redis: Any = redis.from_url(
            str(settings.redis_url), socket_timeout=timeout, socket_connect_timeout=timeout, **settings.redis_tls
        )
        self._last_event = b"$"

    def _name(self, *parts: str) -> str:
        return self._prefix + ":".join(parts)

    def _find(self, *pattern: str) -> list[bytes]:
        return list(set(self._redis.scan_iter(self._name(*pattern), count=10_000)))

    def _get_all(self, names: Sequence[str | bytes]) -> list[bytes | None]:
        return list(self._redis.mget(names)) if names else []

    # Queues. Each version has its own, so no worker is ever handed a job of another.

    def queue_name(self, queue: Queue) -> str:
        return self._name("queue", queue, WORK_VERSION)

    def purge(self, queue: Queue) -> None:
        self._redis.delete(self.queue_name(queue))

    def queued(self, deliveries: Iterable[Delivery]) -> set[str]:
        entries = b"".join(entry for queue in QUEUES for entry in self._redis.lrange(self.queue_name(queue), 0, -1))
        return {delivery.id for delivery in deliveries if delivery.id.encode() in entries}

    # Leases

    def lease(self, delivery: Delivery) -> Lock:
        name = self._name("lease", delivery.lease)
        return Lock(self._redis, name, self._lease_seconds, blocking=False, thread_local=False)

    def end_lease(self, delivery: Delivery) -> None:
        """Of a job whose process has died, so that no one waits for it to run out."""
        self._redis.delete(self._name("lease", delivery.lease))

    def leased(self, deliveries: Sequence[Delivery]) -> set[str]:
        holders = self._get_all([self._name("lease", delivery.lease) for delivery in deliveries])
        return {delivery.id for delivery, holder in zip(deliveries, holders, strict=True) if holder}

    def in_use(self, data_folder: str) -> bool:
        return bool(self._find("lease", f"{data_folder}/*"))

    def share(self, delivery: Delivery, study: str) -> None:
        """This study needs the job too, so it goes on if the study that sent it is cancelled."""
        name = self._name("sharers", delivery.id)
        self._redis.pipeline().sadd(name, study).expire(name, EXPIRY_SECONDS).execute()

    def sharers(self, delivery: Delivery) -> list[str]:
        return [study.decode() for study in self._redis.smembers(self._name("sharers", delivery.id))]

    # Uploads

    @contextmanager
    def uploading(self, study: str) -> Iterator[None]:
        """Within this, the coordinator can see that the study's `submit` is alive."""
        ended = threading.Event()

        def renew() -> None:
            while not ended.is_set():
                with suppress(redis.RedisError):
                    self._redis.set(self._name("upload", study), "", px=self._lease_ms)
                ended.wait(self._lease_seconds / 6)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def is_uploading(self, study: str) -> bool:
        return bool(self._redis.exists(self._name("upload", study)))

    # Events

    def send_outcome(self, outcome: JobOutcome) -> None:
        text = outcome.model_dump_json()
        if not outcome.done:
            self._redis.set(self._name("unfinished", outcome.delivery_id), text, ex=EXPIRY_SECONDS)
        self._redis.xadd(self._name("events"), {"outcome": text}, maxlen=EVENTS_KEPT)

    def wake_coordinator(self) -> None:
        """A study was submitted, planned or cancelled. If this event is lost, the coordinator's next scan finds it."""
        with suppress(redis.RedisError):
            self._redis.xadd(self._name("events"), {"outcome": ""}, maxlen=EVENTS_KEPT)

    def read_events(self, wait_seconds: float) -> list[JobOutcome | None]:
        streams = self._redis.xread({self._name("events"): self._last_event}, block=1 + round(1000 * wait_seconds))
        entries = streams[0][1] if streams else []
        if entries:
            self._last_event = entries[-1][0]
        return [_outcome(body[b"outcome"]) for _, body in entries]

    def unfinished_outcome(self, delivery: Delivery) -> JobOutcome | None:
        """What the worker reported, if it did not finish the job. This covers an event that the coordinator missed."""
        return _outcome(self._redis.get(self._name("unfinished", delivery.id)))

    # Who is running

    def claim_leadership(self, token: str, seize: bool) -> str | None:
        """Become or stay the one coordinator that dispatches, and return who it was until now."""
        name = self._name("leader")
        leader = self._redis.set(name, token, px=self._lease_ms, nx=not seize, get=True)
        if leader == token.encode():
            self._redis.pexpire(name, self._lease_ms)
        return None if leader is None else str(leader.decode())

    def reset(self) -> None:
        """Drop the messages that an earlier coordinator queued, and the events that it read."""
        self._redis.delete(self._name("events"), *map(self.queue_name, QUEUES))
        self._last_event = b"0"

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._redis.set(self._name("worker", heartbeat.name), heartbeat.model_dump_json(), px=self._lease_ms // 2)

    def remove_worker(self, worker: str) -> None:
        self._redis.delete(self._name("worker", worker))

    def workers(self, helpers: bool = False) -> list[Heartbeat]:
        found = []
        for text in filter(None, self._get_all(self._find("worker", "*"))):
            with suppress(ValidationError):
                found.append(Heartbeat.model_validate_json(text, extra="ignore"))
        found = [worker for worker in found if helpers or not worker.short]
        return sorted(found, key=lambda worker: (SERVICES.index(worker.service), worker.name))

    # Each running study's status, as JSON

    def set_status(self, study: str, status: bytes) -> None:
        self._redis.set(self._name("status", study), status, ex=EXPIRY_SECONDS)

    def get_status(self, study: str) -> bytes | None:
        return self._redis.get(self._name("status", study)) or None

    def delete_status(self, study: str) -> None:
        self._redis.delete(self._name("status", study))
