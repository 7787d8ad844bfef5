"""One LSTM layer, forward and backward, over a squad: a few stays that advance an hour at a time.

Each hour of each stay has a record. Records lie hour by hour, and within an hour by stay, the longest first.
A bidirectional layer is one layer whose later half of units sees time mirrored, and whose halves share no weight.
"""

from typing import NamedTuple

from equiprog.kernels.compiler import compiled
from equiprog.kernels.products import Matrix, multiply, transpose_strip
from equiprog.kernels.simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    load,
    magnitude,
    multiply_add,
    sigmoid,
    splat,
    store,
    where_above,
)

GATES = 4  # input, forget, candidate and output, in torch's order
# A record's parts after its inputs, each as wide as the layer. The gates' gradients replace the gates.
# OUTPUT, too, is replaced by its gradient.
STATE, SQUASHED, PREVIOUS, OUTPUT, PARTS = range(GATES, GATES + 5)
# Gradients fade on their way back through the hours, and must not reach the slow denormal numbers.
FADED = 1e-18


class MicroBatch(NamedTuple):
    hours: int  # of its longest stay
    records: int
    starts: Pointer  # by hour: its first record
    slots: Pointer  # by record: its stay
    twins: Pointer  # by record: the one as far from its stay's end as it is from the start


class Layer(NamedTuple):
    fan_in: int
    width: int
    forwards: int  # how many of its units read forwards
    span: int  # the width, in whole strips
    pitch: int  # from one record to the next
    weights: Pointer  # for each strip of each gate: a row per unit, a row per input, and the bias
    gradients: Pointer  # likewise
    stride: int  # from one strip's rows to the next
    transposed: Pointer  # the weights, as strips of units and then of inputs, by gate column
    inputs: Pointer  # in the first record
    parts: Pointer  # likewise
    lanes: Pointer  # 0, 1, 2 and so on


@compiled
def _rows_from(layer: Layer, start: Pointer, row: int) -> Matrix:
    """Of the weights or the gradients."""
    return Matrix(advance(start, row * LANES), LANES, layer.stride)


@compiled
def _transposed_from(layer: Layer, unit: int) -> Matrix:
    columns = GATES * layer.span
    return Matrix(advance(layer.transposed, unit * columns), LANES, columns * LANES)


@compiled
def _tanh(values: Vector) -> Vector:
    return multiply_add(2.0, sigmoid(values + values), -1.0)


@compiled
def _unfaded(values: Vector) -> Vector:
    return where_above(magnitude(values), FADED, values)


@compiled
def _halves(layer: Layer, unit: int, forward: Vector, backward: Vector) -> Vector:
    """For the strip that starts at `unit`: `forward` in the lanes that read forwards, and `backward` in the rest."""
    places, border = load(layer.lanes, 0), layer.forwards - unit - 0.5
    return where_above(border, places, forward) + where_above(places, border, backward)


@compiled
def _mirror(layer: Layer, squad: MicroBatch, first_part: int, end_part: int) -> None:
    """Reverse time in these parts, for the units that read backwards."""
    for record in range(squad.records if layer.forwards < layer.width else 0):
        twin = squad.twins[record]
        if record < twin:
            early, late = advance(layer.parts, record * layer.pitch), advance(layer.parts, twin * layer.pitch)
            for unit in range(0, layer.span, LANES):
                for at in range(first_part * layer.span + unit, end_part * layer.span, layer.span):
                    one, other = load(early, at), load(late, at)
                    store(early, at, _halves(layer, unit, one, other))
                    store(late, at, _halves(layer, unit, other, one))


@compiled
def forward(layer: Layer, squad: MicroBatch) -> None:
    span, pitch, zero = layer.span, layer.pitch, splat(0.0)
    gates, inputs = Matrix(layer.parts, pitch, LANES), Matrix(layer.inputs, pitch, 1)
    units, weights = _rows_from(layer, layer.weights, 0), _rows_from(layer, layer.weights, layer.width)
    multiply(gates, inputs, weights, squad.records, layer.fan_in, GATES * span, False, True)
    _mirror(layer, squad, 0, GATES)
    for hour in range(squad.hours):
        count = squad.starts[hour + 1] - squad.starts[hour]
        now = advance(layer.parts, squad.starts[hour] * pitch)
        before = advance(layer.parts, squad.starts[max(hour - 1, 0)] * pitch)
        outputs = advance(before, OUTPUT * span)
        if hour:
            gates = Matrix(now, pitch, LANES)
            multiply(gates, Matrix(outputs, pitch, 1), units, count, layer.width, GATES * span, True, False)
        for unit in range(0, span, LANES):
            for at in range(unit, count * pitch, pitch):
                admit, keep = sigmoid(load(now, at)), sigmoid(load(now, at + span))
                candidate = _tanh(load(now, at + 2 * span))
                store(now, at, admit)
                store(now, at + span, keep)
                store(now, at + 2 * span, candidate)
                state = load(before, at + STATE * span) if hour else zero
                store(now, at + STATE * span, multiply_add(keep, state, admit * candidate))
                store(now, at + PREVIOUS * span, load(outputs, at) if hour else zero)
            # A loop of its own, so that no stay's state is waited for.
            for at in range(unit, count * pitch, pitch):
                show, squashed = sigmoid(load(now, at + 3 * span)), _tanh(load(now, at + STATE * span))
                store(now, at + 3 * span, show)
                store(now, at + SQUASHED * span, squashed)
                store(now, at + OUTPUT * span, show * squashed)
    _mirror(layer, squad, OUTPUT, OUTPUT + 1)


@compiled
def backward(layer: Layer, squad: MicroBatch) -> None:
    """From the gradient at the outputs to that at the gates, and add up the gradient of the weights."""
    span, pitch, zero, units = layer.span, layer.pitch, splat(0.0), _transposed_from(layer, 0)
    _mirror(layer, squad, OUTPUT, OUTPUT + 1)
    continuing = 0
    for hour in range(squad.hours - 1, -1, -1):
        count = squad.starts[hour + 1] - squad.starts[hour]
        now, after = (
            advance(layer.parts, squad.starts[hour] * pitch),
            advance(layer.parts, squad.starts[hour + 1] * pitch),
        )
        before = advance(layer.parts, squad.starts[max(hour - 1, 0)] * pitch)
        outputs = Matrix(advance(now, OUTPUT * span), pitch, LANES)
        multiply(outputs, Matrix(after, pitch, 1), units, continuing, GATES * span, span, True, False)
        for unit in range(0, span, LANES):
            for slot in range(count):
                at = slot * pitch + unit
                admit, keep = load(now, at), load(now, at + span)
                candidate, show = load(now, at + 2 * span), load(now, at + 3 * span)
                squashed, to_output = load(now, at + SQUASHED * span), _unfaded(load(now, at + OUTPUT * span))
                # The hour after has left in its own state what it owes to this one.
                owed = load(after, at + STATE * span) if slot < continuing else zero
                to_state = _unfaded(multiply_add(to_output * show, 1.0 - squashed * squashed, owed))
                earlier = load(before, at + STATE * span) if hour else zero
                store(now, at, to_state * admit * candidate * (1.0 - admit))
                store(now, at + span, to_state * keep * earlier * (1.0 - keep))
                store(now, at + 2 * span, to_state * admit * (1.0 - candidate * candidate))
                store(now, at + 3 * span, to_output * show * squashed * (1.0 - show))
                store(now, at + STATE * span, to_state * keep)
        continuing = count
    _add_gradients(layer, squad, advance(layer.parts, PREVIOUS * span), 0, layer.width)
    _mirror(layer, squad, 0, GATES)
    _add_gradients(layer, squad, layer.inputs, layer.width, layer.fan_in)
    for strip in range(GATES * span // LANES):
        bias = (strip + 1) * layer.stride - LANES
        gradient = load(layer.gradients, bias)
        for record in range(squad.records):
            gradient = gradient + load(layer.parts, record * pitch + strip * LANES)
        store(layer.gradients, bias, gradient)


@compiled
def _add_gradients(layer: Layer, squad: MicroBatch, sources: Pointer, first_row: int, rows: int) -> None:
    gradients, gates = _rows_from(layer, layer.gradients, first_row), Matrix(layer.parts, layer.pitch, LANES)
    multiply(gradients, Matrix(sources, 1, layer.pitch), gates, rows, squad.records, GATES * layer.span, True, False)


@compiled
def pass_down(layer: Layer, squad: MicroBatch) -> None:
    """Replace the inputs by their gradient."""
    inputs, gates = Matrix(layer.inputs, layer.pitch, LANES), Matrix(layer.parts, layer.pitch, 1)
    weights = _transposed_from(layer, layer.span)
    multiply(inputs, gates, weights, squad.records, GATES * layer.span, layer.fan_in, False, False)


@compiled
def transpose(layer: Layer, inputs_too: bool) -> None:
    for place in range(0, layer.span + layer.fan_in * inputs_too, LANES):
        of_units = place < layer.span
        first = place if of_units else place - layer.span + layer.width
        rows = min(LANES, (layer.width if of_units else layer.width + layer.fan_in) - first)
        weights = _rows_from(layer, layer.weights, first)
        transpose_strip(_transposed_from(layer, place).start, weights, rows, GATES * layer.span)


@compiled
def part_directions(layer: Layer) -> None:
    """Clear the gradient of the weights between the two halves, which then stay zero."""
    zero, strips = splat(0.0), layer.span // LANES
    for strip in range(GATES * strips if layer.forwards < layer.width else 0):
        for source in range(layer.width):
            at = strip * layer.stride + source * LANES
            gradient = load(layer.gradients, at)
            forward, backward = (gradient, zero) if source < layer.forwards else (zero, gradient)
            store(layer.gradients, at, _halves(layer, strip % strips * LANES, forward, backward))
