"""The compiled loops that encode the time steps of stays, and summarise them."""

import numpy as np

from equiprog.arrays import Float32Array, Integers, Mask
from equiprog.data.inputs.encoding import FURTHEST_DEVIATIONS
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import advance, pointer

FURTHEST = np.float32(FURTHEST_DEVIATIONS)


@compiled
def encode(
    values: Float32Array,
    measured: Mask,
    level_counts: Integers,
    median: Float32Array,
    mean: Float32Array,
    factor: Float32Array,
    spans: Integers,
    static: Float32Array,
    steps: Float32Array,
) -> None:
    """Fill `steps`. A span is a stay's first time step, its end, and the number of hours to encode."""
    channels, factors, out = values.shape[1], pointer(factor), pointer(steps)
    for span in range(len(spans)):
        first, end = spans[span, 0], spans[span, 1]
        for step in range(first, first + spans[span, 2]):
            source, column = min(step, end - 1), 0
            raw = advance(pointer(values), source * channels)
            for channel in range(channels):
                value, levels = raw[channel], level_counts[channel]
                if levels:
                    for level in range(levels):
                        out[column + level] = 0
                    if value >= 0:
                        out[column + int(value)] = factors[column + int(value)]
                else:
                    usual = median[channel]
                    standard = ((value if value == value else usual) - mean[channel]) * factors[column]
                    out[column] = min(max(standard, -FURTHEST), FURTHEST)
                column += max(levels, 1)
            within = np.float32(step < end)
            for channel in range(channels):
                out[column + channel] = np.float32(measured[source, channel]) * factors[column + channel] * within
            for place in range(static.shape[1]):
                out[factor.size + place] = static[span, place]
            out = advance(out, steps.shape[1])


@compiled
def summarise(steps: Float32Array, hours: Integers, extremes: Integers) -> Float32Array:
    """For each time step of concatenated stays: its values, the running means, and the min and max of `extremes`."""
    columns, count, step = steps.shape[1], len(extremes), 0
    summaries = np.zeros((len(steps), 2 * (columns + count)), np.float32)
    for length in hours:
        for hour in range(length):
            now, before = summaries[step], summaries[step - (hour > 0)]
            for column in range(columns):
                now[column], mean = steps[step, column], before[columns + column]
                now[columns + column] = mean + (now[column] - mean) / np.float32(hour + 1)
            for place in range(count):
                value, low, high = now[extremes[place]], 2 * columns + place, 2 * columns + count + place
                now[low] = min(value, before[low]) if hour else value
                now[high] = max(value, before[high]) if hour else value
            step += 1
    return summaries
