"""Outcomes less recalibrated risks, and the tests of a group's sum of them, in level and in slope."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers, Mask
from equiprog.evaluation.calibration import expit
from equiprog.evaluation.logistic import newton

LEVEL, SLOPE = "observed_expected", "calibration_slope"
# Of the error rate, by test and direction. Most goes to risks that are too low, since those patients are missed.
SHARES = {(LEVEL, 1): 0.55, (LEVEL, -1): 0.2, (SLOPE, 1): 0.05, (SLOPE, -1): 0.2}
LEVELS = 1024  # the recalibration is fitted to this many levels of the logit
MOST_KNOTS, EVENTS_PER_KNOT = 4, 100
RIDGE = 0.1  # keeps the fit finite where a group has no events
STRATA = 5


@dataclass(frozen=True)
class ScoredRows:
    """Test rows, each once."""

    outcome: Mask
    weight: Floats
    patient: Integers  # numbered from 0, without gaps
    logit: Floats  # of the risk; for points, any rising scale with about the same spread

    @cached_property
    def repeats(self) -> Integers:
        """For each row, how many its patient has."""
        return np.asarray(np.bincount(self.patient)[self.patient])

    @cached_property
    def independent(self) -> bool:
        """Each row is a patient, and all weigh the same. Only then do the risks say how the outcomes vary."""
        return bool(self.repeats.max() == 1 and self.weight.min() == self.weight.max())


class SplineCalibration:
    """A logistic regression on a linear spline of the logit, with a level and a slope for each of some groups.

    A straight line would leave the whole cohort's bends to be blamed on its sickest or its healthiest patients.
    """

    def __init__(self, rows: ScoredRows, groups: Sequence[Mask] = ()) -> None:
        self._weight, logit = rows.weight, rows.logit
        cell = ((logit - logit.min()) * ((LEVELS - 1) / max(np.ptp(logit), 1e-9))).astype(np.int64)
        for place, members in enumerate(groups):
            cell += members * (LEVELS << place)
        cells = np.flatnonzero(sizes := np.bincount(cell))
        self._cell = (np.cumsum(sizes > 0) - 1)[cell]
        self._totals = np.bincount(self._cell, rows.weight)
        x = np.bincount(self._cell, rows.weight * logit) / self._totals
        rarer = logit[rows.outcome == (rows.outcome.mean() < 0.5)]
        knots = np.quantile(rarer, np.linspace(0, 1, min(len(rarer) // EVENTS_PER_KNOT, MOST_KNOTS) + 2)[1:-1])
        inside = [np.ones_like(x), *((cells & (LEVELS << place)) > 0 for place in range(len(groups)))]
        lines = [term for members in inside for term in (members, members * (x - rarer.mean()))]
        self._design = np.column_stack([*lines, *(np.maximum(x - knot, 0) for knot in knots)])

    def risks(self, outcome: Mask) -> Floats:
        design, events = self._design, np.bincount(self._cell, self._weight * outcome)
        ridge, start = RIDGE * (np.arange(design.shape[1]) > 0), np.zeros(design.shape[1])
        start[0] = math.log((events.sum() + 0.5) / ((self._totals - events).sum() + 0.5))

        def derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
            risk = expit(design @ coefficients)
            gradient = (events - self._totals * risk) @ design - ridge * coefficients
            return gradient, (design.T * (self._totals * risk * (1 - risk))) @ design + np.diag(ridge + 1e-9)

        # No step moves a logit by more than 3.
        coefficients = newton(derivatives, start, 1e-4 / 3, lambda step: np.abs(design @ step).max() / 3)
        return np.asarray(expit(design @ coefficients)[self._cell])


class Test(NamedTuple):
    metric: str
    z: float  # positive if the group has more events, or a steeper slope, than the other patients

    @property
    def direction(self) -> int:
        return 1 if self.z > 0 else -1

    @property
    def log_p(self) -> float:
        """Allowing for the two tests and their two sides."""
        from scipy.special import log_ndtr  # slow to import

        return float(log_ndtr(-abs(self.z))) - math.log(SHARES[self.metric, self.direction])


class RiskResiduals:
    """A sum of residuals is skewed where events are few, and the normal tail then raises false alarms.

    So a sum is divided by the root of two thirds of its variance plus a third of its patients' squared residuals.
    That takes out the skew, as the likelihood ratio does, and also holds with weights and repeated rows.
    """

    def __init__(self, rows: ScoredRows, outcome: Mask, risk: Floats) -> None:
        self._rows, self._outcome, self._risk = rows, outcome, risk
        self._residual, self._information = rows.weight * (outcome - risk), rows.weight * risk * (1 - risk)
        self._x = rows.logit - (self._information * rows.logit).sum() / self._information.sum()
        self._variance = rows.weight * self._information
        if rows.weight.min() < rows.weight.max():
            self._variance *= self._scale_for_weights()
        # Of two rows of one patient; and how much those pairs add to the variance of the whole cohort's sum.
        self._correlation, self._design_effect = 0.0, 1.0
        if rows.repeats.max() > 1:
            excess = max(self._by_patient(self._residual) - (self._residual**2).sum(), 0)
            self._correlation = min(excess / (self._by_patient(np.sqrt(self._variance)) - self._variance.sum()), 1)
            self._design_effect = 1 + excess / self._variance.sum()

    def _scale_for_weights(self) -> Floats:
        """Weights may depend on the outcome, as censoring weights do. Then the rows vary otherwise than their risks."""
        order = np.argsort(self._risk, kind="stable")
        stratum = np.empty(len(order), np.int64)
        stratum[order] = self._information[order].cumsum() * (STRATA / self._information.sum() / (1 + 1e-9))
        seen, expected = (np.bincount(stratum, values)[stratum] for values in (self._residual**2, self._variance))
        # Few events can fall short by chance, so the scale is never far under the whole cohort's.
        return np.asarray(np.maximum(seen / expected, (self._residual**2).sum() / self._variance.sum()))

    def _by_patient(self, values: Floats, rows: Integers | slice = slice(None)) -> float:
        """The sum of the squares of the patients' sums."""
        sums = values if self._rows.independent else np.bincount(self._rows.patient[rows], values)
        return float((sums**2).sum())

    @cached_property
    def terms(self) -> Float32Array:
        """What the kernels sum. With repeated rows its variances are rough, and only choose the rules to test."""
        rows, x, squares, variance = self._rows, self._x, self._residual**2, self._variance
        if rows.repeats.max() > 1:
            squares = np.maximum(squares, np.bincount(rows.patient, self._residual)[rows.patient] ** 2 / rows.repeats)
            variance = variance * (1 + self._correlation * (rows.repeats - 1))
        variance = (2 * variance + squares) / 3
        terms = np.empty((len(x), 8), np.float32)
        columns = self._residual, self._residual * x, variance, variance * x, variance * x**2
        for place, column in enumerate([*columns, self._information, self._information * x, 1 / rows.repeats]):
            terms[:, place] = column
        return terms

    def tests(self, members: Mask) -> list[Test]:
        """Of the group's level and, unless its risks are all alike, of its slope."""
        rows = np.flatnonzero(members)
        information, x = self._information[rows], self._x[rows]
        share, centred = information.sum() / self._information.sum(), x - np.average(x, weights=information)
        # The whole cohort's residuals add up to nothing, so the group's sum is a contrast with the rest's.
        variance = self._variance_of(rows, np.ones(len(rows)))
        variance = (1 - share) ** 2 * variance + share**2 * max(self._whole_variance - variance, 0)
        tests = [Test(LEVEL, self._residual[rows].sum() / math.sqrt(variance))]
        if np.ptp(x) > 1e-6:
            tilt = (self._residual[rows] * centred).sum()
            tests.append(Test(SLOPE, tilt / math.sqrt(self._variance_of(rows, centred))))
        return tests

    @cached_property
    def _whole_variance(self) -> float:
        return float(2 * self._design_effect * self._variance.sum() + self._by_patient(self._residual)) / 3

    def _variance_of(self, rows: Integers, factor: Floats) -> float:
        """Of the sum of these rows' residuals, each times its factor."""
        deviation = np.sqrt(self._variance[rows]) * factor
        alone = variance = float((deviation**2).sum())
        if not self._rows.independent:
            # A small group says little about its own correlation, and the cohort's may be too low for it.
            together = self._by_patient(deviation, rows)
            variance = max(alone + self._correlation * (together - alone), min(self._design_effect * alone, together))
            variance = max(variance, self._own_variance(rows, factor))
        return (2 * variance + self._by_patient(self._residual[rows] * factor, rows)) / 3

    def _own_variance(self, rows: Integers, factor: Floats) -> float:
        """As the group's patients vary about its own event rate, scaled back to the rate that its risks give."""
        weight, outcome, risk = self._rows.weight[rows], self._outcome[rows], self._risk[rows]
        if outcome.all() or not outcome.any():
            return 0
        fitted = risk
        for _ in range(5):
            odds = np.average(outcome, weights=weight) / np.average(~outcome, weights=weight)
            ratio = odds * np.average(1 - fitted, weights=weight) / np.average(fitted, weights=weight)
            fitted = ratio * fitted / (1 - fitted + ratio * fitted)
        squares = (weight * factor) ** 2
        scale = (squares * risk * (1 - risk)).sum() / (squares * fitted * (1 - fitted)).sum()
        return float(scale * self._by_patient(weight * (outcome - fitted) * factor, rows))
