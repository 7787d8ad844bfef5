"""One LSTM layer of every stacked model, forward and backward. Tensors begin model × hour × place.

All that can be is done for every hour at once, which leaves few kernels to each hour. As in the CPU's kernel, a
bidirectional layer is one layer whose later units read time reversed, and whose halves share no weight.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from equiprog.models.lstm.layer import GATES


class SavedTensors(NamedTuple):
    """What the backward pass needs. Cell states and outputs begin with the zeros before the first hour."""

    inputs: Tensor
    gates: Tensor
    cells: Tensor
    outputs: Tensor


class StackedLayer:
    def __init__(self, matrix: Tensor, gradient: Tensor, forwards: int) -> None:
        """Both are model × (its inputs, its own units, the bias) × each gate's units."""
        self._width, self._forwards = matrix.shape[2] // GATES, forwards
        sizes = [matrix.shape[1] - self._width - 1, self._width, 1]
        self._incoming, self._recurrent, self._bias = matrix.split_with_sizes(sizes, 1)
        self._gradients = gradient.split_with_sizes(sizes, 1)
        reads_forwards = torch.arange(self._width, device=matrix.device) < forwards
        self._same_half = reads_forwards[:, None] == reads_forwards.repeat(GATES)

    def forward(self, inputs: Tensor, mirrored: Tensor) -> tuple[Tensor, SavedTensors]:
        """`mirrored` gives the hour as far from a stay's end as each is from its start. Padding stays where it is."""
        models, hours, places, _ = inputs.shape
        sums = torch.baddbmm(self._bias, inputs.flatten(1, 2), self._incoming)
        gates = self._reverse_time(sums.view(models, hours, places, GATES, self._width), mirrored)
        cells, outputs = inputs.new_zeros(2, models, hours + 1, places, self._width)
        for hour, now in enumerate(gates.unbind(1)):
            now.view(models, places, -1).baddbmm_(outputs[:, hour], self._recurrent)
            input_gate, forget_gate = now[:, :, :2].sigmoid_().unbind(2)
            cell = torch.mul(forget_gate, cells[:, hour], out=cells[:, hour + 1])
            cell.addcmul_(input_gate, now[:, :, 2].tanh_())
            torch.tanh(cell, out=outputs[:, hour + 1]).mul_(now[:, :, 3].sigmoid_())
        return self._reverse_time(outputs[:, 1:].clone(), mirrored), SavedTensors(inputs, gates, cells, outputs)

    def backward(self, errors: Tensor, saved: SavedTensors, mirrored: Tensor) -> Tensor:
        """From the loss's gradient at the outputs, which is used up, to that of the weights and at the gates."""
        input_gate, forget_gate, candidate, output_gate = saved.gates.unbind(3)
        tanh_cell = saved.cells[:, 1:].tanh()
        cell_slope = output_gate * (1 - tanh_cell.square())
        slopes = [
            candidate * input_gate * (1 - input_gate),
            saved.cells[:, :-1] * forget_gate * (1 - forget_gate),
            input_gate * (1 - candidate.square()),
            tanh_cell * output_gate * (1 - output_gate),
        ]
        gates, errors = torch.stack(slopes, 3), self._reverse_time(errors, mirrored)
        d_cell = torch.zeros_like(forget_gate[:, 0])
        for hour in reversed(range(errors.shape[1])):
            if hour + 1 < errors.shape[1]:
                errors[:, hour].baddbmm_(gates[:, hour + 1].flatten(2), self._recurrent.mT)
                d_cell.mul_(forget_gate[:, hour + 1])
            d_cell.addcmul_(errors[:, hour], cell_slope[:, hour])
            gates[:, hour, :, :3].mul_(d_cell[:, :, None])
            gates[:, hour, :, 3].mul_(errors[:, hour])
        incoming, recurrent, bias = self._gradients
        flat = gates.view(len(gates), -1, GATES * self._width)
        torch.bmm(saved.outputs[:, :-1].flatten(1, 2).mT, flat, out=recurrent).mul_(self._same_half)
        bias.copy_(flat.sum(1, keepdim=True))
        self._reverse_time(gates, mirrored)
        torch.bmm(saved.inputs.flatten(1, 2).mT, flat, out=incoming)
        return flat

    def input_gradient(self, d_gates: Tensor, saved: SavedTensors) -> Tensor:
        return torch.bmm(d_gates, self._incoming.mT).view_as(saved.inputs)

    def _reverse_time(self, values: Tensor, mirrored: Tensor) -> Tensor:
        """Reverse time in place, for the units that read backwards."""
        if self._forwards < self._width:
            half = values[..., self._forwards :]
            half.copy_(half.gather(1, mirrored.view(*mirrored.shape, *[1] * (half.ndim - 3)).expand_as(half)))
        return values
