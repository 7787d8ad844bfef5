"""Synthetic events, each on the line through a real one and a neighbour of it.

Each method has two forms: one balances the classes, and DP's makes the further units from the target's own rows.
"""

from abc import abstractmethod

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.data.partition import Training
from equiprog.errors import NotApplicable
from equiprog.methods.correction import Correction, Task

NEIGHBOURS = 5  # imbalanced-learn's default


class Synthesis(Correction):
    def __init__(self, targeted: bool = False) -> None:
        if targeted:
            self.description = f"As DP, with events that {self.title} makes from the target's rows instead of copies."
            self.targeted, self.title = True, f"DP with {self.title}"

    def apply(self, task: Task) -> Training:
        return self.synthesise(task, (task.units - 1) * len(task.events) if self.targeted else task.imbalance())

    def size(self, rows: int, events: int, units: int) -> int:
        return super().size(rows, events, units) if self.targeted else 2 * (rows - events)

    @abstractmethod
    def synthesise(self, task: Task, count: int) -> Training:
        """The training rows, and `count` more made from the target's."""


def _between(task: Task, chosen: Integers, rank: Integers, shares: Floats) -> Training:
    """Rows that lie `shares` of the way from the target's `chosen` rows to their neighbours of these ranks."""
    members, partners = np.flatnonzero(task.target), task.neighbours["events"].positions[chosen, 1 + rank]
    return task.training.with_blends(members[partners], members[chosen], 1 - shares)


def _searched_events(task: Task) -> Integers:
    """By position among the target's rows, as a search gives them."""
    return np.flatnonzero(task.training.outcome[task.target])


class Smote(Synthesis):
    """Chawla et al. 2002: anywhere between a random event and one of its nearest events."""

    title = "SMOTE"
    description = "Evens the classes with made-up events, each between two neighbouring real ones."
    searches = ("events",)

    def synthesise(self, task: Task, count: int) -> Training:
        task.require(NEIGHBOURS + 1, non_events=1)
        events, random = _searched_events(task), task.library_random()
        chosen, rank = np.divmod(random.randint(len(events) * NEIGHBOURS, size=count), NEIGHBOURS)
        return _between(task, events[chosen], rank, random.uniform(size=count))


class Adasyn(Synthesis):
    """He et al. 2008: SMOTE, with each event used in proportion to the non-events among its neighbours."""

    title = "ADASYN"
    description = "As SMOTE, with more made-up events where real ones lie among non-events."
    searches = ("events", "across")

    def synthesise(self, task: Task, count: int) -> Training:
        task.require(NEIGHBOURS + 1, non_events=1)
        events, random = _searched_events(task), task.library_random()
        own_class, other_class = (task.neighbours[kind].distances[events] for kind in self.searches)
        # A row's k-th non-event is among its five nearest if it is nearer than its (6 - k)-th other event.
        hardness = (other_class[:, :NEIGHBOURS] < own_class[:, NEIGHBOURS:0:-1]).sum(axis=1) / NEIGHBOURS
        if not hardness.any():
            raise NotApplicable("no event has a non-event among its nearest training rows")
        chosen = np.repeat(events, np.rint(hardness / hardness.sum() * count).astype(np.int64))
        if not len(chosen):
            raise NotApplicable("it would add no rows")
        return _between(task, chosen, random.choice(NEIGHBOURS, len(chosen)), random.uniform(size=len(chosen)))


class Gamma(Synthesis):
    """Kamalov and Denisov 2020: most often at the event itself, sometimes a little behind it or far ahead."""

    title = "Gamma"
    description = "Evens the classes with made-up events, each close to a real one."
    searches = ("events",)
    NEAREST = 4  # the row itself is one of them
    SHAPE, SCALE = 2, 0.125

    def synthesise(self, task: Task, count: int) -> Training:
        task.require(self.NEAREST)
        members, random = np.flatnonzero(task.target), task.random
        chosen = random.choice(_searched_events(task), count)
        partners = task.neighbours["events"].positions[chosen, random.integers(self.NEAREST, size=count)]
        mode = (self.SHAPE - 1) * self.SCALE
        shares = random.gamma(self.SHAPE, self.SCALE, count) - mode
        return task.training.with_blends(members[chosen], members[partners], shares)
