"""The user's estimator once fitted.

A study stores no object of hers, only each fit's training rows and its scores of the other rows. So no worker ever
loads one, and what explains or exports a model fits it again. Only a model folder holds the estimator, by skops.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from equiprog.arrays import Array, Floats, Integers
from equiprog.data.inputs.raw import RawInputs
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training
from equiprog.explain.explainers import Background, Explainer
from equiprog.models.base import Epoch, Predictor, TrainingData
from equiprog.models.estimator import factories, storage
from equiprog.models.estimator.identity import NamedEstimator
from equiprog.threads import one_thread


def _raw(inputs: ModelInputs) -> RawInputs:
    assert inputs.table.raw
    return inputs.table.raw


@dataclass(frozen=True)
class FittedEstimator(Predictor):
    """As a model folder has it."""

    estimator: Any
    holding_rows: tuple[str, ...] = ()

    @classmethod
    def train(cls, settings: NamedEstimator, data: TrainingData) -> Iterator[Epoch]:
        from equiprog.models.estimator import calls  # brings scikit-learn, which reading a stored fit does not need

        raw, training, seed = _raw(data.inputs), data.training, int(data.init_random.integers(2**31))
        estimator = calls.fit(factories.unfitted(settings), raw, training, seed)
        others = np.setdiff1d(raw.rows, training.rows).astype(np.int32)
        with one_thread():
            scores = calls.event_probabilities(estimator, raw.take(others))
        fit = RecordedFit(estimator, record=FitRecord(settings, seed, training, others, scores))
        yield Epoch(fit.scores(data.inputs.take(data.validation_rows)), lambda: fit)

    def scores(self, inputs: ModelInputs) -> Floats:
        from equiprog.models.estimator.calls import event_probabilities

        return event_probabilities(self.estimator, _raw(inputs))

    @cached_property
    def _stored(self) -> bytes:
        return storage.dump(self.estimator)

    def arrays(self) -> dict[str, Array]:
        return {"skops": np.frombuffer(self._stored, np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return RecordedFit(None, record=FitRecord.from_arrays(arrays))  # type: ignore[return-value]

    def patient_rows(self) -> tuple[str, ...]:
        return self.holding_rows

    @classmethod
    def types_to_trust(cls, arrays: dict[str, Array]) -> list[str]:
        return storage.types_to_trust(arrays["skops"].tobytes())

    @classmethod
    def from_export(cls, arrays: dict[str, Array], trusted: Collection[str]) -> Self:
        return cls(storage.load(arrays["skops"].tobytes(), trusted))


@dataclass(frozen=True)
class FitRecord:
    """All that it takes to make a fit again, and that fit's scores of the rows that did not train it."""

    settings: NamedEstimator
    seed: int
    training: Training
    scored_rows: Integers  # in order
    scores: Floats

    def arrays(self) -> dict[str, Array]:
        training = self.training
        return {
            "settings": np.frombuffer(self.settings.model_dump_json(exclude={"kind"}).encode(), np.uint8),
            "seed": np.array([self.seed]),
            "training_rows": training.rows.astype(np.int32),
            "outcome": training.outcome,
            "weight": training.weight if np.ptp(training.weight) else training.weight[:1],
            "scored_rows": self.scored_rows,
            "row_scores": self.scores,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        rows, settings = arrays["training_rows"], NamedEstimator.model_validate_json(arrays["settings"].tobytes())
        training = Training(rows, arrays["outcome"], np.broadcast_to(arrays["weight"], rows.shape))
        return cls(settings, int(arrays["seed"][0]), training, arrays["scored_rows"], arrays["row_scores"])


@dataclass(frozen=True)
class RecordedFit(FittedEstimator):
    """As a study has it, for the rows of its cohort. Once read from the store, it has no `estimator`."""

    record: FitRecord = field(kw_only=True)

    def scores(self, inputs: ModelInputs) -> Floats:
        record, rows = self.record, _raw(inputs).rows
        places = np.searchsorted(record.scored_rows, rows).clip(max=len(record.scored_rows) - 1)
        if np.array_equal(record.scored_rows[places], rows):
            return record.scores.take(places)
        from equiprog.models.estimator import calls

        estimator = self.restored(inputs).estimator
        with one_thread():
            return calls.event_probabilities(estimator, _raw(inputs))

    def arrays(self) -> dict[str, Array]:
        return self.record.arrays()

    def restored(self, inputs: ModelInputs) -> Self:
        from equiprog.models.estimator import calls

        if self.estimator is not None:
            return self
        record, raw = self.record, _raw(inputs)
        everyone = replace(raw, rows=np.arange(len(raw.numbers)))
        fitted = calls.fit(factories.unfitted(record.settings), everyone, record.training, record.seed)
        return replace(self, estimator=fitted)

    def for_export(self) -> Self:
        storage.drop_row_weights(self.estimator)
        held = storage.patient_rows(self.estimator, len(self.record.training.rows))
        return FittedEstimator(self.estimator, held)  # type: ignore[return-value]

    def explainer(self, background: Background) -> Explainer:
        from equiprog.models.estimator.explainer import raw_explainer

        return raw_explainer(self.restored(background.inputs).estimator, _raw(background.inputs))
