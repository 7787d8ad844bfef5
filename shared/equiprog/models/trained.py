"""Training one model of any kind, keeping the epoch that validation favours, and storing it."""

from dataclasses import dataclass

from equiprog.arrays import Array, Floats, Mask
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Validation
from equiprog.errors import NotApplicable
from equiprog.evaluation.calibration import Calibrator
from equiprog.evaluation.selection import Decision, ValidationMetrics
from equiprog.evaluation.threshold_rule import ThresholdRule
from equiprog.models.base import Predictor, TrainingData
from equiprog.models.callbacks import EpochCallback, PaperRule, TrainingRun
from equiprog.models.kind import ModelKind
from equiprog.models.registry import MODEL_KINDS
from equiprog.store import Store, artifacts

CPU = "cpu"


class FitManifest(artifacts.Manifest):
    kind: str = ""
    device: str = CPU  # that trained it
    epoch: int = 0  # the chosen one, from 1
    history: list[ValidationMetrics] = []  # of every epoch
    events: int = 0  # the training rows, once corrected
    non_events: int = 0
    refusal: tuple[str, str] | None = None  # of a method that could not run; there is then no model


@dataclass(frozen=True)
class Fit:
    manifest: FitManifest
    predictor: Predictor  # a Perceptron has `weights`, a Linear `coefficients`, and Trees a `booster`
    decision: Decision

    @classmethod
    def of(cls, taught: TrainingRun[PaperRule], device: str = CPU) -> "Fit":
        (epoch, predictor, decision), outcome = taught.callback.best(), taught.data.training.outcome
        manifest = FitManifest(
            kind=taught.model.kind,
            device=device,
            epoch=epoch,
            history=taught.callback.history,
            events=outcome.sum(),
            non_events=(~outcome).sum(),
        )
        return cls(manifest, predictor, decision)

    def scores(self, inputs: ModelInputs) -> Floats:
        return self.predictor.scores(inputs)


def train(run: TrainingRun[EpochCallback]) -> None:
    """On one core, until its last epoch or until its judge has heard enough."""
    for epoch in run.model.predictor().train(run.model, run.data):
        if not run.callback.on_epoch_end(epoch):
            return


def fit(model: ModelKind, data: TrainingData, validation: Validation, target: Mask, rule: ThresholdRule) -> Fit:
    train(run := TrainingRun(model, data, PaperRule(model, validation, target, rule)))
    return Fit.of(run)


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
    return Fit(manifest, MODEL_KINDS[manifest.kind].predictor().from_arrays(arrays), decision)
