"""The file that `predict` writes. It replaces earlier predictions, and nothing else."""

import gzip
import re
from contextlib import suppress
from pathlib import Path

import polars as pl

from equiprog.data.readers.table import COLUMNAR, STATISTICAL, WORKBOOKS
from equiprog.data.readers.unpacking import BAD_ARCHIVE
from equiprog.errors import InputError
from equiprog.files import replace_files
from equiprog.spreadsheets import to_csv, to_parquet

PARQUET = (".parquet", ".pq")
# Whoever opens such a file expects no CSV in it.
OTHER_FORMATS = {*COLUMNAR, *STATISTICAL, *WORKBOOKS, ".bz2", ".json", ".rds", ".tar", ".tgz", ".xz", ".zip", ".zst"}
HEADER = re.compile(r"row(,patient)?(,hour)?,risk,flagged,model(,outside)?")


def check_out(path: Path) -> None:
    ending, zipped = _ending(path)
    if ending in OTHER_FORMATS and (zipped or ending not in PARQUET):
        raise InputError(f"`predict` cannot write {path.name}. End `--out` in .csv, .tsv, .csv.gz or .parquet.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in `--out`.")
    if path.is_file() and path.stat().st_size and not HEADER.fullmatch(_header(path)):
        raise InputError(f"{path} holds something other than predictions, which would be lost. Choose another `--out`.")


def write_predictions(table: pl.DataFrame, path: Path) -> None:
    ending, zipped = _ending(path)
    content = to_parquet(table) if ending in PARQUET else to_csv(table, "\t" if ending == ".tsv" else ",")
    replace_files({path: gzip.compress(content, compresslevel=6, mtime=0) if zipped else content})


def _ending(path: Path) -> tuple[str, bool]:
    name = path.name.lower()
    return Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")


def _header(path: Path) -> str:
    """The names of its columns, between commas; empty if it cannot be read."""
    ending, zipped = _ending(path)
    try:
        if ending in PARQUET:
            return _parquet_header(path)
        with gzip.open(path) if zipped else path.open("rb") as file:
            return file.readline(100).decode().rstrip().replace("\t", ",")
    except (OSError, *BAD_ARCHIVE):
        return ""


def _parquet_header(path: Path) -> str:
    import pyarrow.parquet

    with path.open("rb") as file, suppress(pyarrow.ArrowException):
        return ",".join(pyarrow.parquet.read_schema(file).names)
    return ""
