"""Dropping non-events until there are as many as events: at random, or by their distance to the events."""

import numpy as np

from equiprog.arrays import Integers
from equiprog.data.partition import Training
from equiprog.methods.correction import Correction, Task

NEIGHBOURS = 3


class Undersampling(Correction):
    def size(self, rows: int, events: int, units: int) -> int:
        return 2 * events


class Undersample(Undersampling):
    title = "Random undersampling"
    description = "Keeps as many non-events as there are events, at random."

    def apply(self, task: Task) -> Training:
        task.imbalance()
        return _balanced(task, task.library_random().permutation(task.non_events))


class NearMiss(Undersampling):
    """Mani and Zhang 2003. Version 1 keeps the non-events nearest to events.

    Version 3 takes each event's nearest non-events, and keeps the furthest of those.
    """

    searches = ("across",)

    def __init__(self, version: int) -> None:
        self.version, self.title = version, f"NearMiss-{version}"
        self.description = (
            "Keeps the non-events that lie closest to events."
            if version == 1
            else "Takes each event's nearest non-events, and keeps those of them that lie furthest from events."
        )

    def apply(self, task: Task) -> Training:
        task.imbalance()
        task.require(NEIGHBOURS)
        if self.version == 1:
            return _by_distance(task, task.non_events, furthest=False)
        bordering = np.unique(task.neighbours["across"].positions[task.events, :NEIGHBOURS])
        return _by_distance(task, bordering, furthest=True)

    def shortfall(self, events: int, non_events: int) -> tuple[str, str] | None:
        counts = f"It was asked for {events:,} non-events and kept {non_events:,}."
        return ("it found too few non-events to balance the classes", counts) if non_events < events else None


class Distant(Undersampling):
    """Keeps the non-events with the largest mean distance to their nearest events."""

    title = "Distant undersampling"
    description = "Keeps the non-events that lie furthest from events."
    searches = ("across",)

    def apply(self, task: Task) -> Training:
        task.imbalance()
        task.require(NEIGHBOURS)
        return _by_distance(task, task.non_events, furthest=True)


def _by_distance(task: Task, non_events: Integers, furthest: bool) -> Training:
    distance = task.neighbours["across"].distances[non_events, :NEIGHBOURS].sum(axis=1, dtype=np.float64)
    return _balanced(task, non_events[np.argsort(-distance if furthest else distance, kind="stable")])


def _balanced(task: Task, best_first: Integers) -> Training:
    events = task.events
    return task.training.take(np.sort(np.concatenate([events, best_first[: len(events)]])))
