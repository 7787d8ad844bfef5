"""What the search found, as it is stored, and its groups as findings."""

from collections.abc import Callable

from pydantic import BaseModel

from equiprog.arrays import Mask
from equiprog.data.groups import Group
from equiprog.evaluation.findings import Finding, Findings
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import GroupMetrics
from equiprog.store.artifacts import Manifest

# The share of their rows that two groups have in common, from which they are one. Cut points vary from run to run.
SAME_GROUP, SAME_RULE = 0.8, 0.5


class SearchedGroup(BaseModel):
    metric: str
    direction: int
    p: float
    cell: GroupMetrics
    rest: Estimate | None

    @property
    def finding(self) -> Finding:
        value = Estimate(self.cell.values[self.metric] or 0, *self.cell.intervals[self.metric])
        rest, gap = (self.rest.value, value.minus(self.rest)) if self.rest else (None, None)
        return Finding(self.cell.group, self.metric, self.direction, value, rest, gap, self.p, None, False, self.cell)


class SearchResult(Manifest):
    method: str
    columns: int = 0  # that offered a condition. None do where the patients are too few
    groups: list[SearchedGroup] = []

    def added_to(self, named: Findings, members: Callable[[Group], Mask]) -> Findings:
        """Less any rule that only restates a named group's finding."""
        new = []
        for finding in (group.finding for group in self.groups):
            alike = (other.group for other in named.found if other.metric == finding.metric)
            if not any(_restates(members(finding.group), members(group), bool(group.rule)) for group in alike):
                new.append(finding)
        found = sorted([*named.found, *new], key=lambda finding: (finding.explained, finding.p))
        return named._replace(found=found, searched=self.columns)


def _restates(rows: Mask, named: Mask, is_rule: bool) -> bool:
    return bool((rows & named).sum() >= (SAME_RULE if is_rule else SAME_GROUP) * (rows | named).sum())
