"""A pandas or polars DataFrame, to be read by the same rules as a file."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from equiprog.data.readers.names import told_apart
from equiprog.errors import InputError

FRAME = Path("DataFrame.parquet")


def in_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        objects = frame.select(pl.selectors.object())
        # Several answers to one question.
        answers = pl.selectors.by_dtype(pl.List(pl.String)).as_expr().list.join(";")
        return frame.with_columns(answers).with_columns(
            pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells], pl.String)
            for cells in objects
        )
    if not hasattr(frame, "select_dtypes"):
        raise InputError(f"Give a pandas or polars DataFrame, not a {type(frame).__name__}.")
    names = [_name(label) for label in frame.columns]
    # A copy that shares its cells, so that the user's frame stays as it is.
    plain = frame.set_axis(range(len(names)), axis="columns").reset_index(drop=True)
    for level, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        # Numbers with no name are pandas' own row numbers. Anything else may be the patients' ids.
        name = _name(label) if label is not None else f"__index_level_{level}__"
        if name not in names and (label is not None or values.dtype.kind not in "iuf"):
            plain[len(names)] = values
            names.append(name)
    for place, kind in enumerate(plain.dtypes):
        if not _is_plain(kind):
            plain[place] = _as_plain(plain[place])
    return pl.from_pandas(plain.set_axis(told_apart(names), axis="columns"))


def _name(label: Any) -> str:
    """The levels of a pivot table's columns are joined."""
    return " ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _is_plain(kind: Any) -> bool:
    import pandas as pd  # type: ignore[import-untyped]

    if isinstance(kind, pd.CategoricalDtype):
        return bool(kind.categories.inferred_type == "string")
    if isinstance(kind, pd.SparseDtype) or kind.name in ("float16", "float128"):
        return False
    return isinstance(kind, pd.StringDtype) or kind.kind in "biufmMU"


def _as_plain(cells: Any) -> Any:
    """Numbers where it holds nothing else. Otherwise text, as pandas would write it to a file: (0, 65], 2020Q1."""
    import pandas as pd

    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        labels = _as_plain(pd.Series(cells.cat.categories)).convert_dtypes()
        return pd.Series(labels.array.take(cells.cat.codes.to_numpy(), allow_fill=True))
    if _is_plain(cells.dtype):
        return cells
    if cells.dtype.kind == "f" or pd.api.types.infer_dtype(cells) in ("floating", "mixed-integer-float", "decimal"):
        return cells.astype("float64") if cells.dtype.kind == "f" else pd.to_numeric(cells).astype("Float64")
    if pd.api.types.infer_dtype(cells) != "string":
        cells = cells.astype(object).map(_text, na_action="ignore")
    return cells.astype("string")


def _text(cell: Any) -> str:
    # pandas leaves the text of a SAS file as bytes.
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def plain_columns(frame: Any) -> pl.DataFrame:
    """Without those of lists or bytes, which the reader would refuse."""
    return in_polars(frame).drop(pl.selectors.nested() | pl.selectors.binary())


def parquet_of(frame: Any) -> bytes:
    file = io.BytesIO()
    in_polars(frame).write_parquet(file, compression="lz4")
    return file.getvalue()
