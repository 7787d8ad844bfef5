"""Training one model of any kind, keeping the epoch that validation favours, and storing it."""

from dataclasses import dataclass

from equiprog.arrays import Array, Floats, Mask
from equiprog.errors import NotApplicable
from equiprog.model_settings import Model
from equiprog.models.base import Lesson, Predictor
from equiprog.models.epochs import ByRule, Course, Judge
from equiprog.models.logistic import Linear
from equiprog.models.lstm import Recurrent
from equiprog.models.mlp import Perceptron
from equiprog.models.sequences import Readable
from equiprog.models.trees import Trees
from equiprog.partition import Validation
from equiprog.scoring.calibration import Calibrator
from equiprog.scoring.selection import Decision, Figures
from equiprog.store import Store, artifacts
from equiprog.study import ThresholdRule

CPU = "cpu"
PREDICTORS: dict[str, type[Predictor]] = {"mlp": Perceptron, "lstm": Recurrent, "logistic": Linear, "lightgbm": Trees}


class FitManifest(artifacts.Manifest):
    kind: str = ""
    device: str = CPU  # that trained it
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

    @classmethod
    def of(cls, taught: Course[ByRule], device: str = CPU) -> "Fit":
        (epoch, predictor, decision), outcome = taught.judge.best(), taught.lesson.training.outcome
        manifest = FitManifest(
            kind=taught.model.kind,
            device=device,
            epoch=epoch,
            history=taught.judge.history,
            events=outcome.sum(),
            non_events=(~outcome).sum(),
        )
        return cls(manifest, predictor, decision)

    def scores(self, inputs: Readable) -> Floats:
        return self.predictor.scores(inputs)


def teach(course: Course[Judge]) -> None:
    """On one core, until its last epoch or until its judge has heard enough."""
    for epoch in PREDICTORS[course.model.kind].train(course.model, course.lesson):
        if not course.judge.hear(epoch):
            return


def fit(model: Model, lesson: Lesson, validation: Validation, target: Mask, rule: ThresholdRule) -> Fit:
    teach(course := Course(model, lesson, ByRule(model, validation, target, rule)))
    return Fit.of(course)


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
