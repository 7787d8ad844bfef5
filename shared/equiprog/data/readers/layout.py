"""Where the table lies in a sheet or a text file that was laid out for people."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

import polars as pl

from equiprog.errors import InputError

TOP_ROWS, TOP_COLUMNS = 50, 5
COMMENT_SIGNS = ("#", "%", "*")
# The last of the three rows that head TCGA's clinical tables, and Qualtrics' exports.
FIELD_IDS = ("CDE_ID:", '{"ImportId":')
TOTAL = (
    r"(?i)^\s*((grand )?(totals?|sum|mean|average)|gesamt(ergebnis)?|summe|mittelwert|totaal|totale|somme|moyenne"
    r"|total g[eé]n[eé]ral)( ?\(n ?= ?\d+\))?:?\s*$"
)


def header_position(top: Sequence[Sequence[str]]) -> int:
    """A title, export details and a row of headings each fill no more than half of a table's width."""
    filled = [sum(map(bool, map(str.strip, row))) for row in top]
    if not any(filled):
        raise InputError("The file is empty. Export it again.")
    wide = [position for position, count in enumerate(filled) if 2 * count > max(filled)]
    comments = list(takewhile(lambda position: top[position][0].lstrip().startswith(COMMENT_SIGNS), wide))
    if not comments:
        return wide[0]
    # A header may itself start with such a sign, and then a patient's row follows it.
    below = [top[position] for position in wide[len(comments) :]]
    return wide[len(comments)] if len(below) > 1 and _names_columns(below[0], below[1:]) else comments[-1]


def _names_columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Names are seldom numbers, and never come again in their own columns."""
    numbers = sum(bool(re.fullmatch(r"[-+.,\d\s]*\d\s*", cell)) for cell in row)
    recurs = any(
        name.strip() and name == cell for other in below if other != row for name, cell in zip(row, other, strict=False)
    )
    return 4 * numbers < len(row) and not recurs


def data_rows(header: Sequence[str], cells: pl.DataFrame) -> pl.DataFrame:
    """The rows that hold anything but the header. A row of totals is refused, since it could pass for a patient."""
    if cells.height > 1 and cells[1, -1].startswith(FIELD_IDS):
        cells = cells[2:]
    cells = _without_headers(header, cells)
    # Every kind of space sorts outside ASCII's visible signs. The column with the fewest gaps leaves least to look at.
    fullest = min(islice(cells.iter_columns(), TOP_COLUMNS), key=lambda column: (column.head(1000) == "").sum())
    blank = ((fullest < "!") | (fullest > "~")).arg_true()
    for column in cells.iter_columns():
        if blank.is_empty():
            break
        blank = blank.filter(column[blank].str.strip_chars() == "")
    if len(blank):
        cells = cells.filter(~pl.int_range(pl.len()).is_in(blank.implode()))
    if cells.height > 1:
        marked = pl.Series(cells.row(-1)).str.contains(TOTAL).arg_true()
        if any(cells.to_series(position).str.contains(TOTAL).sum() == 1 for position in marked):
            raise InputError(
                f"The last row (row {cells.height} below the header) is a total, not a patient. Remove it."
            )
    return cells


def _without_headers(header: Sequence[str], cells: pl.DataFrame) -> pl.DataFrame:
    """It comes again on each page of a printout, and where files were joined end to end."""
    if len(header) != cells.width or cells.width < 2:
        return cells
    # Not by the first column, where a joined file has its byte order mark.
    again = (cells.to_series(1) == header[1]).arg_true()
    for name, column in zip(header, cells.iter_columns(), strict=True):
        if again.is_empty():
            return cells
        again = again.filter(column[again].str.strip_chars('\ufeff" ') == name.strip('" '))
    return cells.filter(~pl.int_range(pl.len()).is_in(again.implode()))


def refuse_units(table: pl.DataFrame) -> None:
    """A first row that has only words above the numeric columns holds units, and is no patient."""
    first = pl.Series([None if cell is None else str(cell) for cell in table.row(0)], dtype=pl.String)
    worded = first.str.contains(r"^[^\d<>≤≥−+.-]|^-$")
    if worded.sum() < 2:
        return
    # In most tables those words have words below them, which saves a look at every column.
    second = pl.Series(table[1:2].cast(pl.String).row(0) if table.height > 1 else [], dtype=pl.String)
    if len(second) and (worded & (second.is_null() | second.cast(pl.Float64, strict=False).is_not_null())).sum() < 2:
        return
    below, numeric = table[1:TOP_ROWS].cast(pl.String), pl.all().cast(pl.Float64, strict=False)
    numbers = below.select((numeric.count() == pl.all().count()) & (pl.all().count() > 2))
    above = worded.filter(pl.Series(numbers.row(0))).drop_nulls()
    if len(above) > 1 and above.all():
        raise InputError("The first row below the header holds units or descriptions, not a patient. Remove it.")
