"""What unequal weights, and a patient's several rows, add to the variance of a period's sums."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equiprog.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class WeightedRows:
    period: Integers
    periods: int
    patient: Integers
    weight: Floats  # 0 for a row that is not counted
    correlation: float  # between two rows of one patient

    def sums(self, rows: Integers | slice, *values: Floats | Mask) -> list[Floats]:
        """By period, over these rows: of their weights, and then of each of `values`, which has one for each row."""
        period, weight = self.period[rows], self.weight[rows]
        weighted = weight, *(weight * column for column in values)
        return [np.bincount(period, column, self.periods).astype(float) for column in weighted]

    def design_effect(self, rows: Integers | slice = slice(None)) -> Floats:
        if self._independent:
            return np.ones(self.periods)
        size, moving = self.sums(rows, self._moving_with[rows])
        return np.divide(moving, size, out=np.ones_like(size), where=size > 0)

    @cached_property
    def sizes(self) -> Floats:
        return self.sums(slice(None))[0]

    @cached_property
    def design_effects(self) -> Floats:
        return self.design_effect()

    @cached_property
    def _independent(self) -> bool:
        return not self._repeats and bool(((self.weight == 1) | (self.weight == 0)).all())

    @cached_property
    def _repeats(self) -> bool:
        return bool(self.correlation) and int(self.patient.max()) + 1 < len(self.patient)

    @cached_property
    def _moving_with(self) -> Floats:
        """The weight that varies together with each row: its own, and part of its patient's others in the period."""
        if not self._repeats:
            return self.weight
        cell = np.unique(self.patient.astype(np.int64) * self.periods + self.period, return_inverse=True)[1]
        return np.asarray(self.weight + self.correlation * (np.bincount(cell, self.weight)[cell] - self.weight))

    def overlap(self) -> Floats:
        """By first and last period: the variance of their sum, as a multiple of what it is if no patient returns."""
        if not self._repeats:
            return np.ones((self.periods, self.periods))
        from scipy.sparse import coo_array

        effect = self.design_effects
        by_patient = coo_array(
            (self.weight / effect[self.period], (self.patient, self.period)),
            (int(self.patient.max()) + 1, self.periods),
        ).tocsr()
        pairs = np.triu((by_patient.T @ by_patient).toarray(), 1)
        within, shared = (
            cells[::-1].cumsum(axis=0)[::-1].cumsum(axis=1) for cells in (np.diag(self.sizes / effect), pairs)
        )
        return np.asarray(
            1 + 2 * self.correlation * np.divide(shared, within, out=np.zeros_like(within), where=within > 0)
        )
