"""Each clinical format, from simulated files to a table and hourly lines, against the same steps in polars.

The baseline checks nothing, and skips demographics, outcomes and the recoding of labels.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from equiprog.config.study_file import load_study
from equiprog.data.readers import physionet2019, registry
from equiprog.data.readers.mimic3_channels import CHANNELS, Coded
from equiprog.data.readers.seer_ascii import FIELD
from measuring import Cost, apart, cost, fastest
from rows import Row, Setting
from tests.helpers import simulated_sources as simulated
from tests.helpers.tables import write_study


def each_hour(measured: pl.LazyFrame) -> pl.DataFrame:
    """From a row for each time and a column for each variable: each hour's last value, carried forward."""
    last = measured.group_by("stay", "hour").agg(pl.all().last(ignore_nulls=True)).collect()
    hours = last.group_by("stay").agg(hour=pl.int_range(pl.max("hour") + 1)).explode("hour")
    lines = hours.join(last, ["stay", "hour"], "left", maintain_order="left")
    return lines.with_columns(pl.exclude("stay", "hour").forward_fill().over("stay"))


def from_long(measured: pl.LazyFrame) -> pl.DataFrame:
    last = measured.filter(pl.col("hour") < 48).group_by("stay", "hour", "variable").agg(pl.last("value")).collect()
    return each_hour(last.pivot("variable", index=["stay", "hour"]).lazy())


def scan(folder: Path, pattern: str, **options: object) -> pl.LazyFrame:
    files = pl.scan_csv(folder / pattern, include_file_paths="stay", **options)
    return files.with_columns(pl.col("stay").cast(pl.Categorical))


def plain_mimic3(folder: Path) -> pl.DataFrame:
    kinds = {name: pl.Categorical if isinstance(kind, Coded) else pl.Float32 for name, kind in CHANNELS.items()}
    files = scan(folder, "*/*/*_timeseries.csv", schema={"Hours": pl.Float64} | kinds)
    return each_hour(files.with_columns(hour=pl.col("Hours").cast(pl.Int64)).drop("Hours"))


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


# By name: the large input's size, what it counts, its writer and the baseline.
CASES: dict[str, tuple[int, str, Callable[[Path, int], simulated.Keys], Callable[[Path], pl.DataFrame]]] = {
    "ihm": (10_000, "stays", simulated.write_mimic3, plain_mimic3),
    "decomp": (5000, "stays", partial(simulated.write_mimic3, hourly=True), plain_mimic3),
    "physionet2012": (8000, "stays", simulated.write_physionet2012, plain_physionet2012),
    "physionet2019": (8000, "stays", simulated.write_physionet2019, plain_physionet2019),
    "events": (5000, "stays", simulated.write_events, plain_events),
    "seer-ascii": (200_000, "tumours", simulated.write_seer, plain_seer_ascii),
    "seerstat": (500_000, "tumours", simulated.write_seerstat, plain_seerstat),
}


def read(study_file: Path) -> None:
    study = load_study(study_file)
    registry.read(registry.gather(study.data), study.cohort_settings())


def our_costs(studies: list[Path]) -> list[Cost]:
    read(studies[0])
    return [cost(partial(read, study)) for study in studies]


def format_rows(name: str, setting: Setting) -> Iterator[Row]:
    size, unit, write, plain = CASES[name]
    folders = {count: setting.folder / str(count) for count in (100, setting.sized(size))}
    studies = [write_study(folder.with_suffix(".yaml"), write(folder, count)) for count, folder in folders.items()]
    for (count, folder), ours in zip(folders.items(), apart(our_costs, studies), strict=True):
        seconds = fastest(partial(plain, folder))
        yield Row(f"reading `{name}`", f"{count:,} {unit}", ours, "polars, with no checks", seconds)


SUPPLIERS = {f"read-{name}": partial(format_rows, name) for name in CASES}
