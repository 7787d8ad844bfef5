"""Ridge logistic regression, by scikit-learn. It is fitted until it converges, so it has one epoch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from equiprog.arrays import Array, Floats, Integers
from equiprog.models.base import Epoch, Lesson
from equiprog.models.sequences import Readable
from equiprog.models.settings import Logistic

MOST_ITERATIONS = 10_000


@dataclass(frozen=True)
class Linear:
    coefficients: Floats  # for each encoded column, then the intercept

    @classmethod
    def train(cls, settings: Logistic, lesson: Lesson) -> Iterator[Epoch]:
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        training = lesson.training
        if training.blend is None:
            # In this loss a copy is one more of the row's weight, which costs nothing.
            _, first, same = np.unique(training.rows, return_index=True, return_inverse=True)
            training = replace(training.take(first), weight=np.bincount(same, training.weight).astype(np.float64))
        matrix = lesson.inputs.table.sparse(training.rows, training.blend).astype(np.float64)
        regression = LogisticRegression(C=1 / settings.penalty, max_iter=MOST_ITERATIONS)
        with threadpool_limits(1):
            regression.fit(matrix, training.outcome, training.weight)
        model = cls(np.append(regression.coef_, regression.intercept_))
        yield Epoch(model.scores(lesson.inputs, lesson.watched), lambda: model)

    def scores(self, inputs: Readable, rows: Integers | None = None) -> Floats:
        from scipy.special import expit

        matrix = inputs.table.sparse(np.arange(len(inputs.table.numbers)) if rows is None else rows)
        return np.asarray(expit(matrix @ self.coefficients[:-1] + self.coefficients[-1]))

    def arrays(self) -> dict[str, Array]:
        return {"coefficients": self.coefficients}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["coefficients"])
