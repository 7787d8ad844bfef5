"""95% confidence intervals from the bootstrap replicates."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.evaluation.sample import Replicates, Sample, effective_size

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
# With fewer in a class, the replicates are no guide to how observed/expected varies.
FEW_PATIENTS = 10

# The metrics that are a share of some rows, with those rows.
RATES: dict[str, Callable[[Sample], Mask]] = {
    "recall_c1": lambda sample: sample.outcome,
    "recall_c0": lambda sample: ~sample.outcome,
    "precision_c1": lambda sample: sample.flagged,
    "precision_c0": lambda sample: ~sample.flagged,
    "accuracy": lambda sample: np.ones_like(sample.outcome),
    "flag_rate": lambda sample: np.ones_like(sample.outcome),
}
# The other metrics that end at 1, with their least value and the rates whose rows they are averaged over.
BOUNDED = {
    "roc": (0, ("recall_c1", "recall_c0")),
    "mcc": (-1, ("recall_c1", "recall_c0")),
    "brier": (0, ("accuracy",)),
    **dict.fromkeys(("f1_c1", "pr_c1", "average_precision"), (0, ("recall_c1",))),
    **dict.fromkeys(("f1_c0", "pr_c0"), (0, ("recall_c0",))),
}


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def minus(self, other: "Estimate") -> "Estimate":
        """For independent samples, by Newcombe's method, which keeps the skew of each interval."""
        value = self.value - other.value
        down = math.hypot(self.value - self.low, other.high - other.value)
        return Estimate(value, value - down, value + math.hypot(self.high - self.value, other.value - other.low))

    def subtracted_from(self, total: float) -> "Estimate":
        return Estimate(total - self.value, total - self.high, total - self.low)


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


def estimates(replicates: Replicates, rows: Callable[[], Sample], weighted: bool = False) -> dict[str, Estimate]:
    """Of the metrics that are defined. Without weights, `rows` is called only where the replicates tell no size."""
    defined = {name: values for name, values in replicates.items() if math.isfinite(values[0])}
    # Percentiles near a bound undercover, so the bootstrap only gives Wilson's interval a sample size.
    sizes = {
        name: _size(defined[name]) or rows().effective_size(RATES[name](rows())) for name in RATES if name in defined
    }
    for name, size in sizes.items() if weighted else ():
        # A sample with no heavy row on the rarer side varies too little in its replicates, but not by Kish's size.
        sizes[name] = min(size, effective_size(None, rows().weight[RATES[name](rows())]))
    rarer = max(min(sizes.get("recall_c1", 0), sizes.get("recall_c0", 0)), 1)
    found = {name: wilson(float(defined[name][0]), size) for name, size in sizes.items()}
    for name, values in defined.items():
        if name in BOUNDED:
            least, rates = BOUNDED[name]
            found[name] = _bounded(values, least, min(sizes.get(rate, 1) for rate in rates), rarer)
        elif name == "balanced_accuracy":
            value, both = float(values[0]), found["recall_c1"].minus(found["recall_c0"].subtracted_from(0))
            found[name] = Estimate(value, min(value, both.low / 2), max(value, both.high / 2))
        elif name == "observed_expected":
            found[name] = _observed_expected(values, rows())
        elif name == "net_benefit":
            # With no flag, or no event, every replicate agrees. Wilson's interval would still reach this far from 0.
            found[name] = _percentiles(values, unseen=Z**2 / (Z**2 + sizes["flag_rate"]))
        elif name not in RATES:
            found[name] = _percentiles(values, stretch=_t_over_z(rarer))
    return {name: found[name] for name in defined}


def rate_estimate(shares: Floats, size: Callable[[], float]) -> Estimate | None:
    """Of one rate, as `estimates` gives it. `size` is called only where the replicates do not vary."""
    return wilson(float(shares[0]), _size(shares) or size()) if math.isfinite(shares[0]) else None


def _size(shares: Floats) -> float | None:
    """How many independent patients would make a rate vary as these replicates do. None if they do not vary."""
    share = float(shares[0])
    error = bootstrap_se(shares) if 1e-12 < share < 1 - 1e-12 else 0
    return share * (1 - share) / error**2 if error > 1e-12 else None


def wilson(rate: float, size: float) -> Estimate:
    shrinkage = Z**2 / size
    margin = math.sqrt(max(shrinkage * rate * (1 - rate), 0) + shrinkage**2 / 4)
    low, high = ((rate + shrinkage / 2 + sign * margin) / (1 + shrinkage) for sign in (-1, 1))
    return Estimate(rate, min(rate, max(low, 0)), max(rate, min(high, 1)))


def _percentiles(values: Floats, stretch: float = 1, unseen: float = 0) -> Estimate:
    value, ordered = float(values[0]), np.sort(values[np.isfinite(values)])
    tail = int(len(ordered) * ALPHA / 2)
    down, up = (
        math.hypot(stretch * max(gap, 0), unseen) for gap in (value - ordered[tail], ordered[-1 - tail] - value)
    )
    return Estimate(value, value - down, value + up)


def _t_over_z(patients: float) -> float:
    from scipy.special import stdtrit  # slow to import, and planning a study reads this module

    return float(stdtrit(max(patients - 1, 1), 1 - ALPHA / 2)) / Z


def _bounded(values: Floats, least: float, rows: float, rarer: float) -> Estimate:
    """Wilson's interval over the metric's range, or the percentiles where those reach further.

    `rows` and `rarer` are effective numbers of patients. A few events often include none that the model gets badly
    wrong, and then no replicate has one. So the variance gets a further term, which fades as the rarer class grows.
    A perfect ranking gets the interval of a rate among `rows`.
    """
    shares = (values - least) / (1 - least)
    size = _size(shares)
    size = 1 / (1 / size + 1 / (rarer * rows)) if size else rows
    (_, low, high), percentiles = wilson(float(shares[0]), size), _percentiles(values)
    low, high = min(percentiles.low, least + low * (1 - least)), max(percentiles.high, least + high * (1 - least))
    # The areas under the precision-recall curve are biased upwards, by about as much as their replicates are.
    bias = max(float(np.nanmean(values)) - percentiles.value, 0)
    return Estimate(percentiles.value, max(low - bias, least), high)


def _observed_expected(values: Floats, sample: Sample) -> Estimate:
    """Clopper and Pearson's interval for the event rate, over the mean risk."""
    from scipy.special import betaincinv

    value, rate = float(values[0]), float(np.average(sample.outcome, weights=sample.weight))
    risk = rate / value if value else float(np.average(sample.risk, weights=sample.weight))
    size = _size(values * risk) or math.inf
    if size == math.inf or min(sample.patients(rows) for rows in (sample.outcome, ~sample.outcome)) < FEW_PATIENTS:
        size = min(size, sample.effective_size(np.ones_like(sample.outcome)))
    events, others = rate * size, (1 - rate) * size
    low = float(betaincinv(events, others + 1, ALPHA / 2)) if rate > 0 else 0
    high = float(betaincinv(events + 1, others, 1 - ALPHA / 2)) if rate < 1 else 1
    return Estimate(value, min(value, low / risk), max(value, high / risk))
