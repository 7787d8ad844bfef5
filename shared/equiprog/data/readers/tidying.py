"""The rules for names, spaces, missing values and numbers that every table goes through, whatever held it."""

import math
from collections.abc import Iterable

import polars as pl
from polars import selectors

from equiprog import limits
from equiprog.data.cells.pressures import PARTS, holds_pressures, split_pressures, whole_column
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.layout import refuse_units
from equiprog.data.readers.missing import without_codes, without_marks
from equiprog.data.readers.names import is_unnamed, settled_names
from equiprog.data.readers.notation import in_plain_notation
from equiprog.data.readers.written import LAST_SPACE, Written
from equiprog.data.sources import DataSource
from equiprog.errors import InputError

LONG_TABLE = 10_000


def tidy(
    names: list[str],
    table: pl.DataFrame,
    source: DataSource,
    wanted: ColumnUse | Iterable[str],
    has_nul: bool,
    written: Written | None = None,
) -> pl.DataFrame:
    """Columns of numbers or of trimmed text, with null for missing. A blood pressure gains a column for each part."""
    use, written = wanted if isinstance(wanted, ColumnUse) else ColumnUse.only(wanted), written or Written()
    limits.require_table_size(*table.shape)
    if table.is_empty():
        raise InputError("The table has no rows.")
    kept = settled_names(names, table, use)
    if len(kept) < len(names):
        table, written = table[:, list(kept)], written.of_columns(kept)
    names = list(kept.values())
    # Columns go by position from here: polars would read the name "*" as all of them.
    table = table.clone()
    table.columns = [str(position) for position in range(table.width)]
    table = without_marks(_as_numbers_or_text(table, has_nul, written), names, source, written)
    refuse_units(table)
    table = without_codes(in_plain_notation(table, names, source.decimal, written, use), names, source)
    parts = _pressure_parts(table, names, source, use, written)
    table.columns = names
    return table.hstack(parts) if parts else table


def _pressure_parts(
    table: pl.DataFrame, names: list[str], source: DataSource, use: ColumnUse, written: Written
) -> list[pl.Series]:
    # A model that reads the parts needs them of any new rows, however few or empty.
    asked = {whole_column(name) for name in use.named if name.endswith(PARTS)}
    parts: dict[str, pl.Series] = {}
    slashed = set(written.columns_showing(table, "/"))
    for position, name in enumerate(names):
        if name not in asked and (str(position) not in slashed or is_unnamed(name)):
            continue
        cells = table.to_series(position)
        if name in asked or holds_pressures(cells):
            parts |= dict(zip((name + part for part in PARTS), split_pressures(cells.cast(pl.String)), strict=True))
    new = [name for name in parts if name not in names]
    if not new:
        return []
    split = pl.DataFrame([parts[name].alias(str(position)) for position, name in enumerate(new)])
    split = without_codes(without_marks(split, new, source, Written(absent=written.absent)), new, source)
    return [cells.alias(name) for name, cells in zip(new, split, strict=True)]


def _as_numbers_or_text(table: pl.DataFrame, has_nul: bool, written: Written) -> pl.DataFrame:
    trimmed = selectors.by_index(list(written.trimmed))
    trimmed |= selectors.by_name(_surely_trimmed(table.drop(trimmed)))
    text = (~selectors.numeric() - selectors.duration() - trimmed).cast(pl.String)
    # Fixed-width exports pad with NUL.
    text = text.str.strip_chars("\0") if has_nul else text
    days = selectors.duration().dt.total_days(fractional=True)
    # A sum is the quickest way to find the few columns that have a NaN.
    with_nan = [column.name for column in table.select(selectors.float()) if math.isnan(column.sum())]
    return table.with_columns(text.str.strip_chars(), days, pl.col(with_nan).fill_nan(None))


def _surely_trimmed(table: pl.DataFrame) -> list[str]:
    """A look at the cells' ends saves a copy of the column, which is worth it in a long table."""
    if table.height < LONG_TABLE:
        return []
    cells = selectors.string().cast(pl.Binary).bin
    first, last = (cells.get(end, null_on_oob=True).reinterpret(signed=True).min() > LAST_SPACE for end in (0, -1))
    return [column.name for column in table.select(first & last) if column.all()]
