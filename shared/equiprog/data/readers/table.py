"""The `table` format: delimited text, workbooks, Arrow's and the statistics packages' files; plain or packed."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import PurePosixPath

import polars as pl

from equiprog import limits
from equiprog.data.readers.files import BAD_ARCHIVE, gunzip
from equiprog.data.readers.frames import NOT_PLAIN
from equiprog.data.readers.tidying import tidy
from equiprog.data.sources import DataSource
from equiprog.errors import InputError, listing, setting, suggestion

COLUMNAR = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".arrow": "Feather"}
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt")


def read_table(content: bytes, source: DataSource, wanted: Iterable[str] = ()) -> pl.DataFrame:
    """See `tidy` for what it returns."""
    wanted = list(wanted)
    content, suffix = _unpack(content, source)
    names, table = _read_cells(content, suffix, source, wanted)
    return tidy(names, table, source, wanted, has_nul=b"\0" in content)


def _read_cells(content: bytes, suffix: str, source: DataSource, wanted: list[str]) -> tuple[list[str], pl.DataFrame]:
    # Each library is imported only for its own files.
    if suffix in WORKBOOKS:
        from equiprog.data.readers.spreadsheet import read_spreadsheet

        return read_spreadsheet(content, source.sheet, wanted)
    if source.sheet is not None:
        raise InputError(f"{setting('data.sheet')} is set, but the file is no workbook. Remove it.")
    if suffix in STATISTICAL:
        from equiprog.data.readers.statistical import read_statistical

        table = read_statistical(content, suffix, source)
    elif suffix in COLUMNAR:
        table = _read_columnar(content, COLUMNAR[suffix])
    else:
        from equiprog.data.readers.delimited import read_delimited

        return read_delimited(content, source.encoding, source.delimiter)
    return table.columns, table


def _unpack(content: bytes, source: DataSource) -> tuple[bytes, str]:
    name = PurePosixPath(source.path.name.lower())
    try:
        if name.suffix == ".gz":
            return gunzip(content), PurePosixPath(name.stem).suffix
        if name.suffix == ".zip":
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                member = _choose_member(archive.namelist(), source.member)
                limits.FILE_BYTES.require(archive.getinfo(member).file_size, "Unpacked, it")
                return archive.read(member), PurePosixPath(member.lower()).suffix
    except (OSError, *BAD_ARCHIVE):
        raise InputError(
            f"It is not a whole, unencrypted {name.suffix} file. Fetch it again, or unpack it yourself."
        ) from None
    return content, name.suffix


def _choose_member(names: list[str], wanted: str | None) -> str:
    files = [name for name in names if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")]
    matches = [name for name in files if wanted in (None, name, PurePosixPath(name).name)]
    if len(matches) == 1:
        return matches[0]
    if wanted is not None and not matches:
        raise InputError(f"The archive has no file {wanted!r}. {suggestion(wanted, files)}")
    raise InputError(f"The archive holds {listing(matches) or 'no file'}. Name the table in {setting('data.member')}.")


def _read_columnar(content: bytes, name: str) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(content) if name == "Parquet" else pl.scan_ipc(content)
        limits.require_table_size(scan.select(pl.len()).collect().item(), scan.collect_schema().len())
        table = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(f"It is not a whole {name} file. Export it again.") from None
    if nested := table.select(NOT_PLAIN).columns:
        raise InputError(f"{listing(nested)} must hold one plain value in each row. Export it without them.")
    return table
