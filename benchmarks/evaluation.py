"""CPU seconds of a large study's evaluation and of a large audit, beside those of a checkout of another release.

git worktree add ../equiprog-0.1.0 COMMIT
python -m benchmarks.evaluation ../equiprog-0.1.0
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import on_cores, print_table
from tests.helpers.tables import write_study

HERE = Path(__file__).parents[1]
# With this clock, `run.json` has each stage's CPU seconds, which other work on the machine hardly moves.
COMMAND = """
import pkgutil, sys, time
time.perf_counter = time.process_time
code = pkgutil.resolve_name(sys.argv[1])(sys.argv[2:])
print(time.process_time())
sys.exit(code)
"""
GROUPS = {"sex": "sex", "race": "race", "age": {"column": "age", "bands": [40, 60, 80]}}
# Training is not what is measured, so it is cut short. Evaluation does the same work for any number of epochs.
STUDY = {"data": "study.parquet", "outcome": "died", "groups": GROUPS, "methods": "all", "explain": False}
STUDY |= {"units": [1, 4], "model": {"epochs": 1}}
AUDIT = "--outcome=died", "--score=risk", "--group=sex", "--group=race", "--group=age:40,60,80", "--threshold=0.2"
WARM_UP_ROWS = 2000

Figures = Callable[[Path, pl.DataFrame, Path], dict[str, float]]


def mixed_table(rows: int, seed: int, numbers: int = 9, categories: int = 5) -> pl.DataFrame:
    """Sex, race, age and these further predictors; the outcome `died`, and `risk`, a score that ignores race."""
    random = np.random.default_rng(seed)
    race = random.choice(5, rows, p=[0.6, 0.18, 0.12, 0.07, 0.03])
    age = random.normal(62, 15, rows).clip(18, 99).round()
    columns = {
        "sex": pl.Series(["female", "male"]).gather(random.integers(2, size=rows)),
        "race": pl.Series(["white", "black", "hispanic", "asian", "other"]).gather(race),
        "age": pl.Series(age),
    }
    logit = -2.3 + 0.03 * (age - 62)
    for place in range(numbers):
        values = random.normal(size=rows).round(2)
        logit += random.normal(0, 0.35) * values
        columns[f"number_{place}"] = pl.Series(np.where(random.random(rows) < 0.03, np.nan, values), nan_to_null=True)
    for place in range(categories):
        codes = random.integers(levels := 3 + 2 * place, size=rows)
        logit += random.normal(0, 0.25, levels)[codes]
        columns[f"code_{place}"] = pl.Series([f"level {level}" for level in range(levels)]).gather(codes)
    died = random.random(rows) < 1 / (1 + np.exp(-logit - 0.3 * (race == 1)))
    return pl.DataFrame(columns | {"died": died.astype(np.int8), "risk": 1 / (1 + np.exp(-logit))})


def cpu_seconds(checkout: Path, *arguments: str | Path) -> float:
    """Of one command of that checkout, its start-up included."""
    entry_point = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["scripts"]["equiprog"]
    environment = os.environ | {"PYTHONPATH": f"{checkout / 'shared'}{os.pathsep}{checkout / 'services'}"}
    output = subprocess.check_output([sys.executable, "-c", COMMAND, entry_point, *arguments], env=environment)
    return float(output.split()[-1])


def folder_over_predictions(results: Path) -> float:
    size = sum(path.stat().st_size for path in results.rglob("*") if path.is_file())
    return size / (results / "private" / "predictions.parquet").stat().st_size


def study_figures(checkout: Path, table: pl.DataFrame, folder: Path) -> dict[str, float]:
    protocol = {"protocol": {"folds": 3}} if table.height == WARM_UP_ROWS else {}
    study = write_study(folder / "study.yaml", STUDY | protocol)
    table.drop("risk").write_parquet(folder / "study.parquet")
    cpu_seconds(checkout, "run", study, "--out", folder / "study", "--workers", "1", "--device", "cpu")
    seconds = json.loads((folder / "study" / "run.json").read_text())["seconds"]
    return {
        "the evaluate stage, s": seconds["evaluate"],
        "that and the report, s": seconds["evaluate"] + seconds["report"],
        "folder over predictions": folder_over_predictions(folder / "study"),
    }


def audit_figures(checkout: Path, table: pl.DataFrame, folder: Path) -> dict[str, float]:
    table.select(*GROUPS, "died", "risk").write_parquet(folder / "audit.parquet")
    seconds = cpu_seconds(checkout, "audit", folder / "audit.parquet", *AUDIT, "--out", folder / "audit")
    return {"the whole command, s": seconds, "folder over predictions": folder_over_predictions(folder / "audit")}


def measured(figures: Figures, checkout: Path, table: pl.DataFrame) -> dict[str, float]:
    """On one core, after a small run that compiles the kernels."""
    with tempfile.TemporaryDirectory() as warm_up, tempfile.TemporaryDirectory() as folder, on_cores(1):
        figures(checkout, table.head(WARM_UP_ROWS), Path(warm_up))
        return figures(checkout, table, Path(folder))


def compared(options: argparse.Namespace) -> Iterator[list[str]]:
    inputs = ("`methods: all`", options.rows, study_figures), ("`audit`", options.audit_rows, audit_figures)
    for name, rows, figures in inputs:
        if rows:
            table = mixed_table(rows, options.seed)
            theirs, ours = (measured(figures, checkout, table) for checkout in (options.baseline.resolve(), HERE))
            for figure in theirs:
                cells = f"{theirs[figure]:.2f}", f"{ours[figure]:.2f}", f"{theirs[figure] / ours[figure]:.1f}×"
                yield [f"{name}, {rows:,} rows", figure, *cells]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baseline", type=Path, help="a checkout of another release")
    parser.add_argument("--rows", type=int, default=300_000, help="of the study of all methods; 0 skips it")
    parser.add_argument("--audit-rows", type=int, default=10_000_000, help="0 skips the audit")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated table")
    print_table(("input", "figure", "baseline", "this checkout", "ratio"), compared(parser.parse_args()))
