"""The keys of `kind: estimator`. Reading them imports nothing that they name."""

from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Training
from equiprog.errors import InputError, NotApplicable
from equiprog.models.base import Predictor
from equiprog.models.kind import ModelKind


def is_factory(name: str) -> bool:
    module, _, function = name.partition(":")
    return all(part.isidentifier() for part in [*module.split("."), function])


def _named_well(name: str) -> str:
    if not (is_factory(name) or name.startswith("<")):
        raise ValueError('Write "module:function", as in "my_models:build" for the function `build` in my_models.py.')
    return name


class Identity(BaseModel, frozen=True):
    """What the user's machine found the estimator to be, so that others can plan without importing it."""

    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]  # of its code and parameters
    title: str  # its classes. Its parameters may list labels, which a shareable report must not.
    libraries: str  # with their versions
    takes_weights: bool


class EstimatorSettings(ModelKind):
    reads_raw_features = True

    kind: Literal["estimator"] = "estimator"
    factory: Annotated[str, AfterValidator(_named_well)]  # for an object, its title between angle brackets
    identity: SkipJsonSchema[Identity | None] = Field(None, repr=False)

    @staticmethod
    def predictor() -> type[Predictor]:
        from equiprog.models.estimator.predictor import FittedEstimator

        return FittedEstimator

    @property
    def identified(self) -> Identity:
        if self.identity is None:
            raise InputError(f"The factory {self.factory!r} was never called. Read the study with `load_study`.")
        return self.identity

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
