"""Who is in the cohort and who was left out, as one audience may see it."""

from collections.abc import Sequence

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cohort.cohort import Cohort, Dropped, LeftOut, Recoded
from equiprog.data.groups import EVERYONE, MISSING, Group
from equiprog.data.partition import TEST
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.small_cells import Counts, SmallCells
from equiprog.evaluation.results import GroupMetrics

WITHHELD = "(withheld)"


class Composition:
    def __init__(self, cohort: Cohort, groups: Sequence[Group], small: SmallCells, shareable: bool) -> None:
        self._cohort, self._manifest, self._small, self._shareable = cohort, cohort.manifest, small, shareable
        withheld = withheld_groups(cohort, groups, small)
        # A group's rows without an outcome are everyone's less the other groups', like any other count.
        lost = {loss.group: Counts(loss.patients or loss.left_out, loss.left_out) for loss in self._manifest.attrition}
        losses_hidden = small.hidden(lost)
        self.cells = {}
        for group in groups:
            raw = self._describe(group, losses_hidden)
            shown = DisclosedMetrics(group, raw.values, frozenset(), raw.n, raw.events)
            self.cells[group] = DisclosedMetrics.blank(raw) if group in withheld else shown

    def _describe(self, group: Group, losses_hidden: frozenset[Group]) -> GroupMetrics:
        cohort, members = self._cohort, np.flatnonzero(self._cohort.members(group))
        rows, outcome = len(members), cohort.outcome[members]
        attrition = next((loss for loss in self._manifest.attrition if loss.group == group), None)
        lost = attrition.left_out if attrition and group not in losses_hidden else None
        values = {
            "share": rows / len(cohort.row),
            "rate": float(np.average(outcome, weights=cohort.weight[members])),
            "incidence": attrition.incidence if attrition else None,
            "left_out": None if lost is None else lost / (lost + rows),
        }
        return GroupMetrics(group=group, n=rows, events=np.count_nonzero(outcome), values=values)

    def _count(self, count: int) -> int | None:
        return None if self._small.is_small(count) else count

    @property
    def patients(self) -> int | None:
        everyone = self._cohort.members(EVERYONE)
        return None if self.cells[EVERYONE].withheld else self._count(self._cohort.patients(everyone))

    @property
    def ignored(self) -> dict[str, int | None]:
        """The measurements that no model read, by reason."""
        return {reason: self._count(count) for reason, count in self._manifest.ignored.items()}

    @property
    def left_out(self) -> list[tuple[str, int | None]]:
        """Each reason, with its rows."""
        reasons: list[tuple[str, Dropped | LeftOut]] = [
            (f"The study drops rows where {rule.column!r} is {' or '.join(self.dropped_values(rule))}", rule)
            for rule in self._manifest.dropped
        ]
        reasons += [(loss.reason, loss) for loss in self._manifest.left_out]
        return [(reason, shown_rows(loss, self._small)) for reason, loss in reasons]

    @property
    def rows_read(self) -> int | None:
        """Withheld where it would give a withheld count away."""
        parts = [self.cells[EVERYONE].n, *(rows for _, rows in self.left_out)]
        return None if None in parts else self._manifest.rows_read

    @property
    def recoded(self) -> list[Recoded]:
        """To name a rare label would tell that a few such patients are in the study."""
        return [label for label in self._manifest.recoded if not self._small.is_small(label.patients)]

    @property
    def vanished(self) -> list[Group]:
        """Groups that lost every row for want of an outcome."""
        return [loss.group for loss in self._manifest.attrition if loss.group not in self.cells]

    def dropped_values(self, dropped: Dropped) -> list[str]:
        secret = self._shareable and dropped.identifying
        return list(dict.fromkeys(WITHHELD if secret and value != MISSING else value for value in dropped.values))


def withheld_groups(cohort: Cohort, groups: Sequence[Group], small: SmallCells) -> frozenset[Group]:
    """Those whose size in the whole cohort may not be shown. `check` and the report must agree on them."""

    def counts(rows: Mask | bool) -> dict[Group, Counts]:
        kinds = cohort.outcome & rows, ~cohort.outcome & rows
        return {group: Counts(*(cohort.patients(cohort.members(group) & kind) for kind in kinds)) for group in groups}

    if not small.min_cell:
        return frozenset()
    whole, thin = counts(True), []
    if not cohort.manifest.cross_validated and not (cohort.part == TEST).all():
        # A holdout's other rows are the whole less the test rows, so neither the whole nor they may be small.
        tested = counts(cohort.part == TEST)
        hidden = small.hidden_sizes(tested)
        shown = (group for group in groups if group not in hidden)
        thin = [group for group in shown if small.is_small(*np.subtract(whole[group], tested[group]))]
    return small.hidden_sizes(whole, thin)


def shown_rows(lost: Dropped | LeftOut, small: SmallCells) -> int | None:
    """Suppressed by patients, or dropping one of them would show the length of their stay."""
    return None if small.is_small(lost.patients or lost.rows) else lost.rows
