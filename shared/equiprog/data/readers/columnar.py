"""Parquet and Feather. They store a repeated value once, so a small file may hold more than the limits allow.

Arrow reads them. Its readers raise an error for damaged bytes, where those of polars can end the process.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import polars as pl
import pyarrow
from pyarrow import types

from equiprog import limits
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.names import REPEATED
from equiprog.errors import InputError, is_option, listing
from equiprog.spelling import folded

# What is no number becomes text, which takes this much for each cell before its letters.
TEXT_BYTES = 16
# Up to so many cells, the usual refusal of an absent column comes soon enough, and says more.
LARGE_TABLE = 10_000_000
NUMBERS = (types.is_integer, types.is_floating)
TEXTS = (types.is_string, types.is_large_string, types.is_string_view)
TIMES = (types.is_timestamp, types.is_date, types.is_time, types.is_duration)
PLAIN = (*NUMBERS, *TEXTS, *TIMES, types.is_boolean, types.is_decimal, types.is_null)
DAMAGE = (pyarrow.ArrowException, pl.exceptions.PolarsError, OSError, ValueError)


class _Parquet:
    def __init__(self, content: bytes) -> None:
        from pyarrow.parquet import read_metadata

        self.content = pyarrow.py_buffer(content)
        self.metadata = read_metadata(pyarrow.BufferReader(self.content))
        self.reader = self._open(as_dictionaries=True)
        self.schema, self.rows = self.reader.schema_arrow, self.metadata.num_rows
        groups = [self.metadata.row_group(group) for group in range(self.metadata.num_row_groups)]
        self.stated_bytes = sum(group.total_byte_size for group in groups)
        if sum(abs(group.num_rows) for group in groups) != self.rows:
            raise ValueError("The row groups do not add up.")

    def _open(self, as_dictionaries: bool) -> Any:
        from pyarrow.parquet import ParquetReader

        reader = ParquetReader()
        reader.open(
            pyarrow.BufferReader(self.content),
            metadata=self.metadata,
            read_dictionary=range(self.metadata.num_columns) if as_dictionaries else None,
            # In nanoseconds, the year 9999 that stands for "not yet" would wrap around.
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        )
        return reader

    def columns(self, positions: list[int]) -> Iterator[Any]:
        in_full = None
        for position in positions:
            try:
                yield self.reader.read_column(position)
            except OSError:
                # Arrow cannot read delta-encoded text as a dictionary. Damage fails here once more.
                in_full = in_full or self._open(as_dictionaries=False)
                yield in_full.read_column(position)


class _Feather:
    stated_bytes = 0

    def __init__(self, content: bytes) -> None:
        self.content = pyarrow.py_buffer(content)
        reader = pyarrow.ipc.open_file(self.content)
        self.schema, self.rows = reader.schema, reader.count_rows()

    def columns(self, positions: list[int]) -> Iterator[Any]:
        if positions:
            options = pyarrow.ipc.IpcReadOptions(included_fields=positions)
            yield from pyarrow.ipc.open_file(self.content, options=options).read_all().columns


def read_columnar(content: bytes, name: str, use: ColumnUse) -> tuple[list[str], pl.DataFrame]:
    """The columns' names, and the cells."""
    try:
        file = _Parquet(content) if name == "Parquet" else _Feather(content)
        names, kinds = file.schema.names, [_value_type(kind) for kind in file.schema.types]
        limits.require_table_size(file.rows, len(names))
        limits.FILE_BYTES.require(max(file.rows * sum(map(_cell_bytes, kinds)), file.stated_bytes), "Unpacked, it")
        if file.rows * len(names) > LARGE_TABLE:
            _require_any(names, use)
        is_plain = list(map(_is_plain, kinds))
        if read := [column for column, plain in zip(names, is_plain, strict=True) if not plain and use.reads(column)]:
            leave = "" if is_option("data.missing") else ", or list them in `exclude`"
            raise InputError(f"{listing(read)} must hold one plain value in each row. Export it without them{leave}.")
        cells = map(_in_polars, file.columns([position for position, plain in enumerate(is_plain) if plain]))
        # The others stay as empty columns, since `exclude` may name them.
        empty = pl.Series(dtype=pl.String).clear(0 if all(is_plain) else file.rows)
        table = pl.DataFrame({str(place): next(cells) if plain else empty for place, plain in enumerate(is_plain)})
        if names and table.height != file.rows:
            raise ValueError("Rows are missing.")
    except DAMAGE:
        raise InputError(f"It is not a whole {name} file. Export it again.") from None
    # So far the cells of text share their letters, which trimming would copy.
    letters = table.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
    limits.FILE_BYTES.require(sum(column.item() for column in letters), "Unpacked, it")
    return names, table


def _value_type(kind: Any) -> Any:
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _value_type(kind.storage_type)
    return _value_type(kind.value_type) if types.is_dictionary(kind) else kind


@lru_cache
def _is_plain(kind: Any) -> bool:
    return any(test(kind) for test in PLAIN)


@lru_cache
def _cell_bytes(kind: Any) -> int:
    return int(kind.byte_width) if any(test(kind) for test in NUMBERS) else TEXT_BYTES


def _in_polars(cells: Any) -> pl.Series:
    # polars trusts what it is handed: offsets, codes and the text's encoding.
    cells.validate(full=True)
    first, *others = list(map(_converted, cells.chunks)) or [pl.Series(dtype=pl.String)]
    return pl.concat([first, *others], rechunk=False) if others else first


def _converted(cells: Any) -> pl.Series:
    if isinstance(cells.type, pyarrow.BaseExtensionType):
        return _converted(cells.storage)
    if types.is_dictionary(cells.type):
        return _converted(cells.dictionary).gather(pl.Series(cells.indices))
    if cells.null_count and any(test(cells.type) for test in TEXTS):
        # Arrow checks no text that lies under a null, but polars reads it.
        unmasked = pyarrow.Array.from_buffers(cells.type, len(cells), [None, *cells.buffers()[1:]], offset=cells.offset)
        unmasked.validate(full=True)
    return pl.Series(cells if _polars_has(cells.type) else cells.cast(pyarrow.string()))


def _polars_has(kind: Any) -> bool:
    """It panics at the widest decimals, and at a time zone such as +05:30."""
    if types.is_timestamp(kind) and kind.tz:
        try:
            pl.Series(dtype=pl.Datetime).dt.convert_time_zone(kind.tz)
        except pl.exceptions.ComputeError:
            return False
    return not types.is_decimal256(kind)


def _require_any(names: list[str], use: ColumnUse) -> None:
    present = {folded(REPEATED.sub("", name)) for name in names}
    if use.named and present.isdisjoint(map(folded, use.named)):
        raise InputError(f"It has none of the columns {listing(use.named)}. Check that it is the right file.")
