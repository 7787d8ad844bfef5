"""Boosted trees that correct a given score, one set for each of a fold's inner folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from equiprog.arrays import Floats
from equiprog.data.inputs.table import TableInputs
from equiprog.methods.base import Fold, ModelSpec
from equiprog.methods.crossfit.inner_folds import InnerFolds, inner_folds
from equiprog.models.base import Epoch, Predictor, TrainingData
from equiprog.models.callbacks import EarlyStopping, TrainingRun
from equiprog.models.lightgbm import LightGBMSettings, Trees
from equiprog.streams import random_stream

# A sound score needs next to no trees, so an epoch is short.
TREES_PER_EPOCH = 4
# Smaller trees than crossfit's, since the score and a regression leave them little to learn.
TREES = LightGBMSettings(trees=1000, leaves=6, min_leaf=50, learning_rate=0.1, column_share=0.3, penalty=20, bins=63)


def with_logits(table: TableInputs, logits: Floats) -> TableInputs:
    """What the trees read: the recalibrated logit, and the features."""
    return TableInputs(np.column_stack([logits, table.numbers]), table.codes, table.levels)


@dataclass(frozen=True)
class SeenRows:
    """A fold's rows as LightGBM holds them. The five inner folds share their bins."""

    inner: InnerFolds
    table: TableInputs
    offset: Floats
    settings: LightGBMSettings

    @cached_property
    def dataset(self) -> Any:
        import lightgbm

        matrix, seen = self.table.sparse(np.arange(len(self.offset))), self.inner.everyone
        parameters = self.settings.parameters(0)
        return lightgbm.Dataset(matrix, seen.outcome, weight=seen.weight, init_score=self.offset, params=parameters)


@dataclass(frozen=True)
class BoostingData(TrainingData):
    seen: SeenRows
    part: int


class OffsetTrees(Trees):
    """An epoch's scores include the offset. The stored trees' scores are those of the correction alone."""

    @classmethod
    def train(cls, settings: LightGBMSettings, data: TrainingData) -> Iterator[Epoch]:
        import lightgbm

        assert isinstance(data, BoostingData)
        whole, held_out = data.seen.dataset.construct(), data.seen.inner.fold == data.part
        parameters = settings.parameters(int(data.init_random.integers(2**31)))
        booster = lightgbm.Booster(parameters, whole.subset(np.flatnonzero(~held_out)))
        booster.add_valid(whole.subset(np.flatnonzero(held_out)), "validation")
        for _ in range(0, settings.trees, TREES_PER_EPOCH):
            exhausted = [booster.update() for _ in range(TREES_PER_EPOCH)][-1]
            yield Trees.epoch(booster)
            if exhausted:
                break


class _OffsetSettings(LightGBMSettings):
    patience: ClassVar[int] = 3

    @staticmethod
    def predictor() -> type[Predictor]:
        return OffsetTrees


def boosting_run(fold: Fold, spec: ModelSpec) -> TrainingRun[EarlyStopping]:
    settings, inner, part = _OffsetSettings(**dict(spec.model)), inner_folds(fold), spec.part or 0

    def seen_rows() -> SeenRows:
        from equiprog.methods.repairs.start import start_of  # brings SciPy

        start, table = start_of(fold), fold.inputs.table.take(inner.everyone.rows)
        return SeenRows(inner, with_logits(table, start.logits), start.offset, settings)

    held_out, random = inner.held_out(part), random_stream(fold.seed, "member", fold.index, part)
    seen = fold.cached(("boosting", spec.model), seen_rows)
    data = BoostingData(fold.inputs, inner.training(part), held_out.rows, random, random, seen=seen, part=part)
    return TrainingRun(settings, data, EarlyStopping(settings, held_out))
