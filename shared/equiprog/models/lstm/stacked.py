"""LSTMs, stacked. An item is a pass over a stay, and serves every row that ends on the way."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.data.inputs.passes import Passes
from equiprog.data.inputs.sequences import Sequences
from equiprog.data.series import Series
from equiprog.kernels.layout import padded
from equiprog.models.base import NetworkSettings
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.gpu.inputs import DeviceSequences
from equiprog.models.gpu.stack import MOST_CELLS, Stack, blends_of, concatenate_models
from equiprog.models.lstm.layer import GATES
from equiprog.models.lstm.network import LSTM
from equiprog.models.lstm.stacked_layer import SavedTensors, StackedLayer

# A recording holds about a dozen kernels for each of these hours, in each layer.
HOURS_AT_ONCE = 256
# Validation stays are read together while they have this share of the longest one's hours.
ALIKE_IN_LENGTH = 0.8


class _DevicePasses:
    """Every model's passes over its own list of rows, numbered as items are. So are the rows that they serve."""

    def __init__(self, series: Series, rows: Sequence[Integers], device: torch.device) -> None:
        self.by_model, self._device = [Passes.over(series, listed) for listed in rows], device
        self.hours = np.concatenate([[0], *(passes.hours for passes in self.by_model)])
        counts = np.concatenate([[0], *(np.diff(passes.bounds) for passes in self.by_model)])
        self._most_served = int(counts.max())
        self._hours, self._counts = torch.tensor(self.hours, device=device), torch.tensor(counts, device=device)
        self._firsts = self._counts.cumsum(0) - self._counts + 1
        self.rows = self.by_pass(rows, np.int32)
        self.ends = self.by_served([passes.row_hours for passes in self.by_model], np.int32)

    def by_pass(self, values: Sequence[Array], kind: type) -> Tensor:
        """From each model's values by row, those of each pass's longest row."""
        longest_rows = (passes.positions[passes.bounds[1:] - 1] for passes in self.by_model)
        return concatenate_models(map(np.take, values, longest_rows), kind, self._device)

    def by_served(self, values: Sequence[Array], kind: type) -> Tensor:
        positions = (passes.positions for passes in self.by_model)
        return concatenate_models(map(np.take, values, positions), kind, self._device)

    def served(self, items: Tensor, hours: int) -> Tensor:
        """model × its n-th row × place, padded with zeros."""
        nth = torch.arange(min(hours, self._most_served), device=self._device)[:, None]
        return (self._firsts[items][:, None] + nth) * (nth < self._counts[items][:, None])

    def mirrored(self, items: Tensor, hours: int) -> Tensor:
        hour, length = torch.arange(hours, device=self._device)[:, None], self._hours[items][:, None]
        return torch.where(hour < length, length - 1 - hour, hour)


class StackedLSTMs(Stack):
    def __init__(self, runs: Sequence[TrainingRun[EpochCallback]], device: torch.device) -> None:
        model, trainings = cast(NetworkSettings, runs[0].model), [run.data.training for run in runs]
        inputs = [cast(Sequences, run.data.inputs) for run in runs]
        series, columns = inputs[0].series, [sequences.columns for sequences in inputs]
        initial = [LSTM.initial_for(model, run.data) for run in runs]
        matrices = [[*(layer.reshape(len(layer), -1) for layer in net.layers), net.output[:, None]] for net in initial]
        self._passes = passes = _DevicePasses(series, [training.rows for training in trainings], device)
        counts = list(map(len, passes.by_model))
        super().__init__(runs, matrices, columns, counts, device)
        self._sequences = DeviceSequences(inputs, device)
        self._forwards, self._longest = initial[0].forwards, int(passes.hours.max())
        self._layers = list(map(StackedLayer, self._matrices, self._gradients, self._forwards.tolist()))
        self._fan_ins = [max(columns), *model.hidden]
        # As in the kernel, dropout's draws are counted by stay, layer and input.
        bounds = np.cumsum([[0, count, *model.hidden] for count in columns], axis=1).T
        self._draws_per_stay = bounds[-1]
        first_draws = bounds[:-1, :, None] + np.outer(self._draws_per_stay, np.arange(self._batch))
        self._first_draws = torch.tensor(first_draws[..., None], device=device)  # layer × model × place × 1
        self._outcomes = passes.by_served([training.outcome for training in trainings], np.float32)
        # A row weighs the same whatever shares its batch.
        weights = [rows.weight * (count / len(rows.weight)) for rows, count in zip(trainings, counts, strict=True)]
        self._row_weights = passes.by_served(weights, np.float32)
        blends = blends_of(trainings)
        self._blended = bool(blends)
        self._partners = passes.by_pass([blend.partner for blend in blends], np.int32)
        self._shares = passes.by_pass([blend.share for blend in blends], np.float32)
        self._validation = _DevicePasses(series, [run.data.validation_rows for run in runs], device)

    @property
    def _steps_at_once(self) -> int:
        # All the steps of a recording read as many hours as its longest.
        return HOURS_AT_ONCE // self._longest if self._passes.hours[1:].min() == self._longest else 1

    def _hours(self, items: Integers) -> int:
        """Rounded up to one of four lengths between two powers of two, so that stays need few recordings."""
        hours = max(1, int(self._passes.hours[items].max()))
        return min(self._longest, padded(hours, 1 << max(0, hours.bit_length() - 3)))

    def _draw(self, model: int, count: int, random: np.random.Generator) -> tuple[Integers, Integers]:
        passes = self._passes.by_model[model]
        order, size = passes.packed(random.permutation(count), self._batch), passes.bundle_size(self._batch)
        bundle, first = np.divmod(np.arange(0, count, self._batch), size)
        seeds = random.integers(2**32, size=-(-count // size))[bundle]
        return order, seeds + first * self._draws_per_stay[model]

    def _compute_gradients(self, items: Tensor, sizes: Tensor, seeds: Tensor, hours: int) -> Iterator[None]:
        for batch, size, seed in zip(items, sizes, seeds, strict=True):
            inputs = self._sequences.time_steps(self._passes.rows[batch], hours)
            if self._blended:
                partners = self._sequences.time_steps(self._partners[batch], hours)
                inputs.lerp_(partners, self._shares[batch][:, None, :, None])
            masks, mirrored = self._dropout(seed), self._passes.mirrored(batch, hours)
            logits, last, saved = self._forward(inputs, mirrored, masks)
            served = self._passes.served(batch, hours)
            ends = self._passes.ends[served].long()
            errors = (_at(logits, ends).sigmoid_() - self._outcomes[served]) * self._row_weights[served]
            # Hours count from 1 here, so that the padding has an hour of its own.
            by_hour = logits.new_zeros(len(batch), hours + 1, self._batch).scatter_(1, ends, errors)
            self._backward(by_hour[:, 1:] / size[..., None], last, saved, mirrored, masks)
            yield

    def _dropout(self, seed: Tensor) -> list[Tensor]:
        """For each layer's inputs: one mask for all hours of a stay."""
        inputs = (torch.arange(count, device=self._device) for count in self._fan_ins)
        firsts = seed[..., None] + self._first_draws
        return [self._dropout_masks(first + offsets)[:, None] for first, offsets in zip(firsts, inputs, strict=True)]

    def _forward(
        self, values: Tensor, mirrored: Tensor, masks: list[Tensor]
    ) -> tuple[Tensor, Tensor, list[SavedTensors]]:
        """The logit after every hour, what the output layer read, and what each other layer saved."""
        saved, output = [], self._matrices[-1]
        for layer, mask in zip(self._layers, masks, strict=False):
            values, tensors = layer.forward(values.mul_(mask), mirrored)
            saved.append(tensors)
        last = values.mul_(masks[-1]).flatten(1, 2)
        return torch.baddbmm(output[:, -1:], last, output[:, :-1]).view_as(mirrored), last, saved

    def _backward(
        self, errors: Tensor, last: Tensor, saved: list[SavedTensors], mirrored: Tensor, masks: list[Tensor]
    ) -> None:
        flat = errors.reshape(len(errors), -1, 1)
        torch.bmm(last.mT, flat, out=self._gradients[-1][:, :-1])
        self._gradients[-1][:, -1].copy_(flat.sum(1))
        errors = errors[..., None] * self._matrices[-1][:, None, None, :-1, 0]
        for depth, layer in reversed(list(enumerate(self._layers))):
            d_gates = layer.backward(errors.mul_(masks[depth + 1]), saved[depth], mirrored)
            if depth:
                errors = layer.input_gradient(d_gates, saved[depth])

    def scores(self) -> list[Floats]:
        validation, no_dropout = self._validation, [self._weights.new_ones(1)] * len(self._fan_ins)
        # The longest first, so that those read together are alike in length.
        order, first = np.zeros((len(validation.by_model), max(map(len, validation.by_model))), np.int64), 1
        for row, passes in zip(order, validation.by_model, strict=True):
            row[: len(passes)], first = first + np.argsort(-passes.hours), first + len(passes)
        waiting, logits = torch.from_numpy(order).to(self._device), self._weights.new_zeros(len(validation.ends))
        while order.size:
            hours = int(validation.hours[order[:, 0]].max())
            count = max(1, MOST_CELLS // (len(order) * hours * (self._fan_ins[0] + GATES * sum(self._fan_ins[1:]))))
            count = min(count, int((validation.hours[order].max(0) >= ALIKE_IN_LENGTH * hours).sum()))
            items, waiting, order = waiting[:, :count], waiting[:, count:], order[:, count:]
            inputs = self._sequences.time_steps(validation.rows[items], hours)
            served = validation.served(items, hours)
            by_hour, _, _ = self._forward(inputs, validation.mirrored(items, hours), no_dropout)
            logits[served] = _at(by_hour, validation.ends[served].long())
        orders = [np.argsort(passes.positions) for passes in validation.by_model]
        scores = np.split(logits[1:].double().sigmoid_().cpu().numpy(), np.cumsum(list(map(len, orders)))[:-1])
        return [served[by_row] for served, by_row in zip(scores, orders, strict=True)]

    def _predictor(self, matrices: list[Float32Array]) -> LSTM:
        *layers, output = matrices
        return LSTM([layer.reshape(len(layer), GATES, -1) for layer in layers], output[:, 0], self._forwards)


def _at(by_hour: Tensor, ends: Tensor) -> Tensor:
    return by_hour.gather(1, (ends - 1).clamp_(min=0))
