"""The model kind `mlp`."""

from collections.abc import Hashable
from itertools import pairwise, product
from typing import Annotated, Literal, Self

from pydantic import Field

from equiprog.models.base import Predictor
from equiprog.models.kind import ModelKind, Rate
from equiprog.settings import Several


class MLPSettings(ModelKind):
    rereads_weights = True

    kind: Literal["mlp"] = "mlp"
    hidden: Annotated[Several[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=64)] = (20, 20)
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 25
    batch: Annotated[int, Field(ge=1, le=65_536)] = 20
    learning_rate: Rate = 0.001

    @staticmethod
    def predictor() -> type[Predictor]:
        from equiprog.models.mlp.predictor import MLP

        return MLP

    @property
    def cost_per_row(self) -> int:
        return max(1, round(self.epochs * self.weight_count(80) / (80 * 20 + 20 * 20)))

    @property
    def description(self) -> str:
        return (
            f"A neural network with hidden layers of {', '.join(map(str, self.hidden))} units and dropout "
            f"{self.dropout}, trained with Adam (rate {self.learning_rate}) for {self.epochs} epochs in batches of "
            f"{self.batch}. Validation rows chose the epoch."
        )

    @property
    def stack_shape(self) -> Hashable:
        return self.kind, self.hidden, self.batch

    @staticmethod
    def stacked_trainer() -> type:
        from equiprog.models.mlp.stacked import StackedMLPs

        return StackedMLPs

    def weight_count(self, columns: int) -> int:
        return sum(fan_in * width for fan_in, width in pairwise([columns, *self.hidden]))

    def sweep(self) -> tuple[Self, ...]:
        return tuple(
            self.model_copy(update={"hidden": (width,) * layers, "dropout": dropout})
            for layers, width, dropout in product((2, 5, 10), (20, 30, 50), (0.1, 0.2, 0.3))
        )
