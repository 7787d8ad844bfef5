"""Choosing a model's epoch, and when it stops. Every trainer shows each epoch to one of these judges."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.partition import Validation
from equiprog.evaluation.selection import Decision, ValidationMetrics, choose, decide, figures, shortlist
from equiprog.models.base import Epoch, Predictor, TrainingData

if TYPE_CHECKING:
    from equiprog.evaluation.threshold_rule import ThresholdRule
    from equiprog.models.kind import ModelKind

# Epochs without a better loss before `EarlyStopping` stops a kind that has no such setting.
PATIENCE = 4


class EpochCallback(Protocol):
    def on_epoch_end(self, epoch: Epoch) -> bool:
        """Take note of the next epoch, and say whether training should go on."""


Callback = TypeVar("Callback", bound=EpochCallback, covariant=True)


@dataclass(frozen=True)
class TrainingRun(Generic[Callback]):
    """One model's training. It can be taught once, since that uses up its lesson's random streams."""

    model: ModelKind
    data: TrainingData
    callback: Callback


class _Losses:
    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        self.each: list[float] = []

    def epochs_since_least(self, scores: Floats) -> int:
        chances = np.where(self._validation.outcome, scores, 1 - scores).clip(1e-7)
        self.each.append(float(-np.average(np.log(chances), weights=self._validation.weight)))
        return len(self.each) - 1 - int(np.argmin(self.each))


class PaperRule:
    """The paper's rule. `target` marks the validation rows that choose the epoch; they must hold both classes."""

    def __init__(self, model: ModelKind, validation: Validation, target: Mask, rule: ThresholdRule) -> None:
        self._validation, self._target, self._rule = validation, target, rule
        self._patience: int | None = getattr(model, "patience", None)
        self._losses = _Losses(validation)
        self._contenders: dict[int, tuple[Predictor, Decision]] = {}
        self.history: list[ValidationMetrics] = []

    def on_epoch_end(self, epoch: Epoch) -> bool:
        decision = decide(self._validation, epoch.scores, self._rule)
        self.history.append(figures(self._validation, epoch.scores, decision, self._target))
        self._contenders = {
            kept: self._contenders.get(kept) or (epoch.snapshot(), decision) for kept in shortlist(self.history)
        }
        return self._patience is None or self._losses.epochs_since_least(epoch.scores) < self._patience

    def best(self) -> tuple[int, Predictor, Decision]:
        """With its epoch, from 1."""
        best = choose(self.history)
        return best + 1, *self._contenders[best]


class EarlyStopping:
    """Keeps the epoch with the least loss, which is far steadier than a figure at a threshold."""

    def __init__(self, model: ModelKind, held_out: Validation) -> None:
        self._patience: int = getattr(model, "patience", PATIENCE)
        self._losses = _Losses(held_out)

    def on_epoch_end(self, epoch: Epoch) -> bool:
        if (since_least := self._losses.epochs_since_least(epoch.scores)) == 0:
            self._best = len(self._losses.each), epoch.snapshot(), epoch.scores.copy()
        return since_least < self._patience

    def best(self) -> tuple[int, Predictor, Floats]:
        """With its epoch, from 1, and its scores of the held-out rows."""
        return self._best
