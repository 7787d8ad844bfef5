"""The LSTM's forward pass, backward pass and update, fused into one compiled loop over batches of stays."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.kernels.adam import GRADIENT, take_step
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import LANES, Pointer, advance, load, multiply_add, pointer, splat, store, thinned, total
from equiprog.models.lstm.layer import (
    OUTPUT,
    Layer,
    MicroBatch,
    backward,
    forward,
    part_directions,
    pass_down,
    transpose,
)

# A batch's gradient is summed over squads of this many stays, whose records fit the processor's cache.
MICRO_BATCH = 4
FAN_IN, INPUT_SPAN, WIDTH, SPAN, FORWARDS, PITCH, FIRST_WEIGHT, FIRST_TRANSPOSED, FIRST_RECORD = range(9)


class Memory(NamedTuple):
    """A network's state and scratch space. The output counts as a last layer, of no width."""

    layers: Integers  # layer × the names above
    block: Float32Array  # Adam's
    transposed: Float32Array
    records: Float32Array
    masks: Float32Array  # layer × stay of the squad × input: zero where dropped, else what makes up for that
    starts: Integers  # by hour
    places: Integers  # by record: its stay, its twin, its line
    lanes: Float32Array


@compiled
def _layer(memory: Memory, depth: int) -> Layer:
    own = advance(pointer(memory.layers), depth * memory.layers.shape[1])
    inputs = advance(pointer(memory.records), own[FIRST_RECORD])
    return Layer(
        own[FAN_IN],
        own[WIDTH],
        own[FORWARDS],
        own[SPAN],
        own[PITCH],
        advance(pointer(memory.block), own[FIRST_WEIGHT]),
        advance(pointer(memory.block), own[FIRST_WEIGHT] + GRADIENT * memory.block.shape[1]),
        (own[WIDTH] + own[FAN_IN] + 1) * LANES,
        advance(pointer(memory.transposed), own[FIRST_TRANSPOSED]),
        inputs,
        advance(inputs, own[INPUT_SPAN]),
        pointer(memory.lanes),
    )


@compiled
def _squad(memory: Memory, hours: Pointer, count: int, first_line: int) -> tuple[MicroBatch, Pointer]:
    """Lay out these stays, whose hours must not rise from one to the next. Also return each record's line."""
    starts, slots, room = pointer(memory.starts), pointer(memory.places), memory.places.shape[1]
    twins, lines, staying = advance(slots, room), advance(slots, 2 * room), count
    for hour in range(hours[0]):
        while hours[staying - 1] <= hour:
            staying -= 1
        starts[hour + 1] = starts[hour] + staying
    for slot in range(count):
        for hour in range(hours[slot]):
            record = starts[hour] + slot
            slots[record], twins[record], lines[record] = slot, starts[hours[slot] - 1 - hour] + slot, first_line + hour
        first_line += hours[slot]
    return MicroBatch(hours[0], starts[hours[0]], starts, slots, twins), lines


@compiled
def _mask(memory: Memory, depth: int, slot: int) -> Pointer:
    return advance(pointer(memory.masks), (depth * MICRO_BATCH + slot) * memory.masks.shape[2])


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
def _forward(
    memory: Memory, squad: MicroBatch, lines: Float32Array, line_of: Pointer, dropout: float, noise: int
) -> None:
    for at in range(0, memory.masks.size, LANES):
        kept = splat(1 / (1 - dropout))
        store(pointer(memory.masks), at, thinned(kept, noise + at, dropout) if dropout else kept)
    source, pitch, width = pointer(lines), lines.shape[1], lines.shape[1]
    for depth in range(len(memory.layers)):
        layer = _layer(memory, depth)
        for record in range(squad.records):
            values = advance(source, (record if depth else line_of[record]) * pitch)
            mask = _mask(memory, depth, squad.slots[record])
            _copy_masked(advance(layer.inputs, record * layer.pitch), values, mask, width)
        if layer.width:
            forward(layer, squad)
        source, pitch, width = advance(layer.parts, OUTPUT * layer.span), layer.pitch, layer.span


@compiled
def _score(output: Layer, record: int) -> float:
    products, bias = splat(0.0), 0
    for unit in range(0, output.fan_in, LANES):
        products = multiply_add(load(output.inputs, record * output.pitch + unit), load(output.weights, unit), products)
        bias = unit + LANES
    return float(1 / (1 + np.exp(-np.float64(total(products) + output.weights[bias]))))


@compiled
def _backward_output(output: Layer, record: int, error: float) -> None:
    inputs, bias = advance(output.inputs, record * output.pitch), 0
    for unit in range(0, output.fan_in, LANES):
        store(output.gradients, unit, multiply_add(error, load(inputs, unit), load(output.gradients, unit)))
        store(inputs, unit, error * load(output.weights, unit))
        bias = unit + LANES
    output.gradients[bias] += error


@compiled
def _backward(memory: Memory, squad: MicroBatch) -> None:
    """From the gradient that has replaced the output's inputs."""
    for depth in range(len(memory.layers) - 2, -1, -1):
        layer, above = _layer(memory, depth), _layer(memory, depth + 1)
        for record in range(squad.records):
            outputs = advance(layer.parts, record * layer.pitch + OUTPUT * layer.span)
            mask = _mask(memory, depth + 1, squad.slots[record])
            _copy_masked(outputs, advance(above.inputs, record * above.pitch), mask, layer.span)
        backward(layer, squad)
        if depth:
            pass_down(layer, squad)


@compiled
def run(
    memory: Memory,
    lines: Float32Array,
    hours: Integers,
    weights: Floats,
    values: Floats,
    batch: int,
    step: int,
    rate: float,
    dropout: float,
    noise: int,
    series: Floats,
) -> int:
    """Read stays that lie end to end in `lines`, the longest of each batch first, and return the next Adam step.

    `weights` and `values` are by line, and only lines with a weight count. From a `step` of 1 or more, each batch
    is trained on, with `values` for outcomes. At step 0 nothing is learnt, and the scores are written to `values`.
    One function does both, so that the forward pass is compiled once.
    """
    layers, line = len(memory.layers) - 1, 0
    output = _layer(memory, layers)
    for start in range(0, hours.size, batch):
        end = min(start + batch, hours.size)
        for depth in range(layers if step else 0):
            transpose(_layer(memory, depth), depth > 0)
        for first in range(start, end, MICRO_BATCH):
            squad, line_of = _squad(memory, advance(pointer(hours), first), min(MICRO_BATCH, end - first), line)
            _forward(memory, squad, lines, line_of, dropout, noise + first * memory.masks.size)
            for record in range(squad.records):
                own = line_of[record]
                score = _score(output, record) if weights[own] else 0.0
                if step:
                    _backward_output(output, record, (score - values[own]) * weights[own] / (end - start))
                else:
                    values[own] = score
            if step:
                _backward(memory, squad)
            line += squad.records
        if step:
            for depth in range(layers):
                part_directions(_layer(memory, depth))
            take_step(pointer(memory.block), memory.block.shape[1], step, rate, pointer(series))
            step += 1
    return step
