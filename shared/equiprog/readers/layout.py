"""Where the table lies in a sheet or a text file that was laid out for people."""

from collections.abc import Sequence

import polars as pl

from equiprog.errors import InputError

TOP_ROWS = 50
TOTAL = r"(?i)^\s*(grand )?(totals?|sum|mean|average):?\s*$"


def header_position(top: Sequence[Sequence[str]]) -> int:
    """A title, export details and a row of headings each fill no more than half of a table's width."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    if not any(filled):
        raise InputError("The file is empty. Export it again.")
    return next(position for position, count in enumerate(filled) if 2 * count > max(filled))


def data_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """The rows that hold anything. A row of totals is refused, since it could pass for a patient."""
    blank = cells.to_series(0).str.strip_chars() == ""
    if blank.any():
        cells = cells.filter(pl.any_horizontal(pl.all().str.contains(r"\S")))
    if cells.height > 1:
        marked = pl.Series(cells.row(-1)).str.contains(TOTAL).arg_true()
        if any(cells.to_series(position).str.contains(TOTAL).sum() == 1 for position in marked):
            raise InputError(
                f"The last row (row {cells.height} below the header) is a total, not a patient. Remove it."
            )
    return cells


def refuse_units(table: pl.DataFrame) -> None:
    """A first row with a word over every column of numbers that it fills is no patient."""
    top = table.head(TOP_ROWS).cast(pl.String)
    below = top[1:].select(
        (pl.all().cast(pl.Float64, strict=False).count() == pl.all().count()) & (pl.all().count() > 2)
    )
    above = [cell for cell, numbers in zip(top.row(0), below.row(0), strict=True) if numbers and cell is not None]
    if len(above) > 1 and pl.Series(above).str.contains(r"^[^\d<>≤≥−+.-]|^-$").all():
        raise InputError("The first row below the header holds units or descriptions, not a patient. Remove it.")
