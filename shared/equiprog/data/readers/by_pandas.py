"""The plain columns of a large Stata or SAS transport file, which pandas reads several times as fast as pyreadstat.

Dates and accented text are left to pyreadstat, so that a file's size has no bearing on what it is read as.
"""

import io
import re
import warnings
from typing import Any

import polars as pl

# With fewer, importing pandas takes longer than it saves.
FEWEST_CELLS = 3_000_000
CARD_BYTES = 80
NUMBER_FORMAT = re.compile(r"%-?\d+[.,]\d+[gfe]c?|(BEST|COMMA|F|Z)?\d*(\.\d*)?")
# What pandas makes of a transport file's 0.
FALSE_ZERO = 16.0**-65


def plain_columns(content: bytes, suffix: str, metadata: Any, rows: int) -> dict[str, pl.Series]:
    """By name. There are none if the file is small, or if pandas cannot be relied on for it."""
    if suffix not in (".dta", ".xpt") or rows * metadata.number_columns < FEWEST_CELLS:
        return {}
    # pandas takes blank text in the last rows of a narrow transport file for padding, and drops those rows.
    if suffix == ".xpt" and sum(metadata.variable_storage_width.values()) <= CARD_BYTES:
        return {}
    try:
        table = _read(content, suffix)
    except Exception:
        # pandas has no error of its own for damage, or for a version that it does not know. pyreadstat tells which.
        return {}
    if table.columns != metadata.column_names:
        return {}
    columns = {}
    for cells in table:
        kind, shown_as = metadata.readstat_variable_types[cells.name], metadata.original_variable_types[cells.name]
        if kind == "string":
            if cells.dtype == pl.String and not cells.str.contains(r"[^\x01-\x7f]").any():
                columns[cells.name] = cells
        elif NUMBER_FORMAT.fullmatch(shown_as or ""):
            numbers = cells.cast(pl.Int64 if kind.startswith("int") else pl.Float64)
            columns[cells.name] = numbers.set(numbers.abs() == FALSE_ZERO, 0) if suffix == ".xpt" else numbers
    return columns


def _read(content: bytes, suffix: str) -> pl.DataFrame:
    import pandas as pd  # type: ignore[import-untyped]

    with warnings.catch_warnings(action="ignore"):
        if suffix == ".dta":
            return pl.from_pandas(pd.read_stata(io.BytesIO(content), convert_dates=False, convert_categoricals=False))
        return pl.from_pandas(pd.read_sas(io.BytesIO(content), format="xport", encoding="latin-1"))
