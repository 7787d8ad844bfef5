"""Training one model of any kind on the CPU, and storing the epoch that its callback chose."""

from dataclasses import dataclass
from typing import Self

from equiprog.arrays import Array
from equiprog.errors import NotApplicable
from equiprog.evaluation.calibration import calibrator_from
from equiprog.evaluation.selection import Decision, ValidationMetrics
from equiprog.models.base import Predictor
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.registry import MODEL_KINDS
from equiprog.store import Store, artifacts

CPU = "cpu"
# What callbacks store beside a predictor's arrays: a calibrator, or the scores of held-out rows.
CALLBACK_ARRAYS = "calibration_line", "scores", "risks", "held_out"


class FitManifest(artifacts.Manifest):
    kind: str = ""
    device: str = CPU  # that trained it
    epoch: int = 0  # the chosen one, from 1
    history: list[ValidationMetrics] = []  # of every epoch
    events: int = 0  # the training rows, once corrected
    non_events: int = 0
    refusal: tuple[str, str] | None = None  # of a method that could not run; there is then no model


def train(run: TrainingRun[EpochCallback]) -> None:
    """On one core, until its last epoch or until its callback stops it."""
    training = run.data.training
    training_inputs = run.data.inputs.take(training.rows) if run.reweighting else run.data.inputs
    for epoch in run.model.predictor().train(run.model, run.data):
        if not run.callback.on_epoch_end(epoch):
            return
        if run.reweighting:
            training.weight[:] = run.reweighting(epoch.snapshot().scores(training_inputs))


@dataclass(frozen=True)
class TrainedModel:
    manifest: FitManifest
    predictor: Predictor
    arrays: dict[str, Array]  # its callback's

    @classmethod
    def of(cls, finished: TrainingRun[EpochCallback], device: str = CPU) -> Self:
        best, outcome = finished.callback.best(), finished.data.training.outcome
        manifest = FitManifest(
            kind=finished.model.kind,
            device=device,
            epoch=best.epoch,
            history=list(best.history),
            events=outcome.sum(),
            non_events=(~outcome).sum(),
        )
        return cls(manifest, best.predictor, best.arrays)

    @property
    def decision(self) -> Decision:
        """Of a model whose epoch the paper's rule chose."""
        return Decision(calibrator_from(self.arrays), self.manifest.history[self.manifest.epoch - 1].threshold)

    def save(self, store: Store, key: str) -> None:
        artifacts.save(store, key, self.manifest, self.predictor.arrays() | self.arrays)

    @classmethod
    def load(cls, store: Store, key: str) -> Self:
        """Raises NotApplicable where the method gave no model."""
        manifest, arrays = artifacts.load(store, key, FitManifest)
        if manifest.refusal:
            raise NotApplicable(*manifest.refusal)
        of_callback = {name: arrays.pop(name) for name in CALLBACK_ARRAYS if name in arrays}
        return cls(manifest, MODEL_KINDS[manifest.kind].predictor().from_arrays(arrays), of_callback)


def save_refusal(store: Store, key: str, refusal: NotApplicable) -> None:
    artifacts.save(store, key, FitManifest(refusal=(refusal.reason, refusal.counts)), {})
