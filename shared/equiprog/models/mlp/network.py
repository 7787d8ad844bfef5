"""An MLP's weights, and their training and scoring by the compiled kernel."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.table import TableInputs
from equiprog.kernels.adam import WEIGHT, decay_table, state_of
from equiprog.kernels.layout import aligned_zeros, pack, padded, row_pitch, to_vectors, unpack
from equiprog.kernels.simd import LANES
from equiprog.models.mlp import kernel

# One matrix a layer, the output included: a row for each input, then the row of biases.
Weights: TypeAlias = list[Float32Array]

INITIAL_DEVIATION = 0.05
PREDICTION_BATCH = 64
VECTOR_OVERHEAD = 6  # a SIMD vector costs about as much as its lanes and so many more


def initial_weights(columns: int, hidden: Sequence[int], random: np.random.Generator) -> Weights:
    return [
        np.vstack([random.normal(0, INITIAL_DEVIATION, (fan_in, width)), np.zeros(width)]).astype(np.float32)
        for fan_in, width in pairwise([columns, *hidden, 1])
    ]


def vector_width(hidden: Sequence[int]) -> int:
    """The cheaper one for these layers. The paper's 20 units would fill under two thirds of 32 lanes."""
    return min(LANES, 24, key=lambda lanes: sum(-(-width // lanes) for width in hidden) * (lanes + VECTOR_OVERHEAD))


class DenseNetwork:
    """An MLP over one set of inputs, laid out for the kernel."""

    def __init__(self, weights: Weights, inputs: TableInputs, batch: int = PREDICTION_BATCH) -> None:
        self._inputs = inputs
        self._step = 1
        count, variables = inputs.numbers.shape[1], inputs.codes.shape[1]
        first, *middle, last = weights
        if len(first) != inputs.columns + 1:
            raise ValueError(f"The weights fit {len(first) - 1} input columns, not {inputs.columns}.")
        widths = [count, *(layer.shape[1] for layer in weights[:-1])]
        self._lanes = lanes = vector_width(widths[1:])
        layers = pack([np.vstack([first[:count], first[-1:]]), *middle], last[:, 0], lanes)
        levels = to_vectors(np.vstack([first[count:-1], np.zeros_like(first[-1:])]), lanes)
        widest = padded(max(widths[1:]), lanes)
        planes = len(widths) - 1, batch, row_pitch(widest) if widest > lanes else widest
        self._buffers = kernel.MLPBuffers(
            lanes=(False,) * lanes,
            state=state_of(np.concatenate(layers)),
            widths=np.array(widths, np.int64),
            starts=np.cumsum([0, *map(len, layers[:-1])], dtype=np.int64),
            activations=aligned_zeros(*planes),
            deltas=aligned_zeros(*planes),
            numbers=aligned_zeros(batch, row_pitch(count)),
            logits=aligned_zeros(batch + lanes),
            transposed=aligned_zeros(widest, lanes),
            level_states=state_of(levels.reshape(len(levels), -1)),
            codes=np.zeros((2 * batch, variables), np.int32),
            shifts=np.zeros((batch * variables, 2), np.int32),
            shares=aligned_zeros(batch),
            next_step=np.ones(inputs.levels + 1, np.int64),
            overdue=np.zeros((2 * batch * variables + 1, 2), np.int64),
        )

    def train_in_order(self, samples: Array, rate: float, dropout: float, random: np.random.Generator) -> None:
        seeds = random.integers(2**32, size=-(-len(samples) // len(self._buffers.numbers)))
        batches = self._inputs.numbers, self._inputs.codes, samples, seeds
        self._step = kernel.train_epoch(self._buffers, *batches, self._step, float(rate), float(dropout), decay_table())

    def train_epoch(self, samples: Array, rate: float, dropout: float, random: np.random.Generator) -> None:
        shuffled = np.empty_like(samples)
        kernel.shuffle(samples, random.random(len(samples)), shuffled)
        self.train_in_order(shuffled, rate, dropout, random)

    def scores(self, rows: Integers) -> Floats:
        return kernel.predict(self._buffers, self._inputs.numbers, self._inputs.codes, np.asarray(rows, np.int64))

    def weights(self) -> Weights:
        buffers, widths = self._buffers, self._buffers.widths.tolist()
        shapes = [(fan_in + 1, width) for fan_in, width in pairwise(widths)]
        (first, *middle), last = unpack(buffers.state[WEIGHT], shapes, widths[-1], self._lanes)
        seen = buffers.level_states[:-1, WEIGHT, : widths[1]]
        return [np.vstack([first[:-1], seen, first[-1:]]), *middle, last[:, None]]
