"""Logistic regression with an offset and a prior for each coefficient, which scikit-learn's lacks.

L-BFGS fits many coefficients and Newton's method a few, where SciPy would take longer to import than they take to fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.evaluation.calibration import expit
from equiprog.threads import one_thread

MOST_NEWTON_STEPS = 100


def newton(
    derivatives: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    tolerance: float,
    length: Callable[[Floats], float] = lambda step: np.abs(step).max(),
) -> Floats:
    """The most likely coefficients. `derivatives` gives the log-likelihood's gradient and its information matrix.

    Far from the best fit a whole step can overshoot it, so each is cut to a `length` of 1.
    """
    coefficients = start
    for _ in range(MOST_NEWTON_STEPS):
        gradient, information = derivatives(coefficients)
        step = np.asarray(np.linalg.solve(information, gradient), np.float64)
        distance = length(step)
        coefficients = coefficients + step / max(1, distance)
        if distance < tolerance:
            break
    return coefficients


def minimise(loss: Callable[[Floats], tuple[float, Floats]], scales: Floats, tolerance: float) -> Floats:
    """By L-BFGS from zero, until no gradient exceeds `tolerance`. `loss` returns its gradient too.

    Each coefficient is searched in units of its scale. Where that is near its standard error, few steps are needed.
    """
    from scipy.optimize import minimize  # slow to import, and scoring fits nothing

    def scaled(point: Floats) -> tuple[float, Floats]:
        value, gradient = loss(point * scales)
        return value, gradient * scales

    options = {"gtol": tolerance, "ftol": 0}
    with one_thread():  # after the import, since SciPy brings a BLAS of its own
        found = minimize(scaled, np.zeros_like(scales), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x * scales)


@dataclass(frozen=True)
class LogisticProblem:
    """Rows whose logit is `offset + matrix @ coefficients`."""

    matrix: Any  # SciPy's CSR
    offset: Floats
    outcome: Mask
    weight: Floats

    def __getitem__(self, rows: Mask) -> "LogisticProblem":
        return LogisticProblem(self.matrix[rows], self.offset[rows], self.outcome[rows], self.weight[rows])

    def loss(self, logits: Floats) -> float:
        # These use SIMD instructions, and `logaddexp` does not.
        losses = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - self.outcome * logits
        return float((self.weight * losses).sum())

    def fit(self, prior_sd: Floats) -> Floats:
        """The likeliest coefficients, if each is normal about zero with its own `prior_sd`."""
        transposed, risk = self.matrix.T, expit(self.offset)
        standard_errors = (transposed.power(2) @ (self.weight * risk * (1 - risk)) + prior_sd**-2) ** -0.5

        def penalised_loss(coefficients: Floats) -> tuple[float, Floats]:
            logits = self.offset + self.matrix @ coefficients
            gradient = transposed @ (self.weight * (expit(logits) - self.outcome)) + coefficients / prior_sd**2
            return self.loss(logits) + ((coefficients / prior_sd) ** 2).sum() / 2, gradient

        return minimise(penalised_loss, standard_errors, 0.02)
