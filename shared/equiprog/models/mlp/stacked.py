"""Multilayer perceptrons, stacked. The gradients are written by hand, in far fewer kernels than autograd takes."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.models.base import NetworkSettings
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.gpu.inputs import DeviceTables
from equiprog.models.gpu.stack import MOST_CELLS, Stack, blends_of, concatenate_models
from equiprog.models.mlp.batches import random_order
from equiprog.models.mlp.network import initial_weights
from equiprog.models.mlp.predictor import MLP

STEPS_AT_ONCE = 32


class StackedMLPs(Stack):
    def __init__(self, runs: Sequence[TrainingRun[EpochCallback]], device: torch.device) -> None:
        self._hidden = cast(NetworkSettings, runs[0].model).hidden
        tables, trainings = [run.data.inputs.table for run in runs], [run.data.training for run in runs]
        columns = [table.columns for table in tables]
        initial = [initial_weights(run.data.inputs.table.columns, self._hidden, run.data.init_random) for run in runs]
        super().__init__(runs, initial, columns, [len(training.rows) for training in trainings], device)
        self._tables = DeviceTables(tables, device)
        self._rows = concatenate_models((training.rows for training in trainings), np.int32, device)
        self._outcomes = concatenate_models((training.outcome for training in trainings), np.bool_, device)
        self._row_weights = concatenate_models((training.weight for training in trainings), np.float32, device)
        blends = blends_of(trainings)
        self._blended = bool(blends)
        self._partners = concatenate_models((blend.partner for blend in blends), np.int32, device)
        self._shares = concatenate_models((blend.share for blend in blends), np.float32, device)
        self._validation_counts = [len(run.data.validation_rows) for run in runs]
        validation_rows = [np.resize(run.data.validation_rows, max(self._validation_counts)) for run in runs]
        self._validation_rows = torch.tensor(np.array(validation_rows, np.int32), device=device)
        self._rows_at_once = max(1, MOST_CELLS // (len(runs) * (max(columns) + 4 * sum(self._hidden))))

    @property
    def _steps_at_once(self) -> int:
        return min(STEPS_AT_ONCE, self._rows_at_once // self._batch)

    def _draw(self, model: int, count: int, random: np.random.Generator) -> tuple[Integers, Integers]:
        return random_order(count, random), random.integers(2**32, size=-(-count // self._batch))

    def _compute_gradients(self, items: Tensor, sizes: Tensor, seeds: Tensor, hours: int) -> Iterator[None]:
        inputs = self._tables.dense(self._rows[items])
        if self._blended:
            inputs.lerp_(self._tables.dense(self._partners[items]), self._shares[items][..., None])
        weights = (self._row_weights[items] / sizes)[..., None]
        offsets = -weights * self._outcomes[items][..., None]
        # The kernel counts a batch's units layer by layer, and within a layer row by row.
        masks = [
            self._dropout_masks((seeds + sizes * sum(self._hidden[:depth]))[..., None] + self._unit_numbers(width))
            for depth, width in enumerate(self._hidden)
        ]
        hidden = self._activation_buffers(self._batch)
        for step in range(len(items)):
            layers = [inputs[step], *hidden]
            logits, slopes = self._forward(layers, [mask[step] for mask in masks])
            errors = torch.addcmul(offsets[step], logits.sigmoid_(), weights[step])
            for depth in reversed(range(len(layers))):
                torch.bmm(layers[depth].mT, errors, out=self._gradients[depth])
                if depth:
                    # Torch hands an outer product in `bmm` to Triton, which needs a C compiler.
                    product = torch.mul if errors.shape[2] == 1 else torch.bmm
                    errors = product(errors, self._matrices[depth][:, :-1].mT).mul_(slopes[depth - 1])
            yield

    def _unit_numbers(self, width: int) -> Tensor:
        return torch.arange(self._batch * width, device=self._device).view(-1, width)

    def _activation_buffers(self, rows: int) -> list[Tensor]:
        """For each hidden layer's values. A last column of ones brings in the bias, with no kernel of its own."""
        return [self._weights.new_ones(len(self._weights), rows, width + 1) for width in self._hidden]

    def _forward(self, layers: list[Tensor], masks: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """From the first of `layers`, fill the others. Returns the logits, and the slope of every hidden unit."""
        slopes = []
        for depth, mask in enumerate(masks):
            sums = torch.bmm(layers[depth], self._matrices[depth])
            # ReLU and dropout in one kernel: the mask where the sum is positive, and zero elsewhere.
            slopes.append(torch.ops.aten.threshold_backward(mask, sums, 0))
            torch.mul(sums, slopes[-1], out=layers[depth + 1][..., :-1])
        return torch.bmm(layers[-1], self._matrices[-1]), slopes

    def scores(self) -> list[Floats]:
        no_dropout = [self._weights.new_ones(1, 1, 1)] * len(self._hidden)
        logits = [
            self._forward([self._tables.dense(rows), *self._activation_buffers(rows.shape[1])], no_dropout)[0]
            for rows in self._validation_rows.split(self._rows_at_once, 1)  # type: ignore[no-untyped-call]
        ]
        scores = torch.cat(logits, 1)[..., 0].double().sigmoid_().cpu().numpy()
        return [padded[:count] for padded, count in zip(scores, self._validation_counts, strict=True)]

    def _predictor(self, matrices: list[Float32Array]) -> MLP:
        return MLP(matrices)
