"""Training one model of any kind, keeping the epoch that validation favours, and storing it."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Array, Floats, Mask
from equiprog.errors import NotApplicable
from equiprog.models.base import Lesson, Predictor
from equiprog.models.logistic import Linear
from equiprog.models.lstm import Recurrent
from equiprog.models.mlp import Perceptron
from equiprog.models.sequences import Readable
from equiprog.models.settings import Lstm, Model
from equiprog.models.trees import Trees
from equiprog.partition import Validation
from equiprog.scoring.calibration import Calibrator
from equiprog.scoring.selection import Decision, Figures, choose, decide, figures, shortlist
from equiprog.store import Store, artifacts
from equiprog.study import ThresholdRule

PREDICTORS: dict[str, type[Predictor]] = {"mlp": Perceptron, "lstm": Recurrent, "logistic": Linear, "lightgbm": Trees}


class FitManifest(artifacts.Manifest):
    kind: str = ""
    epoch: int = 0  # the chosen one, from 1
    history: list[Figures] = []  # of every epoch
    events: int = 0  # the training rows, once corrected
    non_events: int = 0
    refusal: tuple[str, str] | None = None  # of a method that could not run; there is then no model


@dataclass(frozen=True)
class Fit:
    manifest: FitManifest
    predictor: Predictor  # a Perceptron has `weights`, a Linear `coefficients`, and Trees a `booster`
    decision: Decision

    def scores(self, inputs: Readable) -> Floats:
        return self.predictor.scores(inputs)


def fit(model: Model, lesson: Lesson, validation: Validation, target: Mask, rule: ThresholdRule) -> Fit:
    """`target` marks the validation rows that choose the epoch; they must hold both classes."""
    history: list[Figures] = []
    losses: list[float] = []
    contenders: dict[int, tuple[Predictor, Decision]] = {}
    for epoch, (scores, snapshot) in enumerate(PREDICTORS[model.kind].train(model, lesson)):
        decision = decide(validation, scores, rule)
        history.append(figures(validation, scores, decision, target))
        contenders = {
            kept: (snapshot(), decision) if kept == epoch else contenders[kept] for kept in shortlist(history)
        }
        if isinstance(model, Lstm):
            losses.append(log_loss(validation, scores))
            if epoch - np.argmin(losses) >= model.patience:
                break
    best, outcome = choose(history), lesson.training.outcome
    manifest = FitManifest(
        kind=model.kind, epoch=best + 1, history=history, events=outcome.sum(), non_events=(~outcome).sum()
    )
    return Fit(manifest, *contenders[best])


def log_loss(validation: Validation, scores: Floats) -> float:
    chances = np.where(validation.outcome, scores, 1 - scores).clip(1e-7)
    return float(-np.average(np.log(chances), weights=validation.weight))


def save_fit(store: Store, key: str, result: Fit | NotApplicable) -> None:
    if isinstance(result, NotApplicable):
        artifacts.save(store, key, FitManifest(refusal=(result.reason, result.counts)), {})
    else:
        artifacts.save(store, key, result.manifest, result.predictor.arrays() | vars(result.decision.calibrator))


def load_arrays(store: Store, key: str) -> tuple[FitManifest, dict[str, Array]]:
    """Raises NotApplicable where the method gave no model."""
    manifest, arrays = artifacts.load(store, key, FitManifest)
    if manifest.refusal:
        raise NotApplicable(*manifest.refusal)
    return manifest, arrays


def load_fit(store: Store, key: str) -> Fit:
    manifest, arrays = load_arrays(store, key)
    calibrator = Calibrator(arrays.pop("scores"), arrays.pop("risks"))
    decision = Decision(calibrator, manifest.history[manifest.epoch - 1].threshold)
    return Fit(manifest, PREDICTORS[manifest.kind].from_arrays(arrays), decision)
