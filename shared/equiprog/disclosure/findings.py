"""The findings, less whatever may not be shown. Every audience gets the same ones, in the same order."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import EARNS_A_DIGIT, DisclosedMetrics
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.findings import Finding, FindingKind, Findings
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.metrics import OF_RISKS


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
    bound: tuple[float, float] | None = None  # in place of a withheld value
    named: bool = True  # False if the search found the group
    events: int | None = None
    rows: int | None = None


class DisclosedFindings(NamedTuple):
    found: Sequence[DisclosedFinding]
    tested: frozenset[tuple[Group, str]]
    detectable: Mapping[Group, float]  # of the groups whose events are shown
    searched: int = 0  # how many columns the search combined

    def of(self, group: Group, metric: str) -> DisclosedFinding | None:
        return next((finding for finding in self.found if (finding.group, finding.metric) == (group, metric)), None)


def disclose_findings(raw: Findings, cells: Mapping[Group, DisclosedMetrics], rounding: Rounding) -> DisclosedFindings:
    events = {group: (cell.alerts or cell).events for group, cell in cells.items()}
    detectable = {group: gap for group, gap in raw.detectable.items() if events[group] is not None}
    for group, gap in detectable.items():
        # It follows from the number of events, and would tell a small one.
        if rounding.min_cell and (events[group] or 0) < EARNS_A_DIGIT and gap < math.inf:
            detectable[group] = math.ceil(20 * gap) / 20
    found = [_disclosed(finding, cells, rounding) for finding in raw.found]
    return DisclosedFindings(found, raw.tested, detectable, raw.searched)


def _disclosed(raw: Finding, cells: Mapping[Group, DisclosedMetrics], rounding: Rounding) -> DisclosedFinding:
    everyone = cells[EVERYONE]
    if raw.searched is None:
        cell = cells[raw.group]
    elif rounding.min_cell:
        cell = DisclosedMetrics.rounded(raw.searched, rounding, everyone, probability=None, folds=1)
    else:
        cell = DisclosedMetrics.exact(raw.searched)
    if cell.alerts and everyone.alerts and raw.metric in cell.alerts.values:
        cell, everyone = cell.alerts, everyone.alerts
    words = DisclosedFinding(raw.group, raw.kind, raw.metric, raw.direction, raw.explained, p=rounding.p(raw.p))
    words = words._replace(named=raw.searched is None, events=cell.events, rows=cell.n)
    value, rest, gap, predicted = raw.value, raw.rest, raw.gap, raw.predicted
    if rounding.min_cell:
        counts = {FindingKind.SENSITIVITY: cell.events, FindingKind.FALSE_ALARMS: cell.non_events}
        if raw.group != EVERYONE and not counts.get(raw.kind, cell.rarer):
            return words._replace(group=None, p=None, events=None, rows=None)
        alarms, bound = raw.kind is FindingKind.FALSE_ALARMS, cell.bounds.get(raw.metric)
        if (shown := cell.values[raw.metric]) is None:
            return words._replace(bound=(1 - bound[1], 1 - bound[0]) if bound and alarms else bound)
        value, gap = Estimate(shown, *cell.intervals[raw.metric]), cell.gaps.get(raw.metric)
        others = (everyone.events or 0) - (cell.events or 0), (everyone.non_events or 0) - (cell.non_events or 0)
        if raw.metric in OF_RISKS and raw.gap and not rounding.is_small(*others):
            gap = cell.earned(raw.metric, raw.gap)
        if alarms:
            value, gap = value.subtracted_from(1), gap and gap.subtracted_from(0)
        rest = round(value.value - gap.value, 12) if gap else None
        predicted = round(predicted, 2) if gap and predicted is not None else None
    left = gap.value - predicted if gap and predicted is not None else None
    return words._replace(value=value, rest=rest, gap=gap, predicted=predicted, left=left)
