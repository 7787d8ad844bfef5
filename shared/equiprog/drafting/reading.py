"""The table for a draft, in which a doubt about the decimal mark is a TODO and no error."""

import polars as pl

from equiprog.data.cells.columns import DOUBTFUL_COMMA
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.notation import DoubtfulPoint
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource


def read_for_draft(content: bytes, source: DataSource, outcome: str | None) -> tuple[pl.DataFrame, str | None]:
    """With the first column, if any, whose numbers have two readings."""
    use = ColumnUse((outcome,) if outcome else (), drafting=True)
    try:
        table = read_table(content, source, use)
    except DoubtfulPoint as doubt:
        return read_table(content, source.model_copy(update={"decimal": "comma"}), use), doubt.column
    text = table.select(pl.selectors.string())
    return table, next((cells.name for cells in text if cells.str.contains(DOUBTFUL_COMMA).any()), None)
