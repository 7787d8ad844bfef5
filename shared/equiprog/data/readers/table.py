"""The `table` format: delimited text, workbooks, Arrow's and the statistics packages' files; plain or packed."""

import io
import zipfile
from collections.abc import Iterable
from functools import partial
from pathlib import PurePosixPath

import polars as pl

from equiprog import limits
from equiprog.data.readers.column_use import ColumnUse
from equiprog.data.readers.tidying import tidy
from equiprog.data.readers.unpacking import BAD_ARCHIVE, COMPRESSIONS, decompressed, unpacked
from equiprog.data.readers.written import Written
from equiprog.data.sources import DataSource
from equiprog.errors import InputError, listing, setting, suggestion

COLUMNAR = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".arrow": "Feather"}
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt")
BINARY = (*COLUMNAR, *WORKBOOKS, *STATISTICAL)
MOST_DAYS, TICKS_A_DAY = 365 * 200_000, {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def read_table(content: bytes, source: DataSource, wanted: ColumnUse | Iterable[str] = ()) -> pl.DataFrame:
    """See `tidy` for what it returns. `wanted` are the columns that will be read; without any, all may be."""
    use = wanted if isinstance(wanted, ColumnUse) else ColumnUse.only(wanted)
    content, suffix = _unpack(content, source)
    names, cells, written = _read_cells(content, suffix, source, use)
    _refuse_impossible_dates(names, cells)
    table = tidy(names, cells, source, use, b"\0" in content, written)
    if suffix in STATISTICAL:
        from equiprog.data.readers.statistical import refuse_labels_among_numbers

        for column in map(table.to_series, written.from_numbers):
            if column.dtype == pl.String and use.may_be_number(column.name) and not use.drafting:
                refuse_labels_among_numbers(column)
    return table


def _read_cells(
    content: bytes, suffix: str, source: DataSource, use: ColumnUse
) -> tuple[list[str], pl.DataFrame, Written]:
    # Each library is imported only for its own files.
    if suffix in WORKBOOKS:
        from equiprog.data.readers.spreadsheet import read_spreadsheet

        return read_spreadsheet(content, source.sheet, list(use.named))
    if source.sheet is not None:
        raise InputError(f"{setting('data.sheet')} is set, but the file is no workbook. Remove it.")
    if suffix in STATISTICAL:
        from equiprog.data.readers.statistical import read_statistical

        names, table, coded = read_statistical(content, suffix, source)
        return names, table, Written(from_numbers=coded)
    if suffix in COLUMNAR:
        from equiprog.data.readers.columnar import read_columnar

        return *read_columnar(content, COLUMNAR[suffix], use), Written()
    from equiprog.data.readers.delimited import read_delimited

    return read_delimited(content, source.encoding, source.delimiter)


def _refuse_impossible_dates(names: list[str], table: pl.DataFrame) -> None:
    """polars panics when it writes one as text."""
    for place, kind in enumerate(table.dtypes):
        if isinstance(kind, pl.Date | pl.Datetime):
            ticks = TICKS_A_DAY[kind.time_unit] if isinstance(kind, pl.Datetime) else 1
            if ((table.to_series(place).to_physical() / ticks).abs() > MOST_DAYS).any():
                raise InputError(
                    f"Column {names[place]!r} has an impossible date, as a damaged file or a database's "
                    "`infinity` gives. Export it again, with such cells empty."
                )


def _unpack(content: bytes, source: DataSource) -> tuple[bytes, str]:
    name = PurePosixPath(source.path.name.lower())
    try:
        if name.suffix in COMPRESSIONS:
            suffix = PurePosixPath(name.stem).suffix
            return decompressed(content, name.suffix, is_text=suffix not in BINARY), suffix
        if name.suffix == ".zip":
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                member = _choose_member(archive.namelist(), source.member)
                limits.FILE_BYTES.require(archive.getinfo(member).file_size, "Unpacked, it")
                suffix = PurePosixPath(member.lower()).suffix
                return unpacked(partial(archive.open, member), is_text=suffix not in BINARY), suffix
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
