"""The three roles that a row can have in a fold. Each is a type, so test rows cannot pass for another."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers, Mask

TRAIN, VALIDATION, TEST = range(3)


@dataclass(frozen=True)
class Partition:
    part: Integers  # by row: its fold or, under a holdout, TRAIN, VALIDATION or TEST
    tested: int = TEST
    validated: int = VALIDATION
    withheld: Mask | None = None  # rows that neither train nor validate, since their patient is tested

    @classmethod
    def of_fold(cls, part: Integers, fold: int, folds: int | None) -> "Partition":
        """A holdout has no `folds`."""
        return cls(part) if folds is None else cls(part, fold, (fold + 1) % folds)

    @classmethod
    def by_site(cls, part: Integers, fold: int, patient: Integers, validating: Mask) -> "Partition":
        """A patient who is tested at this fold's sites has no other role, whichever sites their other rows are of."""
        tested, roles = part == fold, np.where(validating, VALIDATION, TRAIN).astype(np.uint8)
        roles[tested] = TEST
        return cls(roles, withheld=~tested & (np.bincount(patient, tested) > 0)[patient])

    @property
    def training(self) -> Integers:
        return self._usable((self.part != self.tested) & (self.part != self.validated))

    @property
    def validation(self) -> Integers:
        return self._usable(self.part == self.validated)

    @property
    def test(self) -> Integers:
        return np.flatnonzero(self.part == self.tested)

    def _usable(self, rows: Mask) -> Integers:
        return np.flatnonzero(rows if self.withheld is None else rows & ~self.withheld)


@dataclass(frozen=True)
class _Labelled:
    rows: Integers  # into the cohort; a copy of a row is its index once more
    outcome: Mask
    weight: Floats


class Blend(NamedTuple):
    """SMOTE's interpolation: each row lies `share` of the way to the row `partner`. A real row's share is 0."""

    partner: Integers  # into the cohort
    share: Floats


@dataclass(frozen=True)
class Training(_Labelled):
    """What a model learns from, and all that a correction may change."""

    blend: Blend | None = None  # where some rows are synthetic

    def take(self, positions: Integers) -> "Training":
        """The real rows at these positions. A repeated position gives a copy."""
        return Training(self.rows[positions], self.outcome[positions], self.weight[positions])

    def with_copies(self, positions: Integers) -> "Training":
        return self.take(np.concatenate([np.arange(len(self.rows)), positions]))

    def with_blends(self, positions: Integers, partners: Integers, shares: Floats) -> "Training":
        """With a synthetic row between each pair of these real rows. Their weights mix as their columns do."""
        extended, real = self.with_copies(positions), len(self.rows)
        extended.weight[real:] += shares.clip(0, 1) * (self.weight[partners] - self.weight[positions])
        blend = Blend(np.concatenate([self.rows, self.rows[partners]]), np.concatenate([np.zeros(real), shares]))
        return replace(extended, blend=blend)


class Validation(_Labelled):
    """What calibration, threshold, epoch and unit count are chosen on."""

    @property
    def relative_weight(self) -> Floats:
        """With a mean of 1, to weigh against a prior. Weights say how much a row counts, and add no evidence."""
        return np.asarray(self.weight / self.weight.mean())

    def of(self, members: Mask) -> "Validation":
        """The rows of these members of the cohort."""
        return self.where(members[self.rows])

    def where(self, kept: Mask) -> "Validation":
        """`kept` is by position among these rows."""
        return Validation(self.rows[kept], self.outcome[kept], self.weight[kept])

    def lacking(self, members: Mask) -> str | None:
        """The class, if any, that is absent from the validation rows of these members of the cohort."""
        outcome = self.outcome[members[self.rows]]
        return "events" if not outcome.any() else "non-events" if outcome.all() else None
