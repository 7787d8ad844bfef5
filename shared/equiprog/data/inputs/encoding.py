"""Turning features into a model's inputs, with everything fitted on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers, Mask
from equiprog.data.inputs.table import TableInputs
from equiprog.data.series import Channel, Series, runs

# Keeps a wild value in a held-out row from overflowing the network.
FURTHEST_DEVIATIONS = 1e6
# Blocks of this many values fit in the processor's cache.
BLOCK_CELLS = 2**16


def median_mean_deviation(columns: Float32Array) -> Floats:  # variable × row
    """Each variable's median, and its mean and standard deviation after imputing that. Zeros if all is missing."""
    missing = np.isnan(columns)
    known = columns.shape[1] - np.count_nonzero(missing, axis=1)
    # Missing values sort last.
    places = np.stack([np.zeros_like(known), (known - 1) // 2, known // 2, known - 1], axis=1)
    lowest, below, above, highest = np.take_along_axis(np.sort(columns), places, axis=1).astype(np.float64).T
    median = np.where(known, (below + above) / 2, 0)
    filled = columns.astype(np.float64)
    np.copyto(filled, median[:, None], where=missing)
    mean = filled.mean(axis=1, keepdims=True)
    return np.array([median, mean[:, 0], np.where(lowest < highest, filled.std(axis=1, mean=mean), 0)])


@dataclass(frozen=True)
class Encoder:
    median: Floats
    mean: Floats
    deviation: Floats  # zero for a number that never varies in training: it is left out
    indicated: Mask  # the numbers that are missing in some training rows
    first_level: Integers  # where each categorical variable's levels start in `seen`
    seen: Mask  # the levels that some training row has

    @classmethod
    def fit(cls, numbers: Float32Array, codes: Integers, level_counts: list[int], training: Integers) -> "Encoder":
        columns, step = np.ascontiguousarray(numbers.take(training, axis=0).T), max(1, BLOCK_CELLS // len(training))
        blocks = np.split(columns, range(step, len(columns), step))
        median, mean, deviation = np.hstack([median_mean_deviation(block) for block in blocks])
        missing = np.count_nonzero(np.isnan(columns), axis=1)
        first_level = np.cumsum([0, *level_counts], dtype=np.int32)
        seen = np.zeros(first_level[-1], np.bool_)
        seen[codes.take(training, axis=0) + first_level[:-1]] = True
        return cls(median, mean, deviation, (missing > 0) & (missing < len(training)), first_level[:-1], seen)

    def encode(self, numbers: Float32Array, codes: Integers) -> TableInputs:
        """Varying numbers, standardised; then the indicators of missing ones; then the seen levels."""
        varying, levels = self.deviation > 0, int(self.seen.sum())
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
        column_of = np.where(self.seen, self.seen.cumsum() - 1, levels).astype(np.int32)
        return TableInputs(encoded, column_of.take(codes + self.first_level), levels)

    def column_variables(self) -> Integers:
        """The variable that each encoded column comes from, counting the numbers and then the categorical ones."""
        categorical = np.searchsorted(self.first_level, np.flatnonzero(self.seen), side="right") - 1
        numbers = np.flatnonzero(self.deviation > 0), np.flatnonzero(self.indicated)
        return np.concatenate([*numbers, len(self.deviation) + categorical])


class Scaling(NamedTuple):
    """The columns are each channel's number or levels, then each channel's mask."""

    median: Float32Array  # by channel
    mean: Float32Array  # by channel
    factor: Float32Array  # by column; zero for a constant number, and for a level or mask that training never has

    @classmethod
    def fit(cls, series: Series, training: Integers) -> "Scaling":
        stays, trained = series.stays, np.unique(series.stay[training])
        steps = runs(stays.bounds[trained], np.diff(stays.bounds)[trained])
        median, mean = np.zeros((2, len(stays.channels)), np.float32)
        factors: list[float] = []
        for place, channel in enumerate(stays.channels):
            values = stays.values[:, place][steps]
            if channel.levels:
                factors.extend(np.bincount(values[values >= 0].astype(np.intp), minlength=len(channel.levels)) > 0)
            else:
                median[place], mean[place], deviation = median_mean_deviation(values[None])[:, 0]
                factors.append(1 / deviation if deviation else 0)
        return cls(median, mean, np.append(factors, stays.measured[steps].any(axis=0)).astype(np.float32))


def column_channels(channels: Sequence[Channel]) -> Integers:
    """The channel that each column comes from."""
    places = np.arange(len(channels))
    return np.append(places.repeat(np.array([len(channel.levels) or 1 for channel in channels], np.intp)), places)
