"""A lower threshold for a target that the common one serves worse than the cohort."""

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.partition import Validation
from equiprog.evaluation.selection import TOLERANCE

# The prior deviation of a group's true recall about the cohort's.
RECALL_SPREAD = 0.1


def equalising_threshold(validation: Validation, risks: Floats, target: Mask, common: float) -> float:
    """It closes the share of the gap in recall that is unlikely to be chance, and is never above `common`."""
    events, weight = validation.outcome, validation.weight
    if not (own := np.flatnonzero(events & target)).size:
        return common
    flagged = risks >= common - TOLERANCE
    everyones, recall = (np.average(flagged[rows], weights=weight[rows]) for rows in (events, own))
    credible = RECALL_SPREAD**2 / (RECALL_SPREAD**2 + everyones * (1 - everyones) / len(own))
    aim = recall + credible * (everyones - recall)
    if aim <= recall:
        return common
    own = own[np.argsort(-risks[own], kind="stable")]
    reached = weight[own].cumsum() / weight[own].sum()
    return min(common, float(risks[own[np.searchsorted(reached, aim - TOLERANCE)]]))
