"""The MLP's forward pass, backward pass and update, fused into one compiled loop over an epoch."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Singles, compiled
from equiprog.models.adam import CELL, GRADIENT, apply_steps, longest_wait
from equiprog.models.products import multiply, strips_of
from equiprog.models.strips import (
    CACHE_LINE,
    LANES,
    Pointer,
    Strip,
    advance,
    load,
    multiply_add,
    pointer,
    prefetch,
    splat,
    store,
    total,
    uniform,
    where_above,
)

# One pass of one training row through the network. A synthetic row stands `share` of the way from `row` to `partner`.
VISIT = np.dtype([("row", "i4"), ("outcome", "f4"), ("weight", "f4"), ("partner", "i4"), ("share", "f4")])


class Memory(NamedTuple):
    """A network's state and scratch space. Layer 0 is the numbers; layers 1 and up are hidden."""

    cells: Singles  # each hidden layer (by strip: a cell per input, then the bias), the output, the levels
    widths: Integers  # by layer
    starts: Integers  # the first cell of each hidden layer, of the output, and of the levels
    activations: Singles  # hidden layer × batch row × unit
    deltas: Singles  # likewise, the loss's gradient
    numbers: Singles  # batch row × number
    codes: Integers  # batch row × categorical variable, then the level that each shift moves toward
    # A synthetic row is its first row, with a shift toward the partner's level wherever the two differ.
    shifts: Integers  # (batch row, level left) pairs
    shares: Singles  # by batch row
    logits: Singles  # by batch row
    transposed: Singles  # one strip of a layer's transposed weights
    waiting_since: Integers  # by level, the first Adam step that it has not taken
    behind: Integers  # (level, step) pairs of one batch


class Shape(NamedTuple):
    """`Memory` as pointers and sizes."""

    cells: Pointer
    widths: Pointer
    starts: Pointer
    activations: Pointer
    deltas: Pointer
    numbers: Pointer
    codes: Pointer
    shifts: Pointer
    shares: Pointer
    logits: Pointer
    transposed: Pointer
    depth: int
    plane: int
    pitch: int
    variables: int


@compiled
def _shape(memory: Memory) -> Shape:
    depth, batch, pitch = memory.activations.shape
    return Shape(
        pointer(memory.cells),
        pointer(memory.widths),
        pointer(memory.starts),
        pointer(memory.activations),
        pointer(memory.deltas),
        pointer(memory.numbers),
        pointer(memory.codes),
        pointer(memory.shifts),
        pointer(memory.shares),
        pointer(memory.logits),
        pointer(memory.transposed),
        depth,
        batch * pitch,
        pitch,
        memory.codes.shape[1],
    )


@compiled
def _inputs(net: Shape, layer: int) -> tuple[Pointer, int]:
    if layer == 0:
        return net.numbers, net.widths[0]
    return advance(net.activations, (layer - 1) * net.plane), net.pitch


@compiled
def _gather(net: Shape, slot: int, numbers: Pointer, codes: Pointer, row: int) -> None:
    count, variables = net.widths[0], net.variables
    for column in range(count):
        net.numbers[slot * count + column] = numbers[row * count + column]
    for variable in range(variables):
        net.codes[slot * variables + variable] = codes[row * variables + variable]


@compiled
def _blend(net: Shape, slot: int, rows: int, shifts: int, numbers: Pointer, codes: Pointer, partner: int) -> int:
    """Move a gathered row toward its partner, and return the batch's new count of shifts."""
    count, variables = net.widths[0], net.variables
    for column in range(count):
        own = net.numbers[slot * count + column]
        net.numbers[slot * count + column] = own + net.shares[slot] * (numbers[partner * count + column] - own)
    for variable in range(variables):
        left, reached = net.codes[slot * variables + variable], codes[partner * variables + variable]
        net.shifts[2 * shifts], net.shifts[2 * shifts + 1] = slot, left
        net.codes[rows * variables + shifts] = reached
        shifts += left != reached
    return shifts


@compiled
def _shift(net: Shape, rows: int, shift: int) -> tuple[int, int, int, Strip]:
    """Where its row's units lie, where the levels left and reached lie, and how far it goes."""
    slot, step = net.shifts[2 * shift], strips_of(net.widths[1]) * CELL
    left, reached = net.shifts[2 * shift + 1], net.codes[rows * net.variables + shift]
    return slot * net.pitch, left * step, reached * step, splat(net.shares[slot])


@compiled
def _forward(net: Shape, rows: int, shifts: int, dropout: float, noise: int) -> None:
    zero, scale = splat(0.0), splat(1 / (1 - dropout))
    for layer in range(net.depth):
        fan_in, width = net.widths[layer], net.widths[layer + 1]
        inputs, pitch = _inputs(net, layer)
        for strip in range(strips_of(width)):
            weights = advance(net.cells, (net.starts[layer] + strip * (fan_in + 1)) * CELL)
            out = advance(net.activations, layer * net.plane + strip * LANES)
            multiply(out, net.pitch, rows, inputs, pitch, 1, fan_in, weights, CELL, load(weights, fan_in * CELL))
            levels, level_step = (
                advance(net.cells, (net.starts[net.depth + 1] + strip) * CELL),
                strips_of(width) * CELL,
            )
            variables = net.variables if layer == 0 else 0
            for shift in range(shifts if layer == 0 else 0):
                units, left, reached, share = _shift(net, rows, shift)
                store(out, units, multiply_add(share, load(levels, reached) - load(levels, left), load(out, units)))
            for row in range(rows):
                value = load(out, row * net.pitch)
                for variable in range(variables):
                    value = value + load(levels, net.codes[row * variables + variable] * level_step)
                value = where_above(value, zero, value)
                if dropout > 0:
                    draws = uniform(noise + row * width + strip * LANES)
                    value = where_above(draws, splat(dropout), value * scale)
                store(out, row * net.pitch, value)
        noise += rows * width
    hidden, pitch = _inputs(net, net.depth)
    output, strips = advance(net.cells, net.starts[net.depth] * CELL), strips_of(net.widths[net.depth])
    for row in range(rows):
        products = zero
        for strip in range(strips):
            products = multiply_add(load(hidden, row * pitch + strip * LANES), load(output, strip * CELL), products)
        net.logits[row] = total(products) + output[strips * CELL]


@compiled
def _backward_output(net: Shape, rows: int) -> None:
    """From the loss's gradient at the logits, which has replaced them, to the last hidden layer."""
    hidden, pitch = _inputs(net, net.depth)
    output, strips = advance(net.cells, net.starts[net.depth] * CELL), strips_of(net.widths[net.depth])
    deltas = advance(net.deltas, (net.depth - 1) * net.plane)
    for strip in range(strips):
        weights, gradient = load(output, strip * CELL), splat(0.0)
        for row in range(rows):
            error, at = splat(net.logits[row]), row * pitch + strip * LANES
            gradient = multiply_add(error, load(hidden, at), gradient)
            store(deltas, at, error * weights)
        store(output, strip * CELL + GRADIENT, gradient)
    bias_gradient = np.float32(0)
    for row in range(rows):
        bias_gradient += net.logits[row]
    output[strips * CELL + GRADIENT] = bias_gradient


@compiled
def _backward_layer(net: Shape, layer: int, rows: int, shifts: int, dropout: float) -> None:
    zero, scale = splat(0.0), splat(1 / (1 - dropout))
    fan_in, width = net.widths[layer], net.widths[layer + 1]
    inputs, pitch = _inputs(net, layer)
    variables = net.variables if layer == 0 else 0
    for strip in range(strips_of(width)):
        deltas = advance(net.deltas, layer * net.plane + strip * LANES)
        activations = advance(net.activations, layer * net.plane + strip * LANES)
        levels = advance(net.cells, (net.starts[net.depth + 1] + strip) * CELL + GRADIENT)
        level_step, bias_gradient = strips_of(width) * CELL, zero
        for row in range(rows):
            # A unit that ReLU or dropout silenced has activation zero, so no mask is kept.
            delta = where_above(load(activations, row * net.pitch), zero, load(deltas, row * net.pitch) * scale)
            store(deltas, row * net.pitch, delta)
            bias_gradient = bias_gradient + delta
            for variable in range(variables):
                at = net.codes[row * variables + variable] * level_step
                store(levels, at, load(levels, at) + delta)
        for shift in range(shifts if layer == 0 else 0):
            units, left, reached, share = _shift(net, rows, shift)
            moved = share * load(deltas, units)
            store(levels, left, load(levels, left) - moved)
            store(levels, reached, load(levels, reached) + moved)
        gradients = advance(net.cells, (net.starts[layer] + strip * (fan_in + 1)) * CELL + GRADIENT)
        multiply(gradients, CELL, fan_in, inputs, 1, pitch, rows, deltas, net.pitch, zero)
        store(gradients, fan_in * CELL, bias_gradient)


@compiled
def _pass_deltas_down(net: Shape, layer: int, rows: int) -> None:
    fan_in, width = net.widths[layer], net.widths[layer + 1]
    deltas = advance(net.deltas, layer * net.plane)
    for first in range(0, fan_in, LANES):
        for unit in range(width):
            store(net.transposed, unit * LANES, splat(0.0))
            cell = net.starts[layer] + unit // LANES * (fan_in + 1) + first
            weights = advance(net.cells, cell * CELL + unit % LANES)
            for lane in range(min(LANES, fan_in - first)):
                net.transposed[unit * LANES + lane] = weights[lane * CELL]
        below = advance(net.deltas, (layer - 1) * net.plane + first)
        multiply(below, net.pitch, rows, deltas, net.pitch, 1, width, net.transposed, LANES, splat(0.0))


@compiled
def _catch_up(
    net: Shape,
    levels: Pointer,
    count: int,
    waiting_since: Pointer,
    behind: Pointer,
    step: int,
    rate: float,
    table: Pointer,
) -> None:
    """Give these levels the Adam steps before `step` that they have not taken."""
    found = 0
    for position in range(count):
        # No branch here: whether a level has come up already is a coin toss.
        level = levels[position]
        since = waiting_since[level]
        behind[2 * found], behind[2 * found + 1] = level, since
        found += since != step
        waiting_since[level] = step
    strips = strips_of(net.widths[1])
    for position in range(found):
        cells = advance(net.cells, (net.starts[net.depth + 1] + behind[2 * position] * strips) * CELL)
        apply_steps(cells, strips, behind[2 * position + 1], step, rate, table)


@compiled
def _prefetch_row(address: int, size: int, row: int) -> None:
    for byte in range(0, min(size, 4 * CACHE_LINE) + CACHE_LINE - 1, CACHE_LINE):
        prefetch(address + row * size + byte)


@compiled
def train_epoch(
    memory: Memory,
    numbers: Singles,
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
    net, table, batch = _shape(memory), pointer(series), memory.logits.size
    waiting_since, behind, unseen = pointer(memory.waiting_since), pointer(memory.behind), memory.waiting_since.size - 1
    for first in range(0, visits.size, batch):
        rows, shifts = min(batch, visits.size - first), 0
        for slot in range(rows):
            visit, coming = visits[first + slot], visits[min(first + slot + batch, visits.size - 1)]
            _gather(net, slot, pointer(numbers), pointer(codes), visit["row"])
            if visit["share"]:
                net.shares[slot] = visit["share"]
                shifts = _blend(net, slot, rows, shifts, pointer(numbers), pointer(codes), visit["partner"])
            _prefetch_row(numbers.ctypes.data, numbers.strides[0], coming["row"])
            _prefetch_row(codes.ctypes.data, codes.strides[0], coming["row"])
        # The unseen level is never behind, so it takes no step and stays zero.
        waiting_since[unseen] = step
        _catch_up(net, net.codes, rows * net.variables + shifts, waiting_since, behind, step, rate, table)
        _forward(net, rows, shifts, dropout, noise[first // batch])
        for slot in range(rows):
            visit = visits[first + slot]
            score = np.float32(1) / (np.float32(1) + np.exp(-net.logits[slot]))
            net.logits[slot] = (score - visit["outcome"]) * visit["weight"] / np.float32(rows)
        _backward_output(net, rows)
        for layer in range(net.depth - 1, -1, -1):
            _backward_layer(net, layer, rows, shifts, dropout)
            if layer:
                _pass_deltas_down(net, layer, rows)
        apply_steps(net.cells, net.starts[net.depth + 1], step, step + 1, rate, table)
        step += 1
        if step % longest_wait(step) == 0 or first + batch >= visits.size:
            for level in range(unseen):
                net.codes[0] = level
                _catch_up(net, net.codes, 1, waiting_since, behind, step, rate, table)
    return step


@compiled
def predict(memory: Memory, numbers: Singles, codes: Integers, rows: Integers) -> Floats:
    net, batch = _shape(memory), memory.logits.size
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
