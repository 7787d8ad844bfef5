"""The MLP's forward pass, backward pass and update, fused into one compiled loop over an epoch.

Every matrix is in tiles, with a row for each row of the batch or each input of the layer. A product needs its left
factor transposed, so a layer's values and deltas are stored both ways.
"""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers
from equiprog.kernels import simd
from equiprog.kernels.adam import GRADIENT, longest_deferral, take_step
from equiprog.kernels.compiler import compiled, compiled_once
from equiprog.kernels.simd import Pointer, advance, few, load, multiply_add, pointer, store, zeros_for
from equiprog.kernels.tiles import (
    BLOCK_COLUMNS,
    QUAD,
    TILE,
    Panels,
    as_column,
    as_quads,
    as_row,
    as_tiles,
    column_sums,
    multiply,
    row_sums,
    store_both_ways,
    tile_at,
    tiles_for,
    transpose,
)
from equiprog.models.mlp.batches import Batch, gather_numbers, prefetch_batches, take_samples
from equiprog.models.mlp.levels import Levels, add_gradients, add_weights, catch_up, want_all_levels, want_levels

# What is known of each layer, the output included: its sizes, and where its parts lie in the state.
FAN_IN, WIDTH, WEIGHTS, PITCH, BIASES, INPUTS, LAYER_FIELDS = range(7)


class MLPBuffers(NamedTuple):
    """A network's state and scratch space."""

    state: Float32Array  # Adam's, of all weights but the levels'
    layers: Integers  # layer × field. `INPUTS` is the first of its panels in `values`.
    values: Float32Array  # panels: the numbers, then each hidden layer's activations
    deltas: Float32Array  # panels: the loss's gradient at one layer
    transposed: Float32Array  # panels: the values or deltas that the next product reads
    transposed_weights: Float32Array  # panels: a block of one layer's inputs
    errors: Float32Array  # a tile for each four rows: their logits, and then those logits' gradient
    # As in `Batch`.
    rows: Integers
    shares: Float32Array
    outcomes: Float32Array
    weights: Float32Array
    # As in `Levels`.
    level_states: Float32Array
    wanted: Array
    next_step: Integers
    overdue: Integers
    factors: Float32Array


class MLPPointers(NamedTuple):
    """`MLPBuffers` as pointers and sizes."""

    state: Pointer
    size: int  # of each part of the state
    layers: Pointer
    depth: int  # the number of hidden layers
    values: Panels
    deltas: Panels
    transposed: Panels
    transposed_weights: Panels
    errors: Pointer


@compiled
def _panels(array: Float32Array) -> Panels:
    return Panels(as_tiles(pointer(array)), array.shape[1])


@compiled
def _pointers(buffers: MLPBuffers, numbers: Float32Array, codes: Integers) -> tuple[MLPPointers, Batch, Levels]:
    net = MLPPointers(
        as_tiles(pointer(buffers.state)),
        buffers.state.shape[1],
        pointer(buffers.layers),
        len(buffers.layers) - 1,
        _panels(buffers.values),
        _panels(buffers.deltas),
        _panels(buffers.transposed),
        _panels(buffers.transposed_weights),
        as_tiles(pointer(buffers.errors)),
    )
    batch = Batch(
        pointer(numbers),
        numbers.shape[1],
        pointer(codes),
        codes.shape[1],
        len(buffers.outcomes),
        pointer(buffers.rows),
        pointer(buffers.shares),
        as_quads(pointer(buffers.outcomes)),
        as_quads(pointer(buffers.weights)),
    )
    levels = Levels(
        as_tiles(pointer(buffers.level_states)),
        len(buffers.level_states),
        buffers.level_states.shape[1] - 2,
        pointer(buffers.wanted),
        pointer(buffers.next_step),
        pointer(buffers.overdue),
        as_tiles(pointer(buffers.factors)),
    )
    return net, batch, levels


@compiled
def _field(net: MLPPointers, layer: int, field: int) -> int:
    return int(net.layers[layer * LAYER_FIELDS + field])


@compiled
def _inputs(net: MLPPointers, layer: int) -> Panels:
    return Panels(tile_at(net.values, 0, _field(net, layer, INPUTS)), net.values.pitch)


@compiled
def _weights(net: MLPPointers, layer: int, offset: int) -> Panels:
    return Panels(advance(net.state, _field(net, layer, WEIGHTS) + offset), _field(net, layer, PITCH))


@compiled
def _quads(net: MLPPointers, layer: int, field: int) -> Pointer:
    return as_quads(advance(net.state, _field(net, layer, field)))


@compiled
def _activate(net: MLPPointers, layer: int, rows: int, dropout: float, seed: int) -> None:
    out, biases, width = _inputs(net, layer + 1), _quads(net, layer, BIASES), _field(net, layer, WIDTH)
    scale = 1 / (1 - dropout)
    for column in range(few(tiles_for(width))):
        bias = as_row(load(biases, column * QUAD))
        for row in range(tiles_for(rows)):
            tile = load(tile_at(out, row, column), 0) + bias
            tile = simd.where_above(tile, 0.0, tile * scale)
            if dropout > 0:
                tile = simd.apply_dropout(tile, seed + (row * width + column) * QUAD, width, dropout)
            store_both_ways(out, net.transposed, row, column, tile)


@compiled_once
def _forward(
    net: MLPPointers, batch: Batch, levels: Levels, rows: int, sources: int, dropout: float, seed: int
) -> None:
    gather_numbers(batch, rows, sources, _inputs(net, 0), net.transposed)
    for layer in range(few(net.depth)):
        out, fan_in, width = _inputs(net, layer + 1), _field(net, layer, FAN_IN), _field(net, layer, WIDTH)
        multiply(out, net.transposed, _weights(net, layer, 0), fan_in, tiles_for(rows), tiles_for(width))
        if layer == 0 and batch.variables:
            for source in range(sources):
                add_weights(levels, batch, rows, source, out)
        _activate(net, layer, rows, dropout, seed)
        seed += rows * width
    hidden, weights, bias = _inputs(net, net.depth), _quads(net, net.depth, WEIGHTS), _quads(net, net.depth, BIASES)[0]
    for row in range(tiles_for(rows)):
        sums = zeros_for(net.state)
        for column in range(tiles_for(_field(net, net.depth, FAN_IN))):
            sums = multiply_add(load(tile_at(hidden, row, column), 0), as_row(load(weights, column * QUAD)), sums)
        store(net.errors, row * TILE, row_sums(sums) + bias)


@compiled
def _backward_output(net: MLPPointers, batch: Batch, rows: int) -> None:
    """From the logits to the last hidden layer's activations."""
    hidden, weights = _inputs(net, net.depth), _quads(net, net.depth, WEIGHTS)
    gradient, gradients = zeros_for(net.state), GRADIENT * net.size
    for row in range(few(tiles_for(rows))):
        risks, outcomes = simd.sigmoid(load(net.errors, row * TILE)), as_column(load(batch.outcomes, row * QUAD))
        errors = (risks - outcomes) * as_column(load(batch.weights, row * QUAD))
        store(net.errors, row * TILE, errors)
        gradient = gradient + errors
    store(_quads(net, net.depth, BIASES), gradients, column_sums(gradient))
    for column in range(tiles_for(_field(net, net.depth, FAN_IN))):
        weight, gradient = as_row(load(weights, column * QUAD)), zeros_for(net.state)
        for row in range(tiles_for(rows)):
            errors = load(net.errors, row * TILE)
            gradient = multiply_add(errors, load(tile_at(hidden, row, column), 0), gradient)
            store(tile_at(net.deltas, row, column), 0, errors * weight)
        store(weights, gradients + column * QUAD, column_sums(gradient))


@compiled
def _backward_layer(net: MLPPointers, layer: int, rows: int, dropout: float) -> None:
    """From its activations to its weights."""
    activations, biases, scale = _inputs(net, layer + 1), _quads(net, layer, BIASES), 1 / (1 - dropout)
    inputs, columns = tiles_for(_field(net, layer, FAN_IN)), tiles_for(_field(net, layer, WIDTH))
    for column in range(few(columns)):
        gradient = zeros_for(net.state)
        for row in range(tiles_for(rows)):
            # A unit that ReLU or dropout zeroed has activation zero, so no mask is kept.
            delta = load(tile_at(net.deltas, row, column), 0) * scale
            delta = simd.where_above(load(tile_at(activations, row, column), 0), 0.0, delta)
            store_both_ways(net.deltas, net.transposed, row, column, delta)
            gradient = gradient + delta
        store(biases, GRADIENT * net.size + column * QUAD, column_sums(gradient))
    multiply(_weights(net, layer, GRADIENT * net.size), _inputs(net, layer), net.deltas, rows, inputs, columns)


@compiled
def _backward_inputs(net: MLPPointers, layer: int, rows: int) -> None:
    """A block of inputs at a time, so that their transposed weights stay in the cache."""
    inputs, width = tiles_for(_field(net, layer, FAN_IN)), _field(net, layer, WIDTH)
    for first in range(0, few(inputs), BLOCK_COLUMNS):
        count, below = min(BLOCK_COLUMNS, inputs - first), Panels(tile_at(net.deltas, 0, first), net.deltas.pitch)
        transpose(net.transposed_weights, _weights(net, layer, first * TILE), count, tiles_for(width))
        multiply(below, net.transposed, net.transposed_weights, width, tiles_for(rows), count)


@compiled
def train_epoch(
    buffers: MLPBuffers,
    numbers: Float32Array,
    codes: Integers,
    samples: Array,
    order: Integers,
    size: int,
    seeds: Integers,
    step: int,
    rate: float,
    dropout: float,
    decay_table: Float32Array,
) -> int:
    """Train on `samples` in this `order` and in batches of this `size`, from Adam step `step`. Return the next step.

    `seeds` holds one dropout seed for each batch.
    """
    (net, batch, levels), table = _pointers(buffers, numbers, codes), pointer(decay_table)
    for number in range(few(seeds.size)):
        remaining = order.size - number * size
        rows = min(size, remaining)
        ahead = advance(pointer(order), number * size)
        sources = take_samples(batch, samples, ahead, rows)
        for source in range(sources):
            want_levels(levels, batch, rows, source)
        prefetch_batches(batch, samples, advance(ahead, size), size, remaining - size)
        catch_up(levels, step, rate, table)
        _forward(net, batch, levels, rows, sources, dropout, seeds[number])
        _backward_output(net, batch, rows)
        for layer in range(net.depth - 1, -1, -1):
            _backward_layer(net, layer, rows, dropout)
            if layer:
                _backward_inputs(net, layer, rows)
        for source in range(sources if batch.variables else 0):
            add_gradients(levels, batch, rows, source, net.deltas)
        take_step(net.state, net.size, step, rate, table)
        step += 1
        if step & (longest_deferral(step) - 1) == 0 or remaining == rows:
            want_all_levels(levels)
            catch_up(levels, step, rate, table)
    return step


@compiled
def logits(buffers: MLPBuffers, numbers: Float32Array, codes: Integers, rows: Integers) -> Floats:
    net, batch, levels = _pointers(buffers, numbers, codes)
    result = np.empty(rows.size)
    for first in range(0, few(rows.size), batch.slots):
        count = min(batch.slots, rows.size - first)
        for slot in range(count):
            batch.rows[slot], batch.shares[slot] = rows[first + slot], 1
        # For plain literals, Numba would compile the function once more.
        _forward(net, batch, levels, count, np.int64(1), 0.0, np.int64(0))  # type: ignore[arg-type]
        for slot in range(count):
            result[first + slot] = net.errors[slot * QUAD]
    return result
