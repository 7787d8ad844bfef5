"""The parts of a fold, and the models that each part is held out from."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.cohort.folds import deal
from equiprog.cohort.model import Cohort
from equiprog.corrections.crossfit import PARTS
from equiprog.errors import NotApplicable
from equiprog.models.base import Lesson, Predictor
from equiprog.models.fitting import PREDICTORS, FitManifest, load_arrays, log_loss
from equiprog.models.settings import Model
from equiprog.partition import Training, Validation
from equiprog.store import Store, artifacts
from equiprog.streams import random_stream
from equiprog.study import Rotation

# Epochs without a better loss before training stops, for a kind that has no such setting.
PATIENCE = 4


@dataclass(frozen=True)
class Parts:
    """A fold's training and validation rows. Each validates the models that its own part did not train."""

    everyone: Validation
    part: Integers

    @classmethod
    def of(cls, cohort: Cohort, fold: int, seed: int) -> "Parts":
        partition = cohort.partition(fold)
        rows = np.union1d(partition.training, partition.validation)
        outcome, groups = cohort.outcome[rows], list(cohort.group_codes[:, rows])
        if cohort.why_no_summaries:
            raise NotApplicable(cohort.why_no_summaries)
        own_seed = int(random_stream(seed, "parts", fold).integers(2**31))
        part = deal(cohort.patient[rows], outcome, np.ones_like(outcome), groups, Rotation(folds=PARTS), own_seed)
        if not np.bincount(2 * part + outcome, minlength=2 * PARTS).all():
            raise NotApplicable(f"it needs events and non-events in each of {PARTS} parts of the patients")
        return cls(Validation(rows, outcome, cohort.weight[rows]), part)

    def training(self, part: int) -> Training:
        return Training(*(column[self.part != part] for column in vars(self.everyone).values()))

    def held_out(self, part: int) -> Validation:
        return Validation(*(column[self.part == part] for column in vars(self.everyone).values()))


@dataclass(frozen=True)
class Member:
    manifest: FitManifest
    predictor: Predictor
    held_out: Floats  # its scores of its own part

    @classmethod
    def fit(cls, model: Model, lesson: Lesson, held_out: Validation) -> "Member":
        """Keeps the epoch with the least loss, which is far steadier than a figure at a threshold."""
        losses: list[float] = []
        for epoch, (scores, snapshot) in enumerate(PREDICTORS[model.kind].train(model, lesson)):
            losses.append(log_loss(held_out, scores))
            if (since_best := epoch - np.argmin(losses)) == 0:
                best = cls(FitManifest(kind=model.kind, epoch=epoch + 1), snapshot(), scores)
            if since_best >= getattr(model, "patience", PATIENCE):
                break
        return best

    def save(self, store: Store, key: str) -> None:
        artifacts.save(store, key, self.manifest, self.predictor.arrays() | {"held_out": self.held_out})

    @classmethod
    def load(cls, store: Store, key: str) -> "Member":
        manifest, arrays = load_arrays(store, key)
        held_out = arrays.pop("held_out")
        return cls(manifest, PREDICTORS[manifest.kind].from_arrays(arrays), held_out)
