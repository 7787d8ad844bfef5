"""Who is in the cohort and who was left out, as one audience may see it."""

from collections.abc import Sequence

import numpy as np

from equiprog.data.cohort.cohort import Cohort, Dropped, LeftOut, Recoded
from equiprog.data.groups import EVERYONE, MISSING, Group
from equiprog.disclosure.cells import ByMetric, DisclosedMetrics
from equiprog.disclosure.rounding import Rounding

WITHHELD = "(withheld)"


class Composition:
    def __init__(self, cohort: Cohort, groups: Sequence[Group], rounding: Rounding, shareable: bool) -> None:
        self._cohort, self._manifest, self._rounding, self._shareable = cohort, cohort.manifest, rounding, shareable
        self.cells: dict[Group, DisclosedMetrics] = {}
        for group in groups:
            self.cells[group] = self._describe(group)

    def _describe(self, group: Group) -> DisclosedMetrics:
        cohort, rounding, members = self._cohort, self._rounding, self._cohort.members(group)
        kinds = members & cohort.outcome, members & ~cohort.outcome
        counts = [int(np.count_nonzero(rows)) for rows in kinds]
        events, others = (rounding.size(n, cohort.patients(rows)) for n, rows in zip(counts, kinds, strict=True))
        values: ByMetric = dict.fromkeys(("share", "rate", "incidence", "left_out"))
        if events is None or others is None:
            return DisclosedMetrics(group, values, frozenset(values), events, others)
        exact = [float(np.einsum("i,i", cohort.weight, rows)) for rows in kinds]
        weighted = [
            shown * rounding.significant(weight / (count or 1), 3)
            for shown, weight, count in zip((events, others), exact, counts, strict=True)
        ]
        size, rate = events + others, weighted[0] / sum(weighted)
        values |= {"share": size / ((self.cells[EVERYONE].n or size) if self.cells else size), "rate": rate}
        if loss := next((loss for loss in self._manifest.attrition if loss.group == group), None):
            lost = rounding.count(loss.left_out, loss.patients)
            values |= {"incidence": loss.incidence, "left_out": None if lost is None else lost / (lost + size)}
            if rounding.min_cell and loss.incidence is not None:
                # It moves with the rounded rate, which it is there to be compared with.
                values["incidence"] = min(rate * round(loss.incidence * sum(exact) / exact[0], 2), 1)
        return DisclosedMetrics(group, values, frozenset(), events, others)

    @property
    def patients(self) -> int | None:
        rows, patients = self.cells[EVERYONE].n, self._cohort.patients(self._cohort.members(EVERYONE))
        return rows and (rows if patients == len(self._cohort.row) else min(self._rounding.count(patients) or 0, rows))

    @property
    def ignored(self) -> dict[str, int | None]:
        """The measurements that no model read, by reason."""
        return {reason: self._rounding.count(count) for reason, count in self._manifest.ignored.items()}

    @property
    def left_out(self) -> list[tuple[str, int | None]]:
        """Each reason, with its rows."""
        reasons: list[tuple[str, Dropped | LeftOut]] = [
            (f"The study drops rows where {rule.column!r} is {' or '.join(self.dropped_values(rule))}", rule)
            for rule in self._manifest.dropped
        ]
        reasons += [(loss.reason, loss) for loss in self._manifest.left_out]
        return [(reason, self._rounding.count(loss.rows, loss.patients)) for reason, loss in reasons]

    @property
    def rows_read(self) -> int | None:
        """The sum of the rounded parts, so that it tells nothing more."""
        if not self._rounding.min_cell:
            return self._manifest.rows_read
        parts = [self.cells[EVERYONE].n, *(rows for _, rows in self.left_out)]
        return None if None in parts else sum(filter(None, parts))

    @property
    def recoded(self) -> list[Recoded]:
        """To name a rare label would tell that a few such patients are in the study."""
        return [label for label in self._manifest.recoded if not self._rounding.is_small(label.patients)]

    @property
    def vanished(self) -> list[Group]:
        """Groups that lost every row for want of an outcome."""
        return [loss.group for loss in self._manifest.attrition if loss.group not in self.cells]

    def dropped_values(self, dropped: Dropped) -> list[str]:
        secret = self._shareable and dropped.identifying
        return list(dict.fromkeys(WITHHELD if secret and value != MISSING else value for value in dropped.values))
