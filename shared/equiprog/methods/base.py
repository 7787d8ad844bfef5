"""What a method is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.partition import Training, Validation
from equiprog.errors import NotApplicable
from equiprog.methods.neighbours.result import Neighbours, Search

if TYPE_CHECKING:  # A study names its methods, so these modules import this one.
    from equiprog.evaluation.selection import Decision
    from equiprog.evaluation.threshold_rule import ThresholdRule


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
    description: str  # one sentence, for the report and the model card
    is_baseline = False  # the uncorrected model, with which every method is compared
    featured = False  # the report leads with it, and gives it the paper's analyses of DP
    section = ""  # the one of the paper's close comparisons that it joins: "thresholds" or "reweighting"
    explained = False  # its models get SHAP values
    risks_of = ""  # the method whose risks it keeps, if it changes only thresholds

    def attribute_use(self, readable: str, of_targets: str) -> str:
        """What it reads at prediction time beside the model's inputs, to follow "uses"; empty if nothing.

        `readable` lists the attributes that the study lets it read, and `of_targets` those of its targets.
        """
        return f"{of_targets} to pick a model" if self.targeted and of_targets else ""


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


class PostProcessor(Method, ABC):
    """Keeps the original model, and changes how a group's scores become risks and flags."""

    targeted = True
    section = "thresholds"

    def attribute_use(self, readable: str, of_targets: str) -> str:
        return of_targets and f"{of_targets} to pick a threshold"

    @abstractmethod
    def decide(self, group: Validation, scores: Floats, original: Decision, rule: ThresholdRule) -> Decision:
        """`group` is the group's own validation rows, which hold both classes."""
