"""The kinds of model that a study can name. The first is the default."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, TypeAlias

from equiprog.models.base import Predictor
from equiprog.models.estimator.settings import EstimatorSettings
from equiprog.models.kind import ModelKind
from equiprog.models.lightgbm import LightGBMSettings
from equiprog.models.logistic.settings import LogisticSettings
from equiprog.models.lstm.settings import LSTMSettings
from equiprog.models.mlp.settings import MLPSettings

MODEL_KINDS: dict[str, type[ModelKind]] = {
    "mlp": MLPSettings,
    "lstm": LSTMSettings,
    "logistic": LogisticSettings,
    "lightgbm": LightGBMSettings,
    "estimator": EstimatorSettings,
}

# pydantic needs the union to read and write each kind's own keys.
if TYPE_CHECKING:
    AnyKind: TypeAlias = ModelKind
else:
    AnyKind = reduce(or_, MODEL_KINDS.values())


def kind_name(predictor: Predictor) -> str:
    return next(name for name, kind in MODEL_KINDS.items() if isinstance(predictor, kind.predictor()))
