"""The MLP's forward pass, backward pass and update, fused into one compiled loop over an epoch."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.kernels.adam import GRADIENT, longest_wait, take_step
from equiprog.kernels.compiler import compiled
from equiprog.kernels.products import Matrix, multiply, transpose_strip
from equiprog.kernels.simd import (
    CACHE_LINE,
    Pointer,
    advance,
    in_strips,
    lanes_of,
    load,
    multiply_add,
    pointer,
    prefetch,
    sigmoid,
    store,
    thinned,
    total,
    where_above,
    zeros_for,
)
from equiprog.models.mlp.levels import Levels, add_gradients, add_weights, catch_up, catch_up_all, note_shifts

# One pass of one training row through the network. A synthetic row stands `share` of the way from `row` to `partner`.
VISIT = np.dtype([("row", "i4"), ("outcome", "f4"), ("weight", "f4"), ("partner", "i4"), ("share", "f4")])


class Memory(NamedTuple):
    """A network's state and scratch space. Layer 0 is the numbers; layers 1 and up are hidden."""

    lanes: tuple[bool, ...]  # as long as its strips
    block: Float32Array  # Adam's, of each hidden layer (by strip: a row per input, then the bias) and of the output
    widths: Integers  # by layer
    starts: Integers  # in the block, of each hidden layer and of the output
    activations: Float32Array  # hidden layer × batch row × unit
    deltas: Float32Array  # likewise, the loss's gradient
    numbers: Float32Array  # batch row × number
    logits: Float32Array  # by batch row, in whole strips
    transposed: Float32Array  # one strip of a layer's transposed weights
    # As in `Levels`.
    level_blocks: Float32Array
    codes: Integers
    shifts: Integers
    shares: Float32Array
    waiting_since: Integers
    behind: Integers


class Shape(NamedTuple):
    """`Memory` as pointers and sizes."""

    block: Pointer
    widths: Pointer
    starts: Pointer
    activations: Pointer
    deltas: Pointer
    numbers: Pointer
    logits: Pointer
    transposed: Pointer
    levels: Levels
    size: int  # of each part of the block
    depth: int
    plane: int
    pitch: int
    number_pitch: int


@compiled
def _shape(memory: Memory) -> Shape:
    (depth, batch, pitch), lanes = memory.activations.shape, memory.lanes
    levels = Levels(
        in_strips(pointer(memory.level_blocks), lanes),
        memory.level_blocks.shape[2],
        len(memory.level_blocks) - 1,
        memory.codes.shape[1],
        pointer(memory.codes),
        pointer(memory.shifts),
        pointer(memory.shares),
        pointer(memory.waiting_since),
        pointer(memory.behind),
    )
    return Shape(
        in_strips(pointer(memory.block), lanes),
        pointer(memory.widths),
        pointer(memory.starts),
        in_strips(pointer(memory.activations), lanes),
        in_strips(pointer(memory.deltas), lanes),
        in_strips(pointer(memory.numbers), lanes),
        in_strips(pointer(memory.logits), lanes),
        in_strips(pointer(memory.transposed), lanes),
        levels,
        memory.block.shape[1],
        depth,
        batch * pitch,
        pitch,
        memory.numbers.shape[1],
    )


@compiled
def _inputs(net: Shape, layer: int) -> tuple[Pointer, int]:
    if layer == 0:
        return net.numbers, net.number_pitch
    return advance(net.activations, (layer - 1) * net.plane), net.pitch


@compiled
def _weights(net: Shape, layer: int, offset: int) -> Matrix:
    lanes = lanes_of(net.block)
    return Matrix(advance(net.block, net.starts[layer] + offset), lanes, (net.widths[layer] + 1) * lanes)


@compiled
def _copy(out: Pointer, values: Pointer, count: int) -> None:
    for at in range(count):
        out[at] = values[at]


@compiled
def _gather(net: Shape, slot: int, numbers: Pointer, codes: Pointer, row: int) -> None:
    count, variables = net.widths[0], net.levels.variables
    _copy(advance(net.numbers, slot * net.number_pitch), advance(numbers, row * count), count)
    _copy(advance(net.levels.codes, slot * variables), advance(codes, row * variables), variables)


@compiled
def _prefetch_row(start: Pointer, count: int, row: int) -> None:
    """Of four-byte values. The processor finds the rest of a long row by itself."""
    line = CACHE_LINE // 4
    for at in range(0, min(count, 4 * line) + line - 1, line):
        prefetch(advance(start, row * count + at))


@compiled
def _gather_batch(net: Shape, numbers: Pointer, codes: Pointer, visits: Array, first: int, rows: int) -> int:
    """Return its count of shifts."""
    count, levels, shifts = net.widths[0], net.levels, 0
    for slot in range(rows):
        visit, coming = visits[first + slot], visits[min(first + slot + rows, visits.size - 1)]
        _gather(net, slot, numbers, codes, visit["row"])
        if visit["share"]:
            own, partner = advance(net.numbers, slot * net.number_pitch), advance(numbers, visit["partner"] * count)
            levels.shares[slot] = share = visit["share"]
            for column in range(count):
                own[column] += share * (partner[column] - own[column])
            shifts = note_shifts(levels, slot, rows, shifts, advance(codes, visit["partner"] * levels.variables))
        _prefetch_row(numbers, count, coming["row"])
        _prefetch_row(codes, levels.variables, coming["row"])
    return shifts


@compiled
def _forward(net: Shape, rows: int, shifts: int, dropout: float, noise: int) -> None:
    lanes, scale = lanes_of(net.block), 1 / (1 - dropout)
    for layer in range(net.depth):
        (inputs, pitch), width = _inputs(net, layer), net.widths[layer + 1]
        out, weights = advance(net.activations, layer * net.plane), _weights(net, layer, 0)
        multiply(
            Matrix(out, net.pitch, lanes),
            Matrix(inputs, pitch, 1),
            weights,
            rows,
            net.widths[layer],
            width,
            False,
            True,
        )
        if layer == 0:
            add_weights(net.levels, out, net.pitch, rows, shifts)
        for unit in range(0, width, lanes):
            for row in range(rows):
                value = load(out, row * net.pitch + unit)
                # Without the sum, LLVM would store only the lanes that change, which is slow on AMD's processors.
                value = where_above(value, 0.0, value + 0.0)
                if dropout > 0:
                    value = thinned(value * scale, noise + row * width + unit, dropout)
                store(out, row * net.pitch + unit, value)
        noise += rows * width
    (hidden, pitch), output = _inputs(net, net.depth), advance(net.block, net.starts[net.depth])
    for row in range(rows):
        products = zeros_for(output)
        for unit in range(0, net.widths[net.depth], lanes):
            products = multiply_add(load(hidden, row * pitch + unit), load(output, unit), products)
        net.logits[row] = total(products) + net.block[net.size - lanes]


@compiled
def _backward_output(net: Shape, visits: Array, first: int, rows: int) -> None:
    """From the logits, which their gradient replaces, to the last hidden layer."""
    lanes, errors, bias_gradient = lanes_of(net.block), net.logits, np.float32(0)
    for row in range(0, rows, lanes):
        store(errors, row, sigmoid(load(errors, row)))
    for row in range(rows):
        visit = visits[first + row]
        errors[row] = (errors[row] - visit["outcome"]) * visit["weight"] / np.float32(rows)
        bias_gradient += errors[row]
    net.block[GRADIENT * net.size + net.size - lanes] = bias_gradient
    (hidden, pitch), output = _inputs(net, net.depth), advance(net.block, net.starts[net.depth])
    deltas = advance(net.deltas, (net.depth - 1) * net.plane)
    for unit in range(0, net.widths[net.depth], lanes):
        weights, gradient = load(output, unit), zeros_for(output)
        for row in range(rows):
            gradient = multiply_add(errors[row], load(hidden, row * pitch + unit), gradient)
            store(deltas, row * pitch + unit, errors[row] * weights)
        store(output, GRADIENT * net.size + unit, gradient)


@compiled
def _backward_layer(net: Shape, layer: int, rows: int, dropout: float) -> None:
    lanes, scale, fan_in, width = lanes_of(net.block), 1 / (1 - dropout), net.widths[layer], net.widths[layer + 1]
    deltas, activations = advance(net.deltas, layer * net.plane), advance(net.activations, layer * net.plane)
    (inputs, pitch), gradients = _inputs(net, layer), _weights(net, layer, GRADIENT * net.size)
    for unit in range(0, width, lanes):
        bias_gradient = zeros_for(deltas)
        for row in range(rows):
            at = row * net.pitch + unit
            # A unit that ReLU or dropout silenced has activation zero, so no mask is kept.
            delta = where_above(load(activations, at), 0.0, load(deltas, at) * scale)
            store(deltas, at, delta)
            bias_gradient = bias_gradient + delta
        store(gradients.start, unit * (fan_in + 1) + fan_in * lanes, bias_gradient)
    multiply(gradients, Matrix(inputs, 1, pitch), Matrix(deltas, net.pitch, lanes), fan_in, rows, width, False, False)


@compiled
def _pass_deltas_down(net: Shape, layer: int, rows: int) -> None:
    lanes, fan_in, width = lanes_of(net.block), net.widths[layer], net.widths[layer + 1]
    deltas = Matrix(advance(net.deltas, layer * net.plane), net.pitch, 1)
    for first in range(0, fan_in, lanes):
        transpose_strip(net.transposed, _weights(net, layer, first * lanes), min(lanes, fan_in - first), width)
        below = Matrix(advance(net.deltas, (layer - 1) * net.plane + first), net.pitch, lanes)
        multiply(below, deltas, Matrix(net.transposed, lanes, lanes), rows, width, lanes, False, False)


@compiled
def train_epoch(
    memory: Memory,
    numbers: Float32Array,
    codes: Integers,
    visits: Array,
    noise: Integers,
    step: int,
    rate: float,
    dropout: float,
    series: Floats,
) -> int:
    """Train on `visits` in their order, from Adam step `step`, and return the next step.

    `noise` holds one dropout seed for each batch.
    """
    net, table, batch = _shape(memory), pointer(series), len(memory.numbers)
    for first in range(0, visits.size, batch):
        rows = min(batch, visits.size - first)
        shifts = _gather_batch(net, pointer(numbers), pointer(codes), visits, first, rows)
        catch_up(net.levels, rows * net.levels.variables + shifts, step, rate, table)
        _forward(net, rows, shifts, dropout, noise[first // batch])
        _backward_output(net, visits, first, rows)
        for layer in range(net.depth - 1, -1, -1):
            _backward_layer(net, layer, rows, dropout)
            if layer:
                _pass_deltas_down(net, layer, rows)
        add_gradients(net.levels, net.deltas, net.pitch, rows, shifts)
        take_step(net.block, net.size, step, rate, table)
        step += 1
        if step % longest_wait(step) == 0 or first + batch >= visits.size:
            catch_up_all(net.levels, step, rate, table)
    return step


@compiled
def predict(memory: Memory, numbers: Float32Array, codes: Integers, rows: Integers) -> Floats:
    net, batch = _shape(memory), len(memory.numbers)
    scores = np.empty(rows.size)
    for first in range(0, rows.size, batch):
        count = min(batch, rows.size - first)
        for slot in range(count):
            _gather(net, slot, pointer(numbers), pointer(codes), rows[first + slot])
        _forward(net, count, 0, 0.0, 0)
        for slot in range(count):
            scores[first + slot] = 1 / (1 + np.exp(-np.float64(net.logits[slot])))
    return scores


@compiled
def shuffle(visits: Array, draws: Floats, shuffled: Array) -> None:
    """Fisher-Yates, inside out, from one uniform draw per visit."""
    for position in range(visits.size):
        other = int(draws[position] * (position + 1))
        shuffled[position] = shuffled[other]
        shuffled[other] = visits[position]
