"""Ridge logistic regression, by SciPy's L-BFGS. It is fitted until it converges, so it has one epoch.

The loss is summed straight from numbers and codes, so no matrix of rows is built.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.kernels.compiler import compiled, compiled_sums
from equiprog.kernels.simd import LANES, Pointer, advance, load, magnitude, pointer, sigmoid, store
from equiprog.models.base import Epoch, TrainingData
from equiprog.models.logistic.settings import LogisticSettings
from equiprog.models.mlp.network import visits_of

# The search ends once no scaled column's coefficient is much further than this from its best value, given the rest.
TOLERANCE = 7e-4
MOST_ITERATIONS = 10_000


@dataclass(frozen=True)
class Linear:
    coefficients: Floats  # for each encoded column, then the intercept

    @classmethod
    def train(cls, settings: LogisticSettings, data: TrainingData) -> Iterator[Epoch]:
        training = data.training
        if training.blend is None:
            # In this loss a copy is one more of the row's weight, which costs nothing.
            _, first, same = np.unique(training.rows, return_index=True, return_inverse=True)
            training = replace(training.take(first), weight=np.bincount(same, training.weight).astype(np.float64))
        with _thread_pools().limit(limits=1):
            model = cls(_fit(data.inputs.table, training, settings.penalty))
        yield Epoch(model.scores(data.inputs, data.validation_rows), lambda: model)

    def scores(self, inputs: ModelInputs, rows: Integers | None = None) -> Floats:
        table = inputs.table
        if len(self.coefficients) != table.columns + 1:
            raise ValueError(f"The coefficients fit {len(self.coefficients) - 1} input columns, not {table.columns}.")
        rows = np.arange(len(table.numbers)) if rows is None else np.asarray(rows, np.int64)
        return _scores(table.numbers, table.codes, rows, np.insert(self.coefficients, -1, 0))

    def arrays(self) -> dict[str, Array]:
        return {"coefficients": self.coefficients}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(arrays["coefficients"])


@cache
def _thread_pools() -> Any:
    """Found once, since that takes longer than a small fit."""
    import scipy.optimize  # noqa: F401  (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _fit(table: TableInputs, training: Training, penalty: float) -> Floats:
    """The search sees the columns centred and scaled, rare levels too, and then needs far fewer steps."""
    from scipy.optimize import minimize

    visits = visits_of(training.rows, training.outcome, training.weight, training.blend)
    size, weight = table.columns + 2, training.weight.sum()
    means, squares = _moments(table.numbers, table.codes, visits, size) / weight
    rate = (training.weight[training.outcome].sum() + 0.5) / (weight + 1)
    information = weight * rate * (1 - rate)
    scales = np.append(1 / np.sqrt((squares - means**2)[:-2].clip(0) + penalty / information), [0, 1])

    def coefficients_at(point: Floats) -> Floats:
        coefficients: Floats = point * scales
        coefficients[-1] += np.log(rate / (1 - rate)) - coefficients[:-1] @ means[:-1]
        return coefficients

    def objective(point: Floats) -> tuple[float, Floats]:
        coefficients = coefficients_at(point)
        loss, gradient = _loss(table.numbers, table.codes, visits, coefficients.astype(np.float32))
        slopes = coefficients[:-1]
        gradient[:-1] += penalty * slopes - gradient[-1] * means[:-1]
        # Where the columns nearly separate the classes, the loss and its gradient fade together. Its root fades less.
        root = math.sqrt(loss + penalty / 2 * (slopes @ slopes))
        return root, gradient * scales / (2 * root)

    options = {"gtol": TOLERANCE * math.sqrt(information), "ftol": 0, "maxiter": MOST_ITERATIONS}
    best = minimize(objective, np.zeros(size), method="L-BFGS-B", jac=True, options=options)
    return np.delete(coefficients_at(best.x), -2)


# Below, a vector has a place for each encoded column, then for the unseen level, whose coefficient is zero,
# then for the intercept.


class _Rows(NamedTuple):
    numbers: Pointer
    codes: Pointer
    count_of_numbers: int
    variables: int
    intercept: int  # its place


@compiled
def _rows(numbers: Float32Array, codes: Integers, size: int) -> _Rows:
    return _Rows(pointer(numbers), pointer(codes), numbers.shape[1], codes.shape[1], size - 1)


@compiled_sums
def _logit(rows: _Rows, row: int, coefficients: Pointer) -> Any:
    """In the precision of the coefficients."""
    logit, count = coefficients[rows.intercept], rows.count_of_numbers
    for column in range(count):
        logit += rows.numbers[row * count + column] * coefficients[column]
    for variable in range(rows.variables):
        logit += coefficients[count + rows.codes[row * rows.variables + variable]]
    return logit


@compiled_sums
def _add_row(rows: _Rows, row: int, times: float, of_numbers: Pointer, sums: Pointer, squared: bool) -> None:
    count = rows.count_of_numbers
    for column in range(count):
        value = rows.numbers[row * count + column]
        of_numbers[column] += np.float32(times) * (value * value if squared else value)
    for variable in range(rows.variables):
        sums[count + rows.codes[row * rows.variables + variable]] += times
    sums[rows.intercept] += times


@compiled
def _moments(numbers: Float32Array, codes: Integers, visits: Array, size: int) -> Floats:
    """The weighted sums of the columns and of their squares. They only guide the search, so blends are ignored."""
    rows, moments = _rows(numbers, codes, size), np.zeros((2, size))
    sums, squares = pointer(moments), advance(pointer(moments), size)
    for visit in visits:
        _add_row(rows, visit["row"], visit["weight"], sums, sums, False)
        _add_row(rows, visit["row"], visit["weight"], squares, squares, True)
    return moments


@compiled
def _loss(numbers: Float32Array, codes: Integers, visits: Array, coefficients: Float32Array) -> tuple[float, Floats]:
    """Each stage takes a strip of rows, so that no row waits for the one before. Only their sums are in float32."""
    rows, loss, gradient = _rows(numbers, codes, coefficients.size), 0.0, np.zeros(coefficients.size)
    logits, lesser = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    of_numbers = np.zeros(rows.count_of_numbers, np.float32)
    for first in range(0, visits.size, LANES):
        count = min(LANES, visits.size - first)
        for slot in range(count):
            visit = visits[first + slot]
            logits[slot] = _logit(rows, visit["row"], pointer(coefficients))
            if visit["share"]:
                logits[slot] += visit["share"] * (_logit(rows, visit["partner"], pointer(coefficients)) - logits[slot])
        # The chance of the less likely outcome, which keeps its precision however small it is.
        store(pointer(lesser), 0, sigmoid(0.0 - magnitude(load(pointer(logits), 0))))
        for slot in range(count):
            visit, logit, greater = visits[first + slot], logits[slot], 1 - np.float64(lesser[slot])
            loss += visit["weight"] * (max(logit, 0) - visit["outcome"] * logit - np.log(greater))
            error = visit["weight"] * ((greater if logit > 0 else lesser[slot]) - visit["outcome"])
            moved = error * visit["share"]
            _add_row(rows, visit["row"], error - moved, pointer(of_numbers), pointer(gradient), False)
            if moved:
                _add_row(rows, visit["partner"], moved, pointer(of_numbers), pointer(gradient), False)
        for column in range(of_numbers.size):
            gradient[column] += of_numbers[column]
            of_numbers[column] = 0
    return loss, gradient


@compiled
def _scores(numbers: Float32Array, codes: Integers, wanted: Integers, coefficients: Floats) -> Floats:
    rows, scores = _rows(numbers, codes, coefficients.size), np.empty(wanted.size)
    for position, row in enumerate(wanted):
        scores[position] = 1 / (1 + np.exp(-_logit(rows, row, pointer(coefficients))))
    return scores
