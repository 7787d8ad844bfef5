"""What the services share in Redis, beside Celery's queues. Losing all of it costs time, never a result."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import redis
from pydantic import ValidationError
from redis.lock import Lock

from equiprog.pipeline.jobs import SERVICES, WORK_VERSION
from equiprog_services.worker.messages import LANES, Delivery, Heartbeat, JobOutcome, Queue
from equiprog_services.worker.settings import ServiceSettings

NEWS_KEPT = 10_000
NOTE_SECONDS = 24 * 3600


def _outcome(text: bytes | None) -> JobOutcome | None:
    # During an upgrade, workers of two versions share the news.
    return JobOutcome.model_validate_json(text, extra="ignore") if text else None


class RedisState:
    def __init__(self, settings: ServiceSettings) -> None:
        self._prefix, self._lease_seconds = f"equiprog:{settings.s3_bucket}:", settings.lease_seconds
        self._lease_ms = round(1000 * settings.lease_seconds)
        timeout = settings.tick_seconds + settings.lease_seconds / 3
        self._redis: Any = redis.from_url(
            str(settings.redis_url), socket_timeout=timeout, socket_connect_timeout=timeout, **settings.redis_tls
        )
        self._last_news = b"$"

    def _name(self, *parts: str) -> str:
        return self._prefix + ":".join(parts)

    def _find(self, *pattern: str) -> list[bytes]:
        return list(set(self._redis.scan_iter(self._name(*pattern), count=10_000)))

    # Queues. Each version has its own, so no worker is ever handed a job of another.

    def queue(self, lane: Queue) -> str:
        return self._name("queue", lane, WORK_VERSION)

    def empty(self, lane: Queue) -> None:
        self._redis.delete(self.queue(lane))

    def queued(self, tickets: Iterable[Delivery]) -> set[str]:
        entries = b"".join(entry for lane in LANES for entry in self._redis.lrange(self.queue(lane), 0, -1))
        return {ticket.id for ticket in tickets if ticket.id.encode() in entries}

    # Leases

    def lease(self, ticket: Delivery) -> Lock:
        name = self._name("lease", ticket.lease)
        return Lock(self._redis, name, self._lease_seconds, blocking=False, thread_local=False)

    def leased(self, tickets: Sequence[Delivery]) -> set[str]:
        holders = self._redis.mget([self._name("lease", ticket.lease) for ticket in tickets]) if tickets else []
        return {ticket.id for ticket, holder in zip(tickets, holders, strict=True) if holder}

    def in_use(self, data_folder: str) -> bool:
        return bool(self._find("lease", f"{data_folder}/*"))

    def share(self, ticket: Delivery, study: str) -> None:
        """This study needs the job too, so it goes on if the study that sent it is cancelled."""
        name = self._name("sharers", ticket.id)
        self._redis.pipeline().sadd(name, study).expire(name, NOTE_SECONDS).execute()

    def sharers(self, ticket: Delivery) -> list[str]:
        return [study.decode() for study in self._redis.smembers(self._name("sharers", ticket.id))]

    # News

    def announce(self, outcome: JobOutcome | None = None) -> None:
        """How a job ended or, with no outcome, that a study was submitted, planned or cancelled."""
        text = outcome.model_dump_json() if outcome else ""
        if outcome and not outcome.done:
            self._redis.set(self._name("outcome", outcome.ticket), text, ex=NOTE_SECONDS)
        self._redis.xadd(self._name("news"), {"outcome": text}, maxlen=NEWS_KEPT)

    def news(self, wait_seconds: float) -> list[JobOutcome | None]:
        streams = self._redis.xread({self._name("news"): self._last_news}, block=1 + round(1000 * wait_seconds))
        entries = streams[0][1] if streams else []
        if entries:
            self._last_news = entries[-1][0]
        return [_outcome(body[b"outcome"]) for _, body in entries]

    def setback(self, ticket: Delivery) -> JobOutcome | None:
        """What the worker said of a job that it did not finish."""
        return _outcome(self._redis.get(self._name("outcome", ticket.id)))

    # Who is running

    def lead(self, token: str, seize: bool) -> str | None:
        """Become or stay the one coordinator that dispatches, and return who it was until now."""
        name = self._name("leader")
        leader = self._redis.set(name, token, px=self._lease_ms, nx=not seize, get=True)
        if leader == token.encode():
            self._redis.pexpire(name, self._lease_ms)
        return None if leader is None else str(leader.decode())

    def start_afresh(self) -> None:
        """Drop the messages that an earlier coordinator queued, and the news that it heard."""
        self._redis.delete(self._name("news"), *map(self.queue, LANES))
        self._last_news = b"0"

    def show_presence(self, presence: Heartbeat) -> None:
        self._redis.set(self._name("worker", presence.name), presence.model_dump_json(), px=self._lease_ms // 2)

    def leave(self, worker: str) -> None:
        self._redis.delete(self._name("worker", worker))

    def workers(self) -> list[Heartbeat]:
        found = []
        for text in filter(None, self._redis.mget(names) if (names := self._find("worker", "*")) else []):
            with suppress(ValidationError):
                found.append(Heartbeat.model_validate_json(text, extra="ignore"))
        return sorted(found, key=lambda worker: (SERVICES.index(worker.service), worker.name))

    # Each running study's status, as JSON

    def publish(self, study: str, status: str) -> None:
        self._redis.set(self._name("status", study), status, ex=NOTE_SECONDS)

    def published(self, study: str) -> bytes | None:
        return self._redis.get(self._name("status", study)) or None

    def forget(self, study: str) -> None:
        self._redis.delete(self._name("status", study))
