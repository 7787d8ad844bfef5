"""The parts of a fold, and the models that each part is held out from."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.folds import stratified_group_split
from equiprog.data.partition import Training, Validation
from equiprog.data.settings import KFold
from equiprog.errors import NotApplicable
from equiprog.methods.crossfit.method import PARTS
from equiprog.models.base import Predictor
from equiprog.models.callbacks import EarlyStopping, TrainingRun
from equiprog.models.registry import MODEL_KINDS
from equiprog.models.trained import FitManifest, load_arrays
from equiprog.store import Store, artifacts
from equiprog.streams import random_stream


@dataclass(frozen=True)
class InnerFolds:
    """A fold's training and validation rows. Each validates the models that its own part did not train."""

    everyone: Validation
    part: Integers

    @classmethod
    def of(cls, cohort: Cohort, fold: int, seed: int) -> "InnerFolds":
        partition = cohort.partition(fold)
        rows = np.union1d(partition.training, partition.validation)
        outcome, groups = cohort.outcome[rows], list(cohort.group_codes[:, rows])
        if cohort.why_no_summaries:
            raise NotApplicable(cohort.why_no_summaries)
        own_seed = int(random_stream(seed, "parts", fold).integers(2**31))
        part = stratified_group_split(
            cohort.patient[rows], outcome, np.ones_like(outcome), groups, KFold(folds=PARTS), own_seed
        )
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
    def of(cls, taught: TrainingRun[EarlyStopping], device: str) -> "Member":
        epoch, predictor, held_out = taught.callback.best()
        return cls(FitManifest(kind=taught.model.kind, device=device, epoch=epoch), predictor, held_out)

    def save(self, store: Store, key: str) -> None:
        artifacts.save(store, key, self.manifest, self.predictor.arrays() | {"held_out": self.held_out})

    @classmethod
    def load(cls, store: Store, key: str) -> "Member":
        manifest, arrays = load_arrays(store, key)
        held_out = arrays.pop("held_out")
        return cls(manifest, MODEL_KINDS[manifest.kind].predictor().from_arrays(arrays), held_out)
