"""What a reader of time series returns beside its table of rows.

The table is like any other: it holds the outcome, the patient and the groups, and its feature columns (age, sex,
unit) are static inputs, which the network reads at every hour. It may have no feature at all.
`Cohort.with_series` joins the two, and keeps only the hours that the cohort's rows read.
"""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Float32Array, Integers, Mask


@dataclass(frozen=True)
class Channel:
    name: str
    levels: tuple[str, ...] = ()  # of a categorical channel, in the order of its one-hot columns


@dataclass(frozen=True)
class Stays:
    """Discretised stays, concatenated: a time step for each hour, five bytes for each channel. Not standardised.

    A value is the last one measured up to the end of its hour: a number, or the position of a level in
    `Channel.levels`. Before a channel's first measurement it is the format's normal value, or else NaN, which
    becomes the median of training rows in a number and no level in a category.
    """

    channels: tuple[Channel, ...]
    bounds: Integers  # stay i has the time steps from bounds[i] up to bounds[i + 1]
    values: Float32Array  # time step × channel, C-contiguous
    measured: Mask  # time step × channel: whether the value was measured in that hour, not carried into it


@dataclass(frozen=True)
class Series:
    """Each row of the table reads the first `hours` time steps of its `stay`, which are at least one.

    With one label per stay, each stay has one row at most. On an hourly task a stay has one row for each labelled
    hour, in any order, and they all have the same features; `hours` is then the `hour` of a prediction.
    """

    stays: Stays
    stay: Integers  # by row
    hours: Integers  # by row
    hourly: bool

    def take(self, rows: Integers | slice) -> "Series":
        return Series(self.stays, self.stay[rows], self.hours[rows], self.hourly)

    def of_rows(self, rows: Integers) -> "Series":
        """For these rows alone, without the stays and the later hours that none of them reads."""
        kept, stay = np.unique(self.stay[rows], return_inverse=True)
        hours, lengths = self.hours[rows].astype(np.int32), np.zeros(len(kept), np.int32)
        np.maximum.at(lengths, stay, hours)
        old, bounds = self.stays, np.append(0, lengths.cumsum(dtype=np.int64))
        steps = slice(None) if bounds[-1] == len(old.values) else runs(old.bounds[kept], lengths)
        stays = Stays(old.channels, bounds, old.values[steps], old.measured[steps])
        return Series(stays, stay.astype(np.int32), hours, self.hourly)


def runs(starts: Integers, lengths: Integers) -> Integers:
    """The concatenation of `arange(start, start + length)` for each pair."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths))
