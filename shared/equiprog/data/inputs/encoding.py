"""Turning features into a model's inputs, with everything fitted on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers, Mask
from equiprog.data.inputs.rarity import PatientCounter
from equiprog.data.inputs.raw import RawInputs
from equiprog.data.inputs.table import TableInputs
from equiprog.data.series import Channel, Series, runs

# Keeps a wild value in a held-out row from overflowing the network.
FURTHEST_DEVIATIONS = 1e6
# Blocks of this many values fit in the processor's cache.
BLOCK_CELLS = 2**16


def median_mean_deviation(columns: Float32Array, patients: PatientCounter) -> Floats:  # variable × row
    """Each variable's median, and its mean and standard deviation after imputing that.

    Zeros where too few patients differ from the median, since the three would give their values away.
    """
    missing = np.isnan(columns)
    known = columns.shape[1] - np.count_nonzero(missing, axis=1)
    # Missing values sort last.
    places = np.stack([(known - 1) // 2, known // 2], axis=1)
    below, above = np.take_along_axis(np.sort(columns), places, axis=1).astype(np.float64).T
    median = np.where(known, (below + above) / 2, 0)
    filled = columns.astype(np.float64)
    np.copyto(filled, median[:, None], where=missing)
    mean = filled.mean(axis=1, keepdims=True)
    varies = patients.common(filled != median[:, None])
    return np.where(varies, [median, mean[:, 0], filled.std(axis=1, mean=mean)], 0)


@dataclass(frozen=True)
class Encoder:
    median: Floats
    mean: Floats
    deviation: Floats  # zero for a number that varies in too few training patients: it is left out
    indicated: Mask  # the numbers that are missing in some training rows
    first_level: Integers  # where each categorical variable's levels start in `seen`
    seen: Mask  # the levels that enough training patients have: each has a column
    # By categorical variable: whether all its other levels share one more column. What 0.1.0 stored has none.
    pooled: Mask = field(default_factory=lambda: np.zeros(0, np.bool_))

    @classmethod
    def fit(
        cls,
        numbers: Float32Array,
        codes: Integers,
        level_counts: list[int],
        training: Integers,
        patients: PatientCounter,
    ) -> "Encoder":
        columns, step = np.ascontiguousarray(numbers.take(training, axis=0).T), max(1, BLOCK_CELLS // len(training))
        blocks, patients = np.split(columns, range(step, len(columns), step)), patients.take(training)
        median, mean, deviation = np.hstack([median_mean_deviation(block, patients) for block in blocks])
        known = ~np.isnan(columns)
        indicated = patients.common(known) & ~known.all(axis=1)
        first_level = np.cumsum([0, *level_counts], dtype=np.int32)
        seen, pooled = np.zeros(first_level[-1], np.bool_), np.zeros(len(level_counts), np.bool_)
        for variable, levels in enumerate(np.ascontiguousarray(codes.take(training, axis=0).T)):
            common = patients.common_levels(levels, level_counts[variable])
            seen[first_level[variable] : first_level[variable + 1]] = common
            # The weight of a pool that is itself rare would tell its patients' outcomes, so they get all zeros.
            pooled[variable] = not common.any() or patients.common(~common[levels][None])[0]
        return cls(median, mean, deviation, indicated, first_level[:-1], seen, pooled)

    def without_rare_levels(self) -> "Encoder":
        """The same columns, from codes that count only the seen levels, and then one for every other level."""
        counts = np.bincount(self._level_variables()[self.seen], minlength=len(self.first_level))
        first_level = np.append(0, (counts + 1).cumsum()).astype(np.int32)
        seen = np.ones(first_level[-1], np.bool_)
        seen[first_level[1:] - 1] = False
        return replace(self, first_level=first_level[:-1], seen=seen)

    def encode(self, numbers: Float32Array, codes: Integers, raw: RawInputs | None = None) -> TableInputs:
        """Varying numbers, standardised; then the indicators of missing ones; then each category's levels and pool."""
        varying = self.deviation > 0
        encoded = np.empty((len(numbers), varying.sum() + self.indicated.sum()), np.float32)
        block_rows = max(1, BLOCK_CELLS // max(1, numbers.shape[1]))
        deviation, first_indicator = np.where(varying, self.deviation, 1), varying.sum()
        for start in range(0, len(numbers), block_rows):
            rows = slice(start, start + block_rows)
            # NumPy is fast only where the longer side lies together in memory.
            block = numbers[rows].astype(np.float64, order="F" if block_rows > numbers.shape[1] else "C")
            missing = np.isnan(block)
            np.copyto(block, self.median, where=missing)
            block -= self.mean
            block /= deviation
            block.clip(-FURTHEST_DEVIATIONS, FURTHEST_DEVIATIONS, out=block)
            encoded[rows, :first_indicator] = block if varying.all() else block[:, varying]
            encoded[rows, first_indicator:] = missing[:, self.indicated]
        variables, pools, owners = self._level_variables(), np.flatnonzero(self.pooled), self._level_column_variables()
        others = np.full(len(self.first_level), len(owners))
        others[pools] = np.searchsorted(owners, pools, side="right") - 1
        column_of = np.where(self.seen, self.seen.cumsum() - 1 + np.searchsorted(pools, variables), others[variables])
        return TableInputs(encoded, column_of.astype(np.int32).take(codes + self.first_level), len(owners), raw)

    def column_variables(self) -> Integers:
        """The variable that each encoded column comes from, counting the numbers and then the categorical ones."""
        numbers = np.flatnonzero(self.deviation > 0), np.flatnonzero(self.indicated)
        return np.concatenate([*numbers, len(self.deviation) + self._level_column_variables()])

    def _level_variables(self) -> Integers:
        return np.searchsorted(self.first_level, np.arange(len(self.seen)), side="right") - 1

    def _level_column_variables(self) -> Integers:
        return np.sort(np.append(self._level_variables()[self.seen], np.flatnonzero(self.pooled)))


class Scaling(NamedTuple):
    """The columns are each channel's number or levels, then each channel's mask."""

    median: Float32Array  # by channel
    mean: Float32Array  # by channel
    factor: Float32Array  # by column; zero for a number, level or mask that too few training patients show

    @classmethod
    def fit(cls, series: Series, training: Integers, patients: PatientCounter) -> "Scaling":
        stays, (trained, first_rows) = series.stays, np.unique(series.stay[training], return_index=True)
        lengths = np.diff(stays.bounds)[trained]
        steps, patients = runs(stays.bounds[trained], lengths), patients.take(training[first_rows].repeat(lengths))
        median, mean = np.zeros((2, len(stays.channels)), np.float32)
        factors: list[float] = []
        for place, channel in enumerate(stays.channels):
            values = stays.values[:, place][steps]
            if channel.levels:
                codes = np.where(values >= 0, values, len(channel.levels)).astype(np.intp)
                factors.extend(patients.common_levels(codes, len(channel.levels) + 1)[:-1])
            else:
                median[place], mean[place], deviation = median_mean_deviation(values[None], patients)[:, 0]
                factors.append(1 / deviation if deviation else 0)
        return cls(median, mean, np.append(factors, patients.common(stays.measured[steps].T)).astype(np.float32))


def column_channels(channels: Sequence[Channel]) -> Integers:
    """The channel that each column comes from."""
    places = np.arange(len(channels))
    return np.append(places.repeat(np.array([len(channel.levels) or 1 for channel in channels], np.intp)), places)
