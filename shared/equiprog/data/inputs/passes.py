"""A pass reads one stay from its first hour, and serves every row that ends on the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Integers
from equiprog.data.series import Series, runs

# Passes are encoded about this many hours at a time, which the processor's cache holds until they are read.
BUNDLE_LINES = 4096


class Bundle(NamedTuple):
    """Some passes, end to end."""

    leaders: Integers  # by pass: the position of its longest row
    hours: Integers  # by pass
    served: Integers  # the positions of all their rows
    ends: Integers  # by served row: the line that it ends on


@dataclass(frozen=True)
class Passes:
    """Over a list of rows. A stay's rows share a pass, and their n-th copies share an n-th, which ends at the last."""

    positions: Integers  # in the list, pass by pass
    bounds: Integers  # of each pass in `positions`
    row_hours: Integers  # by position

    @classmethod
    def over(cls, series: Series, rows: Integers) -> "Passes":
        by_row, copy = np.argsort(rows, kind="stable"), np.empty(len(rows), np.int64)
        copy[by_row] = np.arange(len(rows)) - np.searchsorted(rows[by_row], rows[by_row])
        which, hours = copy * len(series.stays.bounds) + series.stay[rows], series.hours[rows].astype(np.int64)
        positions = np.lexsort([hours, which])
        return cls(positions, np.flatnonzero(np.diff(which[positions], prepend=-1, append=-1)), hours)

    def __len__(self) -> int:
        return max(0, len(self.bounds) - 1)

    @property
    def hours(self) -> Integers:
        return self.row_hours[self.positions[self.bounds[1:] - 1]]

    def longest_first(self, order: Integers, batch: int) -> Integers:
        """The same batches, each sorted by its hours."""
        return order[np.lexsort([-self.hours[order], np.arange(len(order)) // batch])]

    def bundle_size(self, batch: int) -> int:
        return batch * max(1, BUNDLE_LINES * len(self) // max(1, batch * int(self.hours.sum())))

    def bundles(self, order: Integers, batch: int = 1) -> Iterator[Bundle]:
        """The passes in this order, cut between batches."""
        hours, counts, size = self.hours, np.diff(self.bounds), self.bundle_size(batch)
        for start in range(0, len(order), size):
            own = order[start : start + size]
            served = self.positions[runs(self.bounds[own], counts[own])]
            ends = (hours[own].cumsum() - hours[own]).repeat(counts[own]) + self.row_hours[served] - 1
            yield Bundle(self.positions[self.bounds[own + 1] - 1], hours[own], served, ends)
