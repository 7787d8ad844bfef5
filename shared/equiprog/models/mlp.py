"""The multilayer perceptron: its weights, and their training by the compiled kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Singles
from equiprog.models import adam, kernel
from equiprog.models.base import Epoch, Lesson
from equiprog.models.inputs import Inputs
from equiprog.models.sequences import Readable
from equiprog.models.strips import LANES, aligned_zeros, to_strips
from equiprog.partition import Blend

if TYPE_CHECKING:  # Training needs no library but numpy and numba.
    from equiprog.models.settings import Mlp

# One matrix a layer, the output included: a row for each input, then the row of biases.
Weights: TypeAlias = list[Singles]

INITIAL_DEVIATION = 0.05
PREDICTION_BATCH = 64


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


class Network:
    """An MLP over one set of inputs, laid out for the kernel."""

    def __init__(self, weights: Weights, inputs: Inputs, batch: int = PREDICTION_BATCH) -> None:
        self._inputs = inputs
        self._step = 1
        count, variables = inputs.numbers.shape[1], inputs.codes.shape[1]
        first, *middle, last = weights
        if len(first) != inputs.columns + 1:
            raise ValueError(f"The weights fit {len(first) - 1} input columns, not {inputs.columns}.")
        widths = [count, *(layer.shape[1] for layer in weights[:-1])]
        blocks = [to_strips(layer).swapaxes(0, 1) for layer in (np.vstack([first[:count], first[-1:]]), *middle)]
        blocks.append(np.hstack([to_strips(last[:-1].T), to_strips(last[-1:])]))
        blocks.append(to_strips(np.vstack([first[count:-1], np.zeros_like(first[-1:])])))
        flat = [block.reshape(-1, LANES) for block in blocks]
        cells = aligned_zeros(sum(map(len, flat)), adam.CELL)
        cells[:, :LANES] = np.vstack(flat)
        planes = len(widths) - 1, batch, -(-max(widths[1:]) // LANES) * LANES
        self._memory = kernel.Memory(
            cells=cells,
            widths=np.array(widths, np.int64),
            starts=np.cumsum([0, *map(len, flat[:-1])], dtype=np.int64),
            activations=aligned_zeros(*planes),
            deltas=aligned_zeros(*planes),
            numbers=aligned_zeros(batch, count),
            codes=np.zeros((2 * batch, variables), np.int32),
            shifts=np.zeros((batch * variables, 2), np.int32),
            shares=aligned_zeros(batch),
            logits=aligned_zeros(batch),
            transposed=aligned_zeros(max(widths[1:]), LANES),
            waiting_since=np.ones(inputs.levels + 1, np.int64),
            behind=np.zeros((2 * batch * variables + 1, 2), np.int64),
        )

    def train_in_order(self, visits: Array, rate: float, dropout: float, random: np.random.Generator) -> None:
        noise = random.integers(2**32, size=-(-len(visits) // self._memory.logits.size))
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
        widths = self._memory.widths.tolist()
        *hidden, output, levels = np.split(self._memory.cells[:, :LANES].copy(), self._memory.starts[1:])
        first, *middle = (
            block.reshape(-1, fan_in + 1, LANES).swapaxes(0, 1).reshape(fan_in + 1, -1)[:, :width]
            for block, (fan_in, width) in zip(hidden, pairwise(widths), strict=True)
        )
        seen = levels.reshape(self._inputs.levels + 1, -1)[:-1, : widths[1]]
        last = np.append(output[:-1].ravel()[: widths[-1]], output[-1, 0])[:, None]
        return [np.vstack([first[:-1], seen, first[-1:]]), *middle, last]


@dataclass(frozen=True)
class Perceptron:
    weights: Weights

    @classmethod
    def train(cls, settings: Mlp, lesson: Lesson) -> Iterator[Epoch]:
        inputs, training = lesson.inputs.table, lesson.training
        start = initial_weights(inputs.columns, settings.hidden, lesson.start)
        network = Network(start, inputs, min(settings.batch, len(training.rows)))
        visits = visits_of(training.rows, training.outcome, training.weight, training.blend)
        for _ in range(settings.epochs):
            network.train_epoch(visits, settings.learning_rate, settings.dropout, lesson.random)
            yield Epoch(network.scores(lesson.watched), lambda: cls(network.weights()))

    def scores(self, inputs: Readable) -> Floats:
        return Network(self.weights, inputs.table).scores(np.arange(len(inputs.table.numbers)))

    def arrays(self) -> dict[str, Array]:
        return {f"layer.{index}": layer for index, layer in enumerate(self.weights)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls([arrays[f"layer.{index}"] for index in range(len(arrays))])
