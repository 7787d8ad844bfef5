"""An MLP's weights, and their training and scoring by the compiled kernel."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.table import TableInputs
from equiprog.kernels.adam import PARTS, WEIGHT, decay_table
from equiprog.kernels.layout import aligned_zeros, padded, row_pitch, to_vectors
from equiprog.kernels.tiles import BLOCK_COLUMNS, QUAD, TILE
from equiprog.models.mlp import kernel
from equiprog.models.mlp.batches import random_order
from equiprog.models.mlp.levels import FLAGS_AT_ONCE, STRIP, WEIGHT_PLACES

# One matrix a layer, the output included: a row for each input, then the row of biases.
Weights: TypeAlias = list[Float32Array]

INITIAL_DEVIATION = 0.05
PREDICTION_BATCH = 60


def initial_weights(columns: int, hidden: Sequence[int], random: np.random.Generator) -> Weights:
    return [
        np.vstack([random.normal(0, INITIAL_DEVIATION, (fan_in, width)), np.zeros(width)]).astype(np.float32)
        for fan_in, width in pairwise([columns, *hidden, 1])
    ]


def _panel_pitch(rows: int) -> int:
    """Short panels are not spaced out, since Adam would update the gaps too."""
    floats = padded(rows, QUAD) * QUAD
    return int(row_pitch(floats) if floats >= 16 * TILE else floats)


def _layer_table(widths: Sequence[int]) -> tuple[Integers, int]:
    """The kernel's fields of each layer, and the size of the state: all weights, and then all biases."""
    fan_ins, fan_outs = np.array(widths[:-1]), np.array(widths[1:])
    pitches = np.array([*map(_panel_pitch, fan_ins[:-1]), padded(fan_ins[-1], QUAD)])
    columns = padded(fan_outs, QUAD) // QUAD
    starts = np.cumsum([0, *(pitches * columns), *(columns * QUAD)])
    inputs = np.cumsum([0, padded(widths[0], QUAD) // QUAD, *columns[:-2]])
    fields = fan_ins, fan_outs, starts[: len(fan_ins)], pitches, starts[len(fan_ins) : -1], inputs
    return np.column_stack(fields).astype(np.int64), int(padded(starts[-1], TILE))


def _panels(rows: int, columns: int) -> Float32Array:
    return aligned_zeros(padded(columns, QUAD) // QUAD, row_pitch(padded(rows, QUAD) * QUAD))


class DenseNetwork:
    """An MLP over one set of inputs, laid out for the kernel."""

    def __init__(self, weights: Weights, inputs: TableInputs, batch: int = PREDICTION_BATCH) -> None:
        self._inputs, self._batch, self._step = inputs, batch, 1
        count, first = inputs.numbers.shape[1], weights[0]
        if len(first) != inputs.columns + 1:
            raise ValueError(f"The weights fit {len(first) - 1} input columns, not {inputs.columns}.")
        hidden = [layer.shape[1] for layer in weights[:-1]]
        layers, size = _layer_table([count, *hidden, 1])
        # The levels read and write whole strips of the first layer's units.
        strips = padded(hidden[0], STRIP) // STRIP
        slots, numbers = padded(batch, QUAD), padded(count, QUAD)
        self._buffers = kernel.MLPBuffers(
            state=aligned_zeros(PARTS, size),
            layers=layers,
            values=_panels(batch, numbers + sum(padded(width, QUAD) for width in hidden) + STRIP),
            deltas=_panels(batch, max(*hidden, strips * STRIP)),
            transposed=_panels(max(numbers, *hidden), batch),
            transposed_weights=_panels(max(hidden), BLOCK_COLUMNS * QUAD),
            errors=aligned_zeros(slots * QUAD),
            rows=np.zeros((2, slots), np.int64),
            shares=aligned_zeros(2, slots),
            outcomes=aligned_zeros(slots),
            weights=aligned_zeros(slots),
            level_states=aligned_zeros(strips, inputs.levels + 2, PARTS * STRIP),
            wanted=np.zeros(inputs.levels + FLAGS_AT_ONCE, np.uint8),
            next_step=np.ones(inputs.levels + 2, np.int64),
            overdue=np.zeros(inputs.levels + QUAD, np.int64),
            factors=aligned_zeros(inputs.levels + QUAD, QUAD),
        )
        self._buffers.level_states[:, :-2, WEIGHT_PLACES] = to_vectors(first[count:-1], STRIP).swapaxes(0, 1)
        for layer, (panels, biases) in zip(weights, self._views(), strict=True):
            panels[:] = to_vectors(layer[: len(panels)], panels.shape[2])
            biases[:] = layer[-1]

    def _views(self) -> Iterator[tuple[Float32Array, Float32Array]]:
        """Of the state, for each layer: its weights as input × panel × unit, and its biases."""
        state, output = self._buffers.state[WEIGHT], len(self._buffers.layers) - 1
        for layer, (fan_in, width, start, pitch, biases, _) in enumerate(self._buffers.layers.tolist()):
            across = 1 if layer == output else QUAD
            columns = -(-width // across)
            panels = state[start : start + columns * pitch].reshape(columns, pitch // across, across)
            yield panels[:, :fan_in].swapaxes(0, 1), state[biases : biases + width]

    def train_in_order(
        self, samples: Array, rate: float, dropout: float, random: np.random.Generator, order: Integers | None = None
    ) -> None:
        if order is None:
            order = np.arange(len(samples), dtype=np.int32)
        seeds = random.integers(2**32, size=-(-len(samples) // self._batch))
        batches = self._inputs.numbers, self._inputs.codes, samples, order, self._batch, seeds
        self._step = kernel.train_epoch(self._buffers, *batches, self._step, float(rate), float(dropout), decay_table())

    def train_epoch(self, samples: Array, rate: float, dropout: float, random: np.random.Generator) -> None:
        self.train_in_order(samples, rate, dropout, random, random_order(len(samples), random))

    def scores(self, rows: Integers) -> Floats:
        logits = kernel.logits(self._buffers, self._inputs.numbers, self._inputs.codes, np.asarray(rows, np.int64))
        # Below this, the exponential overflows.
        return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -700))))

    def weights(self) -> Weights:
        first, *rest = (
            [panels.reshape(len(panels), panels.shape[1] * panels.shape[2])[:, : len(biases)], biases]
            for panels, biases in self._views()
        )
        levels = np.hstack([strip[:-2, WEIGHT_PLACES] for strip in self._buffers.level_states])
        first.insert(1, levels[:, : len(first[-1])])
        return [np.vstack(parts) for parts in (first, *rest)]
