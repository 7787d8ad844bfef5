"""Training one model, and keeping the epoch that validation favours."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Array, Floats, Mask
from equiprog.models.inputs import Inputs
from equiprog.models.mlp import Network, Weights, visits_of
from equiprog.partition import Training, Validation
from equiprog.scoring.calibration import Calibrator
from equiprog.scoring.selection import Decision, Figures, choose, decide, figures, shortlist
from equiprog.store.artifacts import Manifest
from equiprog.study import Mlp, ThresholdRule


class FitManifest(Manifest):
    epoch: int  # the chosen one, from 1
    history: list[Figures]  # of every epoch
    layers: int


@dataclass(frozen=True)
class Fit:
    manifest: FitManifest
    weights: Weights
    decision: Decision

    @property
    def figures(self) -> Figures:
        return self.manifest.history[self.manifest.epoch - 1]

    def scores(self, inputs: Inputs) -> Floats:
        return Network(self.weights, inputs).scores(np.arange(len(inputs.numbers)))

    def arrays(self) -> dict[str, Array]:
        return {f"layer.{index}": layer for index, layer in enumerate(self.weights)} | vars(self.decision.calibrator)

    @classmethod
    def from_arrays(cls, manifest: FitManifest, arrays: dict[str, Array]) -> "Fit":
        decision = Decision(
            Calibrator(arrays["scores"], arrays["risks"]), manifest.history[manifest.epoch - 1].threshold
        )
        return cls(manifest, [arrays[f"layer.{index}"] for index in range(manifest.layers)], decision)


def fit(
    start: Weights,
    inputs: Inputs,
    training: Training,
    validation: Validation,
    target: Mask,
    model: Mlp,
    rule: ThresholdRule,
    random: np.random.Generator,
) -> Fit:
    """`target` marks the validation rows that choose the epoch; they must hold both classes."""
    network = Network(start, inputs, min(model.batch, len(training.rows)))
    visits = visits_of(training.rows, training.outcome, training.weight)
    history: list[Figures] = []
    contenders: dict[int, tuple[Weights, Decision]] = {}
    for epoch in range(model.epochs):
        network.train_epoch(visits, model.learning_rate, model.dropout, random)
        scores = network.scores(validation.rows)
        decision = decide(validation, scores, rule)
        history.append(figures(validation, scores, decision, target))
        contenders = {
            kept: (network.weights(), decision) if kept == epoch else contenders[kept] for kept in shortlist(history)
        }
    best = choose(history)
    return Fit(FitManifest(epoch=best + 1, history=history, layers=len(start)), *contenders[best])
