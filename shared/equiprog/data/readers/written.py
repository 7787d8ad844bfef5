"""What a file's reader knows of its cells, which settles some doubts and saves a search through every column."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl
from polars import selectors


@dataclass(frozen=True)
class Written:
    delimiter: str | None = None
    absent: str = ""  # signs that no cell holds
    from_numbers: Collection[int] = ()  # the positions of columns whose points the reader wrote itself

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
