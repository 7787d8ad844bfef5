"""CSV that is safe to open in a spreadsheet."""

import io

import polars as pl

# Text that a spreadsheet would run. A plain number such as -1 is none.
FORMULA = r"^(?:[=@\t\r]|[+-](?:$|.*[^\d.]))"


def to_csv(table: pl.DataFrame) -> bytes:
    """UTF-8, with an apostrophe before text such as "=1+1", so that it stays text."""
    risky = [column for column in table if column.dtype == pl.String and column.str.contains(FORMULA).any()]
    content = io.BytesIO()
    table.with_columns(column.str.replace(FORMULA, "'$0") for column in risky).write_csv(content)
    return content.getvalue()
