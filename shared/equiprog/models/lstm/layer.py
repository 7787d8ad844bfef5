"""One LSTM layer, forward and backward, over a micro-batch: a few stays that advance one time step (an hour) at a time.

Each hour of each stay has a record. Records lie hour by hour, and within an hour by stay, the longest first.
A bidirectional layer is one layer whose later half of units reads time reversed, and whose halves share no weight.
"""

from typing import NamedTuple

from equiprog.kernels import simd
from equiprog.kernels.compiler import compiled
from equiprog.kernels.products import Matrix, multiply, transpose_rows
from equiprog.kernels.simd import LANES, Pointer, Vector, advance, load, multiply_add, sigmoid, splat, store

GATES = 4  # input, forget, candidate and output, in torch's order
# A record's parts after its inputs, each as wide as the layer. The gates' gradients replace the gates.
# PREVIOUS is the hidden state of the hour before. HIDDEN, the hidden state, is replaced by its gradient too.
CELL, TANH_CELL, PREVIOUS, HIDDEN, PARTS = range(GATES, GATES + 5)
# Gradients vanish on their way back through time, and must not reach the slow denormal numbers.
NEGLIGIBLE_GRADIENT = 1e-18


class MicroBatch(NamedTuple):
    hours: int  # of its longest stay
    records: int
    starts: Pointer  # by hour: its first record
    slots: Pointer  # by record: its stay
    mirrored: Pointer  # by record: the one as far from its stay's end as it is from the start


class LSTMLayer(NamedTuple):
    fan_in: int
    width: int
    forwards: int  # how many of its units read forwards
    span: int  # the width, padded to whole SIMD vectors
    pitch: int  # from one record to the next
    weights: Pointer  # for each vector of each gate: a row per unit, a row per input, and the bias
    gradients: Pointer  # likewise
    stride: int  # from one vector's rows to the next
    transposed: Pointer  # the weights, as vectors of units and then of inputs, by gate column
    inputs: Pointer  # in the first record
    parts: Pointer  # likewise
    lanes: Pointer  # 0, 1, 2 and so on


@compiled
def _rows_from(layer: LSTMLayer, start: Pointer, row: int) -> Matrix:
    """Of the weights or the gradients."""
    return Matrix(advance(start, row * LANES), LANES, layer.stride)


@compiled
def _transposed_from(layer: LSTMLayer, unit: int) -> Matrix:
    columns = GATES * layer.span
    return Matrix(advance(layer.transposed, unit * columns), LANES, columns * LANES)


@compiled
def _tanh(values: Vector) -> Vector:
    return multiply_add(2.0, sigmoid(values + values), -1.0)


@compiled
def _flush_to_zero(values: Vector) -> Vector:
    return simd.where_above(simd.absolute(values), NEGLIGIBLE_GRADIENT, values)


@compiled
def _halves(layer: LSTMLayer, unit: int, forward: Vector, backward: Vector) -> Vector:
    """For the vector that starts at `unit`: `forward` in the lanes that read forwards, and `backward` in the rest."""
    places, border = load(layer.lanes, 0), layer.forwards - unit - 0.5
    return simd.where_above(border, places, forward) + simd.where_above(places, border, backward)


@compiled
def _reverse_time(layer: LSTMLayer, batch: MicroBatch, first_part: int, end_part: int) -> None:
    """Reverse time in these parts, for the units that read backwards."""
    for record in range(batch.records if layer.forwards < layer.width else 0):
        mirror = batch.mirrored[record]
        if record < mirror:
            early, late = advance(layer.parts, record * layer.pitch), advance(layer.parts, mirror * layer.pitch)
            for unit in range(0, layer.span, LANES):
                for at in range(first_part * layer.span + unit, end_part * layer.span, layer.span):
                    at_early, at_late = load(early, at), load(late, at)
                    store(early, at, _halves(layer, unit, at_early, at_late))
                    store(late, at, _halves(layer, unit, at_late, at_early))


@compiled
def forward(layer: LSTMLayer, batch: MicroBatch) -> None:
    span, pitch, zero = layer.span, layer.pitch, splat(0.0)
    gates, inputs = Matrix(layer.parts, pitch, LANES), Matrix(layer.inputs, pitch, 1)
    units, weights = _rows_from(layer, layer.weights, 0), _rows_from(layer, layer.weights, layer.width)
    multiply(gates, inputs, weights, batch.records, layer.fan_in, GATES * span, False, True)
    _reverse_time(layer, batch, 0, GATES)
    for hour in range(batch.hours):
        count = batch.starts[hour + 1] - batch.starts[hour]
        now = advance(layer.parts, batch.starts[hour] * pitch)
        before = advance(layer.parts, batch.starts[max(hour - 1, 0)] * pitch)
        outputs = advance(before, HIDDEN * span)
        if hour:
            gates = Matrix(now, pitch, LANES)
            multiply(gates, Matrix(outputs, pitch, 1), units, count, layer.width, GATES * span, True, False)
        for unit in range(0, span, LANES):
            for at in range(unit, count * pitch, pitch):
                input_gate, forget_gate = sigmoid(load(now, at)), sigmoid(load(now, at + span))
                candidate = _tanh(load(now, at + 2 * span))
                store(now, at, input_gate)
                store(now, at + span, forget_gate)
                store(now, at + 2 * span, candidate)
                cell = load(before, at + CELL * span) if hour else zero
                store(now, at + CELL * span, multiply_add(forget_gate, cell, input_gate * candidate))
                store(now, at + PREVIOUS * span, load(outputs, at) if hour else zero)
            # A loop of its own, so that no instruction waits for the cell state just stored.
            for at in range(unit, count * pitch, pitch):
                output_gate, tanh_cell = sigmoid(load(now, at + 3 * span)), _tanh(load(now, at + CELL * span))
                store(now, at + 3 * span, output_gate)
                store(now, at + TANH_CELL * span, tanh_cell)
                store(now, at + HIDDEN * span, output_gate * tanh_cell)
    _reverse_time(layer, batch, HIDDEN, HIDDEN + 1)


@compiled
def backward(layer: LSTMLayer, batch: MicroBatch) -> None:
    """From the gradient at the outputs to that at the gates, and add up the gradient of the weights."""
    span, pitch, zero, units = layer.span, layer.pitch, splat(0.0), _transposed_from(layer, 0)
    _reverse_time(layer, batch, HIDDEN, HIDDEN + 1)
    continuing = 0
    for hour in range(batch.hours - 1, -1, -1):
        count = batch.starts[hour + 1] - batch.starts[hour]
        now = advance(layer.parts, batch.starts[hour] * pitch)
        after = advance(now, count * pitch)
        before = advance(layer.parts, batch.starts[max(hour - 1, 0)] * pitch)
        outputs = Matrix(advance(now, HIDDEN * span), pitch, LANES)
        multiply(outputs, Matrix(after, pitch, 1), units, continuing, GATES * span, span, True, False)
        for unit in range(0, span, LANES):
            for slot in range(count):
                at = slot * pitch + unit
                input_gate, forget_gate = load(now, at), load(now, at + span)
                candidate, output_gate = load(now, at + 2 * span), load(now, at + 3 * span)
                tanh_cell, d_hidden = load(now, at + TANH_CELL * span), _flush_to_zero(load(now, at + HIDDEN * span))
                # The next hour has left this hour's cell gradient in place of its own cell state.
                carried = load(after, at + CELL * span) if slot < continuing else zero
                d_cell = _flush_to_zero(multiply_add(d_hidden * output_gate, 1.0 - tanh_cell * tanh_cell, carried))
                previous_cell = load(before, at + CELL * span) if hour else zero
                store(now, at, d_cell * input_gate * candidate * (1.0 - input_gate))
                store(now, at + span, d_cell * forget_gate * previous_cell * (1.0 - forget_gate))
                store(now, at + 2 * span, d_cell * input_gate * (1.0 - candidate * candidate))
                store(now, at + 3 * span, d_hidden * output_gate * tanh_cell * (1.0 - output_gate))
                store(now, at + CELL * span, d_cell * forget_gate)
        continuing = count
    _add_gradients(layer, batch, advance(layer.parts, PREVIOUS * span), 0, layer.width)
    _reverse_time(layer, batch, 0, GATES)
    _add_gradients(layer, batch, layer.inputs, layer.width, layer.fan_in)
    for vector in range(GATES * span // LANES):
        bias = (vector + 1) * layer.stride - LANES
        gradient = load(layer.gradients, bias)
        for record in range(batch.records):
            gradient = gradient + load(layer.parts, record * pitch + vector * LANES)
        store(layer.gradients, bias, gradient)


@compiled
def _add_gradients(layer: LSTMLayer, batch: MicroBatch, sources: Pointer, first_row: int, rows: int) -> None:
    gradients, gates = _rows_from(layer, layer.gradients, first_row), Matrix(layer.parts, layer.pitch, LANES)
    multiply(gradients, Matrix(sources, 1, layer.pitch), gates, rows, batch.records, GATES * layer.span, True, False)


@compiled
def input_gradient(layer: LSTMLayer, batch: MicroBatch) -> None:
    """Replace the inputs by their gradient."""
    inputs, gates = Matrix(layer.inputs, layer.pitch, LANES), Matrix(layer.parts, layer.pitch, 1)
    weights = _transposed_from(layer, layer.span)
    multiply(inputs, gates, weights, batch.records, GATES * layer.span, layer.fan_in, False, False)


@compiled
def transpose(layer: LSTMLayer, inputs_too: bool) -> None:
    for place in range(0, layer.span + (layer.fan_in if inputs_too else 0), LANES):
        of_units = place < layer.span
        first = place if of_units else place - layer.span + layer.width
        rows = min(LANES, (layer.width if of_units else layer.width + layer.fan_in) - first)
        weights = _rows_from(layer, layer.weights, first)
        transpose_rows(_transposed_from(layer, place).start, weights, rows, GATES * layer.span)


@compiled
def separate_directions(layer: LSTMLayer) -> None:
    """Clear the gradient of the weights between the two halves, which then stay zero."""
    zero, vectors = splat(0.0), layer.span // LANES
    for vector in range(GATES * vectors if layer.forwards < layer.width else 0):
        for source in range(layer.width):
            at = vector * layer.stride + source * LANES
            gradient = load(layer.gradients, at)
            forward, backward = (gradient, zero) if source < layer.forwards else (zero, gradient)
            store(layer.gradients, at, _halves(layer, vector % vectors * LANES, forward, backward))
