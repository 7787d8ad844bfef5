"""Dropping C0 rows until there are as many as C1 rows: at random, or by their distance to the C1 rows."""

import numpy as np

from equiprog.corrections.base import Correction, Task
from equiprog.partition import Training

NEIGHBOURS = 3


class Undersampling(Correction):
    def size(self, rows: int, events: int, units: int) -> int:
        return 2 * events


class Undersample(Undersampling):
    title = "Random undersampling"

    def apply(self, task: Task) -> Training:
        from imblearn.under_sampling import RandomUnderSampler

        from equiprog.corrections.stand_ins import kept_by

        task.imbalance()
        return kept_by(RandomUnderSampler(random_state=task.random.integers(2**32)), task)


class NearMiss(Undersampling):
    """Mani and Zhang 2003. Version 1 keeps the C0 rows nearest to C1 rows.

    Version 3 takes each C1 row's nearest C0 rows, and keeps the furthest of those.
    """

    searches = ("across",)

    def __init__(self, version: int) -> None:
        self.version, self.title = version, f"NearMiss-{version}"

    def apply(self, task: Task) -> Training:
        from imblearn import under_sampling

        from equiprog.corrections.stand_ins import StoredNeighbours, kept_by

        task.imbalance()
        task.require(NEIGHBOURS)
        stored = StoredNeighbours(task, NEIGHBOURS)
        return kept_by(under_sampling.NearMiss(version=self.version, n_neighbors=stored, n_neighbors_ver3=stored), task)

    def shortfall(self, events: int, non_events: int) -> tuple[str, str] | None:
        counts = f"It was asked for {events:,} non-events and kept {non_events:,}."
        return ("it found too few non-events to balance the classes", counts) if non_events < events else None


class Distant(Undersampling):
    """Keeps the C0 rows with the largest mean distance to their nearest C1 rows."""

    title = "Distant undersampling"
    searches = ("across",)

    def apply(self, task: Task) -> Training:
        task.imbalance()
        task.require(NEIGHBOURS)
        events, non_events = task.events, task.non_events
        distance = task.neighbours["across"].distances[non_events, :NEIGHBOURS].sum(axis=1, dtype=np.float64)
        furthest = non_events[np.argsort(-distance, kind="stable")[: len(events)]]
        return task.training.take(np.union1d(events, furthest))
