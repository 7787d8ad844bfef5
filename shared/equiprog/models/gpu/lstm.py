"""LSTMs, stacked. An item is a pass over a stay, and serves every row that ends on the way."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.passes import Passes
from equiprog.data.inputs.sequences import Sequences
from equiprog.data.partition import Blend
from equiprog.data.series import Series
from equiprog.kernels.layout import padded
from equiprog.kernels.simd import LANES
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.gpu.inputs import DeviceSequences
from equiprog.models.gpu.lstm_layer import Layer, Trace
from equiprog.models.gpu.stack import CELLS, Stack, end_to_end
from equiprog.models.lstm.kernel import MICRO_BATCH
from equiprog.models.lstm.layer import GATES
from equiprog.models.lstm.network import LSTM

if TYPE_CHECKING:
    from equiprog.models.lstm.settings import LSTMSettings

# A recording holds about a dozen kernels for each of these hours, in each layer.
HOURS_AT_ONCE = 256


class _Passes:
    """Every model's passes over its own list of rows, numbered as items are. So are the rows that they serve."""

    def __init__(self, series: Series, rows: Sequence[Integers], device: torch.device) -> None:
        self.each, self._device = [Passes.over(series, own) for own in rows], device
        self.hours = np.concatenate([[0], *(own.hours for own in self.each)])
        counts = np.concatenate([[0], *(np.diff(own.bounds) for own in self.each)])
        self._most_served = int(counts.max())
        self._hours, self._counts, self._firsts = (
            torch.tensor(own, device=device) for own in (self.hours, counts, counts.cumsum() - counts + 1)
        )
        self.rows = self.by_pass(rows, np.int32)
        self.ends = self.by_served([own.row_hours for own in self.each], np.int32)

    def by_pass(self, values: Sequence[Array], kind: type) -> Tensor:
        """From each model's values by row, those of each pass's longest row."""
        leaders = (own.positions[own.bounds[1:] - 1] for own in self.each)
        return end_to_end(map(np.take, values, leaders), kind, self._device)

    def by_served(self, values: Sequence[Array], kind: type) -> Tensor:
        return end_to_end(map(np.take, values, (own.positions for own in self.each)), kind, self._device)

    def served(self, items: Tensor, hours: int) -> Tensor:
        """model × its n-th row × place, padded with zeros."""
        nth = torch.arange(min(hours, self._most_served), device=self._device)[:, None]
        return (self._firsts[items][:, None] + nth) * (nth < self._counts[items][:, None])

    def twins(self, items: Tensor, hours: int) -> Tensor:
        hour, length = torch.arange(hours, device=self._device)[:, None], self._hours[items][:, None]
        return torch.where(hour < length, length - 1 - hour, hour)


class StackedLSTMs(Stack):
    def __init__(self, runs: Sequence[TrainingRun[EpochCallback]], device: torch.device) -> None:
        datasets, model = [run.data for run in runs], cast("LSTMSettings", runs[0].model)
        inputs, trainings = [cast(Sequences, own.inputs) for own in datasets], [own.training for own in datasets]
        series, columns = inputs[0].series, [own.columns for own in inputs]
        starts = [LSTM.start_of(model, data) for data in datasets]
        matrices = [[*(layer.reshape(len(layer), -1) for layer in own.layers), own.output[:, None]] for own in starts]
        self._passes = passes = _Passes(series, [own.rows for own in trainings], device)
        super().__init__(runs, matrices, columns, list(map(len, passes.each)), device)
        self._wards, self._forwards, self._longest = (
            DeviceSequences(inputs, device),
            starts[0].forwards,
            int(passes.hours.max()),
        )
        self._layers = list(map(Layer, self._matrices, self._gradients, self._forwards.tolist()))
        self._fan_ins = [max(columns), *model.hidden]
        # The kernel counts its dropout's draws as its masks lie: squad × layer × stay of the squad × a span of inputs.
        self._mask_spans = padded(np.maximum(columns, max(model.hidden)), LANES)
        depths, place = len(self._fan_ins), np.arange(self._batch)[:, None]
        self._squad_masks = depths * MICRO_BATCH
        masks = (
            (place - place % MICRO_BATCH) * self._squad_masks
            + np.arange(depths)[:, None, None] * MICRO_BATCH
            + place % MICRO_BATCH
        )
        self._first_draws = torch.tensor(masks[:, None] * self._mask_spans[:, None, None], device=device)
        self._outcomes = passes.by_served([own.outcome for own in trainings], np.float32)
        # A row weighs the same whatever shares its batch.
        weights = [own.weight * (len(over) / len(own.rows)) for own, over in zip(trainings, passes.each, strict=True)]
        self._row_weights = passes.by_served(weights, np.float32)
        self._blended = any(own.blend for own in trainings)
        if self._blended:
            blends = [own.blend or Blend(own.rows, np.zeros(len(own.rows))) for own in trainings]
            self._partners = passes.by_pass([own.partner for own in blends], np.int32)
            self._shares = passes.by_pass([own.share for own in blends], np.float32)
        self._watched = _Passes(series, [own.validation_rows for own in datasets], device)

    @property
    def _steps_at_once(self) -> int:
        return HOURS_AT_ONCE // self._longest

    def _hours(self, items: Integers) -> int:
        """A power of two, so that stays of any length need few recordings."""
        return min(self._longest, 1 << max(0, int(self._passes.hours[items].max()) - 1).bit_length())

    def _draw(self, model: int, count: int, random: np.random.Generator) -> tuple[Integers, Integers]:
        passes = self._passes.each[model]
        order, size = passes.longest_first(random.permutation(count), self._batch), passes.bundle_size(self._batch)
        bundle, first = np.divmod(np.arange(0, count, self._batch), size)
        noise = random.integers(2**32, size=-(-count // size))[bundle]
        return order, noise + first * self._squad_masks * self._mask_spans[model]

    def _find_gradients(self, items: Tensor, sizes: Tensor, noise: Tensor, hours: int) -> Iterator[None]:
        for batch, size, seed in zip(items, sizes, noise, strict=True):
            lines = self._wards.lines(self._passes.rows[batch], hours)
            if self._blended:
                lines.lerp_(self._wards.lines(self._partners[batch], hours), self._shares[batch][:, None, :, None])
            masks, twins = self._dropout(seed), self._passes.twins(batch, hours)
            logits, last, traces = self._forward(lines, twins, masks)
            served = self._passes.served(batch, hours)
            ends = self._passes.ends[served].long()
            errors = (_at(logits, ends).sigmoid_() - self._outcomes[served]) * self._row_weights[served]
            # Hours count from 1 here, so that the padding has an hour of its own.
            by_hour = logits.new_zeros(len(batch), hours + 1, self._batch).scatter_(1, ends, errors)
            self._backward(by_hour[:, 1:] / size[..., None], last, traces, twins, masks)
            yield

    def _dropout(self, seed: Tensor) -> list[Tensor]:
        """For each layer's inputs: one mask for all hours of a stay."""
        layers = zip(seed[..., None] + self._first_draws, self._fan_ins, strict=True)
        return [self._masks(first + torch.arange(count, device=self._device))[:, None] for first, count in layers]

    def _forward(self, values: Tensor, twins: Tensor, masks: list[Tensor]) -> tuple[Tensor, Tensor, list[Trace]]:
        """The logit after every hour, what the output layer read, and each other layer's trace."""
        traces, output = [], self._matrices[-1]
        for layer, mask in zip(self._layers, masks, strict=False):
            values, trace = layer.forward(values.mul_(mask), twins)
            traces.append(trace)
        last = values.mul_(masks[-1]).flatten(1, 2)
        return torch.baddbmm(output[:, -1:], last, output[:, :-1]).view_as(twins), last, traces

    def _backward(self, errors: Tensor, last: Tensor, traces: list[Trace], twins: Tensor, masks: list[Tensor]) -> None:
        flat = errors.reshape(len(errors), -1, 1)
        torch.bmm(last.mT, flat, out=self._gradients[-1][:, :-1])
        self._gradients[-1][:, -1].copy_(flat.sum(1))
        errors = errors[..., None] * self._matrices[-1][:, None, None, :-1, 0]
        for depth, layer in reversed(list(enumerate(self._layers))):
            at_gates = layer.backward(errors.mul_(masks[depth + 1]), traces[depth], twins)
            if depth:
                errors = layer.at_inputs(at_gates, traces[depth])

    def scores(self) -> list[Floats]:
        validation_rows, whole = self._watched, [self._weights.new_ones(1)] * len(self._fan_ins)
        # The longest first, so that those read together are alike in length.
        order, first = np.zeros((len(validation_rows.each), max(map(len, validation_rows.each))), np.int64), 1
        for row, own in zip(order, validation_rows.each, strict=True):
            row[: len(own)], first = first + np.argsort(-own.hours), first + len(own)
        waiting, logits = torch.from_numpy(order).to(self._device), self._weights.new_zeros(len(validation_rows.ends))
        while order.size:
            hours = int(validation_rows.hours[order[:, 0]].max())
            count = max(1, CELLS // (len(order) * hours * (self._fan_ins[0] + GATES * sum(self._fan_ins[1:]))))
            items, waiting, order = waiting[:, :count], waiting[:, count:], order[:, count:]
            lines, served = self._wards.lines(validation_rows.rows[items], hours), validation_rows.served(items, hours)
            by_hour, _, _ = self._forward(lines, validation_rows.twins(items, hours), whole)
            logits[served] = _at(by_hour, validation_rows.ends[served].long())
        ends = np.cumsum([len(own.positions) for own in validation_rows.each])
        scores = np.split(logits[1:].double().sigmoid_().cpu().numpy(), ends)
        return [own[np.argsort(over.positions)] for own, over in zip(scores, validation_rows.each, strict=False)]

    def _predictor(self, matrices: list[Float32Array]) -> LSTM:
        *layers, output = matrices
        return LSTM([layer.reshape(len(layer), GATES, -1) for layer in layers], output[:, 0], self._forwards)


def _at(by_hour: Tensor, ends: Tensor) -> Tensor:
    return by_hour.gather(1, (ends - 1).clamp_(min=0))
