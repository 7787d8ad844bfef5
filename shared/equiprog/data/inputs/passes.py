"""A forward pass reads one stay from its first hour, and gives the output of every row that ends within it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Integers
from equiprog.data.series import Series, runs

# Passes are encoded about this many hours at a time, which the processor's cache holds until they are read.
BUNDLE_STEPS = 4096
# Its multiples' fractional parts spread evenly from 0 to 1, however many are taken.
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Bundle(NamedTuple):
    """Some passes, with their time steps concatenated."""

    longest_rows: Integers  # by pass: the position of its longest row
    hours: Integers  # by pass
    served: Integers  # the positions of all their rows
    ends: Integers  # by served row: its last time step


@dataclass(frozen=True)
class Passes:
    """The passes for a list of rows. A stay's rows share one; where rows are repeated, the n-th copies share one."""

    positions: Integers  # in the list, pass by pass
    bounds: Integers  # of each pass in `positions`
    row_hours: Integers  # by position

    @classmethod
    def over(cls, series: Series, rows: Integers) -> "Passes":
        by_row, copy = np.argsort(rows, kind="stable"), np.empty(len(rows), np.int64)
        copy[by_row] = np.arange(len(rows)) - np.searchsorted(rows[by_row], rows[by_row])
        pass_id, hours = copy * len(series.stays.bounds) + series.stay[rows], series.hours[rows].astype(np.int64)
        positions = np.lexsort([hours, pass_id])
        return cls(positions, np.flatnonzero(np.diff(pass_id[positions], prepend=-1, append=-1)), hours)

    def __len__(self) -> int:
        return max(0, len(self.bounds) - 1)

    @property
    def hours(self) -> Integers:
        return self.row_hours[self.positions[self.bounds[1:] - 1]]

    def packed(self, order: Integers, batch: int) -> Integers:
        """Batches of passes that are alike in length, with long and short batches mixed. Equal ones keep their order.

        The n-th batch comes from the same quantile of length, whatever the rows. So stacked models need little padding.
        """
        hours = self.hours[order]
        if (hours == hours[:1]).all():
            return order
        quantiles, packed = (np.arange(len(order)) // batch * GOLDEN_RATIO) % 1, np.empty_like(order)
        packed[np.argsort(quantiles, kind="stable")] = order[np.argsort(-hours, kind="stable")]
        return packed

    def longest_first(self, order: Integers, batch: int) -> Integers:
        """The same batches, each sorted by its hours."""
        return order[np.lexsort([-self.hours[order], np.arange(len(order)) // batch])]

    def bundle_size(self, batch: int) -> int:
        return batch * max(1, BUNDLE_STEPS * len(self) // max(1, batch * int(self.hours.sum())))

    def bundles(self, order: Integers, batch: int = 1) -> Iterator[Bundle]:
        """The passes in this order, cut between batches."""
        hours, counts, size = self.hours, np.diff(self.bounds), self.bundle_size(batch)
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            served = self.positions[runs(self.bounds[chosen], counts[chosen])]
            ends = (hours[chosen].cumsum() - hours[chosen]).repeat(counts[chosen]) + self.row_hours[served] - 1
            yield Bundle(self.positions[self.bounds[chosen + 1] - 1], hours[chosen], served, ends)
