"""The jobs that have been sent and not yet accounted for."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from equiprog_services.worker.messages import Delivery, Queue
from equiprog_services.worker.redis_state import RedisState


@dataclass
class _Flight:
    ticket: Delivery
    last_seen: float = field(default_factory=time.monotonic)
    was_leased: bool = False


class InFlightJobs:
    def __init__(self) -> None:
        self._flights: dict[str, _Flight] = {}
        self.count: Counter[Queue] = Counter()

    def __iter__(self) -> Iterator[Delivery]:
        return iter([flight.ticket for flight in self._flights.values()])

    def get(self, ticket_id: str) -> Delivery | None:
        return flight.ticket if (flight := self._flights.get(ticket_id)) else None

    def add(self, ticket: Delivery) -> None:
        if ticket.id not in self._flights:
            self._flights[ticket.id] = _Flight(ticket)
            self.count[ticket.lane] += 1

    def remove(self, ticket: Delivery) -> None:
        del self._flights[ticket.id]
        self.count[ticket.lane] -= 1

    def lost(self, board: RedisState, grace_seconds: float) -> list[Delivery]:
        """Those that are neither queued nor leased. Between the two a job is in neither, hence the grace."""
        tickets, now = list(self), time.monotonic()
        queued, leased, lost = board.queued(tickets), board.leased(tickets), []
        for ticket_id, flight in self._flights.items():
            if ticket_id in queued or ticket_id in leased:
                flight.last_seen, flight.was_leased = now, ticket_id not in queued
            elif flight.was_leased or now - flight.last_seen > grace_seconds:
                lost.append(flight.ticket)
        return lost
