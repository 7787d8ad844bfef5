"""Turning features into a model's inputs, with everything fitted on training rows."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Floats, Integers, Mask, Singles
from equiprog.models.inputs import Inputs

# Keeps a wild value in a held-out row from overflowing the network.
FURTHEST_DEVIATIONS = 1e6


def median_mean_deviation(values: Singles) -> tuple[float, float, float]:
    """The median, and the mean and deviation once it has filled the gaps. All are zero if nothing is known."""
    missing = np.isnan(values)
    if missing.all():
        return 0, 0, 0
    median = np.median(values[~missing].astype(np.float64))
    filled = np.where(missing, median, values)
    return float(median), filled.mean(), filled.std() if np.ptp(filled) else 0


@dataclass(frozen=True)
class Encoder:
    median: Floats
    mean: Floats
    deviation: Floats  # zero for a number that never varies in training: it is left out
    indicated: Mask  # the numbers that are missing in some training rows
    first_level: Integers  # where each categorical variable's levels start in `seen`
    seen: Mask  # the levels that some training row has

    @classmethod
    def fit(cls, numbers: Singles, codes: Integers, level_counts: list[int], training: Integers) -> "Encoder":
        median, mean, deviation, missing_share = np.zeros((4, numbers.shape[1]))
        for column, values in enumerate(np.ascontiguousarray(numbers[training].T)):
            missing_share[column] = np.isnan(values).mean()
            median[column], mean[column], deviation[column] = median_mean_deviation(values)
        first_level = np.cumsum([0, *level_counts], dtype=np.int32)
        seen = np.zeros(first_level[-1], np.bool_)
        seen[codes[training] + first_level[:-1]] = True
        return cls(median, mean, deviation, (missing_share > 0) & (missing_share < 1), first_level[:-1], seen)

    def encode(self, numbers: Singles, codes: Integers) -> Inputs:
        """Varying numbers, standardised; then the indicators of missing ones; then the seen levels."""
        varying, levels = self.deviation > 0, int(self.seen.sum())
        encoded = np.empty((len(numbers), varying.sum() + self.indicated.sum()), np.float32)
        block_rows = max(1, 2**18 // max(1, numbers.shape[1]))
        for start in range(0, len(numbers), block_rows):
            block = numbers[start : start + block_rows]
            missing = np.isnan(block)
            standard = (np.where(missing, self.median, block) - self.mean)[:, varying] / self.deviation[varying]
            standard = standard.clip(-FURTHEST_DEVIATIONS, FURTHEST_DEVIATIONS)
            encoded[start : start + block_rows] = np.hstack([standard, missing[:, self.indicated]])
        column_of = np.where(self.seen, self.seen.cumsum() - 1, levels).astype(np.int32)
        return Inputs(encoded, np.ascontiguousarray(column_of[codes + self.first_level]), levels)

    def column_variables(self) -> Integers:
        """The variable that each encoded column comes from, counting the numbers and then the categorical ones."""
        categorical = np.searchsorted(self.first_level, np.flatnonzero(self.seen), side="right") - 1
        numbers = np.flatnonzero(self.deviation > 0), np.flatnonzero(self.indicated)
        return np.concatenate([*numbers, len(self.deviation) + categorical])
