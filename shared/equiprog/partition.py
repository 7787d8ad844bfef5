"""The three roles that a row can have in a fold. Each is a type, so test rows cannot pass for another."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Floats, Integers, Mask

TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True)
class Partition:
    training: Integers
    validation: Integers
    test: Integers

    @classmethod
    def of(cls, part: Integers, fold: int, rotating_folds: int | None) -> "Partition":
        test, validation = (fold, (fold + 1) % rotating_folds) if rotating_folds else (TEST, VALIDATION)
        tested, validated = part == test, part == validation
        return cls(np.flatnonzero(~tested & ~validated), np.flatnonzero(validated), np.flatnonzero(tested))


@dataclass(frozen=True)
class _Labelled:
    rows: Integers  # into the cohort; a copy of a row is its index once more
    outcome: Mask
    weight: Floats


class Training(_Labelled):
    """What a network learns from, and all that a correction may change."""


class Validation(_Labelled):
    """What calibration, threshold, epoch and unit count are chosen on."""

    def lacking(self, members: Mask) -> str | None:
        """The class that these members of the cohort have no validation row of, if there is one."""
        outcome = self.outcome[members[self.rows]]
        return "events" if not outcome.any() else "non-events" if outcome.all() else None
