"""The groups whose recall falls further below the whole cohort's than luck explains."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betainc

from equiprog.cohort.groups import EVERYONE, Group
from equiprog.cohort.model import Cohort
from equiprog.partition import TEST
from equiprog.scoring.disparity import FEWEST_EVENTS
from equiprog.scoring.evaluation import GroupMetrics

# The chance of naming any group at all, where the model serves every group alike.
FALSE_FINDINGS = 0.05


def groups_behind(cohort: Cohort, metrics: Sequence[GroupMetrics]) -> list[Group]:
    """Lowest recall first."""
    recalls = {own.group: own.values["recall_c1"] or 0 for own in metrics}
    tested = cohort.outcome if cohort.manifest.rotates else cohort.outcome & (cohort.part == TEST)
    sizes = {}
    for group in (own.group for own in metrics if own.events >= FEWEST_EVENTS and own.group != EVERYONE):
        events = tested & cohort.members(group)
        # Kish's effective size: a patient's several events, or unequal weights, tell less than as many patients.
        by_patient = np.bincount(cohort.patient[events], cohort.weight[events])
        sizes[group] = float(by_patient.sum() ** 2 / (by_patient**2).sum())
    behind = [group for group, size in sizes.items() if is_behind(recalls[group], recalls[EVERYONE], size, len(sizes))]
    return sorted(behind, key=recalls.__getitem__)


def is_behind(recall: float, overall: float, events: float, groups: int) -> bool:
    """A one-sided binomial test, with Bonferroni's correction for the groups that were looked at."""
    # The binomial's lower tail, in the form that allows fractions of an event.
    tail = betainc((1 - recall) * events, recall * events + 1, 1 - overall) if recall < overall else 1
    return bool(tail < FALSE_FINDINGS / groups)
