"""95% intervals from the draws."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.evaluation.sample import Replicates, Sample

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)

# The metrics that are a share of some rows, with those rows.
RATES: dict[str, Callable[[Sample], Mask]] = {
    "recall_c1": lambda own: own.outcome,
    "recall_c0": lambda own: ~own.outcome,
    "precision_c1": lambda own: own.flagged,
    "precision_c0": lambda own: ~own.flagged,
    "accuracy": lambda own: np.ones_like(own.outcome),
    "flag_rate": lambda own: np.ones_like(own.outcome),
}
BOUNDED = ("f1_c1", "f1_c0", "pr_c1", "pr_c0", "average_precision", "roc", "mcc")


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def less(self, other: "Estimate") -> "Estimate":
        """For independent samples, by Newcombe's method, which keeps the skew of each interval."""
        value = self.value - other.value
        down = math.hypot(self.value - self.low, other.high - other.value)
        return Estimate(value, value - down, value + math.hypot(self.high - self.value, other.value - other.low))


def deviation(drawn: Floats) -> float:
    draws = drawn[1:]
    return float(defined.std(ddof=1)) if len(defined := draws[np.isfinite(draws)]) > 1 else 0


def paired_changes(before: Replicates, after: Replicates) -> dict[str, Estimate]:
    """Of the metrics that both have. The draws are the same for both, so what they have in common cancels."""
    changes = {}
    for name in before:
        change = after[name] - before[name]
        if math.isfinite(value := float(change[0])):
            reach = Z * deviation(change)
            changes[name] = Estimate(value, value - reach, value + reach)
    return changes


def estimates(drawn: Replicates, rows: Callable[[], Sample]) -> dict[str, Estimate]:
    """Of the metrics that are defined. `rows` is called only where the draws do not vary."""
    found: dict[str, Estimate] = {}
    for name, own in drawn.items():
        if not math.isfinite(value := float(own[0])):
            continue
        if name in RATES:
            # Percentiles of a rate near 0 or 1 cover too seldom, so the draws only say how many patients it is worth.
            spread = deviation(own) if 1e-12 < value < 1 - 1e-12 else 0
            if spread > 1e-12:
                found[name] = wilson(value, value * (1 - value) / spread**2)
            else:
                found[name] = wilson(value, (sample := rows()).effective_size(RATES[name](sample)))
        elif name == "balanced_accuracy":
            specificity = found["recall_c0"]
            both = found["recall_c1"].less(Estimate(-specificity.value, -specificity.high, -specificity.low))
            found[name] = Estimate(value, min(value, both.low / 2), max(value, both.high / 2))
        else:
            found[name] = _percentiles(own)
            if name in BOUNDED and found[name].high - found[name].low < 1e-12:
                found[name] = _at_bound(value, rows())
    return found


def wilson(rate: float, size: float) -> Estimate:
    pull = Z**2 / size
    reach = math.sqrt(max(pull * rate * (1 - rate), 0) + pull**2 / 4)
    low, high = ((rate + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    return Estimate(rate, min(rate, max(low, 0)), max(rate, min(high, 1)))


def _percentiles(drawn: Floats) -> Estimate:
    value, ordered = float(drawn[0]), np.sort(drawn[np.isfinite(drawn)])
    tail = int(len(ordered) * ALPHA / 2)
    return Estimate(value, min(value, float(ordered[tail])), max(value, float(ordered[-1 - tail])))


def _at_bound(value: float, sample: Sample) -> Estimate:
    """A perfect ranking is perfect in every draw. It is given the doubt of a rate among the rarer class."""
    size = min(filter(None, (sample.effective_size(rows) for rows in (sample.outcome, ~sample.outcome))))
    _, low, high = wilson(abs(value), size)
    return Estimate(value, low, high) if value >= 0 else Estimate(value, -high, -low)
