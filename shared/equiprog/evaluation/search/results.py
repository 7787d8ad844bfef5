"""What the search found, as it is stored, and its groups as findings."""

from collections.abc import Callable

from pydantic import BaseModel

from equiprog.arrays import Mask
from equiprog.data.groups import Group
from equiprog.evaluation.findings import Finding, Findings
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import GroupMetrics
from equiprog.store.artifacts import Manifest

SAME_GROUP = 0.8  # of the rows that are in either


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
            rows = members(finding.group)
            alike = (members(other.group) for other in named.found if other.metric == finding.metric)
            if not any((rows & other).sum() >= SAME_GROUP * (rows | other).sum() for other in alike):
                new.append(finding)
        found = sorted([*named.found, *new], key=lambda finding: (finding.explained, finding.p))
        return named._replace(found=found, searched=self.columns)
