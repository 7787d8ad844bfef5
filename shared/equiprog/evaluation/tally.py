"""Rows summed by distinct value. Calibration, thresholds and curves all start from this."""

from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.kernels.compiler import compiled


class Tally(NamedTuple):
    values: Floats  # ascending
    events: Floats  # the weight of the C1 rows with each value
    non_events: Floats


def tally(values: Floats, outcome: Mask, weight: Floats) -> Tally:
    return Tally(*_sum_runs(np.argsort(values), values, outcome, weight))


@compiled
def _sum_runs(order: Integers, values: Floats, outcome: Mask, weight: Floats) -> tuple[Floats, Floats, Floats]:
    distinct, events, non_events = np.empty(order.size), np.zeros(order.size), np.zeros(order.size)
    count = 0
    for row in order:
        if count == 0 or values[row] != distinct[count - 1]:
            distinct[count] = values[row]
            count += 1
        events[count - 1] += weight[row] * outcome[row]
        non_events[count - 1] += weight[row] * (not outcome[row])
    return distinct[:count], events[:count], non_events[:count]
