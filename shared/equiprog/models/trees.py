"""Gradient-boosted trees, by LightGBM. They read the encoded columns, as every kind does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from equiprog.arrays import Array, Floats
from equiprog.model_settings import TREES_PER_EPOCH, LightGbm
from equiprog.models.base import Epoch, Lesson
from equiprog.models.sequences import Readable

# Left to itself, LightGBM times both layouts and takes the faster, which changes the order of its sums.
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbosity": -1}


@dataclass(frozen=True)
class Trees:
    # In LightGBM's own format. Writing it out is slow, and most snapshots are dropped, so theirs waits until needed.
    source: str | Callable[[], str]

    @classmethod
    def train(cls, settings: LightGbm, lesson: Lesson) -> Iterator[Epoch]:
        import lightgbm

        inputs, training = lesson.inputs.table, lesson.training
        parameters = REPEATABLE | {
            "objective": "binary",
            "metric": "none",
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.min_leaf,
            "learning_rate": settings.learning_rate,
            "feature_fraction": settings.column_share,
            "lambda_l2": settings.penalty,
            "max_bin": settings.bins,
            "seed": int(lesson.start.integers(2**31)),
        }
        matrix = inputs.sparse(training.rows, training.blend)
        dataset = lightgbm.Dataset(matrix, training.outcome, weight=training.weight, params=parameters)
        booster, watched = lightgbm.Booster(parameters, dataset), inputs.sparse(lesson.watched)
        # LightGBM keeps these rows' scores up to date, equal to the bit to those of the stored trees.
        booster.add_valid(dataset.create_valid(watched, np.zeros(len(lesson.watched)), params=parameters), "watched")
        for first in range(0, settings.trees, TREES_PER_EPOCH):
            for _ in range(min(TREES_PER_EPOCH, settings.trees - first)):
                exhausted = booster.update()
            # It shows them only to a custom metric.
            ((_, _, scores, *_),) = booster.eval_valid(lambda scores, _: ("scores", scores.copy(), True))
            yield Epoch(scores, lambda: cls(partial(booster.model_to_string, booster.current_iteration())))
            if exhausted:
                break

    @cached_property
    def text(self) -> str:
        return self.source if isinstance(self.source, str) else self.source()

    @cached_property
    def booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def scores(self, inputs: Readable) -> Floats:
        table = inputs.table
        return np.asarray(self.booster.predict(table.sparse(np.arange(len(table.numbers))), num_threads=1))

    def arrays(self) -> dict[str, Array]:
        return {"trees": np.frombuffer(self.text.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["trees"].tobytes().decode())
