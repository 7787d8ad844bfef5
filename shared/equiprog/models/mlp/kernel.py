"""The MLP's forward pass, backward pass and update, fused into one compiled loop over an epoch."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.kernels import simd
from equiprog.kernels.adam import GRADIENT, longest_deferral, take_step
from equiprog.kernels.compiler import compiled
from equiprog.kernels.products import Matrix, multiply, transpose_rows
from equiprog.kernels.simd import Pointer, advance, lanes_of, load, multiply_add, pointer, store, with_lanes
from equiprog.models.mlp.levels import LevelWeights, add_gradients, add_shifts, add_weights, catch_up, catch_up_all


class MLPBuffers(NamedTuple):
    """A network's state and scratch space. Layer 0 is the numbers; layers 1 and up are hidden."""

    lanes: tuple[bool, ...]  # as long as a SIMD vector, so that Numba compiles for that width
    state: Float32Array  # Adam's, of each hidden layer (by vector: a row per input, then the bias) and of the output
    widths: Integers  # by layer
    starts: Integers  # in the state, of each hidden layer and of the output
    activations: Float32Array  # hidden layer × batch row × unit
    deltas: Float32Array  # likewise, the loss's gradient
    numbers: Float32Array  # batch row × number
    logits: Float32Array  # by batch row, padded to whole vectors
    transposed: Float32Array  # one vector's width of a layer's transposed weights
    # As in `LevelWeights`.
    level_states: Float32Array
    codes: Integers
    shifts: Integers
    shares: Float32Array
    next_step: Integers
    overdue: Integers


class MLPPointers(NamedTuple):
    """`MLPBuffers` as pointers and sizes."""

    state: Pointer
    widths: Pointer
    starts: Pointer
    activations: Pointer
    deltas: Pointer
    numbers: Pointer
    logits: Pointer
    transposed: Pointer
    levels: LevelWeights
    size: int  # of each part of the state
    depth: int
    plane: int
    pitch: int
    number_pitch: int


@compiled
def _pointers(buffers: MLPBuffers) -> MLPPointers:
    (depth, batch, pitch), lanes = buffers.activations.shape, buffers.lanes
    levels = LevelWeights(
        with_lanes(pointer(buffers.level_states), lanes),
        buffers.level_states.shape[2],
        len(buffers.level_states) - 1,
        buffers.codes.shape[1],
        pointer(buffers.codes),
        pointer(buffers.shifts),
        pointer(buffers.shares),
        pointer(buffers.next_step),
        pointer(buffers.overdue),
    )
    return MLPPointers(
        with_lanes(pointer(buffers.state), lanes),
        pointer(buffers.widths),
        pointer(buffers.starts),
        with_lanes(pointer(buffers.activations), lanes),
        with_lanes(pointer(buffers.deltas), lanes),
        with_lanes(pointer(buffers.numbers), lanes),
        with_lanes(pointer(buffers.logits), lanes),
        with_lanes(pointer(buffers.transposed), lanes),
        levels,
        buffers.state.shape[1],
        depth,
        batch * pitch,
        pitch,
        buffers.numbers.shape[1],
    )


@compiled
def _inputs(net: MLPPointers, layer: int) -> tuple[Pointer, int]:
    if layer == 0:
        return net.numbers, net.number_pitch
    return advance(net.activations, (layer - 1) * net.plane), net.pitch


@compiled
def _weights(net: MLPPointers, layer: int, offset: int) -> Matrix:
    lanes = lanes_of(net.state)
    return Matrix(advance(net.state, net.starts[layer] + offset), lanes, (net.widths[layer] + 1) * lanes)


@compiled
def _copy(out: Pointer, values: Pointer, count: int) -> None:
    for at in range(count):
        out[at] = values[at]


@compiled
def _gather(net: MLPPointers, slot: int, numbers: Pointer, codes: Pointer, row: int) -> None:
    count, variables = net.widths[0], net.levels.variables
    _copy(advance(net.numbers, slot * net.number_pitch), advance(numbers, row * count), count)
    _copy(advance(net.levels.codes, slot * variables), advance(codes, row * variables), variables)


@compiled
def _prefetch_row(start: Pointer, count: int, row: int) -> None:
    """Of four-byte values. The processor finds the rest of a long row by itself."""
    line = simd.CACHE_LINE // 4
    for at in range(0, min(count, 4 * line) + line - 1, line):
        simd.prefetch(advance(start, row * count + at))


@compiled
def _gather_batch(net: MLPPointers, numbers: Pointer, codes: Pointer, samples: Array, first: int, rows: int) -> int:
    """Return its count of shifts."""
    count, levels, shifts = net.widths[0], net.levels, 0
    for slot in range(rows):
        sample, upcoming = samples[first + slot], samples[min(first + slot + rows, samples.size - 1)]
        _gather(net, slot, numbers, codes, sample["row"])
        if sample["share"]:
            blended = advance(net.numbers, slot * net.number_pitch)
            partner = advance(numbers, sample["partner"] * count)
            levels.shares[slot] = share = sample["share"]
            for column in range(count):
                blended[column] += share * (partner[column] - blended[column])
            shifts = add_shifts(levels, slot, rows, shifts, advance(codes, sample["partner"] * levels.variables))
        _prefetch_row(numbers, count, upcoming["row"])
        _prefetch_row(codes, levels.variables, upcoming["row"])
    return shifts


@compiled
def _forward(net: MLPPointers, rows: int, shifts: int, dropout: float, seed: int) -> None:
    lanes, scale = lanes_of(net.state), 1 / (1 - dropout)
    for layer in range(net.depth):
        (inputs, pitch), fan_in, width = _inputs(net, layer), net.widths[layer], net.widths[layer + 1]
        out, weights = advance(net.activations, layer * net.plane), _weights(net, layer, 0)
        multiply(Matrix(out, net.pitch, lanes), Matrix(inputs, pitch, 1), weights, rows, fan_in, width, False, True)
        if layer == 0:
            add_weights(net.levels, out, net.pitch, rows, shifts)
        for unit in range(0, width, lanes):
            for row in range(rows):
                value = load(out, row * net.pitch + unit)
                # Without the sum, LLVM would store only the lanes that change, which is slow on AMD's processors.
                value = simd.where_above(value, 0.0, value + 0.0)
                if dropout > 0:
                    value = simd.apply_dropout(value * scale, seed + row * width + unit, dropout)
                store(out, row * net.pitch + unit, value)
        seed += rows * width
    (hidden, pitch), output = _inputs(net, net.depth), advance(net.state, net.starts[net.depth])
    for row in range(rows):
        products = simd.zeros_for(output)
        for unit in range(0, net.widths[net.depth], lanes):
            products = multiply_add(load(hidden, row * pitch + unit), load(output, unit), products)
        net.logits[row] = simd.total(products) + net.state[net.size - lanes]


@compiled
def _backward_output(net: MLPPointers, samples: Array, first: int, rows: int) -> None:
    """From the logits, which their gradient replaces, to the last hidden layer."""
    lanes, errors, bias_gradient = lanes_of(net.state), net.logits, np.float32(0)
    for row in range(0, rows, lanes):
        store(errors, row, simd.sigmoid(load(errors, row)))
    for row in range(rows):
        sample = samples[first + row]
        errors[row] = (errors[row] - sample["outcome"]) * sample["weight"] / np.float32(rows)
        bias_gradient += errors[row]
    net.state[GRADIENT * net.size + net.size - lanes] = bias_gradient
    (hidden, pitch), output = _inputs(net, net.depth), advance(net.state, net.starts[net.depth])
    deltas = advance(net.deltas, (net.depth - 1) * net.plane)
    for unit in range(0, net.widths[net.depth], lanes):
        weights, gradient = load(output, unit), simd.zeros_for(output)
        for row in range(rows):
            gradient = multiply_add(errors[row], load(hidden, row * pitch + unit), gradient)
            store(deltas, row * pitch + unit, errors[row] * weights)
        store(output, GRADIENT * net.size + unit, gradient)


@compiled
def _backward_layer(net: MLPPointers, layer: int, rows: int, dropout: float) -> None:
    lanes, scale, fan_in, width = lanes_of(net.state), 1 / (1 - dropout), net.widths[layer], net.widths[layer + 1]
    deltas, activations = advance(net.deltas, layer * net.plane), advance(net.activations, layer * net.plane)
    (inputs, pitch), gradients = _inputs(net, layer), _weights(net, layer, GRADIENT * net.size)
    for unit in range(0, width, lanes):
        bias_gradient = simd.zeros_for(deltas)
        for row in range(rows):
            at = row * net.pitch + unit
            # A unit that ReLU or dropout zeroed has activation zero, so no mask is kept.
            delta = simd.where_above(load(activations, at), 0.0, load(deltas, at) * scale)
            store(deltas, at, delta)
            bias_gradient = bias_gradient + delta
        store(gradients.start, unit * (fan_in + 1) + fan_in * lanes, bias_gradient)
    multiply(gradients, Matrix(inputs, 1, pitch), Matrix(deltas, net.pitch, lanes), fan_in, rows, width, False, False)


@compiled
def _input_gradient(net: MLPPointers, layer: int, rows: int) -> None:
    lanes, fan_in, width = lanes_of(net.state), net.widths[layer], net.widths[layer + 1]
    deltas = Matrix(advance(net.deltas, layer * net.plane), net.pitch, 1)
    for first in range(0, fan_in, lanes):
        transpose_rows(net.transposed, _weights(net, layer, first * lanes), min(lanes, fan_in - first), width)
        below = Matrix(advance(net.deltas, (layer - 1) * net.plane + first), net.pitch, lanes)
        multiply(below, deltas, Matrix(net.transposed, lanes, lanes), rows, width, lanes, False, False)


@compiled
def train_epoch(
    buffers: MLPBuffers,
    numbers: Float32Array,
    codes: Integers,
    samples: Array,
    seeds: Integers,
    step: int,
    rate: float,
    dropout: float,
    decay_table: Floats,
) -> int:
    """Train on `samples` in their order, from Adam step `step`, and return the next step.

    `seeds` holds one dropout seed for each batch.
    """
    net, table, batch = _pointers(buffers), pointer(decay_table), len(buffers.numbers)
    for first in range(0, samples.size, batch):
        rows = min(batch, samples.size - first)
        shifts = _gather_batch(net, pointer(numbers), pointer(codes), samples, first, rows)
        catch_up(net.levels, rows * net.levels.variables + shifts, step, rate, table)
        _forward(net, rows, shifts, dropout, seeds[first // batch])
        _backward_output(net, samples, first, rows)
        for layer in range(net.depth - 1, -1, -1):
            _backward_layer(net, layer, rows, dropout)
            if layer:
                _input_gradient(net, layer, rows)
        add_gradients(net.levels, net.deltas, net.pitch, rows, shifts)
        take_step(net.state, net.size, step, rate, table)
        step += 1
        if step % longest_deferral(step) == 0 or first + batch >= samples.size:
            catch_up_all(net.levels, step, rate, table)
    return step


@compiled
def predict(buffers: MLPBuffers, numbers: Float32Array, codes: Integers, rows: Integers) -> Floats:
    net, batch = _pointers(buffers), len(buffers.numbers)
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
def shuffle(samples: Array, draws: Floats, shuffled: Array) -> None:
    """Fisher-Yates, inside out, from one uniform draw per sample."""
    for position in range(samples.size):
        other = int(draws[position] * (position + 1))
        shuffled[position] = shuffled[other]
        shuffled[other] = samples[position]
