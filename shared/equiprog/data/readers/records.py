"""Many small files with a header each, parsed as one table that keeps the file and line of each row."""

import codecs
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow
import pyarrow.csv

from equiprog.arrays import Array, Integers, Mask
from equiprog.data.readers.files import Files
from equiprog.errors import InputError, listing

# How a column is read. A LABEL is text with few distinct values; a TIME is a number that needs every digit.
NUMBER, TIME, WHOLE, TEXT = pyarrow.float32(), pyarrow.float64(), pyarrow.int64(), pyarrow.string()
LABEL = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())

BATCH_BYTES = 1 << 24


@dataclass(frozen=True)
class Records:
    table: pl.DataFrame
    names: list[str]  # of the files
    file: Integers  # by row
    line: Integers  # by row, from 1

    def __getitem__(self, column: str) -> Array:
        return self.table[column].to_numpy()

    def refuse(self, rows: Mask | pl.Series, problem: str) -> None:
        if (faulty := np.asarray(rows)).any():
            first, others = faulty.argmax(), int(faulty.sum()) - 1
            also = f" (and {others:,} more)" if others else ""
            raise InputError(f"{self.names[self.file[first]]}, line {self.line[first]}{also}: {problem}")

    def require(self, *columns: str) -> None:
        for column in columns:
            self.refuse(self.table[column].is_null(), f"{column!r} is empty. Fill it in, or remove the line.")

    def require_unique(self, keys: pl.Series, what: str) -> None:
        self.refuse(~keys.is_first_distinct(), f"{what} is listed twice. Remove one line.")

    def classes(self, column: str) -> Array:
        self.refuse(~np.isin(self[column], (0, 1)), f"{column!r} is neither 0 nor 1. Correct it.")
        return self[column].astype(np.int8)


def by_label(labels: pl.Series, meanings: Mapping[str, float]) -> Array:
    """Each row's meaning as a number, or NaN where its label has none."""
    return labels.replace_strict(meanings, default=None, return_dtype=pl.Float32).to_numpy()


def header_of(content: bytes | memoryview, delimiter: str = ",") -> list[str]:
    """The names in the first line, in lower case."""
    line = re.split(rb"[\r\n]", bytes(content[:65536]).removeprefix(codecs.BOM_UTF8), maxsplit=1)[0]
    return [name.strip(' "').lower() for name in line.decode(errors="replace").split(delimiter)]


class _Body(NamedTuple):
    name: str
    text: bytes
    lines: int


def read_records(files: Files, kinds: Mapping[str, Any], delimiter: str = ",", missing: str = "") -> Records:
    """The columns in `kinds`, found by name in any case. Blank lines are skipped, and an empty cell is null."""
    tables, counts = [], []
    for header, bodies in _batches(files):
        tables.append(_parse(bodies, header_of(header, delimiter), kinds, delimiter, missing))
        counts += [body.lines for body in bodies]
    table, file = pl.concat(tables), np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    line = np.arange(2, len(file) + 2, dtype=np.int32) - np.cumsum([0, *counts], dtype=np.int32)[file]
    records = Records(table, list(files), file, line)
    for column in table:
        # A sum is the quickest way to rule it out.
        if column.dtype.is_float() and not math.isfinite(column.sum()):
            records.refuse(~column.is_finite().fill_null(True), f"{column.name!r} is not a finite number. Correct it.")
    if not all(column.has_nulls() for column in table):
        return records
    filled = table.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    return records if filled.all() else Records(table.filter(filled), records.names, file[filled], line[filled])


def _batches(files: Files) -> Iterator[tuple[bytes, list[_Body]]]:
    """Runs of files that share a header, to be parsed in one call."""
    shared, size = b"", 0
    bodies: list[_Body] = []
    for name, content in files.items():
        text = bytes(content)
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        header, _, text = text.partition(b"\n")
        if bodies and (header != shared or size > BATCH_BYTES):
            yield shared, bodies
            bodies, size = [], 0
        text = text if text.endswith(b"\n") else text + b"\n"
        bodies.append(_Body(name, text, text.count(b"\n")))
        shared, size = header, size + len(text)
    yield shared, bodies


def _parse(
    bodies: list[_Body], header: list[str], kinds: Mapping[str, Any], delimiter: str, missing: str
) -> pl.DataFrame:
    if unclear := [name for name in kinds if header.count(name.lower()) != 1]:
        raise InputError(
            f"{bodies[0].name}, line 1: the header should name {listing(unclear)} once, "
            f"with {delimiter!r} between the names. Use the file as it was published or built."
        )
    spelling = {name.lower(): name for name in kinds}
    names = [spelling.get(name, name) for name in header]
    try:
        cells = pyarrow.csv.read_csv(
            pyarrow.py_buffer(b"".join(body.text for body in bodies)),
            # Threads would hide the number of a bad row.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, include_columns=list(kinds), null_values=["", missing], strings_can_be_null=True
            ),
        )
    except pyarrow.ArrowInvalid as error:
        raise _parse_error(bodies, names, str(error)) from None
    if len(cells) != sum(body.lines for body in bodies):
        raise _parse_error(bodies, names, "")
    return pl.DataFrame(cells)


def _parse_error(bodies: list[_Body], names: list[str], message: str) -> InputError:
    """Arrow's message quotes the row, so only its place is passed on."""
    place = re.match(r"(?:In CSV column #(\d+)|CSV parse error): Row #(\d+)", message)
    lines = ((body.name, line, text) for body in bodies for line, text in enumerate(body.text.splitlines(), 2))
    for row, (name, line, text) in enumerate(lines, 1):
        if text.count(b'"') % 2:
            return InputError(f"{name}, line {line}: a quotation mark is not closed. Close or remove it.")
        if place and row == int(place[2]):
            problem = (
                f"{names[int(place[1])]!r} holds something that it cannot, such as a word for a number"
                if place[1]
                else f"it does not have the header's {len(names)} fields"
            )
            return InputError(f"{name}, line {line}: {problem}. Correct it, or fetch the file again.")
    return InputError(f"{bodies[0].name}, or a file after it, is not delimited text. Fetch the files again.")
