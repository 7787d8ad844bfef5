"""The metrics that the flags decide, with their intervals, from a group's rounded counts alone."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from equiprog.disclosure.rounding import STEP, Rounding
from equiprog.evaluation.intervals import Estimate, Z, wilson
from equiprog.evaluation.metrics import Confusion

SIGNED = ("mcc", "net_benefit")
ROUNDING_VARIANCE = STEP**2 / 8


class Side(NamedTuple):
    """A group's rows with the event, or those without. NaN where a count is withheld."""

    right: float = math.nan  # caught, or cleared
    wrong: float = math.nan
    weight: float = 1  # a row's, on average

    def less(self, part: "Side", fewest: int) -> "Side":
        rows = self.right + self.wrong - part.right - part.wrong
        right = self.right * self.weight - part.right * part.weight
        wrong = self.wrong * self.weight - part.wrong * part.weight
        if not (rows > 0 and right > 0 and wrong > 0):
            return Side()
        weight = (right + wrong) / rows
        return Side(right / weight, wrong / weight, weight) if min(right, wrong) / weight >= fewest else Side()


def rounded_side(rounding: Rounding, rate: float, rows: int, shown: int, weight: float) -> Side:
    """The rate's share of the `shown` rows is rounded. Were both cells, many methods together would give their sum."""
    least = min(STEP * (rounding.min_cell // STEP), shown / 2)
    right = min(max(rounding.near(rate * shown, f"share of {rows}"), least), shown - least)
    return Side(right, shown - right, weight)


def bound(rate: float, shown: int, min_cell: int) -> tuple[float, float]:
    """Of a rate with a small cell. Whether both are small is not told: with 20 events, that would leave 10 and 10."""
    step = (min_cell - 1) / max(shown - STEP + 1, 1)
    # More than one step only with weights, repeats, or several rows for a patient.
    steps = max(math.ceil(min(rate, 1 - rate) / step - 1e-9), 1) if step else 1
    most = min(math.ceil(100 * steps * step - 1e-9), 50)
    return ((100 - most) / 100, 1) if rate >= 0.5 else (0, most / 100)


def flag_estimates(
    events: Side, others: Side, probability: float | None, stretch: Mapping[str, float], noise: float
) -> tuple[dict[str, Estimate], dict[str, float]]:
    """The metrics that these counts define, by the delta method, and how far five patients move each.

    `stretch` widens an interval, for rows that are not independent. `noise` is the variance of a rounded count.
    """
    size, other_size = events.right + events.wrong, others.right + others.wrong
    # The table itself; then with one more caught, one more cleared, and one more event.
    caught, cleared, grown = np.eye(4)[1:]
    scale = events.weight * (1 + np.nan_to_num(grown / size))
    table = Confusion(
        *(others.weight * cell for cell in (others.right + cleared, others.wrong - cleared)),
        *(scale * cell for cell in (events.wrong - caught, events.right + caught)),
    )
    variances = [events.right * events.wrong / size, others.right * others.wrong / other_size]
    spread = np.nan_to_num([*variances, size * (1 + size / other_size)]) + noise
    found, steps = {}, {}
    for name, values in table.metrics(probability).items():
        value, moves = float(values[0]), np.abs(values[1:] - values[0])
        if math.isfinite(variance := float((moves**2 * spread).sum())) and variance > 0:
            ends = value - Z * math.sqrt(variance), value + Z * math.sqrt(variance)
            if name not in SIGNED and 0 < value < 1:
                ends = wilson(value, value * (1 - value) / variance)[1:]
            low, high = (value + stretch.get(name, 1) * (end - value) for end in ends)
            found[name] = Estimate(value, low if name in SIGNED else max(low, 0), min(high, 1))
            steps[name] = STEP * float(moves[:2].max())
    return found, steps


def stretches(private: Mapping[str, tuple[float, float]], nominal: Mapping[str, Estimate]) -> dict[str, float]:
    """How much wider the bootstrap's intervals are than those of independent rows, to the nearest 12%."""
    ratios = {
        name: (private[name][1] - private[name][0]) / (high - low)
        for name, (_, low, high) in nominal.items()
        if name in private
    }
    return {name: 1.12 ** round(math.log(ratio, 1.12)) for name, ratio in ratios.items() if ratio > 0}
