"""The compiled loops that encode the hours of stays, and sum them up."""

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
    lines: Float32Array,
) -> None:
    """Fill `lines`. A span is a stay's first line, its end, and how many hours to give of it."""
    channels, factors, out = values.shape[1], pointer(factor), pointer(lines)
    for span in range(len(spans)):
        first, end = spans[span, 0], spans[span, 1]
        for line in range(first, first + spans[span, 2]):
            held, column = min(line, end - 1), 0
            own = advance(pointer(values), held * channels)
            for channel in range(channels):
                value, levels = own[channel], level_counts[channel]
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
            within = np.float32(line < end)
            for channel in range(channels):
                out[column + channel] = np.float32(measured[held, channel]) * factors[column + channel] * within
            for place in range(static.shape[1]):
                out[factor.size + place] = static[span, place]
            out = advance(out, lines.shape[1])


@compiled
def summarise(lines: Float32Array, hours: Integers, extremes: Integers) -> Float32Array:
    """For each line of stays that lie end to end: itself, the means so far, and the lows and highs of `extremes`."""
    columns, count, line = lines.shape[1], len(extremes), 0
    summaries = np.zeros((len(lines), 2 * (columns + count)), np.float32)
    for length in hours:
        for hour in range(length):
            now, before = summaries[line], summaries[line - (hour > 0)]
            for column in range(columns):
                now[column], mean = lines[line, column], before[columns + column]
                now[columns + column] = mean + (now[column] - mean) / np.float32(hour + 1)
            for place in range(count):
                value, low, high = now[extremes[place]], 2 * columns + place, 2 * columns + count + place
                now[low] = min(value, before[low]) if hour else value
                now[high] = max(value, before[high]) if hour else value
            line += 1
    return summaries
