"""A study's results as one audience may see them. Tables, charts and text read only this, never the raw counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from equiprog.cohort.groups import EVERYONE, MISSING, OWN, ROUTED, Group
from equiprog.cohort.model import Cohort, Dropped
from equiprog.corrections import CORRECTIONS, ORIGINAL
from equiprog.importance.result import Importance, VariableImportance
from equiprog.partition import TEST
from equiprog.report.shortfall import groups_behind
from equiprog.report.small_cells import Counts, Visibility, visibilities
from equiprog.scoring.disparity import FEWEST_EVENTS
from equiprog.scoring.evaluation import Candidate, Choice, Evaluation, GroupMetrics
from equiprog.study import Study

WITHHELD = "(withheld)"
DP = "dp"

ByMetric = dict[str, float | None]
ResultKey = tuple[str, str, str]  # model, method, target


@dataclass(frozen=True)
class Outcomes:
    """All that a study found, small cells included."""

    study: Study
    cohort: Cohort
    targets: Sequence[Group]
    evaluations: Sequence[Evaluation]
    explanations: Sequence[Importance] = ()
    change_errors: Mapping[ResultKey, Mapping[Group, ByMetric]] = field(default_factory=dict)


@dataclass(frozen=True)
class Cell:
    """A group's size and figures, less whatever may not be shown."""

    group: Group
    visibility: Visibility
    firm: bool  # it is not withheld, and has events enough to be compared with other groups
    n: int | None
    events: int | None
    values: ByMetric
    errors: ByMetric
    change_errors: ByMetric  # of the change from the original; for a method's own targets and the whole cohort

    @classmethod
    def of(cls, raw: GroupMetrics, visibility: Visibility, change_errors: ByMetric | None = None) -> "Cell":
        figures = [raw.values, raw.errors, change_errors or {}]
        blurred, firm = visibility is Visibility.BLURRED, raw.events >= FEWEST_EVENTS
        if visibility is Visibility.SHOWN:
            return cls(raw.group, visibility, firm, raw.n, raw.events, *figures)
        coarse = (
            {name: round(value, 2) if blurred and value is not None else None for name, value in own.items()}
            for own in figures
        )
        return cls(raw.group, visibility, firm and blurred, None, None, *coarse)

    @property
    def withheld(self) -> bool:
        return self.visibility is Visibility.WITHHELD


@dataclass(frozen=True)
class Result:
    """An evaluation, as it may be shown."""

    model: str
    method: str
    target: str
    cells: dict[Group, Cell]  # none where the method is not applicable
    not_applicable: str
    counts: str  # behind that reason or a choice's note; empty in the shareable report
    choices: Sequence[Choice]
    candidates: Sequence[Candidate]

    @property
    def title(self) -> str:
        return CORRECTIONS[self.method].title


@dataclass(frozen=True)
class Explanation:
    model: str
    method: str
    target: str
    population: str
    variables: Sequence[VariableImportance]
    withheld: bool


def _screen(raw: Sequence[GroupMetrics], min_cell: int, cohort: Cohort, tested: bool) -> dict[Group, Visibility]:
    counts = {own.group: Counts(own.events, own.n - own.events) for own in raw}
    if cohort.manifest.hourly:
        # One patient's hours alone would pass for a group that is large enough.
        among = cohort.part == TEST if tested and not cohort.manifest.rotates else True
        for group in counts:
            members = cohort.members(group) & among
            events = cohort.cases(members & cohort.outcome)
            counts[group] = Counts(events, cohort.cases(members) - events)
    return visibilities(counts, min_cell)


class Findings:
    def __init__(self, outcomes: Outcomes, shareable: bool) -> None:
        self.study, self.cohort, self.targets = outcomes.study, outcomes.cohort, outcomes.targets
        self.shareable = shareable
        self.min_cell = self.study.min_cell if shareable else 0
        # Only the grid's tables go beyond its first model.
        self.models = list(self.study.models)
        first = outcomes.evaluations[0].metrics
        self._tested = _screen(first, self.min_cell, self.cohort, tested=True)
        self.results = {
            (key := (own.model, own.method, own.target)): self._result(own, outcomes.change_errors.get(key, {}))
            for own in outcomes.evaluations
        }
        self.original = self.results[self.models[0], ORIGINAL, ""].cells
        self.behind = [self.original[group] for group in groups_behind(self.cohort, first)]
        self.overflagged = [self.original[group] for group in groups_behind(self.cohort, first, event=False)]
        described = [self._describe(group) for group in self.original]
        whole = _screen(described, self.min_cell, self.cohort, tested=False)
        self.composition = {own.group: Cell.of(own, whole[own.group]) for own in described}
        self.explanations = [
            Explanation(own.model, own.method, own.target, on.population, on.variables, on.patients < self.min_cell)
            for own in outcomes.explanations
            for on in own.populations
        ]

    def _result(self, raw: Evaluation, change_errors: Mapping[Group, ByMetric]) -> Result:
        cells = {own.group: Cell.of(own, self._tested[own.group], change_errors.get(own.group)) for own in raw.metrics}
        counts = "" if self.shareable else raw.private_note
        return Result(raw.model, raw.method, raw.target, cells, raw.not_applicable, counts, raw.choices, raw.candidates)

    def result(self, method: str, group: Group, model: str | None = None) -> Result | None:
        """What a method offers a group: its only model, the group's own, or for everyone the routed ones."""
        model = self.models[0] if model is None else model
        return self.results.get((model, method, group.name or ROUTED)) or self.results.get((model, method, ""))

    def cell(self, method: str, group: Group, model: str | None = None) -> Cell | None:
        result = self.result(method, group, model)
        return result.cells.get(group) if result else None

    def own_decisions(self, method: str) -> dict[Group, Cell]:
        """Every group under a threshold or calibration of its own, targets or not."""
        return self.results[self.models[0], method, OWN].cells

    def rivals(self, group: Group) -> list[Result]:
        """Of the original, on this group. DP leads."""
        results = (self.result(method, group) for method in self.corrections)
        return [result for result in results if result and result.cells]

    @property
    def shown_targets(self) -> list[Group]:
        return [target for target in self.targets if not self.original[target].withheld]

    @property
    def corrections(self) -> list[str]:
        ran = {method for _, method, _ in self.results} - {ORIGINAL}
        return sorted((method for method in self.study.methods if method in ran), key=lambda method: method != DP)

    @property
    def inapplicable(self) -> list[Result]:
        """Whether a method can run does not depend on the model."""
        own = (result for result in self.results.values() if result.model == self.models[0])
        return [result for result in own if result.not_applicable and result.target != ROUTED]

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
