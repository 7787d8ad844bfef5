"""Logistic regression with an offset and a prior for each coefficient, neither of which scikit-learn's has."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from equiprog.arrays import Floats, Mask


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
        return float((self.weight * np.logaddexp(0, np.where(self.outcome, -logits, logits))).sum())

    def fit(self, prior_sd: Floats) -> Floats:
        """The likeliest coefficients, if each is normal about zero with its own `prior_sd`."""
        from scipy.optimize import minimize  # slow to import, and scoring fits nothing

        transposed, risk = self.matrix.T, expit(self.offset)
        # Steps in units of each coefficient's own uncertainty converge in a few.
        unit = (transposed.power(2) @ (self.weight * risk * (1 - risk)) + prior_sd**-2) ** -0.5

        def objective(steps: Floats) -> tuple[float, Floats]:
            coefficients = steps * unit
            logits = self.offset + self.matrix @ coefficients
            slope = transposed @ (self.weight * (expit(logits) - self.outcome)) + coefficients / prior_sd**2
            return self.loss(logits) + ((coefficients / prior_sd) ** 2).sum() / 2, slope * unit

        found = minimize(objective, np.zeros_like(unit), jac=True, method="L-BFGS-B", options={"gtol": 0.02, "ftol": 0})
        return np.asarray(found.x * unit)
