"""The paper's twelve metrics, and six more. One whose denominator is zero is None, never 0."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.evaluation.tally import Tally, tally

METRICS = (
    *("recall_c1", "precision_c1", "pr_c1", "f1_c1"),
    *("recall_c0", "precision_c0", "pr_c0", "f1_c0"),
    *("accuracy", "balanced_accuracy", "roc", "mcc"),
)
ALL_METRICS = (
    *METRICS,
    *("flag_rate", "observed_expected", "calibration_slope", "brier", "average_precision", "net_benefit"),
)

# A number, or an array with one for each draw. What is undefined is None as a number, and NaN in an array.
Amount: TypeAlias = Any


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

    def from_other_class(self) -> "Confusion":
        return Confusion(*reversed(self))

    def recall(self) -> Amount:
        return ratio(self.true_positive, self.true_positive + self.false_negative)

    def precision(self) -> Amount:
        return ratio(self.true_positive, self.true_positive + self.false_positive)

    def f1(self) -> Amount:
        return ratio(2 * self.true_positive, 2 * self.true_positive + self.false_positive + self.false_negative)

    def accuracy(self) -> Amount:
        return ratio(self.true_positive + self.true_negative, sum(self))

    def balanced_accuracy(self) -> Amount:
        # One division, so that equal values are equal floats and rank as the tie that they are.
        tn, fp, fn, tp = self
        return ratio(tp * (tn + fp) + tn * (tp + fn), 2 * (tp + fn) * (tn + fp))

    def mcc(self) -> Amount:
        tn, fp, fn, tp = self
        return ratio(tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5)

    def net_benefit(self, threshold_probability: float | None) -> Amount:
        """Events caught for each row, less the false alarms at the odds of the risk `threshold_probability`."""
        if threshold_probability is None:
            return ratio(0, 0 * self.true_positive)
        return ratio(
            self.true_positive * (1 - threshold_probability) - self.false_positive * threshold_probability,
            (1 - threshold_probability) * sum(self),
        )

    def metrics(self, threshold_probability: float | None) -> dict[str, Amount]:
        """All that the flags decide."""
        c0 = self.from_other_class()
        return {
            **{"recall_c1": self.recall(), "precision_c1": self.precision(), "f1_c1": self.f1()},
            **{"recall_c0": c0.recall(), "precision_c0": c0.precision(), "f1_c0": c0.f1()},
            **{"accuracy": self.accuracy(), "balanced_accuracy": self.balanced_accuracy(), "mcc": self.mcc()},
            "flag_rate": ratio(self.true_positive + self.false_positive, sum(self)),
            "net_benefit": self.net_benefit(threshold_probability),
        }


def pr_area(risks: Tally) -> float | None:
    """By trapezoids from (recall 0, precision 1), as the paper has it; this is not average precision."""
    events = risks.events[::-1]
    caught = events.cumsum()
    if not len(caught) or not caught[-1]:
        return None
    precision = caught / (caught + risks.non_events[::-1].cumsum())
    return float(((events * precision).sum() + events[0] + (events[1:] * precision[:-1]).sum()) / (2 * caught[-1]))


def roc_area(risks: Tally) -> Amount:
    outranked = risks.non_events.cumsum() - risks.non_events / 2
    return ratio(float((risks.events * outranked).sum()), float(risks.events.sum() * risks.non_events.sum()))


def all_metrics(outcome: Mask, risk: Floats, flagged: Mask, weight: Floats) -> dict[str, float | None]:
    """The paper's twelve, as observed."""
    risks = tally(risk, outcome, weight)
    areas = {"pr_c1": pr_area(risks), "pr_c0": pr_area(tally(1 - risk, ~outcome, weight)), "roc": roc_area(risks)}
    values = Confusion.of(outcome, flagged, weight).metrics(None) | areas
    return {name: values[name] for name in METRICS}
