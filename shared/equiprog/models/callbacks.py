"""Choosing a model's epoch, and when it stops. Every trainer shows each epoch to one of these callbacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from equiprog.arrays import Array, Floats, Mask
from equiprog.data.partition import Validation
from equiprog.evaluation.selection import Decision, ValidationMetrics, choose, decide, shortlist, validation_metrics
from equiprog.models.base import Epoch, Predictor, TrainingData

if TYPE_CHECKING:  # Training needs no library but numpy and numba.
    from equiprog.evaluation.threshold_rule import DecisionRule
    from equiprog.models.kind import ModelKind

# Epochs without a better loss before `EarlyStopping` stops a kind that has no `patience` setting.
PATIENCE = 4

# From an epoch's scores of the training rows to those rows' weights in the next epoch.
Reweighting: TypeAlias = Callable[[Floats], Floats]


class Checkpoint(NamedTuple):
    epoch: int  # from 1
    predictor: Predictor
    arrays: dict[str, Array]  # to store beside the predictor's
    history: Sequence[ValidationMetrics] = ()  # of every epoch


class EpochCallback(Protocol):
    def on_epoch_end(self, epoch: Epoch) -> bool:
        """Whether training should go on."""

    def best(self) -> Checkpoint: ...


Callback = TypeVar("Callback", bound=EpochCallback, covariant=True)


@dataclass(frozen=True)
class TrainingRun(Generic[Callback]):
    """One model's training. It can run once, since that uses up its data's random streams."""

    model: ModelKind
    data: TrainingData
    callback: Callback
    reweighting: Reweighting | None = None


def log_losses(outcome: Mask, scores: Floats) -> Floats:
    return np.asarray(-np.log(np.where(outcome, scores, 1 - scores).clip(1e-7)))


class _ValidationLoss:
    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        self.by_epoch: list[float] = []

    def epochs_since_least(self, scores: Floats) -> int:
        losses = log_losses(self._validation.outcome, scores)
        self.by_epoch.append(float(np.average(losses, weights=self._validation.weight)))
        return len(self.by_epoch) - 1 - int(np.argmin(self.by_epoch))


class PaperRule:
    """`target` marks the validation rows that choose the epoch; they must hold both classes."""

    def __init__(self, model: ModelKind, validation: Validation, target: Mask, rule: DecisionRule) -> None:
        self._validation, self._target, self._rule = validation, np.flatnonzero(target), rule
        self._patience: int | None = getattr(model, "patience", None)
        self._loss = _ValidationLoss(validation)
        self._shortlisted: dict[int, tuple[Predictor, Decision]] = {}
        self._history: list[ValidationMetrics] = []

    def on_epoch_end(self, epoch: Epoch) -> bool:
        decision = decide(self._validation, epoch.scores, self._rule)
        self._history.append(validation_metrics(self._validation, epoch.scores, decision, self._target))
        self._shortlisted = {
            kept: self._shortlisted.get(kept) or (epoch.snapshot(), decision) for kept in shortlist(self._history)
        }
        return self._patience is None or self._loss.epochs_since_least(epoch.scores) < self._patience

    def best(self) -> Checkpoint:
        best = choose(self._history)
        predictor, decision = self._shortlisted[best]
        return Checkpoint(best + 1, predictor, vars(decision.calibrator), self._history)


class EarlyStopping:
    """Keeps the epoch with the least loss, which is far steadier than a metric at a threshold."""

    def __init__(self, model: ModelKind, held_out: Validation) -> None:
        self._patience: int = getattr(model, "patience", PATIENCE)
        self._loss = _ValidationLoss(held_out)

    def on_epoch_end(self, epoch: Epoch) -> bool:
        since_least = self._loss.epochs_since_least(epoch.scores)
        if since_least == 0:
            self._best = Checkpoint(len(self._loss.by_epoch), epoch.snapshot(), {"held_out": epoch.scores.copy()})
        return since_least < self._patience

    def best(self) -> Checkpoint:
        return self._best
