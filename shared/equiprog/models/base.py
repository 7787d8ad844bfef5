"""What a model learns from, and what a trained one offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from equiprog.arrays import Array, Floats, Integers
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training
from equiprog.explain.explainers import Background, Explainer, permutation_explainer

# A training sample, as compiled code reads it. A synthetic one lies `share` of the way from `row` to `partner`.
SAMPLE = np.dtype([("row", "i4"), ("outcome", "f4"), ("weight", "f4"), ("partner", "i4"), ("share", "f4")])


def pack_samples(training: Training) -> Array:
    samples = np.zeros(len(training.rows), SAMPLE)
    samples["row"], samples["outcome"], samples["weight"] = training.rows, training.outcome, training.weight
    if training.blend is not None:
        samples["partner"], samples["share"] = training.blend
    return samples


@dataclass(frozen=True)
class TrainingData:
    inputs: ModelInputs
    training: Training
    validation_rows: Integers  # the rows to score after every epoch
    init_random: np.random.Generator  # for initial weights: the same for all models of a fold, to pair comparisons
    random: np.random.Generator  # for shuffling and dropout


class NetworkSettings(Protocol):
    """What the networks' trainers read of their kind's settings."""

    hidden: tuple[int, ...]
    dropout: float
    epochs: int
    batch: int
    learning_rate: float


class Epoch(NamedTuple):
    scores: Floats  # of the validation rows
    snapshot: Callable[[], "Predictor"]  # valid until the next epoch starts


class Predictor(ABC):
    """A trained model. Calibration and selection see no more of it than this."""

    @classmethod
    @abstractmethod
    def train(cls, settings: Any, data: TrainingData) -> Iterator[Epoch]:
        """Yield after each epoch, or once if it has none. The caller chooses an epoch, and may stop early."""

    @abstractmethod
    def scores(self, inputs: ModelInputs) -> Floats:
        """For every row, from 0 to 1."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """All that `from_arrays` needs. The names in `trained.CALLBACK_ARRAYS` are taken."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self: ...

    def restored(self, inputs: ModelInputs) -> Self:
        """Ready to score new rows. Given any of its cohort's, for a kind that stores only a record of its training."""
        return self

    def for_export(self) -> Self:
        """With the same scores, and without any record of its training rows that scoring does not need."""
        return self

    def patient_rows(self) -> Sequence[str]:
        """The parts of it that hold training rows even after `for_export`."""
        return ()

    @classmethod
    def types_to_trust(cls, arrays: dict[str, Array]) -> list[str]:
        """Those whose code `from_export` would run."""
        return []

    @classmethod
    def from_export(cls, arrays: dict[str, Array], trusted: Collection[str]) -> Self:
        """From the arrays of a model folder."""
        return cls.from_arrays(arrays)

    def explainer(self, background: Background) -> Explainer:
        """The default needs only `scores` of a table, so a kind that reads series must have its own."""
        return permutation_explainer(self.scores, background)
