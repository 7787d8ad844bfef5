"""The rules for names, spaces and missing values that every table goes through, whatever held it."""

import math
from collections import Counter

import polars as pl
from polars import selectors

from equiprog import limits
from equiprog.data.readers.layout import refuse_units
from equiprog.data.readers.missing import without_codes, without_marks
from equiprog.data.sources import DataSource
from equiprog.errors import InputError
from equiprog.spelling import folded

LONG_TABLE = 10_000


def is_unnamed(column: str) -> bool:
    # The second is what pandas calls its row numbers once a file has been through it twice.
    return column.startswith(("(unnamed column ", "Unnamed: ", "__index_level_"))


def tidy(names: list[str], table: pl.DataFrame, source: DataSource, wanted: list[str], has_nul: bool) -> pl.DataFrame:
    """Columns of numbers or of trimmed text, with null for missing.

    A column whose name differs from a `wanted` one only in case or spacing takes that name.
    """
    limits.require_table_size(*table.shape)
    names = [name.strip() or f"(unnamed column {position})" for position, name in enumerate(names, 1)]
    _refuse_bad_names(names)
    if table.is_empty():
        raise InputError("The table has no rows.")
    names = _respelt(names, wanted)
    # Columns go by position from here: polars would read the name "*" as all of them.
    table = table.clone()
    table.columns = [str(position) for position in range(table.width)]
    table = without_codes(without_marks(_as_numbers_or_text(table, has_nul), names, source), names, source)
    refuse_units(table)
    table.columns = names
    return table


def _respelt(names: list[str], asked: list[str]) -> list[str]:
    if (present := set(names)).issuperset(filter(None, asked)):
        return names
    keys = [folded(name) for name in names]
    # Where the file or the study has both "Age" and "age", the difference is meant.
    alike = Counter(keys) + Counter(folded(name) for name in present.intersection(asked))
    spelling = {folded(name): name for name in asked if alike[folded(name)] == 1}
    return [spelling.get(key, name) for key, name in zip(keys, names, strict=True)]


def _refuse_bad_names(names: list[str]) -> None:
    first: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        # polars takes such a name for a regular expression, even in the methods of that one column.
        if name.startswith("^") and name.endswith("$"):
            raise InputError(f"The name of column {position} starts with ^ and ends with $. Remove one of them.")
        if first.setdefault(name, position) != position:
            # By position: in a file with no header, the names are a patient's values.
            raise InputError(
                f"Columns {first[name]} and {position} have the same name. "
                "Give each its own, and check that the first line holds the column names."
            )


def _as_numbers_or_text(table: pl.DataFrame, has_nul: bool) -> pl.DataFrame:
    text = (~selectors.numeric() - selectors.duration() - selectors.by_name(_surely_trimmed(table))).cast(pl.String)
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
    # Read with a sign, every byte of every kind of space is 32 or less.
    first, last = (cells.get(end, null_on_oob=True).reinterpret(signed=True).min() > 32 for end in (0, -1))
    return [column.name for column in table.select(first & last) if column.all()]
