"""What `check` says that a study will take, beside what `run` then takes."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.harness import command_cost, print_table
from benchmarks.inputs import BRIEF, COHORT, SMALL, Shape
from tests.helpers.environment import EQUIPROG
from tests.helpers.tables import support2_study, write_study

UNITS = {"seconds": 1, "minutes": 60, "hours": 3600}


def studies(folder: Path) -> Iterator[tuple[str, Path]]:
    yield "SUPPORT2, the default study", support2_study(folder)
    yield "1,500 × 300, DP and crossfit", Shape(1500, 290, 10).study(folder, methods=["dp", "crossfit"], explain=True)
    every_method = {"methods": "all", "units": [1, 4], "protocol": {"folds": 3}}
    yield "40,000 × 12, `methods: all`", Shape(40_000, 8, 4).study(folder, **every_method)
    long = {"groups": ["code_0", "code_1", "code_2"], "model": "logistic", "units": [1, 4], "protocol": {"folds": 3}}
    yield "800,000 × 9, logistic, 30 groups", Shape(800_000, 6, 3).study(folder, **long)
    risk = 1 / (1 + (1.6 - 0.6 * pl.col("number_1") - 0.6 * pl.col("number_2")).exp())
    Shape(150_000, 12, 5).table().with_columns(risk=risk).write_csv(folder / "data.csv")
    repair = COHORT | {"score": "risk", "threshold": {"risk": 0.2}}
    yield "150,000 × 17, a score's repair", write_study(folder / "repair.yaml", repair)


def main(folder: Path) -> None:
    compiling = SMALL.study(folder, **BRIEF, methods="all", explain=True)
    command_cost(EQUIPROG, "run", compiling, "--out", folder / "first")
    print_table(["study", "estimate", "run", "ratio"], rows(folder))


def rows(folder: Path) -> Iterator[list[str]]:
    for number, (name, study) in enumerate(studies(folder)):
        said = subprocess.check_output([EQUIPROG, "check", study], text=True)
        amount, unit = re.findall(r"should take about ([\d,]+) (\w+)", said)[0]
        estimate = int(amount.replace(",", "")) * UNITS[unit]
        took = command_cost(EQUIPROG, "run", study, "--out", folder / str(number)).seconds
        yield [name, f"{estimate} s", f"{took:.0f} s", f"{estimate / took:.2f}"]


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
