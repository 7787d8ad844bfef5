"""One LSTM layer of every stacked model, forward and backward. Tensors begin model × hour × place.

All that can be is done for every hour at once, which leaves few kernels to each hour. As in the CPU's kernel, a
bidirectional layer is one layer whose later units see time mirrored, and whose halves share no weight.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from equiprog.models.lstm.layer import GATES


class Trace(NamedTuple):
    """What the way back needs. States and outputs begin with the zeros before the first hour."""

    inputs: Tensor
    gates: Tensor
    states: Tensor
    outputs: Tensor


class Layer:
    def __init__(self, matrix: Tensor, gradient: Tensor, forwards: int) -> None:
        """Both are model × (its inputs, its own units, the bias) × each gate's units."""
        self._width, self._forwards = matrix.shape[2] // GATES, forwards
        sizes = [matrix.shape[1] - self._width - 1, self._width, 1]
        self._incoming, self._recurrent, self._bias = matrix.split_with_sizes(sizes, 1)
        self._gradients = gradient.split_with_sizes(sizes, 1)
        reads_forwards = torch.arange(self._width, device=matrix.device) < forwards
        self._same_half = reads_forwards[:, None] == reads_forwards.repeat(GATES)

    def forward(self, inputs: Tensor, twins: Tensor) -> tuple[Tensor, Trace]:
        """An hour's twin is as far from its stay's end as it is from the start. Padding follows, and is its own."""
        models, hours, places, _ = inputs.shape
        sums = torch.baddbmm(self._bias, inputs.flatten(1, 2), self._incoming)
        gates = self._mirror(sums.view(models, hours, places, GATES, self._width), twins)
        states, outputs = inputs.new_zeros(2, models, hours + 1, places, self._width)
        for hour, now in enumerate(gates.unbind(1)):
            now.view(models, places, -1).baddbmm_(outputs[:, hour], self._recurrent)
            admit, keep = now[:, :, :2].sigmoid_().unbind(2)
            state = torch.mul(keep, states[:, hour], out=states[:, hour + 1]).addcmul_(admit, now[:, :, 2].tanh_())
            torch.tanh(state, out=outputs[:, hour + 1]).mul_(now[:, :, 3].sigmoid_())
        return self._mirror(outputs[:, 1:].clone(), twins), Trace(inputs, gates, states, outputs)

    def backward(self, errors: Tensor, trace: Trace, twins: Tensor) -> Tensor:
        """From the loss's gradient at the outputs, which is used up, to that of the weights and at the gates."""
        admit, keep, candidate, show = trace.gates.unbind(3)
        squashed = trace.states[:, 1:].tanh()
        through = show * (1 - squashed.square())
        slopes = [
            candidate * admit * (1 - admit),
            trace.states[:, :-1] * keep * (1 - keep),
            admit * (1 - candidate.square()),
            squashed * show * (1 - show),
        ]
        gates, errors, at_state = torch.stack(slopes, 3), self._mirror(errors, twins), torch.zeros_like(keep[:, 0])
        for hour in reversed(range(errors.shape[1])):
            if hour + 1 < errors.shape[1]:
                errors[:, hour].baddbmm_(gates[:, hour + 1].flatten(2), self._recurrent.mT)
                at_state.mul_(keep[:, hour + 1])
            at_state.addcmul_(errors[:, hour], through[:, hour])
            gates[:, hour, :, :3].mul_(at_state[:, :, None])
            gates[:, hour, :, 3].mul_(errors[:, hour])
        incoming, recurrent, bias = self._gradients
        flat = gates.view(len(gates), -1, GATES * self._width)
        torch.bmm(trace.outputs[:, :-1].flatten(1, 2).mT, flat, out=recurrent).mul_(self._same_half)
        bias.copy_(flat.sum(1, keepdim=True))
        self._mirror(gates, twins)
        torch.bmm(trace.inputs.flatten(1, 2).mT, flat, out=incoming)
        return flat

    def at_inputs(self, at_gates: Tensor, trace: Trace) -> Tensor:
        return torch.bmm(at_gates, self._incoming.mT).view_as(trace.inputs)

    def _mirror(self, values: Tensor, twins: Tensor) -> Tensor:
        """Reverse time in place, for the units that read backwards."""
        if self._forwards < self._width:
            half = values[..., self._forwards :]
            half.copy_(half.gather(1, twins.view(*twins.shape, *[1] * (half.ndim - 3)).expand_as(half)))
        return values
