"""The risks and thresholds of a model that is put to use, from the held-out risks of the models that were tested."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.partition import Validation
from equiprog.evaluation.calibration import (
    LOWEST_RISK,
    Calibrator,
    IsotonicCalibrator,
    LogisticCalibrator,
    calibrate,
    expit,
    logit,
)
from equiprog.evaluation.metrics import tally
from equiprog.evaluation.selection import TOLERANCE

# The original model's risks count for about this many events, as if they were right to within a factor of 1.6.
PRIOR_EVENTS = 5
# A threshold is rounded for as long as the rarer side of it changes by no more than this share.
ROUNDING = 0.01
KNOTS = 101


@dataclass(frozen=True)
class Recalibration:
    """From a model's risks to those that its rows truly have. It keeps their order."""

    line: LogisticCalibrator
    least: float  # isotonic risks of 0 and 1 have no logit, so they count as this far from there

    @classmethod
    def fit(cls, held_out: Validation, risks: Floats, original: Floats, repeats: int = 1) -> Self:
        """Few rows are drawn towards the `original` model's risks of them. `repeats` is how often each row is here."""
        least = float(min(risks.min(initial=LOWEST_RISK, where=risks > 0), 1 - risks.max(initial=0, where=risks < 1)))
        expected = min(original.sum(), (1 - original).sum()) / repeats
        shrinkage = PRIOR_EVENTS / (PRIOR_EVENTS + expected)
        share = (1 - shrinkage) * held_out.outcome + shrinkage * original
        # Each row is split into an event and a non-event.
        weight = np.concatenate([share * held_out.weight, (1 - share) * held_out.weight])
        split = Validation(np.tile(held_out.rows, 2), np.repeat([True, False], len(risks)), weight)
        line, _ = calibrate(split, np.tile(risks.clip(least, 1 - least), 2), "logistic")
        assert isinstance(line, LogisticCalibrator)
        return cls(line, least)

    def __call__(self, risks: Floats) -> Floats:
        return self.line(risks.clip(self.least, 1 - self.least))

    def after(self, first: Calibrator) -> Calibrator:
        """One calibrator that does both."""
        if isinstance(first, IsotonicCalibrator):
            return IsotonicCalibrator(first.scores, self(first.risks))
        intercept, slope = self.line.calibration_line
        return LogisticCalibrator(slope * first.calibration_line + [intercept, 0])


def matching_threshold(risks: Floats, flagged: Mask, weight: Floats) -> float:
    """A round threshold that flags as many of these rows as the folds did, each with a threshold of its own."""
    values, caught, others = tally(risks, flagged, weight)
    above = np.append((caught + others)[::-1].cumsum()[::-1], 0)
    error = np.abs(above - caught.sum())
    ends = np.concatenate([values[:1] * (1 - ROUNDING), values, values[-1:] + ROUNDING * (1 - values[-1:])])
    best = int(error.argmin())
    exact = float(ends[best] + ends[best + 1]) / 2
    allowed = error[best] + ROUNDING * min(caught.sum(), others.sum())
    rounded = (float(f"{exact:.{digits}g}") for digits in range(2, 10))
    return next((value for value in rounded if error[np.searchsorted(values, value - TOLERANCE)] <= allowed), exact)


def quantile_map(scores: Floats, weight: Floats, risks: Floats, risks_weight: Floats) -> IsotonicCalibrator:
    """The rising map that gives `scores` the distribution of `risks`. It reads no outcome."""
    values, ranks = _mid_ranks(scores, weight)
    # Evenly spaced in logits, since a rare event's threshold lies far out in a tail.
    lowest, highest = logit(ranks[[0, -1]])
    levels = expit(np.linspace(lowest, highest, KNOTS))
    knots = np.unique(np.searchsorted(ranks, levels).clip(max=len(ranks) - 1))
    known, known_ranks = _mid_ranks(risks, risks_weight)
    return IsotonicCalibrator(values[knots], np.interp(ranks[knots], known_ranks, known))


def _mid_ranks(values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The distinct values, and the share of the weight that is below each, with half of its own."""
    distinct, _, weights = tally(values, np.zeros(len(values), np.bool_), weight)
    return distinct, (weights.cumsum() - weights / 2) / weights.sum()


def allowing_for_training(value: float, low: float, high: float, bounded: bool = True) -> tuple[float, float]:
    """A confidence interval with twice the variance, on the logit scale or, if not `bounded` by 1, the log scale.

    A model learns a group's risks from the same few events that tested it. So training it again can move the group's
    figures by about as much as the choice of test rows does.
    """
    scale, back = (logit, expit) if bounded else (lambda figures: np.log(figures.clip(1e-12)), np.exp)
    centre, *ends = scale(np.array([value, low, high]))
    # From a value of 0 or 1 there is no finite distance on that scale.
    if min(value, 1 - value if bounded else 1) <= 0:
        return max(0, value - 2 * (value - low)), min(1 if bounded else np.inf, value + 2 * (high - value))
    wide_low, wide_high = back(centre + np.sqrt(2) * (np.array(ends) - centre))
    return float(wide_low), float(wide_high)
