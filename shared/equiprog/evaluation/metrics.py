"""The paper's twelve metrics, and six more. One whose denominator is zero is None, never 0."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.auc import auc_from_counts
from equiprog.kernels.compiler import compiled

METRICS = (
    *("recall_c1", "precision_c1", "pr_c1", "f1_c1"),
    *("recall_c0", "precision_c0", "pr_c0", "f1_c0"),
    *("accuracy", "balanced_accuracy", "roc", "mcc"),
)
ALL_METRICS = (
    *METRICS,
    *("flag_rate", "observed_expected", "calibration_slope", "brier", "average_precision", "net_benefit"),
)
# The metrics that no one threshold decides.
OF_RISKS = frozenset(("pr_c1", "pr_c0", "roc", "average_precision", "brier", "observed_expected", "calibration_slope"))

# A number, or an array with one for each bootstrap replicate. Undefined is None, or NaN in an array.
Amount: TypeAlias = Any


class Tally(NamedTuple):
    values: Floats  # distinct and ascending, once `merged`
    events: Floats  # the weight of the C1 rows with each value
    non_events: Floats

    @classmethod
    def by_row(cls, values: Floats, outcome: Mask, weight: Floats) -> "Tally":
        events = weight * outcome
        return cls(values, events, weight - events)

    def merged(self) -> "Tally":
        if (self.values[1:] > self.values[:-1]).all():
            return self
        ascending = (self.values[1:] >= self.values[:-1]).all()
        return Tally(*_sum_runs(np.arange(len(self.values)) if ascending else np.argsort(self.values), *self))


def tally(values: Floats, outcome: Mask, weight: Floats) -> Tally:
    return Tally.by_row(values, outcome, weight).merged()


@compiled
def _sum_runs(order: Integers, values: Floats, events: Floats, non_events: Floats) -> tuple[Floats, Floats, Floats]:
    distinct, event_sums, other_sums = np.empty(order.size), np.zeros(order.size), np.zeros(order.size)
    count = 0
    for row in order:
        if count == 0 or values[row] != distinct[count - 1]:
            distinct[count] = values[row]
            count += 1
        event_sums[count - 1] += events[row]
        other_sums[count - 1] += non_events[row]
    return distinct[:count], event_sums[:count], other_sums[:count]


def ratio(numerator: Amount, denominator: Amount) -> Amount:
    if isinstance(denominator, np.ndarray):
        return numerator / np.where(denominator, denominator, np.nan)
    return numerator / denominator if denominator else None


class Confusion(NamedTuple):
    true_negative: Amount
    false_positive: Amount
    false_negative: Amount
    true_positive: Amount

    @classmethod
    def of(cls, outcome: Mask, flagged: Mask, weight: Floats) -> "Confusion":
        return cls(*np.bincount(2 * outcome + flagged, weight, minlength=4).tolist())

    def without(self, part: "Confusion") -> "Confusion":
        # Weights that are summed in another order leave rounding errors, which would pass for rows.
        cells = zip(self, part, strict=True)
        return Confusion(*((total - cell) * (total - cell > 1e-9 * total) for total, cell in cells))

    def specificity(self) -> Amount:
        return ratio(self.true_negative, self.true_negative + self.false_positive)

    def recall(self) -> Amount:
        return ratio(self.true_positive, self.true_positive + self.false_negative)

    def f1(self) -> Amount:
        return ratio(2 * self.true_positive, 2 * self.true_positive + self.false_positive + self.false_negative)

    def balanced_accuracy(self) -> Amount:
        # One division, so that equal values are equal floats and rank as the tie that they are.
        tn, fp, fn, tp = self
        return ratio(tp * (tn + fp) + tn * (tp + fn), 2 * (tp + fn) * (tn + fp))

    def net_benefit(self, threshold_probability: float | None) -> Amount:
        """True positives per row, less the false positives weighted by the odds of `threshold_probability`."""
        if threshold_probability is None:
            return ratio(0, 0 * self.true_positive)
        return ratio(
            self.true_positive * (1 - threshold_probability) - self.false_positive * threshold_probability,
            (1 - threshold_probability) * sum(self),
        )

    def metrics(self, threshold_probability: float | None) -> dict[str, Amount]:
        """The metrics that depend on the flags alone."""
        tn, fp, fn, tp = self
        return {
            "recall_c1": self.recall(),  # sensitivity
            "precision_c1": ratio(tp, tp + fp),  # PPV
            "f1_c1": self.f1(),
            "recall_c0": self.specificity(),
            "precision_c0": ratio(tn, tn + fn),  # NPV
            "f1_c0": ratio(2 * tn, 2 * tn + fn + fp),
            "accuracy": ratio(tp + tn, sum(self)),
            "balanced_accuracy": self.balanced_accuracy(),
            "mcc": ratio(tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5),
            "flag_rate": ratio(tp + fp, sum(self)),
            "net_benefit": self.net_benefit(threshold_probability),
        }


def pr_area(risks: Tally) -> float | None:
    """By trapezoids from (recall 0, precision 1), as the paper has it; this is not average precision."""
    before, after, events = _precisions(risks.events[::-1], risks.non_events[::-1])
    return (before + after) / (2 * events) if events else None


def areas(risks: Tally) -> dict[str, float | None]:
    """Under the ROC and precision-recall curves."""
    before, after, events = _precisions(risks.events[::-1], risks.non_events[::-1])
    npv_before, npv_after, non_events = _precisions(risks.non_events, risks.events)
    return {
        "pr_c1": ratio(before + after, 2 * events),
        "average_precision": ratio(after, events),
        "pr_c0": ratio(npv_before + npv_after, 2 * non_events),
        "roc": auc_from_counts(risks.events, risks.non_events),
    }


@compiled
def _precisions(positives: Floats, negatives: Floats) -> tuple[float, float, float]:
    """Flagging each level in turn: the positives' sums of the precision before and after theirs, and their weight."""
    before = after = tp = fp = 0.0
    precision = 1.0
    for level in range(positives.size):
        tp, fp = tp + positives[level], fp + negatives[level]
        before += positives[level] * precision
        precision = tp / (tp + fp)
        after += positives[level] * precision
    return before, after, tp


def all_metrics(outcome: Mask, risk: Floats, flagged: Mask, weight: Floats) -> dict[str, float | None]:
    """The paper's twelve, as observed."""
    values = Confusion.of(outcome, flagged, weight).metrics(None) | areas(tally(risk, outcome, weight))
    return {name: values[name] for name in METRICS}
