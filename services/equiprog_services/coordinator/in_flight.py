"""The jobs that have been sent, and have no outcome yet."""

import time
from collections import Counter
from collections.abc import Container

from equiprog_services.worker.messages import GPU_QUEUE, SLOW_JOB, Delivery, Queue
from equiprog_services.worker.redis_state import RedisState

# A worker has one job running and two queued, so that it never waits. A slow job takes all three places.
PLACES_PER_WORKER = 3


class InFlightJobs:
    def __init__(self, grace_seconds: float) -> None:
        """`grace_seconds` covers the moment when a job has left its queue and is not yet leased."""
        self.deliveries: dict[str, Delivery] = {}
        self.count: Counter[Queue] = Counter()
        self._places: Counter[Queue] = Counter()
        self._grace_seconds = grace_seconds
        self._lost_after: dict[str, float] = {}
        self._sent_at: dict[str, float] = {}

    def add(self, delivery: Delivery) -> None:
        if delivery.id not in self.deliveries:
            self.deliveries[delivery.id] = delivery
            self._sent_at[delivery.id] = time.monotonic()
            self._lost_after[delivery.id] = time.monotonic() + self._grace_seconds
            self.count[delivery.queue] += 1
            self._places[delivery.queue] += _places(delivery)

    def remove(self, delivery: Delivery) -> None:
        del self.deliveries[delivery.id], self._lost_after[delivery.id], self._sent_at[delivery.id]
        self.count[delivery.queue] -= 1
        self._places[delivery.queue] -= _places(delivery)

    def has_room(self, queue: Queue, workers: int) -> bool:
        return self._places[queue] < PLACES_PER_WORKER * workers

    def slow(self, queues: Container[Queue]) -> list[Delivery]:
        """Those that should take long, or have already, since an estimate can be wrong."""
        now, sent = time.monotonic(), (delivery for delivery in self.deliveries.values() if delivery.queue in queues)
        return [job for job in sent if max(job.seconds, now - self._sent_at[job.id]) >= SLOW_JOB]

    def lost(self, redis_state: RedisState) -> list[Delivery]:
        """Those that are neither queued nor leased."""
        deliveries, now = list(self.deliveries.values()), time.monotonic()
        queued, leased = redis_state.queued(deliveries), redis_state.leased(deliveries)
        # A job that was seen leased gets no grace.
        self._lost_after |= dict.fromkeys(leased, now) | dict.fromkeys(queued, now + self._grace_seconds)
        return [delivery for delivery in deliveries if now > self._lost_after[delivery.id]]


def _places(delivery: Delivery) -> int:
    # A bundle is not queued either, since it would keep its many models from the workers that are free.
    return PLACES_PER_WORKER if delivery.queue == GPU_QUEUE or delivery.seconds >= SLOW_JOB else 1
