"""How a time step becomes a network's input columns, with everything fitted on training rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Integers
from equiprog.data.inputs.encoding import median_mean_deviation
from equiprog.data.series import Channel, Series, runs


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
