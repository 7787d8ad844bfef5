"""The paper's twelve metrics. One whose denominator is zero is None, never 0."""

import math
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.scoring.tally import Tally, tally

METRICS = (
    *("recall_c1", "precision_c1", "pr_c1", "f1_c1"),
    *("recall_c0", "precision_c0", "pr_c0", "f1_c0"),
    *("accuracy", "balanced_accuracy", "roc", "mcc"),
)


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


class Confusion(NamedTuple):
    true_negative: float
    false_positive: float
    false_negative: float
    true_positive: float

    @classmethod
    def of(cls, outcome: Mask, flagged: Mask, weight: Floats) -> "Confusion":
        return cls(*np.bincount(2 * outcome + flagged, weight, minlength=4).tolist())

    def from_other_class(self) -> "Confusion":
        return Confusion(*reversed(self))

    def recall(self) -> float | None:
        return _ratio(self.true_positive, self.true_positive + self.false_negative)

    def precision(self) -> float | None:
        return _ratio(self.true_positive, self.true_positive + self.false_positive)

    def f1(self) -> float | None:
        return _ratio(2 * self.true_positive, 2 * self.true_positive + self.false_positive + self.false_negative)

    def accuracy(self) -> float | None:
        return _ratio(self.true_positive + self.true_negative, sum(self))

    def balanced_accuracy(self) -> float | None:
        # One division, so that equal values are equal floats and rank as the tie that they are.
        tn, fp, fn, tp = self
        return _ratio(tp * (tn + fp) + tn * (tp + fn), 2 * (tp + fn) * (tn + fp))

    def mcc(self) -> float | None:
        tn, fp, fn, tp = self
        return _ratio(tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


def pr_area(risks: Tally) -> float | None:
    """By trapezoids from (recall 0, precision 1), as the paper has it; this is not average precision."""
    events = risks.events[::-1]
    caught = events.cumsum()
    if not len(caught) or not caught[-1]:
        return None
    precision = caught / (caught + risks.non_events[::-1].cumsum())
    return float(((events * precision).sum() + events[0] + (events[1:] * precision[:-1]).sum()) / (2 * caught[-1]))


def roc_area(risks: Tally) -> float | None:
    outranked = risks.non_events.cumsum() - risks.non_events / 2
    return _ratio(float((risks.events * outranked).sum()), float(risks.events.sum() * risks.non_events.sum()))


def all_metrics(outcome: Mask, risk: Floats, flagged: Mask, weight: Floats) -> dict[str, float | None]:
    c1, risks = Confusion.of(outcome, flagged, weight), tally(risk, outcome, weight)
    c0 = c1.from_other_class()
    values = (
        *(c1.recall(), c1.precision(), pr_area(risks), c1.f1()),
        *(c0.recall(), c0.precision(), pr_area(tally(1 - risk, ~outcome, weight)), c0.f1()),
        *(c1.accuracy(), c1.balanced_accuracy(), roc_area(risks), c1.mcc()),
    )
    return dict(zip(METRICS, values, strict=True))
