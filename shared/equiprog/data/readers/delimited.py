"""Delimited text, parsed strictly: a row of the wrong length is an error, never a shift or a gap."""

import csv
import io
import re
from collections import deque
from dataclasses import replace
from itertools import islice
from statistics import median_low
from typing import Any

import numpy as np
import polars as pl
import pyarrow
import pyarrow.csv

from equiprog import limits
from equiprog.data.readers.arrow_text import looked_over
from equiprog.data.readers.layout import TOP_ROWS, data_rows, header_position
from equiprog.data.readers.printouts import without_comments, without_footer, without_rules
from equiprog.data.readers.unpacking import CACHED_BYTES, DELIMITERS, count_byte
from equiprog.data.readers.written import Written
from equiprog.errors import InputError, setting

# The last takes any bytes, so that the library never guesses among other code pages: those are named in the study.
ENCODINGS = ["utf-8", "cp1252", "latin-1"]


def read_delimited(
    content: bytes, encoding: str | None, delimiter: str | None
) -> tuple[list[str], pl.DataFrame, Written]:
    """The header's names, and the cells as text."""
    content = _as_utf8(content, encoding)
    lines = max(count_byte(content, ending) for ending in b"\r\n")
    limits.ROWS.require(lines - 1, "The table")
    content, stated_rows = without_footer(without_comments(content))
    content, ruled_by = without_rules(content)
    try:
        delimiter = ruled_by or delimiter or _sniff(content)
        if delimiter == " " or _has_padded_quotes(content, delimiter):
            content = _unpadded(content, delimiter)
        content, names, first_row = _from_header(content, delimiter)
    except csv.Error:
        raise InputError(
            "Its first lines are not a table. Look for a quotation mark that is not closed, "
            f"or set {setting('data.delimiter')}."
        ) from None
    limits.require_table_size(lines - 1, len(names))
    if not first_row:
        raise InputError("The table has no rows.")
    one_name_short = len(first_row) == len(names) + 1
    cells, written = _parse(content, delimiter, len(names) + one_name_short, one_name_short)
    table = data_rows(names, cells)
    if stated_rows is not None and table.height > stated_rows:
        raise InputError(
            f"Its last lines count {stated_rows:,} rows, but it has {table.height:,}. "
            "A cell may run over several lines, or several results were saved together. Export the table as CSV."
        )
    return _place_missing_name(names, table) if one_name_short else names, table, written


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    text: str | None
    if encoding:
        try:
            text = content.decode(encoding)
        except UnicodeError:
            text = None
        except (LookupError, ValueError):
            raise InputError(f"{setting('data.encoding')} is {encoding!r}, which is no known text encoding.") from None
    elif content.isascii() and b"\0" not in content[:4]:
        return content
    else:
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(content, user_encodings=ENCODINGS)
        text = None if decoded.original_encoding == ENCODINGS[-1] else decoded.unicode_markup
    if text is None or "\0" in text[:2]:
        raise InputError(
            f"It is not text in {encoding or 'UTF-8, Windows-1252, or UTF-16 with a byte order mark'}. Check that the "
            f"file's name ends as its format does, or set {setting('data.encoding')}, as to `utf-16-le` or `cp1250`."
        )
    recoded = text.lstrip("\ufeff").encode(errors="replace")
    # The caller keeps the original, and an equal copy would double it.
    return content if recoded == content else recoded


def _sniff(content: bytes) -> str:
    top = [re.sub(r'"[^"]*"', "x", line.rstrip("\r\n")) for line in islice(_lines(content), TOP_ROWS)]
    widths = [1 + max(map(line.count, DELIMITERS)) for line in top]
    if max(widths, default=1) == 1:
        return " "
    # A title may have a comma of its own, but is far narrower than the rows.
    usual = median_low(width for width in widths if width > 1)
    header = next(line for line, width in zip(top, widths, strict=True) if width > max(1, usual / 2))
    sniffer = csv.Sniffer()
    # Left to itself it takes the one comma of "weight, kg" over any number of tabs.
    sniffer.preferred = sorted(DELIMITERS, key=header.count, reverse=True)
    # Its time grows with the square of a line's length.
    return sniffer.sniff(re.sub(f"[^{DELIMITERS}]+", "x", header)[:1000], DELIMITERS).delimiter


def _has_padded_quotes(content: bytes, delimiter: str) -> bool:
    """Python's own search for these three bytes takes half as long as parsing the file."""
    codes, padded = np.frombuffer(content, np.uint8), f'{delimiter} "'.encode()
    for start in range(0, len(content) if b'"' in content else 0, CACHED_BYTES):
        piece = codes[start : start + CACHED_BYTES + 1]
        after_space = ((piece[:-1] == ord(" ")) & (piece[1:] == ord('"'))).any()
        if after_space and padded in content[max(start - len(padded), 0) : start + len(piece)]:
            return True
    return False


def _unpadded(content: bytes, delimiter: str) -> bytes:
    """Arrow takes spaces that align fields for empty fields, and a quotation mark after a space for text."""
    _refuse_open_quotes(content, delimiter)
    text = io.StringIO()
    lines = (re.sub(r"(?<! ) +(?=[\r\n]*$)", "", line) for line in _lines(content))
    csv.writer(text, delimiter=delimiter).writerows(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return text.getvalue().encode()


def _from_header(content: bytes, delimiter: str) -> tuple[bytes, list[str], list[str]]:
    """The text from the header on, the header, and the first row below it."""
    records = csv.reader(_lines(content), delimiter=delimiter)
    ends, top = [0], []
    for record in islice(records, TOP_ROWS):
        ends.append(records.line_num)
        top.append(record)
    header = header_position(top)
    start = sum(len(line.encode()) for line in islice(_lines(content), ends[header]))
    first_row = next((row for row in (*top[header + 1 :], *islice(records, TOP_ROWS)) if "".join(row).strip()), [])
    return content[start:], top[header], first_row


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _parse(content: bytes, delimiter: str, width: int, short_header: bool) -> tuple[pl.DataFrame, Written]:
    bad_rows = []

    def on_bad_row(row: Any) -> str:
        if (short_header and row.number == 1) or not row.text.replace(delimiter, "").strip():
            return "skip"
        bad_rows.append(f"Row {row.number - 1} below the header has {row.actual_columns} fields, not {width}.")
        return "error"

    positions, quoted = [str(position) for position in range(width)], b'"' in content
    try:
        cells = pyarrow.csv.read_csv(
            pyarrow.py_buffer(content),
            # Threads would hide the number of a bad row.
            pyarrow.csv.ReadOptions(column_names=positions, use_threads=False, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted, invalid_row_handler=on_bad_row),
            # `_as_utf8` has checked the text.
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pyarrow.string()), check_utf8=False),
        )
    except pyarrow.ArrowInvalid:
        raise InputError(
            f"{bad_rows[0] if bad_rows else 'A row does not end.'} "
            f"Look there for an unquoted {delimiter!r}, a stray quotation mark, a cut-off line or a note, "
            "and check that the header is the first full line."
        ) from None
    cells = cells.slice(0 if short_header else 1)
    written = replace(looked_over(cells), delimiter=delimiter)
    # In Arrow's own chunks, and with its memory given back, or the table would be held three times over.
    table = pl.DataFrame(pl.from_arrow(cells, rechunk=False))
    del cells
    pyarrow.default_memory_pool().release_unused()
    if "\r" not in written.absent or "\n" not in written.absent:
        _refuse_open_quotes(content, delimiter)
    return table, written


def _refuse_open_quotes(content: bytes, delimiter: str) -> None:
    """Arrow lets a quotation mark that is never closed swallow the rows after it."""
    rows = csv.reader(_lines(content), delimiter=delimiter, skipinitialspace=True, strict=True)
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
