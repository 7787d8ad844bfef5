"""The LSTM: its weights, their training by the compiled kernel, and its SHAP values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, cast

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers, Mask
from equiprog.data.inputs.passes import Passes
from equiprog.data.inputs.sequences import ModelInputs, Sequences
from equiprog.data.partition import Training
from equiprog.explain.explainers import Background, Explainer, variable_values
from equiprog.kernels.adam import WEIGHT, decay_table, state_of
from equiprog.kernels.layout import aligned_zeros, pack, padded, row_pitch, to_vectors, unpack
from equiprog.kernels.simd import LANES
from equiprog.models.base import Epoch, NetworkSettings, Predictor, TrainingData
from equiprog.models.lstm import kernel
from equiprog.models.lstm.layer import GATES, PARTS

# Each explained row is compared with this many background stays, each in a permutation of its own.
BACKGROUND_STAYS = 8


@dataclass(frozen=True)
class LSTM(Predictor):
    layers: list[Float32Array]  # each is (its inputs, its own units, the bias) × gate × unit
    output: Float32Array  # for each unit of the last layer, then the bias
    forwards: Integers  # by layer: how many of its units read forwards; the rest read backwards

    @classmethod
    def initial(cls, columns: int, hidden: Sequence[int], bidirectional: bool, random: np.random.Generator) -> Self:
        """As Keras starts: Glorot-uniform input weights, orthogonal recurrent ones, and a forget bias of 1."""
        forwards = [*(width - width // 2 if bidirectional else width for width in hidden[:-1]), hidden[-1]]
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
    def initial_for(cls, settings: NetworkSettings, data: TrainingData) -> Self:
        inputs = cast(Sequences, data.inputs)
        bidirectional = getattr(settings, "bidirectional", None) is not False and not inputs.series.hourly
        return cls.initial(inputs.columns, settings.hidden, bidirectional, data.init_random)

    @classmethod
    def train(cls, settings: NetworkSettings, data: TrainingData) -> Iterator[Epoch]:
        inputs = cast(Sequences, data.inputs)
        network = cls.initial_for(settings, data).network(inputs)
        passes = Passes.over(inputs.series, data.training.rows)
        validation_passes = Passes.over(inputs.series, data.validation_rows)
        for _ in range(settings.epochs):
            order = data.random.permutation(len(passes))
            network.train_in_order(inputs, data.training, passes, order, settings, data.random)
            yield Epoch(network.scores(inputs, data.validation_rows, validation_passes), network.weights)

    def scores(self, inputs: ModelInputs) -> Floats:
        inputs = cast(Sequences, inputs)
        rows = np.arange(len(inputs.series.stay))
        return self.network(inputs).scores(inputs, rows, Passes.over(inputs.series, rows))

    def network(self, inputs: Sequences) -> RecurrentNetwork:
        return RecurrentNetwork(self, int(inputs.series.hours.max(initial=0)))

    def arrays(self) -> dict[str, Array]:
        layers = {f"layer.{index}": layer for index, layer in enumerate(self.layers)}
        return layers | {"output": self.output, "forwards": self.forwards}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        layers = [arrays[f"layer.{index}"] for index in range(len(arrays["forwards"]))]
        return cls(layers, arrays["output"], arrays["forwards"])

    def explainer(self, background: Background) -> Explainer:
        stays, variables = cast(Sequences, background.inputs), background.series_variables

        def shap_values(inputs: ModelInputs, random: np.random.Generator) -> Floats:
            rows = cast(Sequences, inputs)
            samples = draw_background_stays(stays, rows.series.hours, random)
            return series_values(self, stays, rows, samples, variables, random)

        return Explainer(variables, shap_values)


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
            to_vectors(layer[_units_first(layer)].reshape(-1, layer.shape[2]), LANES).reshape(len(layer), -1)
            for layer in weights.layers
        ]
        packed = pack(matrices, weights.output, LANES)
        pitches, room = row_pitch(input_spans + PARTS * spans), kernel.MICRO_BATCH * longest
        sizes = np.array([list(map(len, packed)), (spans + input_spans) * GATES * spans, room * pitches])
        firsts = sizes.cumsum(1) - sizes
        self._buffers = kernel.LSTMBuffers(
            layers=np.column_stack([fan_ins, input_spans, widths, spans, [*weights.forwards, 0], pitches, *firsts]),
            state=state_of(np.concatenate(packed)),
            transposed=aligned_zeros(sizes[1].sum()),
            records=aligned_zeros(sizes[2].sum()),
            masks=aligned_zeros(len(widths), kernel.MICRO_BATCH, input_spans.max()),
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
        settings: NetworkSettings,
        random: np.random.Generator,
    ) -> None:
        """One epoch over `passes`, which serve `training.rows`. A row weighs the same whatever shares its batch."""
        order = passes.longest_first(order, settings.batch)
        for longest_rows, hours, served, ends in passes.bundles(order, settings.batch):
            steps = inputs.time_steps(training.rows[longest_rows], hours)
            if training.blend is not None:
                partners = inputs.time_steps(training.blend.partner[longest_rows], hours)
                partners -= steps
                partners *= training.blend.share[longest_rows].astype(np.float32).repeat(hours)[:, None]
                steps += partners
            weights, outcomes = np.zeros((2, len(steps)))
            weights[ends] = training.weight[served] * (len(passes) / len(training.rows))
            outcomes[ends] = training.outcome[served]
            self._check(steps, hours)
            learning = settings.batch, self._step, float(settings.learning_rate), float(settings.dropout)
            seed = int(random.integers(2**32))
            self._step = kernel.run(self._buffers, steps, hours, weights, outcomes, *learning, seed, decay_table())

    def scores(self, inputs: Sequences, rows: Integers, passes: Passes) -> Floats:
        scores = np.empty(len(rows))
        for longest_rows, hours, served, ends in passes.bundles(np.argsort(-passes.hours), kernel.MICRO_BATCH):
            scores[served] = self.scores_at(inputs.time_steps(rows[longest_rows], hours), hours, ends)
        return scores

    def scores_at(self, steps: Float32Array, hours: Integers, ends: Integers) -> Floats:
        """After the time steps `ends`, of stays that lie end to end, the longest first."""
        wanted, scores = np.zeros((2, len(steps)))
        wanted[ends] = 1
        self._check(steps, hours)
        kernel.run(self._buffers, steps, hours, wanted, scores, len(hours), 0, 0.0, 0.0, 0, decay_table())
        return np.asarray(scores[ends])

    def _check(self, steps: Float32Array, hours: Integers) -> None:
        """The kernel checks no index."""
        if steps.shape != (hours.sum(), self._buffers.layers[0, kernel.FAN_IN]) or hours.max() > self._longest:
            raise ValueError("These stays do not fit the network.")

    def weights(self) -> LSTM:
        table, state = self._buffers.layers[:-1], self._buffers.state[WEIGHT]
        fan_ins, widths, spans = table[:, [kernel.FAN_IN, kernel.WIDTH, kernel.SPAN]].T
        matrices, output = unpack(state, [*zip(fan_ins + widths + 1, GATES * spans, strict=True)], widths[-1], LANES)
        layers = [flat.reshape(len(flat), GATES, -1)[..., :width] for flat, width in zip(matrices, widths, strict=True)]
        layers = [layer[_units_first(layer).argsort()] for layer in layers]
        return LSTM(layers, output, table[:, kernel.FORWARDS].copy())


def _units_first(layer: Float32Array) -> Integers:
    """The order of a layer's rows in the kernel, which wants the bias right after the inputs."""
    return np.append(np.roll(np.arange(len(layer) - 1), layer.shape[2]), len(layer) - 1)


def draw_background_stays(background: Sequences, hours: Integers, random: np.random.Generator) -> Integers:
    """row × sample, among the background's stays that lasted as many hours, or else among its longest."""
    lengths = np.diff(background.series.stays.bounds)[background.series.stay]
    longest_first = np.argsort(-lengths, kind="stable")
    choices = (lengths >= hours[:, None]).sum(axis=1).clip(min(BACKGROUND_STAYS, len(lengths)))[:, None]
    return np.asarray(longest_first[(random.integers(choices) + np.arange(BACKGROUND_STAYS)) % choices])


def series_values(
    model: LSTM,
    background: Sequences,
    rows: Sequences,
    samples: Integers,
    variables: Integers,
    random: np.random.Generator,
) -> Floats:
    """SHAP values, row × column. A variable is switched whole, in all hours, and its columns share its value evenly.

    A row's values add up to its score less the mean score of its background `samples` after as many hours.
    """
    hours, network = rows.series.hours.astype(np.int64), model.network(rows)

    def masked_scores(masks: Mask, permutation: int) -> Floats:
        switched, scores = masks[1:] != masks[:-1], np.empty((len(masks), len(hours)))
        for row in range(len(hours)):
            length = hours[row, None]
            explained = rows.time_steps(np.array([row]), length)
            sample = background.time_steps(samples[row, permutation, None], length)
            # A variable in which the two agree, such as a test that neither had, is skipped.
            changes = np.append(True, switched @ (explained != sample).any(axis=0))
            mixed, lengths = np.where(masks[changes, None], explained, sample), length.repeat(changes.sum())
            scored = network.scores_at(mixed.reshape(-1, len(variables)), lengths, lengths.cumsum() - 1)
            scores[:, row] = scored[changes.cumsum() - 1]
        return scores

    return variable_values(masked_scores, variables, samples.shape[1], random)
