"""A finished result, packed: its arrays are compressed, or left to a file of the results folder that holds them too."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Array
from equiprog.store import artifacts

# The array that marks a packed artifact, and says how to unpack it.
CONTENTS = "packed.json"
# In place of the artifact's manifest, so that a release that cannot unpack it names the cause.
PACKED_MANIFEST = b'{"format_version":2}'
COMPRESSED = "zstd."


class ParquetRows(BaseModel):
    """Arrays that are columns of a Parquet file, in the rows that have these values."""

    file: str
    columns: tuple[str, ...]
    where: dict[str, str | None]


class Contents(BaseModel):
    checksum: str  # of the artifact, as it was
    compressed: dict[str, tuple[str, tuple[int, ...]]]  # each array's dtype and shape
    files: list[str]  # the arrays that are the bytes of the file of that name
    rows: ParquetRows | None


def is_packed(content: bytes) -> bool:
    return f'"{CONTENTS}"'.encode() in artifacts.header(content)


def pack(content: bytes, folder: Path, files: bool = False, rows: ParquetRows | None = None) -> bytes:
    """With `files`, its arrays are files of the `folder`. What the folder does not hold exactly is compressed.

    Raises ValueError if the artifact is damaged.
    """
    arrays, checksum = artifacts.parse(content)
    named = [name for name in arrays if files and _same(arrays[name], _file(folder, name))]
    columns = _columns(folder, rows) if rows else {}
    if not (columns and all(_same(arrays[name], column) for name, column in columns.items())):
        rows, columns = None, {}
    kept = {name: array for name, array in sorted(arrays.items()) if name not in (*named, *columns)}
    layout = {name: (array.dtype.str, array.shape) for name, array in kept.items()}
    contents = Contents(checksum=checksum, compressed=layout, files=sorted(named), rows=rows)
    texts = {CONTENTS: contents.model_dump_json().encode(), artifacts.MANIFEST: PACKED_MANIFEST}
    packed = {COMPRESSED + name: _compress(array) for name, array in kept.items()}
    return artifacts.dump(packed | {name: np.frombuffer(text, np.uint8) for name, text in texts.items()})


def unpack(content: bytes, folder: Path) -> bytes:
    """The artifact with its own checksum, by which its reader finds a file that has changed since.

    Raises ValueError if the packed one is damaged.
    """
    packed = artifacts.parse(content)[0]
    if packed[artifacts.MANIFEST].tobytes() != PACKED_MANIFEST:
        return content  # of a later release, as its reader will say
    contents = Contents.model_validate_json(packed[CONTENTS].tobytes())
    arrays = {name: _decompress(packed[COMPRESSED + name], *layout) for name, layout in contents.compressed.items()}
    arrays |= {name: _file(folder, name) for name in contents.files}
    return artifacts.dump(arrays | (_columns(folder, contents.rows) if contents.rows else {}), contents.checksum)


def _same(array: Array, other: Array) -> bool:
    return array.dtype == other.dtype and np.array_equal(array, other)


def _inside(folder: Path, name: str) -> Path | None:
    """A folder may come from someone else, and must not make its reader copy the files around it."""
    path = (folder / name).resolve()
    return path if path.is_relative_to(folder.resolve()) and path.is_file() else None


def _file(folder: Path, name: str) -> Array:
    """Empty if there is no such file."""
    path = _inside(folder, name)
    return np.frombuffer(path.read_bytes() if path else b"", np.uint8)


def _columns(folder: Path, rows: ParquetRows) -> dict[str, Array]:
    """None at all if the file is absent or damaged."""
    import polars as pl  # slow to import

    if not (path := _inside(folder, rows.file)):
        return {}
    where = [pl.col(name).is_null() if value is None else pl.col(name) == value for name, value in rows.where.items()]
    try:
        table = pl.scan_parquet(path, glob=False).filter(where).select(rows.columns).collect()
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return {}
    return {column.name: column.to_numpy() for column in table}


def _planes(dtype: np.dtype) -> int:
    """Integers compress far better with their first bytes together, then their second. Rounded floats do worse."""
    return dtype.itemsize if dtype.kind in "iu" else 1


def _compress(array: Array) -> Array:
    import pyarrow  # slow to import

    planes = array.ravel().view(np.uint8).reshape(-1, _planes(array.dtype)).T
    return np.frombuffer(pyarrow.compress(planes.ravel(), "zstd"), np.uint8)


def _decompress(compressed: Array, kind: str, shape: tuple[int, ...]) -> Array:
    import pyarrow  # slow to import

    dtype, count = np.dtype(kind), int(np.prod(shape))
    planes = np.frombuffer(pyarrow.decompress(compressed, count * dtype.itemsize, "zstd"), np.uint8)
    return planes.reshape(_planes(dtype), -1).T.ravel().view(dtype).reshape(shape)
