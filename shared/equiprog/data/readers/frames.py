"""A pandas or polars DataFrame, to be read by the same rules as a file. A pandas index is ignored."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from equiprog.errors import InputError

FRAME = Path("DataFrame.parquet")
NOT_PLAIN = pl.selectors.nested() | pl.selectors.binary() | pl.selectors.object()


def in_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if not hasattr(frame, "select_dtypes"):
        raise InputError(f"Give a pandas or polars DataFrame, not a {type(frame).__name__}.")
    if not frame.columns.is_unique:
        raise InputError("Two columns have the same name. Give each its own.")
    # Such a column may mix numbers with text, as a file's may.
    return pl.from_pandas(frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "string")))


def plain_columns(frame: Any) -> pl.DataFrame:
    """Without those of lists or objects, which the reader would refuse."""
    return in_polars(frame).drop(NOT_PLAIN)


def parquet_of(frame: Any) -> bytes:
    file = io.BytesIO()
    in_polars(frame).write_parquet(file, compression="lz4")
    return file.getvalue()
