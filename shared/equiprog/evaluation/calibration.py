"""Isotonic regression from score to risk, and the calibration slope of given risks."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.partition import Validation
from equiprog.evaluation.metrics import Tally, tally
from equiprog.kernels.compiler import compiled

# Isotonic risks can be exactly 0 or 1, which have no logit.
LOWEST_RISK = 0.001
MOST_STEPS = 50


@dataclass(frozen=True)
class Calibrator:
    """Linear between its points, and constant outside them."""

    scores: Floats
    risks: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self.scores, self.risks))


def calibrate(validation: Validation, scores: Floats) -> tuple[Calibrator, Tally]:
    """The calibrator, and the validation rows summed by the risks that it gives them."""
    ends, events, non_events = _pool_violators(*tally(scores, validation.outcome, validation.weight))
    risks = events / (events + non_events)
    return Calibrator(ends.ravel(), risks.repeat(2)), Tally(risks, events, non_events)


@compiled
def _pool_violators(scores: Floats, events: Floats, non_events: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge neighbours, in place, until the event rate strictly rises from each pool to the next."""
    ends = np.empty((scores.size, 2))
    top = -1
    for position in range(scores.size):
        top += 1
        ends[top, 0] = scores[position]
        events[top], non_events[top] = events[position], non_events[position]
        while top and events[top - 1] * non_events[top] >= events[top] * non_events[top - 1]:
            top -= 1
            events[top] += events[top + 1]
            non_events[top] += non_events[top + 1]
        ends[top, 1] = scores[position]
    return ends[: top + 1].copy(), events[: top + 1], non_events[: top + 1]


def calibration_slope(risk: Floats, outcome: Mask, weight: Floats) -> tuple[float, Floats]:
    """The slope, and how far one more copy of each row would move it, which spares a fit for every bootstrap replicate.

    It is NaN where the risks separate the classes, since no finite slope then fits best.
    """
    undefined, clipped = (np.nan, np.zeros(len(risk))), risk.clip(LOWEST_RISK, 1 - LOWEST_RISK)
    logit = np.log(clipped / (1 - clipped))
    events, others = logit[outcome], logit[~outcome]
    if not (len(events) and len(others) and events.min() < others.max() and others.min() < events.max()):
        return undefined
    # Newton's method, and not `logistic.minimise`: the influences need its curvature, and it takes fewer passes.
    fitted, slope = np.zeros(len(risk)), 0.0
    for _ in range(MOST_STEPS):
        probability = 0.5 + 0.5 * np.tanh(fitted / 2)
        residual, curvature = weight * (outcome - probability), weight * probability * (1 - probability)
        # About this centre, Newton's steps for the intercept and the slope are independent.
        centred = logit - (curvature * logit).sum() / curvature.sum()
        influence = residual * centred / (curvature * centred**2).sum()
        step, shift = influence.sum(), residual.sum() / curvature.sum()
        fitted += shift + step * centred
        slope += step
        if abs(step) + abs(shift) < 1e-6:
            return float(slope), influence
    return undefined
