"""Each format, from its files to tidy columns or hourly time steps, against the fastest library for it.

A table's peer parses it, trims text and nulls the usual spellings of missing. A clinical format's peer checks nothing,
and skips demographics, outcomes and the recoding of labels.
"""

import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import PARITY, Context, Row, cost, fastest_peer
from benchmarks.inputs import LONG, SMALL, WIDE, Shape
from equiprog.config.study_file import load_study
from equiprog.data.readers import physionet2019, registry
from equiprog.data.readers.mimic3_channels import CHANNELS, Coded
from equiprog.data.readers.missing import MISSING_SPELLINGS
from equiprog.data.readers.seer_ascii import FIELD
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from tests.helpers import simulated_sources as simulated
from tests.helpers.tables import write_study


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


# Ours keeps the cells as they are written too, since 007 may be an id.
read_text = partial(pl.read_csv, infer_schema=False)
read_sas = partial(by_pandas, "read_sas", format="xport", encoding="utf-8")
WORKBOOK_PEERS = {"calamine": by_calamine, "polars with fastexcel": pl.read_excel}
# Formats that are slow to write, or hold few rows, get smaller tables.
COMPRESSED, SHEET, SURVEY = Shape(500_000, 3, 2), Shape(10_000, 15, 5), Shape(200_000, 15, 5)
# By suffix: the large shapes, and the peers.
TABLE_FORMATS = {
    ".csv": ([LONG, WIDE], {"polars": read_text}),
    ".csv.gz": ([COMPRESSED], {"polars": read_text}),
    ".zip": ([COMPRESSED], {"polars": lambda content: read_text(zipfile.ZipFile(io.BytesIO(content)).read("a.csv"))}),
    ".parquet": ([LONG, WIDE], {"polars": pl.read_parquet}),
    ".feather": ([LONG], {"polars": pl.read_ipc}),
    ".xlsx": ([SHEET], WORKBOOK_PEERS),
    ".xls": ([SHEET], WORKBOOK_PEERS),
    ".dta": ([SURVEY], {"pyreadstat": partial(by_pyreadstat, "read_dta"), "pandas": partial(by_pandas, "read_stata")}),
    ".sav": ([SURVEY], {"pyreadstat": partial(by_pyreadstat, "read_sav")}),
    ".xpt": ([SURVEY], {"pyreadstat": partial(by_pyreadstat, "read_xport"), "pandas": read_sas}),
}


def file_content(shape: Shape, suffix: str) -> bytes:
    from tests.helpers.saved_tables import saved

    if suffix == ".csv.gz":
        return gzip.compress(file_content(shape, ".csv"), 1)
    if suffix == ".zip":
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("a.csv", file_content(shape, ".csv"))
        return file.getvalue()
    # pandas reads only version 5 of .xpt, whose names have eight letters.
    table = shape.table().rename(lambda name: name.replace("number", "x"))
    return saved(table, suffix, file_format_version=5) if suffix == ".xpt" else saved(table, suffix)


def tidied(read: Callable[[bytes], pl.DataFrame], content: bytes) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars().replace([*MISSING_SPELLINGS, "NA"], None)
    return read(content).with_columns(text, pl.selectors.float().fill_nan(None))


def table_rows(suffix: str, context: Context) -> Iterator[Row]:
    large, readers = TABLE_FORMATS[suffix]
    for shape in SMALL, *(shape.scaled(context) for shape in large):
        content = file_content(shape, suffix)
        ours = cost(partial(read_table, content, DataSource(path=context.folder / f"table{suffix}")))
        peer = fastest_peer({name: partial(tidied, read, content) for name, read in readers.items()})
        yield Row(f"reading `{suffix}`", str(shape), ours, peer, PARITY)


def hourly(measured: pl.LazyFrame) -> pl.DataFrame:
    """From a row for each time and a column for each variable: each hour's last value, carried forward."""
    last = measured.group_by("stay", "hour").agg(pl.all().last(ignore_nulls=True)).collect()
    hours = last.group_by("stay").agg(hour=pl.int_range(pl.max("hour") + 1)).explode("hour")
    steps = hours.join(last, ["stay", "hour"], "left", maintain_order="left")
    return steps.with_columns(pl.exclude("stay", "hour").forward_fill().over("stay"))


def from_long(measured: pl.LazyFrame) -> pl.DataFrame:
    last = measured.filter(pl.col("hour") < 48).group_by("stay", "hour", "variable").agg(pl.last("value")).collect()
    return hourly(last.pivot("variable", index=["stay", "hour"]).lazy())


def scan(folder: Path, pattern: str, **options: object) -> pl.LazyFrame:
    files = pl.scan_csv(folder / pattern, include_file_paths="stay", **options)
    return files.with_columns(pl.col("stay").cast(pl.Categorical))


def plain_mimic3(folder: Path) -> pl.DataFrame:
    kinds = {name: pl.Categorical if isinstance(kind, Coded) else pl.Float32 for name, kind in CHANNELS.items()}
    files = scan(folder, "*/*/*_timeseries.csv", schema={"Hours": pl.Float64} | kinds)
    return hourly(files.with_columns(hour=pl.col("Hours").cast(pl.Int64)).drop("Hours"))


def plain_physionet2012(folder: Path) -> pl.DataFrame:
    files = scan(folder, "set-a/*", schema={"Time": pl.String, "Parameter": pl.Categorical, "Value": pl.Float32})
    hour = pl.col("Time").str.head(2).cast(pl.Int64)
    return from_long(files.select("stay", hour=hour, variable="Parameter", value="Value"))


def plain_physionet2019(folder: Path) -> pl.DataFrame:
    names = next(folder.glob("setA/*")).read_text().partition("\n")[0].split("|")
    files = scan(folder, "setA/*", separator="|", null_values="NaN", schema=dict.fromkeys(names, pl.Float32))
    return files.collect().with_columns(pl.col(physionet2019.MEASURED).forward_fill().over("stay"))


def plain_events(folder: Path) -> pl.DataFrame:
    stays, events = (pl.scan_csv(folder / name, try_parse_dates=True) for name in ("stays.csv", "events.csv"))
    hour = (pl.col("time") - pl.col("admitted")).dt.total_hours()
    joined = events.join(stays, "patient", maintain_order="left")
    return from_long(joined.select(pl.col("variable").cast(pl.Categorical), "value", stay="patient", hour=hour))


def plain_seer_ascii(folder: Path) -> pl.DataFrame:
    lines = pl.read_csv(folder / "BREAST.TXT", has_header=False, infer_schema=False).to_series()
    fields = re.findall(FIELD, (folder / "layout.sas").read_text())
    return pl.DataFrame(
        {
            name: lines.str.slice(int(start) - 1, int(width)).str.strip_chars().cast(pl.Categorical)
            for start, name, width in fields
        }
    )


def plain_seerstat(folder: Path) -> pl.DataFrame:
    table = pl.read_csv(folder / "export.csv", infer_schema=False, null_values="Blank(s)")
    return table.with_columns(pl.all().str.strip_chars().cast(pl.Categorical))


# By name: the large input's size, what it counts, its writer and the peer.
CLINICAL_FORMATS = {
    "ihm": (10_000, "stays", simulated.write_mimic3, plain_mimic3),
    "decomp": (5000, "stays", partial(simulated.write_mimic3, hourly=True), plain_mimic3),
    "physionet2012": (8000, "stays", simulated.write_physionet2012, plain_physionet2012),
    "physionet2019": (8000, "stays", simulated.write_physionet2019, plain_physionet2019),
    "events": (5000, "stays", simulated.write_events, plain_events),
    "seer-ascii": (200_000, "tumours", simulated.write_seer, plain_seer_ascii),
    "seerstat": (500_000, "tumours", simulated.write_seerstat, plain_seerstat),
}


def read_data(study_file: Path) -> None:
    study = load_study(study_file)
    registry.read(registry.gather(study.data), study.cohort_settings())


def clinical_rows(name: str, context: Context) -> Iterator[Row]:
    size, unit, write, plain = CLINICAL_FORMATS[name]
    for count in 100, context.sized(size):
        folder = context.folder / str(count)
        ours = cost(partial(read_data, write_study(folder.with_suffix(".yaml"), write(folder, count))))
        peer = fastest_peer({"polars, with no checks": partial(plain, folder)})
        yield Row(f"reading `{name}`", f"{count:,} {unit}", ours, peer)


BENCHMARKS = {f"read-{suffix.rpartition('.')[2]}": partial(table_rows, suffix) for suffix in TABLE_FORMATS}
BENCHMARKS |= {f"read-{name}": partial(clinical_rows, name) for name in CLINICAL_FORMATS}
