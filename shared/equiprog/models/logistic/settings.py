"""The model kind `logistic`."""

from typing import Annotated, Literal

from pydantic import Field

from equiprog.models.base import Predictor
from equiprog.models.kind import ModelKind


class LogisticSettings(ModelKind):
    kind: Literal["logistic"] = "logistic"
    penalty: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0

    @staticmethod
    def predictor() -> type[Predictor]:
        from equiprog.models.logistic.linear import Linear

        return Linear

    @property
    def cost_per_row(self) -> int:
        return 3

    @property
    def description(self) -> str:
        return f"Logistic regression with a ridge penalty of {self.penalty:g}."
