"""The groups whose sensitivity or specificity falls further below the whole cohort's than chance explains."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betainc

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.partition import TEST
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.results import GroupMetrics
from equiprog.evaluation.sample import effective_size

# The chance of naming any group for a metric, where the model serves every group alike.
FALSE_FINDINGS = 0.05


def groups_behind(cohort: Cohort, metrics: Sequence[GroupMetrics], event: bool = True) -> list[Group]:
    """In sensitivity or, without `event`, in specificity. Lowest first."""
    recalls = {result.group: result.values["recall_c1" if event else "recall_c0"] or 0 for result in metrics}
    tested = (cohort.outcome == event) & (cohort.manifest.cross_validated or cohort.part == TEST)
    sizes = {}
    for result in metrics:
        if result.group != EVERYONE and (result.cases[0] if event else min(result.cases)) >= FEWEST_EVENTS:
            rows = np.flatnonzero(tested & cohort.members(result.group))
            sizes[result.group] = effective_size(cohort.patient[rows], cohort.weight[rows])
    behind = [group for group, size in sizes.items() if is_behind(recalls[group], recalls[EVERYONE], size, len(sizes))]
    return sorted(behind, key=recalls.__getitem__)


def is_behind(recall: float, overall: float, events: float, groups: int) -> bool:
    """A one-sided binomial test, with Bonferroni's correction for the groups that were looked at."""
    # The binomial's lower tail, in the form that allows fractions of an event.
    tail = betainc((1 - recall) * events, recall * events + 1, 1 - overall) if recall < overall else 1
    return bool(tail < FALSE_FINDINGS / groups)
