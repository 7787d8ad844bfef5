"""The files of Stata, SPSS and SAS."""

import io
from collections.abc import Callable
from typing import Any

import polars as pl
import pyreadstat

from equiprog import limits
from equiprog.data.sources import DataSource
from equiprog.errors import InputError, setting

READERS: dict[str, tuple[str, Callable[..., Any]]] = {
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".xpt": ("SAS transport", pyreadstat.read_xport),
}


def read_statistical(content: bytes, suffix: str, source: DataSource) -> pl.DataFrame:
    package, read = READERS[suffix]
    # The format has no count of rows, so its records of 80 bytes are the only sign that it was cut off.
    if suffix == ".xpt" and len(content) % 80:
        raise InputError("It is not a whole SAS transport file. Fetch it again.")
    # The library would silently read only the first.
    if suffix == ".xpt" and content.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError("The SAS transport file holds several tables. Export the one to study alone.")
    options = {"output_format": "polars", "encoding": source.encoding}
    try:
        _, metadata = read(io.BytesIO(content), metadataonly=True, **options)
        limits.require_table_size(metadata.number_rows or 0, metadata.number_columns)
        table, metadata = read(io.BytesIO(content), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        raise InputError(
            f"It is not a whole {package} file in the encoding that it states. "
            f"Export it again, or set {setting('data.encoding')}."
        ) from None
    labels = metadata.variable_value_labels if source.value_labels else {}
    return pl.DataFrame([_labelled(column, labels.get(column.name, {})) for column in table.iter_columns()])


def _labelled(column: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """A value with no label stays. So 999 = "Refused" among ages ends in an error, not in an age."""
    values = column.drop_nulls().unique().to_list() if labels else []
    if not any(value in labels for value in values):
        return column
    names = [labels.get(code) or (code if isinstance(code, str) else str(code).removesuffix(".0")) for code in values]
    return column.replace_strict(values, names, return_dtype=pl.String)
