"""The LSTM: its weights, and their training by the compiled kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.passes import Passes
from equiprog.data.inputs.sequences import ModelInputs, Sequences
from equiprog.data.partition import Training
from equiprog.kernels import adam
from equiprog.kernels.layout import aligned_zeros, odd_lines, pack, padded, to_strips, unpack
from equiprog.kernels.simd import LANES
from equiprog.models.base import Epoch, TrainingData
from equiprog.models.lstm import kernel as lstm_kernel
from equiprog.models.lstm.layer import GATES, PARTS

if TYPE_CHECKING:  # Training needs no library but numpy and numba.
    from equiprog.models.lstm.settings import LSTMSettings


@dataclass(frozen=True)
class LSTM:
    layers: list[Float32Array]  # each is (its inputs, its own units, the bias) × gate × unit
    output: Float32Array  # for each unit of the last layer, then the bias
    forwards: Integers  # by layer: how many of its units read forwards; the rest read backwards

    @classmethod
    def initial(cls, columns: int, hidden: Sequence[int], bidirectional: bool, random: np.random.Generator) -> Self:
        """As Keras starts: Glorot-uniform input weights, orthogonal recurrent ones, and a forget bias of 1."""
        forwards = [*(width - width // 2 * bidirectional for width in hidden[:-1]), hidden[-1]]
        layers = []
        for (fan_in, width), border in zip(pairwise([columns, *hidden]), forwards, strict=True):
            layer = np.zeros((fan_in + width + 1, GATES, width), np.float32)
            for half in slice(0, border), slice(border, width):
                shape = GATES, half.stop - half.start
                layer[:fan_in, :, half] = _glorot(fan_in, GATES * shape[1], random).reshape(fan_in, *shape)
                basis, triangle = np.linalg.qr(random.normal(size=(GATES * shape[1], shape[1])))
                layer[fan_in:][half, :, half] = (basis * np.sign(triangle.diagonal())).T.reshape(shape[1], *shape)
            layer[-1, 1] = 1
            layers.append(layer)
        return cls(layers, np.append(_glorot(hidden[-1], 1, random), 0).astype(np.float32), np.array(forwards))

    @classmethod
    def start_of(cls, settings: LSTMSettings, data: TrainingData) -> Self:
        inputs = cast(Sequences, data.inputs)
        bidirectional = settings.bidirectional is not False and not inputs.series.hourly
        return cls.initial(inputs.columns, settings.hidden, bidirectional, data.start)

    @classmethod
    def train(cls, settings: LSTMSettings, data: TrainingData) -> Iterator[Epoch]:
        inputs, start = cast(Sequences, data.inputs), cls.start_of(settings, data)
        network = RecurrentNetwork(start, int(inputs.series.hours.max()))
        passes, validation_rows = (
            Passes.over(inputs.series, data.training.rows),
            Passes.over(inputs.series, data.validation_rows),
        )
        for _ in range(settings.epochs):
            order = data.random.permutation(len(passes))
            network.train_in_order(inputs, data.training, passes, order, settings, data.random)
            yield Epoch(network.scores(inputs, data.validation_rows, validation_rows), network.weights)

    def scores(self, inputs: ModelInputs) -> Floats:
        inputs = cast(Sequences, inputs)
        network, rows = (
            RecurrentNetwork(self, int(inputs.series.hours.max(initial=0))),
            np.arange(len(inputs.series.stay)),
        )
        return network.scores(inputs, rows, Passes.over(inputs.series, rows))

    def arrays(self) -> dict[str, Array]:
        layers = {f"layer.{index}": layer for index, layer in enumerate(self.layers)}
        return layers | {"output": self.output, "forwards": self.forwards}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        layers = [arrays[f"layer.{index}"] for index in range(len(arrays["forwards"]))]
        return cls(layers, arrays["output"], arrays["forwards"])


def _glorot(fan_in: int, fan_out: int, random: np.random.Generator) -> Floats:
    limit = math.sqrt(6 / (fan_in + fan_out))
    return random.uniform(-limit, limit, (fan_in, fan_out))


class RecurrentNetwork:
    """An LSTM laid out for the kernel, with room for stays of up to `longest` hours."""

    def __init__(self, weights: LSTM, longest: int) -> None:
        self._step, self._longest = 1, longest
        widths = np.array([*(layer.shape[2] for layer in weights.layers), 0])
        fan_ins = np.append(len(weights.layers[0]) - widths[0] - 1, widths[:-1])
        spans, input_spans = padded(widths, LANES), padded(fan_ins, LANES)
        matrices = [
            to_strips(layer[_units_first(layer)].reshape(-1, layer.shape[2]), LANES).reshape(len(layer), -1)
            for layer in weights.layers
        ]
        packed = pack(matrices, weights.output, LANES)
        pitches, room = odd_lines(input_spans + PARTS * spans), lstm_kernel.MICRO_BATCH * longest
        sizes = np.array([list(map(len, packed)), (spans + input_spans) * GATES * spans, room * pitches])
        firsts = sizes.cumsum(1) - sizes
        self._memory = lstm_kernel.Memory(
            layers=np.column_stack([fan_ins, input_spans, widths, spans, [*weights.forwards, 0], pitches, *firsts]),
            block=adam.block_of(np.concatenate(packed)),
            transposed=aligned_zeros(sizes[1].sum()),
            records=aligned_zeros(sizes[2].sum()),
            masks=aligned_zeros(len(widths), lstm_kernel.MICRO_BATCH, input_spans.max()),
            starts=np.zeros(longest + 1, np.int64),
            places=np.zeros((3, room), np.int64),
            lanes=np.arange(LANES, dtype=np.float32),
        )

    def train_in_order(
        self,
        inputs: Sequences,
        training: Training,
        passes: Passes,
        order: Integers,
        settings: LSTMSettings,
        random: np.random.Generator,
    ) -> None:
        """One epoch over `passes`, which serve `training.rows`. A row weighs the same whatever shares its batch."""
        order = passes.longest_first(order, settings.batch)
        for leaders, hours, served, ends in passes.bundles(order, settings.batch):
            lines = inputs.lines(training.rows[leaders], hours)
            if training.blend is not None:
                partners = inputs.lines(training.blend.partner[leaders], hours)
                partners -= lines
                partners *= training.blend.share[leaders].astype(np.float32).repeat(hours)[:, None]
                lines += partners
            weights, outcomes = np.zeros((2, len(lines)))
            weights[ends] = training.weight[served] * (len(passes) / len(training.rows))
            outcomes[ends] = training.outcome[served]
            learning = self._step, float(settings.learning_rate), float(settings.dropout), int(random.integers(2**32))
            self._step = self._run(lines, hours, weights, outcomes, settings.batch, *learning)

    def scores(self, inputs: Sequences, rows: Integers, passes: Passes) -> Floats:
        scores = np.empty(len(rows))
        for leaders, hours, served, ends in passes.bundles(np.argsort(-passes.hours), lstm_kernel.MICRO_BATCH):
            scores[served] = self.scores_at(inputs.lines(rows[leaders], hours), hours, ends)
        return scores

    def scores_at(self, lines: Float32Array, hours: Integers, ends: Integers) -> Floats:
        """After the lines `ends`, of stays that lie end to end, the longest first."""
        wanted, scores = np.zeros((2, len(lines)))
        wanted[ends] = 1
        self._run(lines, hours, wanted, scores, len(hours), 0, 0.0, 0.0, 0)
        return np.asarray(scores[ends])

    def _run(
        self,
        lines: Float32Array,
        hours: Integers,
        weights: Floats,
        values: Floats,
        batch: int,
        step: int,
        *learning: Any,
    ) -> int:
        # The kernel checks no index.
        if lines.shape != (hours.sum(), self._memory.layers[0, lstm_kernel.FAN_IN]) or hours.max() > self._longest:
            raise ValueError("These stays do not fit the network.")
        rate, dropout, noise = learning
        return lstm_kernel.run(
            self._memory, lines, hours, weights, values, batch, step, rate, dropout, noise, adam.series()
        )

    def weights(self) -> LSTM:
        table, block = self._memory.layers[:-1], self._memory.block[adam.WEIGHT]
        fan_ins, widths, spans = table[:, [lstm_kernel.FAN_IN, lstm_kernel.WIDTH, lstm_kernel.SPAN]].T
        matrices, output = unpack(block, [*zip(fan_ins + widths + 1, GATES * spans, strict=True)], widths[-1], LANES)
        layers = [own.reshape(len(own), GATES, -1)[..., :width] for own, width in zip(matrices, widths, strict=True)]
        layers = [layer[_units_first(layer).argsort()] for layer in layers]
        return LSTM(layers, output, table[:, lstm_kernel.FORWARDS].copy())


def _units_first(layer: Float32Array) -> Integers:
    """The order of a layer's rows in the kernel, which wants the bias right after the inputs."""
    return np.append(np.roll(np.arange(len(layer) - 1), layer.shape[2]), len(layer) - 1)
