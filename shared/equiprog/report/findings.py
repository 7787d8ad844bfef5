"""A study's results as one audience may see them. Tables, charts and text read only this, never the raw counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from equiprog.cohort.groups import EVERYONE, MISSING, ROUTED, Group
from equiprog.cohort.model import Cohort, Dropped
from equiprog.corrections import CORRECTIONS, ORIGINAL
from equiprog.report.small_cells import Counts, Visibility, visibilities
from equiprog.scoring.evaluation import Evaluation, GroupMetrics
from equiprog.study import Study

WITHHELD = "(withheld)"


@dataclass(frozen=True)
class Cell:
    """A group's size and figures, less whatever may not be shown."""

    group: Group
    visibility: Visibility
    n: int | None
    events: int | None
    values: dict[str, float | None]

    @classmethod
    def of(cls, raw: GroupMetrics, visibility: Visibility) -> "Cell":
        if visibility is Visibility.SHOWN:
            return cls(raw.group, visibility, raw.n, raw.events, raw.values)
        blurred = visibility is Visibility.BLURRED
        values = {
            name: round(value, 2) if blurred and value is not None else None for name, value in raw.values.items()
        }
        return cls(raw.group, visibility, None, None, values)

    @property
    def withheld(self) -> bool:
        return self.visibility is Visibility.WITHHELD


@dataclass(frozen=True)
class Comparison:
    """A method's model for one target, beside the original, on that target."""

    target: Group
    evaluation: Evaluation
    before: Cell
    after: Cell

    @property
    def title(self) -> str:
        return CORRECTIONS[self.evaluation.method].title


def _screen(raw: Sequence[GroupMetrics], min_cell: int) -> dict[Group, Visibility]:
    return visibilities({own.group: Counts(own.events, own.n - own.events) for own in raw}, min_cell)


class Findings:
    def __init__(
        self,
        study: Study,
        cohort: Cohort,
        targets: Sequence[Group],
        evaluations: list[Evaluation],
        shareable: bool,
    ) -> None:
        self.study, self.cohort, self.targets, self.evaluations = study, cohort, targets, evaluations
        self.shareable = shareable
        self.min_cell = study.min_cell if shareable else 0
        tested = _screen(evaluations[0].metrics, self.min_cell)
        self.cells = {
            (evaluation.method, evaluation.target): {
                own.group: Cell.of(own, tested[own.group]) for own in evaluation.metrics
            }
            for evaluation in evaluations
        }
        self.original = self.cells[ORIGINAL, ""]
        described = [self._describe(group) for group in self.original]
        whole = _screen(described, self.min_cell)
        self.composition = {own.group: Cell.of(own, whole[own.group]) for own in described}

    def _describe(self, group: Group) -> GroupMetrics:
        cohort, members = self.cohort, self.cohort.members(group)
        rows, outcome = int(members.sum()), cohort.outcome[members]
        attrition = next((own for own in cohort.manifest.attrition if own.group == group), None)
        lost = self.count(attrition.left_out) if attrition else None
        values = {
            "share": rows / len(members),
            "rate": float(np.average(outcome, weights=cohort.weight[members])),
            "incidence": attrition.incidence if attrition else None,
            "left_out": None if lost is None else lost / (lost + rows),
        }
        return GroupMetrics(group=group, n=rows, events=int(outcome.sum()), values=values)

    def count(self, rows: int) -> int | None:
        return None if 0 < rows < self.min_cell else rows

    @property
    def patients(self) -> int | None:
        return None if self.composition[EVERYONE].n is None else self.count(len(np.unique(self.cohort.patient)))

    @property
    def left_out(self) -> list[tuple[str, int | None]]:
        manifest = self.cohort.manifest
        reasons = [
            *(
                (f"The study drops rows where {own.column!r} is {' or '.join(self._values(own))}", own.rows)
                for own in manifest.dropped
            ),
            *((own.reason, own.rows) for own in manifest.left_out),
        ]
        return [(reason, self.count(rows)) for reason, rows in reasons]

    @property
    def rows_read(self) -> int | None:
        """Withheld where it would give a withheld count away."""
        parts = [self.composition[EVERYONE].n, *(rows for _, rows in self.left_out)]
        return None if None in parts else self.cohort.manifest.rows_read

    @property
    def vanished(self) -> list[Group]:
        """Groups that lost every row for want of an outcome."""
        return [own.group for own in self.cohort.manifest.attrition if own.group not in self.composition]

    def _values(self, dropped: Dropped) -> list[str]:
        secret = self.shareable and dropped.identifying
        return list(dict.fromkeys(WITHHELD if secret and value != MISSING else value for value in dropped.values))

    def resolved_study(self) -> dict[str, Any]:
        resolved = self.study.model_dump(mode="json", exclude_none=True)
        resolved["targets"] = [target.name for target in self.targets]
        resolved["drop_rows"] = {own.column: self._values(own) for own in self.cohort.manifest.dropped}
        return resolved

    @property
    def comparisons(self) -> list[Comparison]:
        return [
            Comparison(target, evaluation, self.original[target], self.cells[evaluation.method, target.name][target])
            for target in self.targets
            for evaluation in self.evaluations
            if evaluation.target == target.name and not evaluation.not_applicable
        ]

    @property
    def routed(self) -> list[Comparison]:
        return [
            Comparison(EVERYONE, evaluation, self.original[EVERYONE], self.cells[evaluation.method, ROUTED][EVERYONE])
            for evaluation in self.evaluations
            if evaluation.target == ROUTED and not evaluation.not_applicable
        ]
