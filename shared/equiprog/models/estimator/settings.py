"""The keys of `kind: estimator`."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Training
from equiprog.errors import InputError, NotApplicable
from equiprog.models.base import Predictor
from equiprog.models.estimator import factories
from equiprog.models.estimator.identity import NamedEstimator, is_factory
from equiprog.models.kind import ModelKind


class EstimatorSettings(NamedEstimator, ModelKind):
    reads_raw_features = True

    kind: Literal["estimator"] = "estimator"

    @staticmethod
    def predictor() -> type[Predictor]:
        from equiprog.models.estimator.predictor import FittedEstimator

        return FittedEstimator

    @property
    def description(self) -> str:
        origin = f"made by {self.factory} with " if is_factory(self.factory) else ""
        return f"A custom estimator: {self.identified.title} ({origin}{self.identified.libraries})."

    @property
    def cost_per_row(self) -> int:
        return 100  # unknown, so as for boosted trees

    def check(self, cohort: Cohort) -> None:
        if cohort.series is not None:
            raise InputError(
                "An `estimator` reads a table's columns, and this data holds time series. "
                "Give it a table of your own summaries of them, or make `model` an `lstm`."
            )
        if not self.identified.takes_weights and np.ptp(cohort.weight):
            raise InputError(
                "This study weights its rows, for censoring or by `weight`, and the `fit` of "
                f"{self.identified.title} takes no `sample_weight`. Unweighted, it would learn wrong risks. "
                "Choose a classifier that takes weights, as a pipeline's last step if you have one."
            )

    def check_training(self, training: Training) -> None:
        if training.blend is not None:
            raise NotApplicable("it makes up rows between encoded ones, and the study's estimator reads real rows only")
        if not self.identified.takes_weights and np.ptp(training.weight):
            raise NotApplicable("it weights the rows, and the `fit` of the study's estimator takes no `sample_weight`")


def identified(model: ModelKind, *folders: Path) -> ModelKind:
    """For the user's own study, whose factory this allows and calls. Its module may lie in one of `folders`."""
    if not isinstance(model, EstimatorSettings):
        return model
    if not is_factory(model.factory):
        if model.identity is None or not factories.is_at_hand(model):
            raise InputError("This study's model was an object. Give it again as `model`, or name a factory.")
        return model
    factories.search_folders(*folders)
    factories.allow([model.factory])
    return EstimatorSettings(factory=model.factory, identity=factories.identify_factory(model.factory))


def from_object(estimator: Any) -> EstimatorSettings:
    identity = factories.identify(estimator, "The model")
    return EstimatorSettings(factory=f"<{type(estimator).__name__} {identity.fingerprint[:8]}>", identity=identity)
