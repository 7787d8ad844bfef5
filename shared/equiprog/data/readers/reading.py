"""What every reader returns."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from equiprog.arrays import Integers, Mask
from equiprog.data.cells.columns import Rows
from equiprog.data.series import Series


@dataclass(frozen=True)
class Reading:
    """The words in it reach the shareable report, so they hold no patient's values."""

    table: pl.DataFrame
    series: Series | None = None  # by the input's data rows, those left out included
    positions: Integers | None = None  # of the table's rows among the input's, where some are left out
    left_out: dict[str, int] = field(default_factory=dict)  # reason: rows
    ended: Mask | None = None  # by row of the table: the stay was over before the prediction time
    ignored: dict[str, int] = field(default_factory=dict)  # what was skipped within rows that stay: how often
    withheld: dict[str, str] = field(default_factory=dict)  # column: why it is a feature only if `features` names it
    barred: dict[str, str] = field(default_factory=dict)  # column: why it is never a feature
    categorical: tuple[str, ...] = ()
    recoded: dict[str, str] = field(default_factory=dict)  # column of groups: the column that has the source's labels
    alike: tuple[tuple[str, ...], ...] = ()  # sets of columns that each state one trait, such as race

    def rows(self, patient: str | None = None) -> Rows:
        return Rows(self.table, np.arange(self.table.height) if self.positions is None else self.positions, patient)

    def stating(self, columns: Collection[str]) -> list[str]:
        """These columns, and every other that states the same."""
        same = {name for names in self.alike if not set(names).isdisjoint(columns) for name in names}
        return [name for name in self.table.columns if name in columns or name in same]
