"""A DataFrame as a Parquet file, so that it is read by the same rules as a file."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from equiprog.errors import InputError

FRAME = Path("DataFrame.parquet")


def parquet_of(frame: Any, plain_only: bool = False) -> bytes:
    """Of a pandas or a polars DataFrame. The index of the first is no column.

    With `plain_only`, columns of lists or objects are left out, which the reader would refuse.
    """
    if not isinstance(frame, pl.DataFrame):
        if not hasattr(frame, "select_dtypes"):
            raise InputError(f"Give a pandas or polars DataFrame, not a {type(frame).__name__}.")
        if not frame.columns.is_unique:
            raise InputError("Two columns have the same name. Give each its own.")
        # Such a column may mix numbers with text, as a file's may.
        frame = pl.from_pandas(frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "string")))
    if plain_only:
        frame = pl.DataFrame(
            [own for own in frame if not (own.dtype.is_nested() or own.dtype in (pl.Binary, pl.Object))]
        )
    frame.write_parquet(file := io.BytesIO(), compression="lz4")
    return file.getvalue()
