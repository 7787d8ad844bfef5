"""95% confidence intervals from the bootstrap replicates."""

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
    "recall_c1": lambda sample: sample.outcome,
    "recall_c0": lambda sample: ~sample.outcome,
    "precision_c1": lambda sample: sample.flagged,
    "precision_c0": lambda sample: ~sample.flagged,
    "accuracy": lambda sample: np.ones_like(sample.outcome),
    "flag_rate": lambda sample: np.ones_like(sample.outcome),
}
BOUNDED = ("f1_c1", "f1_c0", "pr_c1", "pr_c0", "average_precision", "roc", "mcc")


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def minus(self, other: "Estimate") -> "Estimate":
        """For independent samples, by Newcombe's method, which keeps the skew of each interval."""
        value = self.value - other.value
        down = math.hypot(self.value - self.low, other.high - other.value)
        return Estimate(value, value - down, value + math.hypot(self.high - self.value, other.value - other.low))


def bootstrap_se(values: Floats) -> float:
    defined = values[1:][np.isfinite(values[1:])]
    return float(defined.std(ddof=1)) if len(defined) > 1 else 0


def paired_changes(before: Replicates, after: Replicates) -> dict[str, Estimate]:
    """Of the metrics that both have. Both have the same replicates, so what they have in common cancels."""
    changes = {}
    for name in before:
        change = after[name] - before[name]
        value = float(change[0])
        if math.isfinite(value):
            margin = Z * bootstrap_se(change)
            changes[name] = Estimate(value, value - margin, value + margin)
    return changes


def estimates(replicates: Replicates, rows: Callable[[], Sample]) -> dict[str, Estimate]:
    """Of the metrics that are defined. `rows` is called only where the replicates do not vary."""
    found: dict[str, Estimate] = {}
    for name, values in replicates.items():
        value = float(values[0])
        if not math.isfinite(value):
            continue
        if name in RATES:
            # Percentiles of a rate near 0 or 1 undercover, so the bootstrap only gives Wilson's interval a sample size.
            error = bootstrap_se(values) if 1e-12 < value < 1 - 1e-12 else 0
            if error > 1e-12:
                size = value * (1 - value) / error**2
            else:
                sample = rows()
                size = sample.effective_size(RATES[name](sample))
            found[name] = wilson(value, size)
        elif name == "balanced_accuracy":
            specificity = found["recall_c0"]
            both = found["recall_c1"].minus(Estimate(-specificity.value, -specificity.high, -specificity.low))
            found[name] = Estimate(value, min(value, both.low / 2), max(value, both.high / 2))
        else:
            found[name] = _percentiles(values)
            if name in BOUNDED and found[name].high - found[name].low < 1e-12:
                found[name] = _at_bound(value, rows())
    return found


def wilson(rate: float, size: float) -> Estimate:
    shrinkage = Z**2 / size
    margin = math.sqrt(max(shrinkage * rate * (1 - rate), 0) + shrinkage**2 / 4)
    low, high = ((rate + shrinkage / 2 + sign * margin) / (1 + shrinkage) for sign in (-1, 1))
    return Estimate(rate, min(rate, max(low, 0)), max(rate, min(high, 1)))


def _percentiles(values: Floats) -> Estimate:
    value, ordered = float(values[0]), np.sort(values[np.isfinite(values)])
    tail = int(len(ordered) * ALPHA / 2)
    return Estimate(value, min(value, float(ordered[tail])), max(value, float(ordered[-1 - tail])))


def _at_bound(value: float, sample: Sample) -> Estimate:
    """A perfect ranking is perfect in every replicate, so it gets the interval of a rate among the rarer class."""
    size = min(filter(None, (sample.effective_size(rows) for rows in (sample.outcome, ~sample.outcome))))
    _, low, high = wilson(abs(value), size)
    return Estimate(value, low, high) if value >= 0 else Estimate(value, -high, -low)
