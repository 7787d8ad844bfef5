"""Ridge logistic regression, by SciPy's L-BFGS. It is fitted until it converges, so it has one epoch.

The loss is summed straight from numbers and codes, so no matrix of rows is built.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.evaluation.logistic import minimise
from equiprog.explain.explainers import Background, Explainer
from equiprog.kernels.compiler import compiled, compiled_sums
from equiprog.kernels.simd import LANES, Pointer, absolute, advance, load, pointer, sigmoid, store
from equiprog.models.base import Epoch, Predictor, TrainingData, pack_samples
from equiprog.models.mlp.explainer import network_explainer
from equiprog.threads import one_thread

# The search ends once no scaled column's coefficient is much further than this from its best value, given the rest.
TOLERANCE = 7e-4


@dataclass(frozen=True)
class Linear(Predictor):
    coefficients: Floats  # for each encoded column, then the intercept

    @classmethod
    def train(cls, settings: Any, data: TrainingData) -> Iterator[Epoch]:
        training = data.training
        if training.blend is None:
            # In this loss a copy is one more of the row's weight, which costs nothing.
            _, first, same = np.unique(training.rows, return_index=True, return_inverse=True)
            training = replace(training.take(first), weight=np.bincount(same, training.weight).astype(np.float64))
        with one_thread():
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

    def explainer(self, background: Background) -> Explainer:
        # shap's linear explainer would explain the logit, and so put this kind on a scale of its own.
        return network_explainer([self.coefficients[:, None].astype(np.float32)], background)


def _fit(table: TableInputs, training: Training, penalty: float) -> Floats:
    """The search sees the columns centred and scaled, rare levels too, and then needs far fewer steps."""
    samples = pack_samples(training)
    size, weight = table.columns + 2, training.weight.sum()
    means, squares = _moments(table.numbers, table.codes, samples, size) / weight
    rate = (training.weight[training.outcome].sum() + 0.5) / (weight + 1)
    information = weight * rate * (1 - rate)
    scales = np.append(1 / np.sqrt((squares - means**2)[:-2].clip(0) + penalty / information), [0, 1])

    def coefficients_at(point: Floats) -> Floats:
        coefficients = point.copy()
        coefficients[-1] += np.log(rate / (1 - rate)) - coefficients[:-1] @ means[:-1]
        return coefficients

    def objective(point: Floats) -> tuple[float, Floats]:
        coefficients = coefficients_at(point)
        loss, gradient = _loss(table.numbers, table.codes, samples, coefficients.astype(np.float32))
        slopes = coefficients[:-1]
        gradient[:-1] += penalty * slopes - gradient[-1] * means[:-1]
        # Where the columns nearly separate the classes, the loss and its gradient fade together. Its root fades less.
        root = math.sqrt(loss + penalty / 2 * (slopes @ slopes))
        return root, gradient / (2 * root)

    return np.delete(coefficients_at(minimise(objective, scales, TOLERANCE * math.sqrt(information))), -2)


# Below, a vector has a place for each encoded column, then for the unseen level, whose coefficient is zero,
# then for the intercept.


class _TablePointers(NamedTuple):
    numbers: Pointer
    codes: Pointer
    count_of_numbers: int
    variables: int
    intercept: int  # its place


@compiled
def _pointers(numbers: Float32Array, codes: Integers, size: int) -> _TablePointers:
    return _TablePointers(pointer(numbers), pointer(codes), numbers.shape[1], codes.shape[1], size - 1)


@compiled_sums
def _logit(table: _TablePointers, row: int, coefficients: Pointer) -> Any:
    """In the precision of the coefficients."""
    logit, count = coefficients[table.intercept], table.count_of_numbers
    for column in range(count):
        logit += table.numbers[row * count + column] * coefficients[column]
    for variable in range(table.variables):
        logit += coefficients[count + table.codes[row * table.variables + variable]]
    return logit


@compiled_sums
def _add_row(table: _TablePointers, row: int, times: float, of_numbers: Pointer, sums: Pointer, squared: bool) -> None:
    count = table.count_of_numbers
    for column in range(count):
        value = table.numbers[row * count + column]
        of_numbers[column] += np.float32(times) * (value * value if squared else value)
    for variable in range(table.variables):
        sums[count + table.codes[row * table.variables + variable]] += times
    sums[table.intercept] += times


@compiled
def _moments(numbers: Float32Array, codes: Integers, samples: Array, size: int) -> Floats:
    """The weighted sums of the columns and of their squares. They only guide the search, so blends are ignored."""
    table, moments = _pointers(numbers, codes, size), np.zeros((2, size))
    sums, squares = pointer(moments), advance(pointer(moments), size)
    for sample in samples:
        _add_row(table, sample["row"], sample["weight"], sums, sums, False)
        _add_row(table, sample["row"], sample["weight"], squares, squares, True)
    return moments


@compiled
def _loss(numbers: Float32Array, codes: Integers, samples: Array, coefficients: Float32Array) -> tuple[float, Floats]:
    """Each stage takes a SIMD vector of rows, so that none waits for the one before. Only their sums are in float32."""
    table, loss, gradient = _pointers(numbers, codes, coefficients.size), 0.0, np.zeros(coefficients.size)
    logits, lesser = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    of_numbers = np.zeros(table.count_of_numbers, np.float32)
    for first in range(0, samples.size, LANES):
        count = min(LANES, samples.size - first)
        for slot in range(count):
            sample = samples[first + slot]
            logits[slot] = _logit(table, sample["row"], pointer(coefficients))
            if sample["share"]:
                partner_logit = _logit(table, sample["partner"], pointer(coefficients))
                logits[slot] += sample["share"] * (partner_logit - logits[slot])
        # The chance of the less likely outcome, which keeps its precision however small it is.
        store(pointer(lesser), 0, sigmoid(0.0 - absolute(load(pointer(logits), 0))))
        for slot in range(count):
            sample, logit, greater = samples[first + slot], logits[slot], 1 - np.float64(lesser[slot])
            loss += sample["weight"] * (max(logit, 0) - sample["outcome"] * logit - np.log(greater))
            error = sample["weight"] * ((greater if logit > 0 else lesser[slot]) - sample["outcome"])
            moved = error * sample["share"]
            _add_row(table, sample["row"], error - moved, pointer(of_numbers), pointer(gradient), False)
            if moved:
                _add_row(table, sample["partner"], moved, pointer(of_numbers), pointer(gradient), False)
        for column in range(of_numbers.size):
            gradient[column] += of_numbers[column]
            of_numbers[column] = 0
    return loss, gradient


@compiled
def _scores(numbers: Float32Array, codes: Integers, rows: Integers, coefficients: Floats) -> Floats:
    table, scores = _pointers(numbers, codes, coefficients.size), np.empty(rows.size)
    for position, row in enumerate(rows):
        scores[position] = 1 / (1 + np.exp(-_logit(table, row, pointer(coefficients))))
    return scores
