"""A lower threshold for a target that the common one serves worse than the cohort."""

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.partition import Validation
from equiprog.evaluation.selection import TOLERANCE

# The prior standard deviation of a group's true sensitivity about the cohort's.
PRIOR_SD = 0.1


def equalising_threshold(validation: Validation, risks: Floats, target: Mask, common: float) -> float:
    """It closes the share of the gap in sensitivity that is unlikely to be chance, and is never above `common`."""
    events, weight = validation.outcome, validation.weight
    in_target = np.flatnonzero(events & target)
    if not in_target.size:
        return common
    flagged = risks >= common - TOLERANCE
    everyones, sensitivity = (np.average(flagged[rows], weights=weight[rows]) for rows in (events, in_target))
    credible = PRIOR_SD**2 / (PRIOR_SD**2 + everyones * (1 - everyones) / len(in_target))
    aim = sensitivity + credible * (everyones - sensitivity)
    if aim <= sensitivity:
        return common
    in_target = in_target[np.argsort(-risks[in_target], kind="stable")]
    reached = weight[in_target].cumsum() / weight[in_target].sum()
    return min(common, float(risks[in_target[np.searchsorted(reached, aim - TOLERANCE)]]))
