"""Each table format, from the file's bytes to tidy columns, against the fastest library for it.

A library does the parsing on both sides. After it, the peer trims text and nulls the usual spellings of missing.
"""

import gzip
import io
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from equiprog.data.readers.table import read_table
from equiprog.data.readers.tidying import MISSING_SPELLINGS
from equiprog.data.sources import DataSource
from measuring import Cost, apart, cost, fastest
from rows import LEVEL, Row, Setting
from shapes import LONG, SMALL, WIDE, Shape


def by_calamine(content: bytes) -> pl.DataFrame:
    from python_calamine import CalamineWorkbook

    names, *rows = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_index(0).to_python()
    return pl.DataFrame(dict(zip(names, zip(*rows, strict=True), strict=True)), strict=False)


def by_pyreadstat(function: str, content: bytes) -> pl.DataFrame:
    import pyreadstat

    return getattr(pyreadstat, function)(io.BytesIO(content), output_format="polars")[0]


def by_pandas(function: str, content: bytes, **options: str) -> pl.DataFrame:
    import pandas

    return pl.from_pandas(getattr(pandas, function)(io.BytesIO(content), **options))


def as_text(content: bytes) -> pl.DataFrame:
    """Ours keeps the cells as they are written too, since 007 may be an id."""
    return pl.read_csv(content, infer_schema=False)


def unzipped(content: bytes) -> pl.DataFrame:
    return as_text(zipfile.ZipFile(io.BytesIO(content)).read("table.csv"))


WORKBOOK_PEERS = {"calamine": by_calamine, "polars with fastexcel": pl.read_excel}
# By ending: the large shapes, and the peers. Where it is slow to write or holds few rows, a format gets fewer.
FORMATS: dict[str, tuple[list[Shape], dict[str, Callable[[bytes], pl.DataFrame]]]] = {
    ".csv": ([LONG, WIDE], {"polars": as_text}),
    ".csv.gz": ([Shape(500_000, 3, 2)], {"polars": as_text}),
    ".zip": ([Shape(500_000, 3, 2)], {"polars": unzipped}),
    ".parquet": ([LONG, WIDE], {"polars": pl.read_parquet}),
    ".feather": ([LONG], {"polars": pl.read_ipc}),
    ".xlsx": ([Shape(10_000, 15, 5)], WORKBOOK_PEERS),
    ".xls": ([Shape(10_000, 15, 5)], WORKBOOK_PEERS),
    ".dta": (
        [Shape(50_000, 15, 5)],
        {"pyreadstat": partial(by_pyreadstat, "read_dta"), "pandas": partial(by_pandas, "read_stata")},
    ),
    ".sav": ([Shape(50_000, 15, 5)], {"pyreadstat": partial(by_pyreadstat, "read_sav")}),
    ".xpt": (
        [Shape(50_000, 15, 5)],
        {
            "pyreadstat": partial(by_pyreadstat, "read_xport"),
            "pandas": partial(by_pandas, "read_sas", format="xport", encoding="utf-8"),
        },
    ),
}


def file_of(shape: Shape, ending: str) -> bytes:
    from tests.helpers.saved_tables import saved

    if ending == ".csv.gz":
        return gzip.compress(file_of(shape, ".csv"), 1)
    if ending == ".zip":
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("table.csv", file_of(shape, ".csv"))
        return file.getvalue()
    # pandas reads only the fifth version, whose names have eight letters.
    table = shape.table().rename(lambda name: name.replace("number", "x"))
    return saved(table, ending, **({"file_format_version": 5} if ending == ".xpt" else {}))


def tidied(read: Callable[[bytes], pl.DataFrame], content: bytes) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars().replace([*MISSING_SPELLINGS, "NA"], None)
    return read(content).with_columns(text, pl.selectors.float().fill_nan(None))


def our_costs(files: list[Path]) -> list[Cost]:
    return [cost(partial(read_table, file.read_bytes(), DataSource(path=file))) for file in files]


def format_rows(ending: str, setting: Setting) -> Iterator[Row]:
    large, peers = FORMATS[ending]
    shapes = [SMALL, *(shape.at(setting) for shape in large)]
    files = [setting.folder / f"{place}{ending}" for place in range(len(shapes))]
    for shape, file in zip(shapes, files, strict=True):
        file.write_bytes(file_of(shape, ending))
    for shape, file, ours in zip(shapes, files, apart(our_costs, files), strict=True):
        content = file.read_bytes()
        seconds, peer = min((fastest(partial(tidied, read, content)), name) for name, read in peers.items())
        yield Row(f"reading `{ending}`", str(shape), ours, peer, seconds, LEVEL)


SUPPLIERS = {f"read-{ending.rpartition('.')[2]}": partial(format_rows, ending) for ending in FORMATS}
