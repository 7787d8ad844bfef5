"""What a file's reader knows of its cells, which settles some doubts and saves a search through every column."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl
from polars import selectors

SIGNS = ",/+\r\n"
# Read with a sign, every byte of every kind of space is this or less.
LAST_SPACE = 32


@dataclass(frozen=True)
class Written:
    delimiter: str | None = None
    absent: str = ""  # those of `SIGNS` that no cell holds
    from_numbers: Collection[int] = ()  # the positions of columns whose points the reader wrote itself
    trimmed: Collection[int] = ()  # of those in which no cell starts or ends with a space
    numbered: Collection[int] = ()  # of those in which each cell is empty or ends in a digit

    def of_columns(self, kept: Collection[int]) -> "Written":
        """For a table that has only the columns at these positions."""

        def moved(positions: Collection[int]) -> set[int]:
            return {new for new, old in enumerate(kept) if old in positions}

        return Written(self.delimiter, self.absent, *map(moved, (self.from_numbers, self.trimmed, self.numbered)))

    def columns_showing(self, table: pl.DataFrame, sign: str) -> list[str]:
        """The columns of text that have this sign among their first thousand values."""
        if sign in self.absent:
            return []
        top = pl.all().drop_nulls().head(1000)
        return columns_with(table.select(selectors.string()), top.str.contains(sign, literal=True).any())


def columns_with(table: pl.DataFrame, test: pl.Expr) -> list[str]:
    if not table.width:
        return []
    return [name for name, passed in zip(table.columns, table.select(test).row(0), strict=True) if passed]
