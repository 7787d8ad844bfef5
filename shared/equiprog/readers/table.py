"""The `table` format: CSV, TSV or Parquet, plain, gzipped or zipped."""

import gzip
import io
import zipfile
import zlib
from pathlib import PurePosixPath

import polars as pl

from equiprog.errors import InputError, listing, suggestion
from equiprog.readers.delimited import read_delimited
from equiprog.sources import DataSource

# "None" is absent on purpose: clinical tables use it for "no symptom" and "not tested".
MISSING_SPELLINGS = ("", "na", "n/a", "#n/a", "nan", "null", ".", "?")
UNNAMED = "(unnamed column {})"


def is_unnamed(column: str) -> bool:
    # The second is what pandas calls its row numbers once a file has been through it twice.
    return column.startswith(("(unnamed column ", "Unnamed: ", "__index_level_"))


def read_table(content: bytes, source: DataSource) -> pl.DataFrame:
    """Columns of numbers or of trimmed text, with null for missing."""
    content, suffix = _unpack(content, source)
    if suffix in (".parquet", ".pq"):
        table = _read_parquet(content)
        names = table.columns
    else:
        names, table = read_delimited(content, source.encoding, source.delimiter)
    names = [name.strip() or UNNAMED.format(position) for position, name in enumerate(names, 1)]
    _refuse_repeated(names)
    if table.is_empty():
        raise InputError("The table has no rows.")
    # Columns go by position from here: polars would read a name such as "*" or "^a$" as a pattern.
    table.columns = [str(position) for position in range(table.width)]
    table = table.select(
        _cleaned(column, kind, source.missing, name in source.verbatim)
        for name, (column, kind) in zip(names, table.schema.items(), strict=True)
    )
    table.columns = names
    return table


def _refuse_repeated(names: list[str]) -> None:
    first: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if first.setdefault(name, position) != position:
            # By position: in a file with no header, the names are a patient's values.
            raise InputError(
                f"Columns {first[name]} and {position} have the same name. "
                "Give each its own, and check that the first line holds the column names."
            )


def _unpack(content: bytes, source: DataSource) -> tuple[bytes, str]:
    name = PurePosixPath(source.path.name.lower())
    try:
        if name.suffix == ".gz":
            return gzip.decompress(content), PurePosixPath(name.stem).suffix
        if name.suffix == ".zip":
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                member = _choose_member(archive.namelist(), source.member)
                return archive.read(member), PurePosixPath(member.lower()).suffix
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile):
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
    raise InputError(f"The archive holds {listing(matches) or 'no file'}. Name the table in `data.member`.")


def _read_parquet(content: bytes) -> pl.DataFrame:
    try:
        table = pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("It is not a whole Parquet file. Export it again.") from None
    if nested := [name for name, kind in table.schema.items() if kind.is_nested() or kind == pl.Binary]:
        raise InputError(f"{listing(nested)} must hold one plain value in each row. Export it without them.")
    return table


def _cleaned(name: str, kind: pl.DataType, missing: tuple[str, ...], verbatim: bool) -> pl.Expr:
    column = pl.col(name)
    codes = pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
    if kind == pl.Duration:
        column = column.dt.total_days(fractional=True)
    elif not kind.is_numeric():
        # Fixed-width exports pad with NUL.
        column = column.cast(pl.String).str.strip_chars("\0").str.strip_chars()
        spellings = [""] if verbatim else [*MISSING_SPELLINGS, *(spelling.lower() for spelling in missing)]
        column = pl.when(~column.str.to_lowercase().is_in(spellings)).then(column)
    elif kind.is_float():
        column = column.fill_nan(None)
    if codes:
        column = pl.when(~column.cast(pl.Float64, strict=False).is_in(codes).fill_null(False)).then(column)
    return column.alias(name)
