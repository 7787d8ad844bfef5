"""What a kind of model is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from equiprog.arrays import Array, Floats, Integers
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training


@dataclass(frozen=True)
class TrainingData:
    inputs: ModelInputs
    training: Training
    validation_rows: Integers  # the rows to score after every epoch
    start: np.random.Generator  # the same for every model of a fold, so that comparisons are paired
    random: np.random.Generator


class Epoch(NamedTuple):
    scores: Floats  # of the watched rows
    snapshot: Callable[[], "Predictor"]  # good until the next epoch starts


class Predictor(Protocol):
    """A trained model. Calibration and selection see no more of it than this."""

    @classmethod
    def train(cls, settings: Any, data: TrainingData) -> Iterator[Epoch]: ...

    def scores(self, inputs: ModelInputs) -> Floats:
        """For every row, from 0 to 1."""

    def arrays(self) -> dict[str, Array]: ...

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self: ...
