"""How often `monitor` raises a false alarm, and how soon it finds a change. Seeded counts, not timings.

Every run has a baseline of its own, so the counts include the baseline's sampling error.
"""

import argparse
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import equiprog
from benchmarks.harness import print_table
from tests.helpers import simulated_monitoring as simulated
from tests.helpers.simulated_monitoring import audited, changed, monitored, month, patients, with_odds

BASELINE_ROWS, ROWS = 20_000, 24_000
WITHIN_EVENTS = 120

Run = Callable[[int], pl.DataFrame]  # from a seed to its alarms


def alarms(seed: int, table: pl.DataFrame, baseline_rows: int = BASELINE_ROWS, **options: object) -> pl.DataFrame:
    return monitored(audited(patients(2 * seed, baseline_rows)), table, **options).alarms


def later(seed: int, rows: int = ROWS, months: int = 24) -> pl.DataFrame:
    return patients(2 * seed + 1, rows, months)


def late_outcomes(seed: int) -> pl.DataFrame:
    return alarms(seed, simulated.as_known_on(later(seed), date(2026, 12, 1 + seed % 31), seed))


def returning(table: pl.DataFrame) -> pl.DataFrame:
    """Each patient has four rows, ten days apart, with the same inputs and outcome."""
    visits = pl.DataFrame({"visit": range(4)})
    table = table.with_row_index("id").join(visits, how="cross")
    return table.with_columns(pl.col("date") + pl.duration(days=10 * pl.col("visit"))).filter(~month(25))


def repeated_rows(seed: int) -> pl.DataFrame:
    baseline = audited(returning(patients(2 * seed, 5000)), patient="id", accept=["repeated-rows", "several-rows"])
    return monitored(baseline, returning(later(seed, 6000))).alarms


def of_a_network(seed: int) -> pl.DataFrame:
    with TemporaryDirectory() as folder:
        model = simulated.exported(patients(2 * seed, 10_000), Path(folder), model="mlp")
    return equiprog.monitor(model, later(seed), "date", progress=False).alarms


# Each with its share of the runs.
STEADY: dict[str, tuple[Run, float]] = {
    "1,000 patients a month": (lambda seed: alarms(seed, later(seed)), 1),
    "a baseline of 3,000": (lambda seed: alarms(seed, later(seed), 3000), 0.125),
    "100 patients a month": (lambda seed: alarms(seed, later(seed, 2400)), 0.125),
    "outcomes take up to 90 days": (late_outcomes, 0.125),
    "four rows for each patient": (repeated_rows, 0.125),
    "by week": (lambda seed: alarms(seed, later(seed), every="week"), 0.05),
}


def steady_rows(first: int, runs: int, settings: dict[str, tuple[Run, float]]) -> Iterator[list[object]]:
    for name, (run, share) in settings.items():
        found = [run(seed) for seed in range(first, first + round(share * runs))]
        of_outcomes = sum("calibration" in table["kind"] for table in found)
        yield [name, len(found), sum(len(table) > 0 for table in found), of_outcomes]


def events_until_alarm(seed: int, baseline_rows: int) -> tuple[float, float]:
    """The ward's events from the change to the end of the alarm's month, and to its start. Each ward has its turn."""
    ward, start = list(simulated.WARDS)[seed % len(simulated.WARDS)], 1 + seed // 10 % 6
    struck = (pl.col("ward") == ward) & month(start)
    table = with_odds(later(seed, ROWS * 3 // 4, 18), 2, struck)
    found = alarms(seed, table, baseline_rows).filter(group=f"ward={ward}", kind="calibration", direction="up")
    if (period := found.filter(pl.col("period") >= f"2025-{start:02}")["period"].min()) is None:
        return np.inf, np.inf
    months = table.filter(struck, died=1)["date"].dt.strftime("%Y-%m")
    return (months <= period).sum(), (months < period).sum()


def power_rows(first: int, runs: int) -> Iterator[list[object]]:
    for rows, share in (BASELINE_ROWS, 1), (10_000, 0.25):
        ends, starts = np.array(
            [events_until_alarm(seed, rows) for seed in range(first, first + round(share * runs))]
        ).T
        yield [f"{rows:,}", len(ends), (ends <= WITHIN_EVENTS).sum(), (starts < WITHIN_EVENTS).sum(), np.median(ends)]


# The input, what happens to it, and the patients of a month.
UNITS: dict[str, tuple[str, Callable[[pl.Expr], pl.Expr | None], int]] = {
    "creatinine from mg/dL to µmol/L": ("creatinine", lambda cell: cell * 88.4, 1000),
    "the same, with 50 patients a month": ("creatinine", lambda cell: cell * 88.4, 50),
    "age from years to decades": ("age", lambda cell: cell / 10, 1000),
    "lactate times 1.5": ("lactate", lambda cell: cell * 1.5, 1000),
    "heart rate is no longer sent": ("heart_rate", lambda cell: None, 1000),
    "admission is coded anew": ("admission", lambda cell: cell.str.head(1), 1000),
}


def unit_rows(first: int, runs: int) -> Iterator[list[object]]:
    """The file has no outcome column, and the scores stay as they were, so only the input can tell."""
    found = dict.fromkeys(UNITS, 0)
    for seed in range(first, first + runs):
        baseline = audited(patients(2 * seed, BASELINE_ROWS))
        for name, (column, change, monthly) in UNITS.items():
            table = changed(later(seed, 6 * monthly, 6), column, change, month(5)).drop("died")
            found[name] += monitored(baseline, table).alarms.filter(input=column)["period"].min() == "2025-05"
    return ([name, runs, count] for name, count in found.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["steady", "power", "units"], help="also: exported")
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=400)
    options = parser.parse_args()
    first, runs, steady = options.first_seed, options.runs, ["runs", "with any alarm", "about outcomes"]
    tables = {
        "steady": (["nothing changes", *steady], lambda: steady_rows(first, runs, STEADY)),
        "exported": (
            ["baseline", *steady],
            lambda: steady_rows(first, runs, {"an exported network": (of_a_network, 0.25)}),
        ),
        "power": (
            ["baseline", "runs", f"found within {WITHIN_EVENTS} events", "or in the month of the last", "median"],
            lambda: power_rows(first, runs),
        ),
        "units": (["change", "runs", "found in its first month"], lambda: unit_rows(first, runs // 8)),
    }
    for header, rows in map(tables.__getitem__, options.tables):
        print_table(header, rows())


if __name__ == "__main__":
    main()
