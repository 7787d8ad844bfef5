"""Measurements at any times, as one time step for each hour of a stay. Every series format comes through here."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.data.series import Channel, Stays

# Hours that were worked out from clock times can overshoot a whole hour by a rounding error.
SLACK = 1e-6


def discretise(
    channels: Sequence[Channel],
    lengths: Integers,
    stay: Integers,
    hours: Floats,
    columns: Iterable[tuple[int | Integers, Array]],
    normal: Mapping[str, float] | None = None,
) -> Stays:
    """Each stay's first `lengths` hours. Step k covers the hours after k up to k + 1; hour 0 is in the first.

    `stay` and `hours` place each row of measurements. Each of `columns` gives a channel (one for all rows, or one
    for each) and the rows' values, with NaN for none. The latest in an hour counts, and at a tie the later row.
    """
    bounds = np.append(0, lengths.cumsum(dtype=np.int64))
    rows = np.flatnonzero((hours >= -SLACK) & (np.maximum(hours - SLACK, 0) < lengths[stay]))
    if (np.diff(stay) < 0).any() or ((np.diff(hours) < 0) & (np.diff(stay) == 0)).any():
        rows = rows[np.argsort(hours[rows], kind="stable")]
    step = bounds[stay[rows]] + (hours[rows] - SLACK).astype(np.int64)
    values = np.full((len(channels), bounds[-1]), np.nan, np.float32)
    for channel, column in columns:
        taken = np.flatnonzero(~np.isnan(column)[rows])
        # Where a cell is described twice, NumPy keeps the last value.
        values[channel if isinstance(channel, int) else channel[rows[taken]], step[taken]] = column[rows[taken]]
    measured = ~np.isnan(values)
    starts = bounds[:-1][lengths > 0]
    for series, is_measured, described in zip(values, measured, channels, strict=True):
        _carry_forward(series, is_measured, starts, (normal or {}).get(described.name, np.nan))
    return Stays(tuple(channels), bounds, np.ascontiguousarray(values.T), np.ascontiguousarray(measured.T))


def _carry_forward(values: Array, measured: Mask, starts: Integers, normal: float) -> None:
    values[starts[~measured[starts]]] = normal
    known = measured.copy()
    known[starts] = True
    steps = np.flatnonzero(known)
    values[:] = np.repeat(values[steps], np.diff(steps, append=len(values)))
