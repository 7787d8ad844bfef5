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
    """Discretised stays, end to end: one line for each hour, five bytes for each channel. Nothing is standardised.

    A value is the last one measured up to the end of its hour: a number, or the position of a level in
    `Channel.levels`. Before a channel's first measurement it is the format's normal value, or else NaN, which
    becomes the median of training rows in a number and no level in a category.
    """

    channels: tuple[Channel, ...]
    bounds: Integers  # stay i has the lines from bounds[i] up to bounds[i + 1]
    values: Float32Array  # line × channel, C-contiguous
    measured: Mask  # line × channel: whether the value was measured in that hour, not carried into it


@dataclass(frozen=True)
class Series:
    """Each row of the table reads the first `hours` lines of its `stay`: one at least, and all that it has at most.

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
        lines = slice(None) if bounds[-1] == len(old.values) else runs(old.bounds[kept], lengths)
        stays = Stays(old.channels, bounds, old.values[lines], old.measured[lines])
        return Series(stays, stay.astype(np.int32), hours, self.hourly)


def runs(starts: Integers, lengths: Integers) -> Integers:
    """The numbers from each start on, as many as its length, end to end."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths))
