"""The LSTM's forward pass, backward pass and update, fused into one compiled loop over batches of stays."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.kernels import simd
from equiprog.kernels.adam import GRADIENT, take_step
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import LANES, Pointer, advance, load, multiply_add, pointer, store
from equiprog.models.lstm import layer as lstm
from equiprog.models.lstm.layer import HIDDEN, LSTMLayer, MicroBatch

# A batch's gradient is summed over micro-batches of this many stays, whose records fit the processor's cache.
MICRO_BATCH = 4
FAN_IN, INPUT_SPAN, WIDTH, SPAN, FORWARDS, PITCH, FIRST_WEIGHT, FIRST_TRANSPOSED, FIRST_RECORD = range(9)


class LSTMBuffers(NamedTuple):
    """A network's state and scratch space. The output counts as a last layer, of no width."""

    layers: Integers  # layer × the names above
    state: Float32Array  # Adam's
    transposed: Float32Array
    records: Float32Array
    masks: Float32Array  # layer × stay of the micro-batch × input: zero where dropped, else 1 / (1 - dropout)
    starts: Integers  # by hour
    places: Integers  # by record: its stay, its mirror, and its time step in the inputs
    lanes: Float32Array


@compiled
def _layer(buffers: LSTMBuffers, depth: int) -> LSTMLayer:
    entry = advance(pointer(buffers.layers), depth * buffers.layers.shape[1])
    inputs = advance(pointer(buffers.records), entry[FIRST_RECORD])
    return LSTMLayer(
        entry[FAN_IN],
        entry[WIDTH],
        entry[FORWARDS],
        entry[SPAN],
        entry[PITCH],
        advance(pointer(buffers.state), entry[FIRST_WEIGHT]),
        advance(pointer(buffers.state), entry[FIRST_WEIGHT] + GRADIENT * buffers.state.shape[1]),
        (entry[WIDTH] + entry[FAN_IN] + 1) * LANES,
        advance(pointer(buffers.transposed), entry[FIRST_TRANSPOSED]),
        inputs,
        advance(inputs, entry[INPUT_SPAN]),
        pointer(buffers.lanes),
    )


@compiled
def _micro_batch(buffers: LSTMBuffers, hours: Pointer, count: int, offset: int) -> tuple[MicroBatch, Pointer]:
    """Lay out these stays, whose hours must not rise from one to the next. Also return each record's time step."""
    starts, slots, room = pointer(buffers.starts), pointer(buffers.places), buffers.places.shape[1]
    mirrored, sources, staying = advance(slots, room), advance(slots, 2 * room), count
    for hour in range(hours[0]):
        while hours[staying - 1] <= hour:
            staying -= 1
        starts[hour + 1] = starts[hour] + staying
    for slot in range(count):
        for hour in range(hours[slot]):
            record = starts[hour] + slot
            slots[record], sources[record] = slot, offset + hour
            mirrored[record] = starts[hours[slot] - 1 - hour] + slot
        offset += hours[slot]
    return MicroBatch(hours[0], starts[hours[0]], starts, slots, mirrored), sources


@compiled
def _mask(buffers: LSTMBuffers, depth: int, slot: int) -> Pointer:
    return advance(pointer(buffers.masks), (depth * MICRO_BATCH + slot) * buffers.masks.shape[2])


@compiled
def _copy_masked(out: Pointer, values: Pointer, mask: Pointer, count: int) -> None:
    whole = count - count % LANES
    for at in range(0, whole, LANES):
        store(out, at, load(values, at) * load(mask, at))
    if whole and whole < count:
        store(out, count - LANES, load(values, count - LANES) * load(mask, count - LANES))
    for at in range(0 if whole else count):
        out[at] = values[at] * mask[at]


@compiled
def _draw_masks(buffers: LSTMBuffers, stays: int, dropout: float, counter: int) -> int:
    """Return the next counter. It counts by stay, layer and input, and not the padding, which varies by processor."""
    kept = simd.splat(1 / (1 - dropout))
    for slot in range(stays):
        for depth in range(len(buffers.layers)):
            mask, fan_in = _mask(buffers, depth, slot), buffers.layers[depth, FAN_IN]
            for at in range(0, fan_in, LANES):
                store(mask, at, simd.apply_dropout(kept, counter + at, 4, dropout) if dropout else kept)
            counter += fan_in
    return counter


@compiled
def _forward(buffers: LSTMBuffers, micro_batch: MicroBatch, time_steps: Float32Array, sources: Pointer) -> None:
    source, pitch, width = pointer(time_steps), time_steps.shape[1], time_steps.shape[1]
    for depth in range(len(buffers.layers)):
        layer = _layer(buffers, depth)
        for record in range(micro_batch.records):
            values = advance(source, (record if depth else sources[record]) * pitch)
            mask = _mask(buffers, depth, micro_batch.slots[record])
            _copy_masked(advance(layer.inputs, record * layer.pitch), values, mask, width)
        if layer.width:
            lstm.forward(layer, micro_batch)
        source, pitch, width = advance(layer.parts, HIDDEN * layer.span), layer.pitch, layer.span


@compiled
def _score(output: LSTMLayer, record: int) -> float:
    products, bias = simd.splat(0.0), 0
    for unit in range(0, output.fan_in, LANES):
        products = multiply_add(load(output.inputs, record * output.pitch + unit), load(output.weights, unit), products)
        bias = unit + LANES
    return float(1 / (1 + np.exp(-np.float64(simd.total(products) + output.weights[bias]))))


@compiled
def _backward_output(output: LSTMLayer, record: int, error: float) -> None:
    inputs, bias = advance(output.inputs, record * output.pitch), 0
    for unit in range(0, output.fan_in, LANES):
        store(output.gradients, unit, multiply_add(error, load(inputs, unit), load(output.gradients, unit)))
        store(inputs, unit, error * load(output.weights, unit))
        bias = unit + LANES
    output.gradients[bias] += error


@compiled
def _backward(buffers: LSTMBuffers, micro_batch: MicroBatch) -> None:
    """From the gradient that has replaced the output's inputs."""
    for depth in range(len(buffers.layers) - 2, -1, -1):
        layer, above = _layer(buffers, depth), _layer(buffers, depth + 1)
        for record in range(micro_batch.records):
            outputs = advance(layer.parts, record * layer.pitch + HIDDEN * layer.span)
            mask = _mask(buffers, depth + 1, micro_batch.slots[record])
            _copy_masked(outputs, advance(above.inputs, record * above.pitch), mask, layer.span)
        lstm.backward(layer, micro_batch)
        if depth:
            lstm.input_gradient(layer, micro_batch)


@compiled
def run(
    buffers: LSTMBuffers,
    time_steps: Float32Array,
    hours: Integers,
    weights: Floats,
    values: Floats,
    batch: int,
    step: int,
    rate: float,
    dropout: float,
    seed: int,
    decay_table: Float32Array,
) -> int:
    """Read stays that lie end to end in `time_steps`, the longest of each batch first, and return the next Adam step.

    `weights` and `values` are by time step, and only those with a weight count. From a `step` of 1 or more, each batch
    is trained on, with `values` for outcomes. At step 0 nothing is learnt, and the scores are written to `values`.
    One function does both, so that the forward pass is compiled once.
    """
    layers, offset = len(buffers.layers) - 1, 0
    output = _layer(buffers, layers)
    for start in range(0, hours.size, batch):
        end = min(start + batch, hours.size)
        for depth in range(layers if step else 0):
            lstm.transpose(_layer(buffers, depth), depth > 0)
        for first in range(start, end, MICRO_BATCH):
            stays = min(MICRO_BATCH, end - first)
            micro_batch, sources = _micro_batch(buffers, advance(pointer(hours), first), stays, offset)
            seed = _draw_masks(buffers, stays, dropout, seed)
            _forward(buffers, micro_batch, time_steps, sources)
            for record in range(micro_batch.records):
                source = sources[record]
                score = _score(output, record) if weights[source] else 0.0
                if step:
                    _backward_output(output, record, (score - values[source]) * weights[source] / (end - start))
                else:
                    values[source] = score
            if step:
                _backward(buffers, micro_batch)
            offset += micro_batch.records
        if step:
            for depth in range(layers):
                lstm.separate_directions(_layer(buffers, depth))
            take_step(pointer(buffers.state), buffers.state.shape[1], step, rate, pointer(decay_table))
            step += 1
    return step
