"""How results vary between sites that were each left out: their figures, and a random-effects meta-analysis."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.sites import FEWEST_PATIENTS
from equiprog.data.groups import Group
from equiprog.evaluation.calibration import expit, logit
from equiprog.evaluation.intervals import ALPHA, Estimate, Z
from equiprog.evaluation.results import GroupMetrics, Predictions, score_rows
from equiprog.store.artifacts import Manifest

SITE = "site"
FEWEST_SITES = 3  # for a prediction interval
PLAUSIBLE_VALUES = 50  # of the between-site variance

Scale = tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]
LOGIT: Scale = logit, expit
# Each metric is pooled on the scale on which it is nearest to normal across sites.
SCALES: dict[str, Scale] = {
    "roc": LOGIT,
    "recall_c1": LOGIT,
    "recall_c0": LOGIT,
    "precision_c1": LOGIT,
    "observed_expected": (np.log, np.exp),
    "calibration_slope": (np.asarray, np.asarray),
}


class Pooled(NamedTuple):
    mean: Estimate  # of the sites' true figures
    spread: float  # their standard deviation, on the pooling scale
    predicted: tuple[float, float]  # holds a new site's true figure 95 times in 100
    sites: int


class SiteResults(Manifest):
    """Of one method, as it would be deployed."""

    method: str
    cells: list[GroupMetrics] = []  # none where the method is not applicable

    @cached_property
    def pooled(self) -> dict[str, Pooled]:
        """Smaller sites are left out: their standard errors depend on their luck, which would bias the mean."""
        large = [cell for cell in self.cells if min(cell.patients[:2]) >= FEWEST_PATIENTS]
        found = {}
        for name, scale in SCALES.items():
            defined = [cell for cell in large if cell.values[name] is not None]
            if len(defined) >= FEWEST_SITES:
                found[name] = pool([Estimate(cell.values[name] or 0, *cell.intervals[name]) for cell in defined], scale)
        return found


def score_sites(cohort: Cohort, predictions: Predictions, threshold_probability: float | None) -> list[GroupMetrics]:
    assert cohort.site is not None
    site, whole = cohort.site[predictions.row], predictions.sample(cohort, threshold_probability)
    order, sizes = np.argsort(site, kind="stable"), np.bincount(site, minlength=len(cohort.manifest.sites))
    parts = zip(cohort.manifest.sites, np.split(order, sizes.cumsum()[:-1]), strict=True)
    return [score_rows(Group.of((SITE, name)), whole.take(rows).as_one_fold()) for name, rows in parts if len(rows)]


def pool(estimates: Sequence[Estimate], scale: Scale) -> Pooled:
    """Paule and Mandel's between-site variance. The mean's interval takes Student's t, since sites are few.

    That variance is often estimated as 0 where it is not. So the prediction interval averages over its likely values.
    """
    from scipy.optimize import brentq  # slow to import
    from scipy.special import chdtri, ndtr, stdtrit

    (values, variances), degrees = _on_scale(estimates, scale), len(estimates) - 1
    between, mean, variance = _fit(values, variances, degrees)
    margin = stdtrit(degrees, 1 - ALPHA / 2) * math.sqrt(variance)
    plausible = chdtri(degrees, (np.arange(PLAUSIBLE_VALUES) + 0.5) / PLAUSIBLE_VALUES)
    betweens, means, errors = np.array([_fit(values, variances, statistic) for statistic in plausible]).T
    spreads = np.sqrt(betweens + errors)
    bracket = (means - 3 * spreads).min(), (means + 3 * spreads).max()
    ends = [
        brentq(lambda end, share: ndtr((end - means) / spreads).mean() - share, *bracket, args=(share,))
        for share in (ALPHA / 2, 1 - ALPHA / 2)
    ]
    value, low, high, least, most = scale[1](np.array([mean, mean - margin, mean + margin, *ends])).tolist()
    return Pooled(Estimate(value, low, high), math.sqrt(between), (least, most), len(estimates))


def _fit(values: Floats, variances: Floats, statistic: float) -> tuple[float, float, float]:
    """The between-site variance at which Cochran's Q is this `statistic`; then the mean, and its variance."""
    from scipy.optimize import brentq

    def excess(between: float) -> float:
        weights = 1 / (variances + between)
        return float(weights @ (values - weights @ values / weights.sum()) ** 2) - statistic

    between = brentq(excess, 0, 2 * len(values) * values.var() / statistic) if excess(0) > 0 else 0
    weights = 1 / (variances + between)
    return between, float(weights @ values / weights.sum()), float(1 / weights.sum())


def _on_scale(estimates: Sequence[Estimate], scale: Scale) -> tuple[Floats, Floats]:
    """Values, and variances from the width of their intervals."""
    value, low, high = np.array(estimates, np.float64).T
    if scale is LOGIT:
        # A rate of 0 or 1 has no logit. It takes that of a fifth of its interval, which is about half a patient.
        inward = (high - low) / 5
        value = np.where(value <= 0, inward, np.where(value >= 1, 1 - inward, value))
    middle, down, up = (scale[0](end) for end in (value, low, high))
    if scale is LOGIT:
        down, up = np.where(low <= 0, 2 * middle - up, down), np.where(high >= 1, 2 * middle - down, up)
    return middle, np.maximum((up - down) / (2 * Z), 1e-6) ** 2
