"""The encoded training rows of one fold, which is what a model is timed on."""

from typing import NamedTuple

import numpy as np

from equiprog.data.cohort.build import build_cohort
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.data.settings import CohortSettings
from equiprog.models.base import TrainingData
from rows import Setting
from shapes import STUDY, Shape
from tests.helpers.tables import SEER_ROWS, cohort_of, seer_sized_cohort, support2_study


class Fold(NamedTuple):
    name: str
    inputs: TableInputs
    training: Training

    @classmethod
    def of(cls, name: str, cohort: Cohort) -> "Fold":
        return cls(name, cohort.inputs(0).table, cohort.training(0))

    def first(self, count: int) -> "Fold":
        return self._replace(training=self.training.take(np.arange(min(count, len(self.training.rows)))))

    def data(self) -> TrainingData:
        """It watches one row, since the peers score none."""
        random = np.random.default_rng(0)
        return TrainingData(self.inputs, self.training, self.training.rows[:1], random, random)


def simulated_cohort(shape: Shape, **changes: object) -> Cohort:
    settings = {"data": "data.csv", "outcome": STUDY["outcome"], "groups": STUDY["groups"]}
    return build_cohort(shape.table(), CohortSettings.model_validate(settings | changes))


def simulated(shape: Shape) -> Fold:
    return Fold.of(str(shape), simulated_cohort(shape))


def support2(setting: Setting) -> Fold:
    return Fold.of("SUPPORT2", cohort_of(support2_study(setting.folder)))


def seer_sized(setting: Setting, rows: int = SEER_ROWS) -> Fold:
    rows = setting.sized(rows, 2000)
    return Fold.of(f"SEER-sized, {rows:,} rows", seer_sized_cohort(rows))
