"""What a method is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.corrections.neighbours import Neighbours, Search
from equiprog.errors import NotApplicable
from equiprog.partition import Training, Validation

if TYPE_CHECKING:  # A study names its methods, so these modules import this one.
    from equiprog.scoring.selection import Decision
    from equiprog.study import ThresholdRule


@dataclass(frozen=True)
class Task:
    """All that a correction may see: nothing of the validation or test rows."""

    training: Training
    target: Mask  # the target's members among the training rows; without a target, all of them
    units: int
    random: np.random.Generator
    neighbours: Mapping[Search, Neighbours] = field(default_factory=dict)  # within the target

    @property
    def events(self) -> Integers:
        """The target's C1 rows, by position in `training`. For DP they are one unit."""
        return np.flatnonzero(self.target & self.training.outcome)

    @property
    def non_events(self) -> Integers:
        return np.flatnonzero(self.target & ~self.training.outcome)

    def library_random(self) -> np.random.RandomState:
        """The kind that imbalanced-learn draws from, so that a sampler that it has too gives the very same rows."""
        return np.random.RandomState(self.random.integers(2**32))

    def imbalance(self) -> int:
        """How many more C0 rows there are than C1 rows. A sampler that balances the classes needs some."""
        if (surplus := len(self.non_events) - len(self.events)) <= 0:
            raise NotApplicable("the event is not the rarer outcome among the training rows")
        return surplus

    def require(self, events: int, non_events: int = 0) -> None:
        for kind, needed, rows in ("event", events, self.events), ("non-event", non_events, self.non_events):
            if len(rows) < needed:
                whose = "the" if self.target.all() else "the target's"
                raise NotApplicable(
                    f"it needs {needed} {kind}{'s' * (needed > 1)} among {whose} training rows", f"It has {len(rows)}."
                )


class Method:
    title: str
    # A targeted method has a result for each target; the others have one for everyone.
    targeted: bool = False


class Correction(Method, ABC):
    """Changes the training rows. If targeted, it is fitted for each unit count."""

    searches: tuple[Search, ...] = ()

    @abstractmethod
    def apply(self, task: Task) -> Training:
        """The rows to train on. Raises NotApplicable where the method cannot run."""

    def size(self, rows: int, events: int, units: int) -> int:
        """About how many rows `apply` returns, given the training rows and the target's C1 rows among them."""
        return rows + (units - 1) * events

    def shortfall(self, events: int, non_events: int) -> tuple[str, str] | None:
        """Given the rows that `apply` returned, how they fall short of its aim: in words, then in counts."""
        return None


class Redecision(Method, ABC):
    """Keeps the original model, and changes how a group's scores become risks and flags."""

    targeted = True

    @abstractmethod
    def decide(self, group: Validation, scores: Floats, original: Decision, rule: ThresholdRule) -> Decision:
        """`group` is the group's own validation rows, which hold both classes."""
