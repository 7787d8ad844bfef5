"""The calibration slope: the coefficient of the risks' logit in a logistic regression of the outcome."""

import numpy as np

from equiprog.arrays import Floats, Mask

# Isotonic risks can be exactly 0 or 1, which have no logit.
LOWEST_RISK = 0.001
MOST_STEPS = 50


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
