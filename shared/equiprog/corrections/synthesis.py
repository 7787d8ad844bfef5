"""Synthetic C1 rows, each on the line through a real one and a neighbour of it.

Each method has two forms: one balances the classes, and DP's makes the further units from the target's own rows.
"""

from abc import abstractmethod

import numpy as np

from equiprog.corrections.base import Correction, Task
from equiprog.errors import NotApplicable
from equiprog.partition import Training

NEIGHBOURS = 5  # imbalanced-learn's default


class Synthesis(Correction):
    name: str

    def __init__(self, targeted: bool = False) -> None:
        self.targeted, self.title = targeted, f"DP with {self.name}" if targeted else self.name

    def apply(self, task: Task) -> Training:
        return self.synthesise(task, (task.units - 1) * len(task.events) if self.targeted else task.imbalance())

    def size(self, rows: int, events: int, units: int) -> int:
        return super().size(rows, events, units) if self.targeted else 2 * (rows - events)

    @abstractmethod
    def synthesise(self, task: Task, count: int) -> Training:
        """The training rows, and `count` more made from the target's."""


def _by_library(sampler: type, neighbours_argument: str, task: Task, count: int) -> Training:
    from equiprog.corrections.stand_ins import StoredNeighbours, blended_by

    task.require(NEIGHBOURS + 1, non_events=1)
    neighbours = {neighbours_argument: StoredNeighbours(task, NEIGHBOURS + 1)}
    wanted, seed = {1: len(task.events) + count}, task.random.integers(2**32)
    return blended_by(sampler(sampling_strategy=wanted, random_state=seed, **neighbours), task)


class Smote(Synthesis):
    """Chawla et al. 2002: anywhere between a random C1 row and one of its nearest C1 rows."""

    name = "SMOTE"
    searches = ("events",)

    def synthesise(self, task: Task, count: int) -> Training:
        from imblearn.over_sampling import SMOTE

        return _by_library(SMOTE, "k_neighbors", task, count)


class Adasyn(Synthesis):
    """He et al. 2008: SMOTE, with each C1 row used in proportion to the C0 rows among its neighbours."""

    name = "ADASYN"
    searches = ("events", "across")

    def synthesise(self, task: Task, count: int) -> Training:
        from imblearn.over_sampling import ADASYN

        try:
            return _by_library(ADASYN, "n_neighbors", task, count)
        except (RuntimeError, ValueError) as error:
            if str(error).startswith("Not any neigbours"):
                raise NotApplicable("no event has a non-event among its nearest training rows") from None
            if str(error).startswith("No samples will be generated"):
                raise NotApplicable("it would add no rows") from None
            raise


class Gamma(Synthesis):
    """Kamalov and Denisov 2020: most often at the C1 row itself, sometimes a little behind it or far ahead."""

    name = "Gamma"
    searches = ("events",)
    NEAREST = 4  # the row itself is one of them
    SHAPE, SCALE = 2, 0.125

    def synthesise(self, task: Task, count: int) -> Training:
        task.require(self.NEAREST)
        members, random = np.flatnonzero(task.target), task.random
        chosen = random.choice(np.flatnonzero(task.training.outcome[members]), count)
        partners = task.neighbours["events"].positions[chosen, random.integers(self.NEAREST, size=count)]
        mode = (self.SHAPE - 1) * self.SCALE
        shares = random.gamma(self.SHAPE, self.SCALE, count) - mode
        return task.training.with_blends(members[chosen], members[partners], shares)
