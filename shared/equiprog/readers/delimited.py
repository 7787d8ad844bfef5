"""Delimited text, parsed strictly: a row of the wrong length is an error, never a shift or a gap."""

import csv
import io
from collections import deque
from typing import Any

import polars as pl
import pyarrow
import pyarrow.csv

from equiprog.errors import InputError

DECIMAL_COMMA = r"^\s*[+-]?\d*,\d+([eE][+-]?\d+)?\s*$"
THOUSANDS_POINT = r"^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$"
DELIMITERS = ",;\t|"


def read_delimited(content: bytes, encoding: str, delimiter: str | None) -> tuple[list[str], pl.DataFrame]:
    """The header's names, and the cells as text."""
    try:
        content = content.decode(encoding).lstrip("\ufeff\r\n").encode()
    except UnicodeError:
        raise InputError(
            f"It is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8 CSV, TSV or Parquet, "
            "or set `data.encoding` (Windows often uses cp1252 or utf-16)."
        ) from None
    except LookupError:
        raise InputError(f"`data.encoding` is {encoding!r}, which is no known text encoding.") from None
    if not content:
        raise InputError("The file is empty. Export it again.")
    try:
        delimiter = delimiter or _sniff(_lines(content).readline())
        records = filter(None, csv.reader(_lines(content), delimiter=delimiter))
        names, first_row = next(records, []), next(records, [])
    except csv.Error:
        raise InputError(
            "Its first line is not a header with commas, semicolons, tabs or bars between the names. "
            "Remove anything above the header, or set `data.delimiter`."
        ) from None
    if not first_row:
        raise InputError("The table has no rows.")
    one_name_short = len(first_row) == len(names) + 1
    table = _parse(content, delimiter, len(names) + one_name_short, one_name_short)
    if delimiter == ";":
        table = _with_decimal_points(table)
    return _place_missing_name(names, table) if one_name_short else names, table


def _sniff(header: str) -> str:
    sniffer = csv.Sniffer()
    # Left to itself it takes the one comma of "weight, kg" over any number of tabs.
    sniffer.preferred = sorted(DELIMITERS, key=header.count, reverse=True)
    return sniffer.sniff(header, DELIMITERS).delimiter


def _with_decimal_points(table: pl.DataFrame) -> pl.DataFrame:
    if not any(table.select(pl.all().str.contains(DECIMAL_COMMA).any()).row(0)):
        return table
    for position, cells in enumerate(table.iter_columns(), 1):
        if (doubtful := cells.str.contains(THOUSANDS_POINT)).any():
            raise InputError(
                f"The file has decimal commas, so the point in column {position} (first in row "
                f"{doubtful.arg_true()[0] + 1} below the header) may mark thousands or a fraction. "
                "Save it with one decimal mark and no thousands separators."
            )
    return table.select(
        pl.when(column.str.contains(DECIMAL_COMMA)).then(column.str.replace(",", ".")).otherwise(column)
        for column in map(pl.col, table.columns)
    )


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _parse(content: bytes, delimiter: str, width: int, short_header: bool) -> pl.DataFrame:
    misfits = []

    def note_misfit(row: Any) -> str:
        if (short_header and row.number == 1) or not row.text.strip():
            return "skip"
        misfits.append(f"Row {row.number - 1} below the header has {row.actual_columns} fields, not {width}.")
        return "error"

    positions = [str(position) for position in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pyarrow.py_buffer(content),
            # Threads would hide the number of a bad row.
            pyarrow.csv.ReadOptions(column_names=positions, use_threads=False, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=note_misfit),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:
        raise InputError(
            f"{misfits[0] if misfits else 'A row does not end.'} "
            f"Look there for an unquoted {delimiter!r}, a stray quotation mark or a cut-off line."
        ) from None
    table = pl.DataFrame(cells)[0 if short_header else 1 :]
    if b'"' in content and table.select(pl.any_horizontal(pl.all().str.contains("[\r\n]").any())).item():
        _refuse_open_quotes(content, delimiter)
    return table


def _refuse_open_quotes(content: bytes, delimiter: str) -> None:
    """Arrow lets a quotation mark that is never closed swallow the rows after it."""
    rows = csv.reader(_lines(content), delimiter=delimiter, strict=True)
    ends = deque([0], maxlen=1)
    try:
        ends.extend(rows.line_num for _ in rows)
    except csv.Error:
        raise InputError(f"A quotation mark on line {ends[0] + 1} is not closed. Close or remove it.") from None


def _place_missing_name(names: list[str], table: pl.DataFrame) -> list[str]:
    """R writes row names as a first field with no name; some exports end each row with a delimiter."""
    has_row_names = table.to_series(0).is_unique().all()
    ends_empty = (table.to_series(-1).str.strip_chars() == "").all()
    if has_row_names == ends_empty:
        raise InputError(
            f"The header has {len(names)} names and the rows have {table.width} fields, "
            "and it is unclear which field has no name. Add the missing name to the header."
        )
    return ["", *names] if has_row_names else [*names, ""]
