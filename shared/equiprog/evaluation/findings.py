"""The ways in which a model fails a group, beyond chance. Summaries and tables take them from here alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.groups import EVERYONE, Group
from equiprog.evaluation.alerts import BY_PATIENT, AlertedStays
from equiprog.evaluation.group_tests import Contrast, contrasts
from equiprog.evaluation.intervals import ALPHA, Estimate
from equiprog.evaluation.results import GroupMetrics
from equiprog.evaluation.risk_table import CohortTable, Quantity
from equiprog.evaluation.sample import Sample

POWER = 0.8
# Case mix explains a gap if it predicts this much of it, or as much as the gap's confidence interval allows.
MOSTLY = 0.75


class FindingKind(StrEnum):
    SENSITIVITY = "sensitivity"
    FALSE_ALARMS = "false-alarms"
    CALIBRATION = "calibration"
    RANKING = "ranking"


class Measure(NamedTuple):
    kind: FindingKind
    least: float  # in a large cohort, a smaller gap can be beyond chance and still not matter
    sides: int = 1


MEASURES = {
    "recall_c1": Measure(FindingKind.SENSITIVITY, 0.02),
    "recall_c0": Measure(FindingKind.FALSE_ALARMS, 0.01),
    "observed_expected": Measure(FindingKind.CALIBRATION, 0.1, sides=2),
    "calibration_slope": Measure(FindingKind.CALIBRATION, 0.1, sides=2),
    "roc": Measure(FindingKind.RANKING, 0.02),
}
MEASURES |= {by_patient: MEASURES[by_row] for by_row, by_patient in BY_PATIENT.items()}


class Finding(NamedTuple):
    """For false alarms, every figure is of their rate and not of specificity."""

    group: Group
    metric: str
    direction: int  # 1 if the value is too high, and -1 if too low
    value: Estimate
    rest: float | None  # the whole cohort has no rest, and so no gap
    gap: Estimate | None  # the group less the rest
    p: float  # corrected for the number of tests
    predicted: float | None  # the gap that the risks themselves predict; None for calibration, and for points
    explained: bool  # by case mix
    searched: GroupMetrics | None = None  # the group's figures, if the search found it

    @property
    def kind(self) -> FindingKind:
        return MEASURES[self.metric].kind


class Findings(NamedTuple):
    """Of one model or score."""

    found: Sequence[Finding] = ()  # those that case mix does not explain come first
    tested: frozenset[tuple[Group, str]] = frozenset()  # each group with each metric
    detectable: Mapping[Group, float] = {}  # the shortfall in sensitivity that would be found four times in five
    searched: int = 0  # how many columns the search combined


def find(
    sample: Sample, metrics: Sequence[GroupMetrics], members: Callable[[Group], Mask], stays: AlertedStays | None = None
) -> Findings:
    """Bonferroni's bound holds the chance of any false finding to 5%. A holdout's repeats are rows of one patient.

    With the `stays` of repeated scores, missed events and false alarms are counted by patient.
    """
    tests, sizes = _tests(sample, metrics, members)
    sensitivity = "recall_c1"
    if stays:
        metrics, sensitivity = [_with_alerts(cell) for cell in metrics], BY_PATIENT[sensitivity]
        by_patient, sizes = _tests(stays.sample, metrics, stays.groups.members, BY_PATIENT)
        for group, by_row in tests.items():
            tests[group] = {name: test for name, test in by_row.items() if name not in BY_PATIENT}
            tests[group] |= by_patient.get(group, {})
    tested = frozenset((group, metric) for group, by_metric in tests.items() for metric in by_metric)
    found = [finding for cell in metrics for finding in _of_group(cell, tests.get(cell.group, {}), len(tested))]
    overall = next(cell for cell in metrics if cell.group == EVERYONE).values[sensitivity] or 0
    detectable = {group: _detectable(overall, size, rest, len(tested)) for group, (size, rest) in sizes.items()}
    return Findings(sorted(found, key=lambda finding: (finding.explained, finding.p)), tested, detectable)


def _with_alerts(cell: GroupMetrics) -> GroupMetrics:
    assert cell.alerts
    figures = {name: getattr(cell, name) | getattr(cell.alerts, name) for name in ("values", "intervals", "gaps")}
    return cell.model_copy(update=figures)


def _tests(
    sample: Sample,
    metrics: Sequence[GroupMetrics],
    members: Callable[[Group], Mask],
    names: Mapping[str, str] | None = None,
) -> tuple[dict[Group, dict[str, Contrast]], dict[Group, list[float]]]:
    """By group and metric; and the effective events of each group and of its rest. `names` picks and renames them."""
    if sample.outcome.all() or not sample.outcome.any():
        return {}, {}
    cohort, tests, sizes = CohortTable(sample), {}, {}
    for cell in metrics:
        table = cohort.whole if cell.group == EVERYONE else cohort.table(np.flatnonzero(members(cell.group)))
        rest = None if cell.group == EVERYONE else cohort.whole - table
        if table.weight.any() and (rest is None or rest.weight.any()):
            found = list(contrasts(cohort, table, rest))
            if rest and any(test.metric == "recall_c1" for test in found):
                sizes[cell.group] = [cohort.effective_size(part, Quantity.EVENT_FLAG) for part in (table, rest)]
            if names:
                found = [test._replace(metric=names[test.metric]) for test in found if test.metric in names]
            tests[cell.group] = {test.metric: test for test in found if cell.values[test.metric] is not None}
    return tests, sizes


def _of_group(cell: GroupMetrics, tests: Mapping[str, Contrast], count: int) -> list[Finding]:
    large = {metric: test for metric, test in tests.items() if _is_large(cell, test)}
    # Risks that are too low in a group predict its missed events too, and that is no matter of case mix.
    level = large.get("observed_expected")
    misstated = {1: "recall_c1", -1: "recall_c0"}[level.direction] if level and level.p < ALPHA / 2 else None
    found = []
    for metric, test in large.items():
        if (p := test.p * MEASURES[metric].sides * count) >= ALPHA:
            continue
        value, rest = Estimate(cell.values[metric] or 0, *cell.intervals[metric]), test.rest
        gap = cell.gaps.get(metric) or (value.minus(rest) if rest else None)
        explained = False
        if gap and test.predicted is not None and metric != misstated:
            explained = test.predicted <= max(MOSTLY * gap.value, min(gap.high, (1 - MOSTLY) * gap.value))
        figures = value, rest.value if rest else None, gap, p, test.predicted
        finding = Finding(cell.group, metric, test.direction, *figures, explained)
        found.append(_as_false_alarms(finding) if finding.kind is FindingKind.FALSE_ALARMS else finding)
    return found


def _is_large(cell: GroupMetrics, test: Contrast) -> bool:
    measure, value = MEASURES[test.metric], cell.values[test.metric] or 0
    references = [test.rest.value] if test.rest else []
    if measure.kind is FindingKind.CALIBRATION:
        references.append(1)
    return all(test.direction * (value - reference) >= measure.least for reference in references)


def _as_false_alarms(finding: Finding) -> Finding:
    rest, gap, predicted = finding.rest, finding.gap, finding.predicted
    return finding._replace(
        direction=1,
        value=finding.value.subtracted_from(1),
        rest=None if rest is None else 1 - rest,
        gap=gap and gap.subtracted_from(0),
        predicted=None if predicted is None else -predicted,
    )


def _detectable(sensitivity: float, size: float, rest_size: float, count: int) -> float:
    """By the arcsine approximation, corrected for continuity. Infinite if even catching none might not show."""
    z, spread = NormalDist().inv_cdf(1 - ALPHA / count) + NormalDist().inv_cdf(POWER), 1 / size + 1 / rest_size
    angle = math.asin(math.sqrt(sensitivity)) - z * math.sqrt(spread) / 2
    gap = sensitivity - math.sin(angle) ** 2 + spread / 2
    return max(gap, MEASURES["recall_c1"].least) if angle > 0 and gap <= sensitivity else math.inf
