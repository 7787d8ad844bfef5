"""The files of Stata, SPSS and SAS."""

import io
import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from equiprog import limits
from equiprog.data.cells.columns import Rows, read_numbers
from equiprog.data.cells.kinds import Kind, kind_of
from equiprog.data.readers.by_pandas import CARD_BYTES, plain_columns
from equiprog.data.sources import DataSource
from equiprog.errors import InputError, is_option, setting

READERS: dict[str, tuple[str, Callable[..., Any]]] = {
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".xpt": ("SAS transport", pyreadstat.read_xport),
}
DAMAGE = (
    *(pyreadstat.ReadstatError, pyreadstat.PyreadstatError),
    *(pl.exceptions.PolarsError, LookupError, OverflowError, TypeError, ValueError),
)
READ_SPSS_HEADER = """
import io, sys, pyreadstat
pyreadstat.read_sav(io.BytesIO(sys.stdin.buffer.read()), metadataonly=True, output_format="dict")
"""
# As the library marks a repeated name. A transport file has them where long names were cut to eight letters.
RENAMED = re.compile(r"_duplicated\d+$")
SCALE_ENDS = (2, 3, 4, 5, 6, 7, 9, 10, 11, 20, 100)
NO_ANSWER = re.compile(
    r"(?i)unknown|refus|declin|missing|blank|skip|inapp|n't know|not know|no (answer|response|data)|^(n/?a|dk)$"
    r"|not (appl|ask|answer|ascertain|assess|avail|done|measur|record|report|stated|sure|test)"
)


def read_statistical(content: bytes, suffix: str, source: DataSource) -> tuple[list[str], pl.DataFrame, list[int]]:
    """The columns' names, the cells, and the positions of the columns of numbers that have value labels."""
    package, read = READERS[suffix]
    # The format has no count of rows, so its records of 80 bytes are the only sign that it was cut off.
    if suffix == ".xpt" and len(content) % CARD_BYTES:
        raise InputError("It is not a whole SAS transport file. Fetch it again.")
    # The value labels come last, and the library would do without them.
    if suffix == ".dta" and content.startswith(b"<stata_dta>") and content.rfind(b"</stata_dta>") < 0:
        raise InputError("It is not a whole Stata file. Fetch it again.")
    # The library would silently read only the first.
    if suffix == ".xpt" and content.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError("The SAS transport file holds several tables. Export the one to study alone.")
    if package == "SPSS" and _crashes_the_reader(content):
        raise InputError("It is not a whole SPSS file. Export it again.")
    options = {"output_format": "polars", "encoding": source.encoding}
    try:
        _, metadata = _quietly(read, content, metadataonly=True, **options)
        rows = _stated_rows(content, suffix, metadata)
        limits.require_table_size(rows, metadata.number_columns)
        columns = plain_columns(content, suffix, metadata, rows)
        if others := [name for name in metadata.column_names if name not in columns]:
            table, _ = _quietly(read, content, usecols=others if columns else None, **options)
            columns |= table.to_dict()
        table = pl.DataFrame([columns[name] for name in metadata.column_names])
    except DAMAGE:
        raise InputError(
            f"It is not a whole {package} file in the encoding that it states. "
            f"Export it again, or set {setting('data.encoding')}."
        ) from None
    labels = metadata.variable_value_labels if source.value_labels else {}
    coded = [place for place, column in enumerate(table) if column.dtype.is_numeric() and column.name in labels]
    names = [first if (first := RENAMED.sub("", name)) in columns else name for name in table.columns]
    return names, pl.DataFrame([_labelled(column, labels.get(column.name, {})) for column in table]), coded


def _quietly(read: Callable[..., Any], content: bytes, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s)column .* is duplicated")
        return read(io.BytesIO(content), **options)


def _crashes_the_reader(content: bytes) -> bool:
    """Value labels that point at no variable end the library's process, so another process tries the header first."""
    trial = subprocess.run([sys.executable, "-P", "-c", READ_SPSS_HEADER], input=content, capture_output=True)
    return trial.returncode not in (0, 1)


def _stated_rows(content: bytes, suffix: str, metadata: Any) -> int:
    """A transport file states none, but its rows are all of one length and fill it from their header to the padding."""
    if suffix != ".xpt":
        return int(metadata.number_rows or 0)
    filled = len(content) - content.find(b"HEADER RECORD*******OBS") - 2 * CARD_BYTES
    return int(filled // max(sum(metadata.variable_storage_width.values()), 1))


def _labelled(column: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """A value with no label stays. So 999 = "Refused" among ages ends in an error, not in an age."""
    values = column.drop_nulls().unique().to_list() if labels else []
    if column.dtype.is_numeric():
        anchors = _anchors(labels, [value for value in values if value not in labels])
        labels = {code: label for code, label in labels.items() if code not in anchors}
    if not any(value in labels for value in values):
        return column
    names = [labels.get(code) or (code if isinstance(code, str) else str(code).removesuffix(".0")) for code in values]
    return column.replace_strict(values, names, return_dtype=pl.String)


def _anchors(labels: dict[Any, str], unlabelled: list[float]) -> list[float]:
    """The labelled points of a rating scale, such as 0 = "No pain" and 10 = "Worst". They are numbers like the rest."""
    codes = sorted(code for code, label in labels.items() if not isinstance(code, str) and not NO_ANSWER.search(label))
    if len(codes) < 2:
        return []
    low, high = codes[0], codes[-1]
    # 1 = "Yes" and 5 = "No" are no scale unless values lie between. But 0 to 10 is one even in a single new row.
    if len(unlabelled) < 2 and (low, high) not in ((0, 10), (0, 100)):
        return []
    is_scale = low in (0, 1, -high) and high in SCALE_ENDS and all(low < value < high for value in unlabelled)
    # Categories of which a few lack their labels have neighbours that are both labelled.
    return codes if is_scale and all(after - before > 1 for before, after in pairwise(codes)) else []


def refuse_labels_among_numbers(cells: pl.Series) -> None:
    """Only the user can say whether such a label stands for its code, or for no answer."""
    labelled = np.isnan(read_numbers(cells)[0]) & cells.is_not_null().to_numpy()
    if labelled.any() and kind_of(cells) == Kind.NUMBER:
        rows = Rows(cells.to_frame(), np.arange(len(cells)))
        keep = setting("data.value_labels") if is_option("data.value_labels") else "`data.value_labels: false`"
        raise InputError(
            f"Column {cells.name!r} should hold numbers, but has value labels in {rows.locate(labelled)}. If they name "
            f"true values, such as the end of a scale, keep the codes with {keep}. If they mean that there is no "
            f"value, list the labels in {setting('data.missing')}."
        )
