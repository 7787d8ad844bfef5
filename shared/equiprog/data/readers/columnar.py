"""Parquet and Feather. They store a repeated value once, so a small file may hold more than the limits allow."""

import polars as pl
from polars import selectors

from equiprog import limits
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.names import REPEATED
from equiprog.errors import InputError, is_option, listing
from equiprog.spelling import folded

NOT_PLAIN = selectors.nested() | selectors.binary() | selectors.object()
# What is no number becomes text, which takes this much for each cell before its letters.
TEXT_BYTES = 16
NUMBER_BYTES: dict[type, int] = {pl.Int8: 1, pl.UInt8: 1, pl.Int16: 2, pl.UInt16: 2, pl.Int32: 4, pl.Float32: 4}
# Up to so many cells, the usual refusal of an absent column comes soon enough, and says more.
LARGE_TABLE = 10_000_000


def read_columnar(content: bytes, name: str, use: ColumnUse) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(content) if name == "Parquet" else pl.scan_ipc(content)
        schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        limits.require_table_size(rows, len(schema))
        size = rows * sum(_cell_bytes(kind) for kind in schema.values())
        limits.FILE_BYTES.require(max(size, _stated_bytes(content) if name == "Parquet" else 0), "Unpacked, it")
        if rows * len(schema) > LARGE_TABLE:
            _require_any(schema.names(), use)
        nested = scan.select(NOT_PLAIN).collect_schema().names()
        if read := [column for column in nested if use.reads(column)]:
            leave = "" if is_option("data.missing") else ", or list them in `exclude`"
            raise InputError(f"{listing(read)} must hold one plain value in each row. Export it without them{leave}.")
        # They stay as empty columns, since `exclude` may name them.
        table = scan.with_columns(pl.lit(None, pl.String).alias(column) for column in nested).collect()
        # So far the cells of text share their letters, which trimming would copy.
        categories = (selectors.categorical() | selectors.enum()).as_expr()
        lengths = selectors.string().as_expr().str.len_bytes(), categories.cat.len_bytes()
        letters = table.select(length.cast(pl.Int64).sum() for length in lengths)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError):
        raise InputError(f"It is not a whole {name} file. Export it again.") from None
    limits.FILE_BYTES.require(sum(column.item() for column in letters), "Unpacked, it")
    return table


def _cell_bytes(kind: pl.DataType) -> int:
    return NUMBER_BYTES.get(type(kind), 8) if kind.is_numeric() else TEXT_BYTES


def _stated_bytes(content: bytes) -> int:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(pyarrow.BufferReader(content))
    return sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))


def _require_any(names: list[str], use: ColumnUse) -> None:
    present = {folded(REPEATED.sub("", name)) for name in names}
    if use.named and present.isdisjoint(map(folded, use.named)):
        raise InputError(f"It has none of the columns {listing(use.named)}. Check that it is the right file.")
