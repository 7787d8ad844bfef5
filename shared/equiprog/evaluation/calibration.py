"""From score to risk, by logistic or isotonic regression, and the calibration slope of given risks."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from equiprog.arrays import Array, Floats, Mask
from equiprog.data.partition import Validation
from equiprog.evaluation.metrics import Tally, tally
from equiprog.kernels.compiler import compiled

Calibration: TypeAlias = Literal["logistic", "isotonic"]

# Isotonic risks can be exactly 0 or 1, which have no logit.
LOWEST_RISK = 0.001
LARGEST_LOGIT = 30.0
# A calibration keeps the order of the scores, even where a few validation rows would reverse it.
LEAST_SLOPE = 0.01
MOST_STEPS = 100


def logit(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities / (1 - probabilities)).clip(-LARGEST_LOGIT, LARGEST_LOGIT))


def expit(logits: Floats) -> Floats:
    """Never exactly 0 or 1."""
    return np.asarray(1 / (1 + np.exp(-logits.clip(-LARGEST_LOGIT, LARGEST_LOGIT))))


@dataclass(frozen=True)
class LogisticCalibrator:
    calibration_line: Floats  # its intercept, and its slope on the score's logit

    def __call__(self, scores: Floats) -> Floats:
        return expit(self.calibration_line[0] + self.calibration_line[1] * logit(scores))


@dataclass(frozen=True)
class IsotonicCalibrator:
    """Linear between its points, and constant outside them."""

    scores: Floats
    risks: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self.scores, self.risks))


Calibrator: TypeAlias = LogisticCalibrator | IsotonicCalibrator


def calibrator_from(arrays: dict[str, Array]) -> Calibrator:
    """The inverse of `vars`."""
    return LogisticCalibrator(**arrays) if "calibration_line" in arrays else IsotonicCalibrator(**arrays)


def calibrate(validation: Validation, scores: Floats, calibration: Calibration) -> tuple[Calibrator, Tally]:
    """The calibrator, and the validation rows summed by the risks that it gives them. They must hold both classes."""
    values, events, non_events = tally(scores, validation.outcome, validation.weight)
    if calibration == "isotonic":
        ends, events, non_events = _pool_violators(values, events, non_events)
        risks = events / (events + non_events)
        return IsotonicCalibrator(ends.ravel(), risks.repeat(2)), Tally(risks, events, non_events)
    # Platt's targets, a little short of 0 and 1, keep the slope finite where a few rows' scores separate the classes.
    count = int(np.count_nonzero(validation.outcome))
    targets = events * ((count + 1) / (count + 2)) + non_events / (len(scores) - count + 2)
    logits = logit(values)
    intercept, slope, _ = fit_line(logits, targets, events + non_events, LEAST_SLOPE)
    return LogisticCalibrator(np.array([intercept, slope])), Tally(
        expit(intercept + slope * logits), events, non_events
    )


@compiled
def fit_line(logits: Floats, events: Floats, weight: Floats, least_slope: float) -> tuple[float, float, bool]:
    """The intercept and slope of a logistic regression, by Newton's method, and whether it converged.

    `events` is the part of each weight that had the event. It runs after every epoch, where L-BFGS would be too slow.
    """
    rate, mean = events.sum() / weight.sum(), (weight * logits).sum() / weight.sum()
    # The intercept is that at the mean logit, where a constant score loses no precision.
    intercept, slope = np.log(rate / (1 - rate)), 1.0
    for _ in range(MOST_STEPS):
        residual = tilt = curvature = first_moment = second_moment = 0.0
        for row in range(logits.size):
            offset = logits[row] - mean
            risk = 1 / (1 + np.exp(-intercept - slope * offset))
            error, information = events[row] - weight[row] * risk, weight[row] * max(risk * (1 - risk), 1e-12)
            residual, tilt = residual + error, tilt + error * offset
            curvature += information
            first_moment, second_moment = first_moment + information * offset, second_moment + information * offset**2
        # About this centre, the steps of the intercept and the slope are independent.
        centre = first_moment / curvature
        variance = second_moment / curvature - centre**2
        step = (tilt - centre * residual) / (curvature * variance) if variance > 1e-20 else 0.0
        step, shift = max(step, least_slope - slope), residual / curvature
        distance = abs(shift) + abs(step) * np.sqrt(max(variance, 0.0))
        damping = 1 / max(1.0, distance)  # far from the best line, a whole step can overshoot it
        intercept, slope = intercept + damping * (shift - step * centre), slope + damping * step
        if distance < 1e-5:
            return intercept - slope * mean, slope, True
    return intercept - slope * mean, slope, False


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
    undefined, logits = (np.nan, np.zeros(len(risk))), logit(risk.clip(LOWEST_RISK, 1 - LOWEST_RISK))
    events, others = logits[outcome], logits[~outcome]
    if not (len(events) and len(others) and events.min() < others.max() and others.min() < events.max()):
        return undefined
    intercept, slope, converged = fit_line(logits, weight * outcome, weight, -np.inf)
    fitted = expit(intercept + slope * logits)
    curvature = weight * fitted * (1 - fitted)
    centred = logits - (curvature * logits).sum() / curvature.sum()
    return (slope, weight * (outcome - fitted) * centred / (curvature * centred**2).sum()) if converged else undefined
