"""What every stack has: its models' weights side by side, Adam, dropout, and epochs.

An item is what a batch holds several of: a row, or a pass over a stay. The items of all models are numbered end to
end from 1. Item 0 has no weight, and pads short batches and short epochs.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from equiprog.arrays import Array, Float32Array, Floats, Integers, Mask
from equiprog.data.partition import Blend, Training
from equiprog.kernels.adam import BETA1, BETA2, EPSILON
from equiprog.kernels.layout import padded
from equiprog.models.base import Predictor
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.gpu.replay import GraphedCall

# Inputs are written out in full, one-hot columns and all, only about this many cells at a time.
MOST_CELLS = 2**26
LOW_32_BITS = 2**32 - 1

Flat = TypeVar("Flat", Tensor, Float32Array)


class EpochOrder(NamedTuple):
    """One epoch of every model."""

    items: Integers  # model × step × place in the batch
    seeds: Integers  # model × step: the seed of its dropout


def blends_of(trainings: Sequence[Training]) -> list[Blend]:
    """One for every model if any has synthetic rows, and else none."""
    if not any(training.blend for training in trainings):
        return []
    return [training.blend or Blend(training.rows, np.zeros(len(training.rows))) for training in trainings]


def concatenate_models(parts: Iterable[Array], kind: type, device: torch.device) -> Tensor:
    """Every model's values, after a zero for the padding."""
    return torch.from_numpy(np.concatenate([[0], *parts], dtype=kind, casting="unsafe")).to(device)


class Stack(ABC):
    def __init__(
        self,
        runs: Sequence[TrainingRun[EpochCallback]],
        initial: Sequence[Sequence[Float32Array]],
        columns: Sequence[int],
        items: Sequence[int],
        device: torch.device,
    ) -> None:
        """By model: its initial weights, as matrices; how many columns it reads; and how many items it trains on.

        The first matrix begins with a row for each column. Folds differ in their columns, so zeros fill those up.
        """
        models: list[Any] = [run.model for run in runs]
        self.epochs = np.array([model.epochs for model in models])
        self._device, self._columns, self._randoms = device, columns, [run.data.random for run in runs]
        self._bounds, self._batch = np.cumsum([1, *items]), int(min(models[0].batch, max(items)))
        self._shapes = [matrix.shape for matrix in initial[columns.index(max(columns))]]
        self._spans = list(pairwise(accumulate(map(math.prod, self._shapes), initial=0)))
        self._weights = torch.from_numpy(np.stack(list(map(self._flat, initial, columns)))).to(device)
        self._gradient, self._mean, self._square = self._weights.new_zeros(3, *self._weights.shape)
        self._matrices, self._gradients = self._split(self._weights), self._split(self._gradient)
        self._steps_taken = torch.zeros(len(models), 1, dtype=torch.int64, device=device)
        self._rates = torch.tensor([[model.learning_rate] for model in models], dtype=torch.float64, device=device)
        dropout = np.array([model.dropout for model in models])[:, None, None]
        self._dropout_scale = torch.tensor(1 / (1 - dropout), dtype=torch.float32, device=device)
        # The least hash whose top 24 bits, as a share, are above the dropout.
        least = ((dropout.astype(np.float32) * 2**24).astype(np.int64) + 1) * 2**8
        self._least_kept = torch.tensor(np.where(dropout > 0, least, 0), device=device)
        self._graphs: dict[int, GraphedCall] = defaultdict(GraphedCall)

    @property
    @abstractmethod
    def _steps_at_once(self) -> int:
        """How many steps one recording should hold."""

    @abstractmethod
    def _draw(self, model: int, count: int, random: np.random.Generator) -> tuple[Integers, Integers]:
        """The order of its `count` items, from 0, and each step's dropout seed: the very draws of the CPU's kernel."""

    @abstractmethod
    def _compute_gradients(self, items: Tensor, sizes: Tensor, seeds: Tensor, hours: int) -> Iterator[None]:
        """Fill `_gradients` for each step in turn. `items` is step × model × place; the others have one place."""

    @abstractmethod
    def scores(self) -> list[Floats]:
        """Of each model's validation rows."""

    @abstractmethod
    def _predictor(self, matrices: list[Float32Array]) -> Predictor: ...

    def _hours(self, items: Integers) -> int:
        """How many must be read to serve these items. Each answer gets a recording of its own."""
        return 1

    def draw(self, active: Mask) -> EpochOrder:
        """The next epoch of these models, each from its own stream."""
        steps = -(-np.diff(self._bounds) // self._batch)
        room = padded(steps[active].max(initial=0), self._stride)
        items, seeds = np.zeros((len(steps), room * self._batch), np.int32), np.zeros((len(steps), room), np.int64)
        for model in np.flatnonzero(active).tolist():
            first, end = self._bounds[model : model + 2].tolist()
            order, seeds[model, : steps[model]] = self._draw(model, end - first, self._randoms[model])
            np.add(order, first, out=items[model, : end - first])
        return EpochOrder(items.reshape(len(steps), room, self._batch), seeds)

    @property
    def _stride(self) -> int:
        return max(1, min(self._steps_at_once, -(-int(np.diff(self._bounds).max()) // self._batch)))

    def train(self, order: EpochOrder) -> None:
        """On a GPU this returns long before the epoch is done."""
        items, seeds = (torch.from_numpy(array).to(self._device).transpose(0, 1) for array in order)
        for first in range(0, len(items), self._stride):
            steps = slice(first, first + self._stride)
            hours = self._hours(order.items[:, steps])
            self._graphs[hours](partial(self._take_steps, hours=hours), items[steps], seeds[steps, :, None])

    def _take_steps(self, items: Tensor, seeds: Tensor, hours: int) -> None:
        """Adam, with each model's own count of steps. A model whose batch is all padding is not updated."""
        sizes = (items > 0).sum(2, keepdim=True)
        moving = sizes > 0
        step = (self._steps_taken + moving.cumsum(0)).clamp(min=1).double()
        self._steps_taken += moving.sum(0)
        correction = (-(step * math.log(BETA2)).expm1()).sqrt()
        inverse_rate = -(step * math.log(BETA1)).expm1() / (self._rates * correction)
        # A step is mean / (root of square × inverse_rate + floor), and a floor of infinity stops it.
        floor, updating = inverse_rate * correction * EPSILON / moving, moving.double()
        factors = torch.stack([updating * (1 - BETA1), updating * (1 - BETA2), inverse_rate, floor], 1).float()
        gradients, spare = self._compute_gradients(items.long(), sizes.clamp(min=1), seeds, hours), self._gradient
        for _, (mean_rate, square_rate, inverse_rate, floor) in zip(gradients, factors, strict=True):
            self._mean.lerp_(self._gradient, mean_rate)
            self._square.lerp_(self._gradient.square_(), square_rate)
            torch.addcmul(floor, torch.sqrt(self._square, out=spare), inverse_rate, out=spare)
            self._weights.addcdiv_(self._mean, spare, value=-1)

    def _dropout_masks(self, counters: Tensor) -> Tensor:
        """Dropout, by the kernel's hash of a counter. Torch's generator would tie a model to those stacked with it."""
        words = counters & LOW_32_BITS
        # Less 2**32, a factor gives the same low bits, and no product overflows.
        for shift, factor in (16, 0x85EBCA6B - 2**32), (13, 0xC2B2AE35 - 2**32):
            words.bitwise_xor_(words >> shift).mul_(factor).bitwise_and_(LOW_32_BITS)
        return (words >= self._least_kept) * self._dropout_scale

    def weights(self) -> Float32Array:
        """model × weight, for `predictor`."""
        return self._weights.to("cpu", copy=True).numpy()

    def predictor(self, weights: Float32Array, model: int) -> Predictor:
        first, *rest = self._split(weights[model].copy())
        return self._predictor([np.vstack([first[: self._columns[model]], first[max(self._columns) :]]), *rest])

    def _flat(self, matrices: Sequence[Float32Array], columns: int) -> Float32Array:
        first, *rest = matrices
        filling = np.zeros((max(self._columns) - columns, first.shape[1]), np.float32)
        return np.concatenate([first[:columns], filling, first[columns:], *rest], axis=None)

    def _split(self, flat: Flat) -> list[Flat]:
        """Views of one model's weights, or of every model's, as matrices."""
        spans = zip(self._spans, self._shapes, strict=True)
        return [flat[..., first:end].reshape(*flat.shape[:-1], *shape) for (first, end), shape in spans]
