"""Simulated tables of any shape. Each has the outcome `died`, and the group `code_0` among its columns."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rows import Setting
from tests.helpers.tables import write_study

STUDY = {"outcome": "died", "groups": ["code_0"], "targets": ["code_0=level 2"], "methods": ["dp"], "explain": False}
# A study of seconds, whatever the table.
BRIEF = {"units": [1, 4], "protocol": {"kind": "holdout", "repeats": 1}, "model": {"epochs": 2}}


class Shape(NamedTuple):
    rows: int
    numbers: int
    coded: int

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.numbers + self.coded:,}, {self.coded or 'none'} coded"

    def at(self, setting: Setting) -> "Shape":
        return Shape(setting.sized(self.rows, 500), setting.sized(self.numbers, 20), self.coded)

    def table(self) -> pl.DataFrame:
        """About one row in five has the event. The first number is missing in one row of twenty."""
        random = np.random.default_rng(0)
        numbers = random.normal(size=(self.numbers, self.rows)).round(3)
        died = random.random(self.rows) < 1 / (1 + np.exp(1.6 - 0.6 * numbers[:3].sum(axis=0)))
        numbers[0, random.random(self.rows) < 0.05] = np.nan
        columns = {f"number_{index}": own for index, own in enumerate(numbers)}
        for index in range(self.coded):
            levels = pl.Series([f"level {level}" for level in range(3 + 7 * (index % 8))])
            columns[f"code_{index}"] = levels.gather(random.integers(len(levels), size=self.rows))
        return pl.DataFrame(columns | {"died": died.astype(np.int8)}, nan_to_null=True)

    def study(self, folder: Path, **changes: Any) -> Path:
        """Saves the table as data.csv, beside a study of it."""
        folder.mkdir(exist_ok=True)
        self.table().write_csv(folder / "data.csv")
        return write_study(folder / "study.yaml", {"data": "data.csv"} | STUDY | changes)


SMALL, LONG, WIDE = Shape(500, 3, 2), Shape(2_000_000, 3, 2), Shape(500, 4999, 1)
