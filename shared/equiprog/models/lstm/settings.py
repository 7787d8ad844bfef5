"""The model kind `lstm`."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field

from equiprog.data.cohort.cohort import Cohort
from equiprog.errors import InputError
from equiprog.models.base import Predictor
from equiprog.models.kind import ModelKind, Rate
from equiprog.settings import Several


class LSTMSettings(ModelKind):
    reads_series = rereads_weights = True

    kind: Literal["lstm"] = "lstm"
    hidden: Annotated[Several[Annotated[int, Field(ge=1, le=1024)]], Field(min_length=1, max_length=16)] = (16, 16)
    bidirectional: bool | None = None  # of the layers before the last; unset, it is on unless the task is hourly
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 50
    patience: Annotated[int, Field(ge=1, le=10_000)] = 10
    batch: Annotated[int, Field(ge=1, le=1024)] = 8
    learning_rate: Rate = 0.001

    @staticmethod
    def predictor() -> type[Predictor]:
        from equiprog.models.lstm.network import LSTM

        return LSTM

    @property
    def cost_per_row(self) -> int:
        """For each hour that is read, if training does not stop early."""
        return max(1, round(self.epochs * (self.weight_count(80) / 5000 + 0.5)))

    @property
    def description(self) -> str:
        both = len(self.hidden) > 1 and self.bidirectional is not False
        directions = " With one label per stay, the layers before the last read in both directions." if both else ""
        return (
            f"An LSTM with layers of {', '.join(map(str, self.hidden))} units and dropout {self.dropout}, trained "
            f"with Adam (rate {self.learning_rate}) in batches of {self.batch} stays, for {self.epochs} epochs or "
            f"until validation loss had not fallen for {self.patience}.{directions} Validation rows chose the epoch."
        )

    @property
    def stack_shape(self) -> Hashable:
        return self.kind, self.hidden, self.batch, self.bidirectional

    @staticmethod
    def stacked_trainer() -> type:
        from equiprog.models.lstm.stacked import StackedLSTMs

        return StackedLSTMs

    def weight_count(self, columns: int) -> int:
        return sum(4 * (fan_in + width) * width for fan_in, width in pairwise([columns, *self.hidden]))

    def check(self, cohort: Cohort) -> None:
        if cohort.series is None:
            raise InputError("An `lstm` reads time series, and this data is a table. Make `model` an `mlp`.")
        if self.bidirectional and cohort.manifest.hourly:
            raise InputError(
                "A bidirectional `lstm` would score each hour from later measurements. "
                "On an hourly task, remove `model.bidirectional`."
            )
