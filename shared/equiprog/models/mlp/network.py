"""The multilayer perceptron: its weights, and their training by the compiled kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Blend
from equiprog.kernels import adam
from equiprog.kernels.layout import aligned_zeros, odd_lines, pack, padded, to_strips, unpack
from equiprog.kernels.simd import LANES
from equiprog.models.base import Epoch, TrainingData
from equiprog.models.mlp import kernel

if TYPE_CHECKING:  # Training needs no library but numpy and numba.
    from equiprog.models.mlp.settings import MLPSettings

# One matrix a layer, the output included: a row for each input, then the row of biases.
Weights: TypeAlias = list[Float32Array]

INITIAL_DEVIATION = 0.05
PREDICTION_BATCH = 64
STRIP_OVERHEAD = 6  # a strip costs about as much as its lanes and so many more


def initial_weights(columns: int, hidden: Sequence[int], random: np.random.Generator) -> Weights:
    return [
        np.vstack([random.normal(0, INITIAL_DEVIATION, (fan_in, width)), np.zeros(width)]).astype(np.float32)
        for fan_in, width in pairwise([columns, *hidden, 1])
    ]


def visits_of(rows: Integers, outcome: Array, weight: Array, blend: Blend | None = None) -> Array:
    visits = np.zeros(len(rows), kernel.VISIT)
    visits["row"], visits["outcome"], visits["weight"] = rows, outcome, weight
    if blend is not None:
        visits["partner"], visits["share"] = blend
    return visits


def strip_width(hidden: Sequence[int]) -> int:
    """The cheaper one for these layers. The paper's 20 units would fill under two thirds of 32 lanes."""
    return min(LANES, 24, key=lambda lanes: sum(-(-width // lanes) for width in hidden) * (lanes + STRIP_OVERHEAD))


class Network:
    """An MLP over one set of inputs, laid out for the kernel."""

    def __init__(self, weights: Weights, inputs: TableInputs, batch: int = PREDICTION_BATCH) -> None:
        self._inputs = inputs
        self._step = 1
        count, variables = inputs.numbers.shape[1], inputs.codes.shape[1]
        first, *middle, last = weights
        if len(first) != inputs.columns + 1:
            raise ValueError(f"The weights fit {len(first) - 1} input columns, not {inputs.columns}.")
        widths = [count, *(layer.shape[1] for layer in weights[:-1])]
        self._lanes = lanes = strip_width(widths[1:])
        layers = pack([np.vstack([first[:count], first[-1:]]), *middle], last[:, 0], lanes)
        levels = to_strips(np.vstack([first[count:-1], np.zeros_like(first[-1:])]), lanes)
        widest = padded(max(widths[1:]), lanes)
        planes = len(widths) - 1, batch, odd_lines(widest) if widest > lanes else widest
        self._memory = kernel.Memory(
            lanes=(False,) * lanes,
            block=adam.block_of(np.concatenate(layers)),
            widths=np.array(widths, np.int64),
            starts=np.cumsum([0, *map(len, layers[:-1])], dtype=np.int64),
            activations=aligned_zeros(*planes),
            deltas=aligned_zeros(*planes),
            numbers=aligned_zeros(batch, odd_lines(count)),
            logits=aligned_zeros(batch + lanes),
            transposed=aligned_zeros(widest, lanes),
            level_blocks=adam.block_of(levels.reshape(len(levels), -1)),
            codes=np.zeros((2 * batch, variables), np.int32),
            shifts=np.zeros((batch * variables, 2), np.int32),
            shares=aligned_zeros(batch),
            waiting_since=np.ones(inputs.levels + 1, np.int64),
            behind=np.zeros((2 * batch * variables + 1, 2), np.int64),
        )

    def train_in_order(self, visits: Array, rate: float, dropout: float, random: np.random.Generator) -> None:
        noise = random.integers(2**32, size=-(-len(visits) // len(self._memory.numbers)))
        numbers, codes = self._inputs.numbers, self._inputs.codes
        self._step = kernel.train_epoch(
            self._memory,
            numbers,
            codes,
            visits,
            noise,
            self._step,
            float(rate),
            float(dropout),
            adam.series(),
        )

    def train_epoch(self, visits: Array, rate: float, dropout: float, random: np.random.Generator) -> None:
        shuffled = np.empty_like(visits)
        kernel.shuffle(visits, random.random(len(visits)), shuffled)
        self.train_in_order(shuffled, rate, dropout, random)

    def scores(self, rows: Integers) -> Floats:
        return kernel.predict(self._memory, self._inputs.numbers, self._inputs.codes, np.asarray(rows, np.int64))

    def weights(self) -> Weights:
        memory, widths = self._memory, self._memory.widths.tolist()
        shapes = [(fan_in + 1, width) for fan_in, width in pairwise(widths)]
        (first, *middle), last = unpack(memory.block[adam.WEIGHT], shapes, widths[-1], self._lanes)
        seen = memory.level_blocks[:-1, adam.WEIGHT, : widths[1]]
        return [np.vstack([first[:-1], seen, first[-1:]]), *middle, last[:, None]]


@dataclass(frozen=True)
class MLP:
    weights: Weights

    @classmethod
    def train(cls, settings: MLPSettings, data: TrainingData) -> Iterator[Epoch]:
        inputs, training = data.inputs.table, data.training
        start = initial_weights(inputs.columns, settings.hidden, data.start)
        network = Network(start, inputs, min(settings.batch, len(training.rows)))
        visits = visits_of(training.rows, training.outcome, training.weight, training.blend)
        for _ in range(settings.epochs):
            network.train_epoch(visits, settings.learning_rate, settings.dropout, data.random)
            yield Epoch(network.scores(data.validation_rows), lambda: cls(network.weights()))

    def scores(self, inputs: ModelInputs) -> Floats:
        return Network(self.weights, inputs.table).scores(np.arange(len(inputs.table.numbers)))

    def arrays(self) -> dict[str, Array]:
        return {f"layer.{index}": layer for index, layer in enumerate(self.weights)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls([arrays[f"layer.{index}"] for index in range(len(arrays))])
