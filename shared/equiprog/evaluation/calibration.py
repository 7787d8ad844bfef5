"""From score to risk, by logistic or isotonic regression, and the calibration slope of given risks."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from equiprog.arrays import Array, Floats
from equiprog.data.partition import Validation
from equiprog.evaluation.metrics import Tally, tally
from equiprog.kernels.compiler import compiled, compiled_sums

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
    """The calibrator, and the validation rows with the risks that it gives them. They must hold both classes."""
    if calibration == "isotonic":
        ends, events, non_events = _pool_violators(*tally(scores, validation.outcome, validation.weight))
        risks = events / (events + non_events)
        return IsotonicCalibrator(ends.ravel(), risks.repeat(2)), Tally(risks, events, non_events)
    logits, events, non_events = Tally.by_row(logit(scores), validation.outcome, validation.weight)
    # Platt's targets, a little short of 0 and 1, keep the slope finite where a few rows' scores separate the classes.
    count = int(np.count_nonzero(validation.outcome))
    targets = events * ((count + 1) / (count + 2)) + non_events / (len(scores) - count + 2)
    intercept, slope, _ = fit_line(logits, targets, validation.weight, LEAST_SLOPE)
    return LogisticCalibrator(np.array([intercept, slope])), Tally(
        expit(intercept + slope * logits), events, non_events
    )


@np.errstate(over="ignore")
def fit_line(logits: Floats, events: Floats, weight: Floats, least_slope: float) -> tuple[float, float, bool]:
    """The intercept and slope of a logistic regression, by Newton's method, and whether it converged.

    `events` is the part of each weight that had the event. It runs after every epoch, where L-BFGS would be too slow.
    """
    total = weight.sum()
    rate, mean = events.sum() / total, float((weight * logits).sum() / total)
    # The intercept is that at the mean logit, where a constant score loses no precision.
    intercept, slope, offsets, odds = float(np.log(rate / (1 - rate))), 1.0, logits - mean, np.empty(len(logits))
    for _ in range(MOST_STEPS):
        # NumPy's `exp` uses SIMD instructions, and Numba's does not.
        np.exp(np.multiply(offsets, -slope, out=odds), out=odds)
        residual, tilt, curvature, first_moment, second_moment = _moments(offsets, events, weight, odds, intercept)
        # About this centre, the steps of the intercept and the slope are independent.
        centre = first_moment / curvature
        variance = second_moment / curvature - centre**2
        step = (tilt - centre * residual) / (curvature * variance) if variance > 1e-20 else 0.0
        step, shift = max(step, least_slope - slope), residual / curvature
        distance = abs(shift) + abs(step) * max(variance, 0.0) ** 0.5
        damping = 1 / max(1.0, distance)  # far from the best line, a whole step can overshoot it
        intercept, slope = intercept + damping * (shift - step * centre), slope + damping * step
        if distance < 1e-5:
            return intercept - slope * mean, slope, True
    return intercept - slope * mean, slope, False


@compiled_sums
def _moments(offsets: Floats, events: Floats, weight: Floats, odds: Floats, intercept: float) -> tuple[float, ...]:
    """The log likelihood's gradient and curvature. `odds` are against the event, and without the intercept."""
    residual = tilt = curvature = first_moment = second_moment = 0.0
    factor = np.exp(-intercept)
    for row in range(offsets.size):
        offset, risk = offsets[row], 1 / (1 + factor * odds[row])
        error, information = events[row] - weight[row] * risk, weight[row] * max(risk * (1 - risk), 1e-12)
        residual, tilt = residual + error, tilt + error * offset
        curvature += information
        first_moment, second_moment = first_moment + information * offset, second_moment + information * offset**2
    return residual, tilt, curvature, first_moment, second_moment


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


class Line(NamedTuple):
    """A logistic regression of the outcome on the logit of the risk."""

    slope: float
    information: float  # one over the slope's variance, if each unit of weight were a patient
    risks: Floats
    leverage: Floats  # times a row's residual, how far one more unit of its weight would move the slope


def calibration_line(risks: Tally, lowest: float = LOWEST_RISK) -> Line | None:
    """None where the risks separate the classes, since no finite slope then fits best. They must ascend."""
    logits, rows = logit(risks.values.clip(lowest, 1 - lowest)), risks.events + risks.non_events
    events, others = np.flatnonzero(risks.events > 0), np.flatnonzero(risks.non_events > 0)
    if not (len(events) and len(others)):
        return None
    if logits[events[0]] >= logits[others[-1]] or logits[others[0]] >= logits[events[-1]]:
        return None
    intercept, slope, converged = fit_line(logits, risks.events, rows, -np.inf)
    fitted = expit(intercept + slope * logits)
    curvature = rows * fitted * (1 - fitted)
    centred = logits - np.average(logits, weights=curvature)
    information = float((curvature * centred**2).sum())
    return Line(slope, information, fitted, centred / information) if converged else None
