"""The findings, less whatever may not be shown. Every audience gets the same ones, in the same order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.evaluation.findings import Finding, FindingKind, Findings
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import GroupMetrics, Patients


class DisclosedFinding(NamedTuple):
    """A `Finding` as it may be shown."""

    group: Group | None  # None where so few patients stand behind it that its name would tell their results
    kind: FindingKind
    metric: str
    direction: int
    explained: bool
    value: Estimate | None = None
    rest: float | None = None
    gap: Estimate | None = None
    p: float | None = None
    predicted: float | None = None
    left: float | None = None  # the gap less what is predicted


class DisclosedFindings(NamedTuple):
    found: Sequence[DisclosedFinding]
    tested: frozenset[tuple[Group, str]]
    detectable: Mapping[Group, float]  # of the groups whose sensitivity is shown

    def of(self, group: Group, metric: str) -> DisclosedFinding | None:
        return next((finding for finding in self.found if (finding.group, finding.metric) == (group, metric)), None)


def disclose_findings(
    raw: Findings, metrics: Sequence[GroupMetrics], cells: Mapping[Group, DisclosedMetrics], min_cell: int
) -> DisclosedFindings:
    patients = {cell.group: cell.patients for cell in metrics}
    # The rest may be one other group, whose figures are coarse.
    coarse = any(cell.hidden for cell in cells.values())
    found = [_disclosed(finding, cells, patients[finding.group], min_cell, coarse) for finding in raw.found]
    detectable = {
        group: gap
        for group, gap in raw.detectable.items()
        if "recall_c1" not in cells[group].hidden | cells[EVERYONE].hidden
    }
    return DisclosedFindings(found, raw.tested, detectable)


def _disclosed(
    raw: Finding, cells: Mapping[Group, DisclosedMetrics], patients: Patients, min_cell: int, coarse: bool
) -> DisclosedFinding:
    sides = {FindingKind.SENSITIVITY: patients.events, FindingKind.FALSE_ALARMS: patients.non_events}
    nameable = raw.group == EVERYONE or sides.get(raw.kind, min(sides.values())) >= min_cell
    words = DisclosedFinding(raw.group if nameable else None, raw.kind, raw.metric, raw.direction, raw.explained)
    hidden = cells[raw.group].hidden | cells[EVERYONE].hidden
    if raw.metric in hidden:
        return words

    def rounded(figure: float | None) -> float | None:
        return round(figure, 2) if coarse and figure is not None else figure

    def rounded_ends(estimate: Estimate | None) -> Estimate | None:
        return Estimate(*(round(end, 2) for end in estimate)) if coarse and estimate else estimate

    shown = words._replace(value=rounded_ends(raw.value), rest=rounded(raw.rest), gap=rounded_ends(raw.gap))
    if hidden:  # The other figures depend on every count of the group.
        return shown
    left = raw.gap.value - raw.predicted if raw.gap and raw.predicted is not None else None
    p = float(f"{raw.p:.1g}") if coarse else raw.p
    return shown._replace(p=p, predicted=rounded(raw.predicted), left=rounded(left))
