"""Simulated tables of any shape, and their folds. Each has the outcome `died` and the attribute `code_0`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import Context
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training
from equiprog.models.base import TrainingData
from tests.helpers.study_reading import build_cohort
from tests.helpers.tables import SEER_STUDY, cohort_of, seer_sized_table, support2_study, write_study

COHORT = {"data": "data.csv", "outcome": "died", "groups": ["code_0"]}
DP_ALONE = {"methods": ["dp"], "explain": False}
STUDY = COHORT | DP_ALONE | {"targets": ["code_0=level 2"]}
ONE_SPLIT = {"kind": "holdout", "repeats": 1}
# The models of the default study of one target: 10 folds of 15 unit counts. A user waits for them all.
STUDY_MODELS = 150
# A study of seconds, whatever the table.
BRIEF = {"units": [1, 4], "protocol": ONE_SPLIT, "model": {"epochs": 2}}


class Shape(NamedTuple):
    rows: int
    numeric: int
    categorical: int

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.numeric + self.categorical:,}, {self.categorical or 'none'} coded"

    def scaled(self, context: Context) -> "Shape":
        return Shape(context.sized(self.rows, 500), context.sized(self.numeric, 20), self.categorical)

    def table(self) -> pl.DataFrame:
        """About one row in five has the event. The first number is missing in one row of twenty."""
        random = np.random.default_rng(0)
        numbers = random.normal(size=(self.numeric, self.rows)).round(3)
        died = random.random(self.rows) < 1 / (1 + np.exp(1.6 - 0.6 * numbers[:3].sum(axis=0)))
        numbers[0, random.random(self.rows) < 0.05] = np.nan
        columns = {f"number_{index}": column for index, column in enumerate(numbers)}
        for index in range(self.categorical):
            levels = pl.Series([f"level {level}" for level in range(3 + 7 * (index % 8))])
            columns[f"code_{index}"] = levels.gather(random.integers(len(levels), size=self.rows))
        return pl.DataFrame(columns | {"died": died.astype(np.int8)}, nan_to_null=True)

    def study(self, folder: Path, **changes: Any) -> Path:
        """Saves the table as data.csv, beside a study of it."""
        self.table().write_csv(folder / "data.csv")
        return write_study(folder / "study.yaml", STUDY | changes)


SMALL, LONG, WIDE = Shape(500, 3, 2), Shape(2_000_000, 3, 2), Shape(500, 4999, 1)


def labelled_cohort(source: Shape | int | str, context: Context, **changes: Any) -> tuple[str, Cohort]:
    """Of a shape, of so many rows of the SEER-sized table, or of "SUPPORT2"."""
    if isinstance(source, str):
        return source, cohort_of(support2_study(context.folder, **changes))
    if isinstance(source, int):
        rows = context.sized(source, 2000)
        label, table, settings = f"SEER-sized, {rows:,} rows", seer_sized_table(rows), SEER_STUDY
    else:
        shape = source.scaled(context)
        # A cohort needs an attribute, though it need not be a feature.
        table = shape._replace(categorical=shape.categorical or 1).table()
        label, settings = str(shape), COHORT | {"exclude": [] if shape.categorical else ["code_0"]}
    return label, build_cohort(table, Study.model_validate(settings | changes))


def training_data(inputs: ModelInputs, training: Training) -> TrainingData:
    """With one validation row, since the peers score none."""
    random = np.random.default_rng(0)
    return TrainingData(inputs, training, training.rows[:1], random, random)


def labelled_fold(source: Shape | int | str, context: Context) -> tuple[str, TrainingData]:
    label, cohort = labelled_cohort(source, context)
    return label, training_data(cohort.inputs(0), cohort.training(0))
