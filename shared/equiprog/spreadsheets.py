"""A table as a file: CSV that is safe to open in a spreadsheet, or Parquet."""

import io

import polars as pl

# Text that a spreadsheet would run. A plain number such as -1 is none.
FORMULA = r"^(?:[=@\t\r]|[+-](?:$|.*[^\d.]))"


def to_csv(table: pl.DataFrame, separator: str = ",") -> bytes:
    """UTF-8, with an apostrophe before text such as "=1+1", so that it stays text."""
    risky = [column for column in table if column.dtype == pl.String and column.str.contains(FORMULA).any()]
    content = io.BytesIO()
    table.with_columns(column.str.replace(FORMULA, "'$0") for column in risky).write_csv(content, separator=separator)
    return content.getvalue()


def to_parquet(table: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    table.write_parquet(content)
    return content.getvalue()
