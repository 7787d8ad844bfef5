"""A study's results as one audience may see them. Tables, charts and text read only this, never the raw counts."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from equiprog.arrays import Array, Mask
from equiprog.cohort.groups import EVERYONE, MISSING, OWN, ROUTED, Group
from equiprog.cohort.model import Cohort, Dropped, Recoded
from equiprog.corrections import CORRECTIONS, ORIGINAL
from equiprog.importance.result import Importance, VariableImportance
from equiprog.report.cells import Cell, Judged
from equiprog.report.screening import Hidden, Screen
from equiprog.report.shortfall import groups_behind
from equiprog.report.small_cells import Counts, hidden_groups, hidden_sizes, is_small
from equiprog.scoring.evaluation import Candidate, Choice, Evaluation, GroupMetrics
from equiprog.scoring.recommendation import recommend
from equiprog.scoring.verdicts import Judgement
from equiprog.study import Study

WITHHELD = "(withheld)"
DP = "dp"


@dataclass(frozen=True)
class Outcomes:
    """All that a study found, small cells included."""

    study: Study
    cohort: Cohort
    targets: Sequence[Group]
    evaluations: Sequence[Evaluation]
    explanations: Sequence[Importance] = ()
    judgements: Sequence[Judgement] = ()
    chance: Mapping[tuple[str, str], Mapping[str, Array]] = field(default_factory=dict)  # by model and method
    audited: bool = False  # the methods are columns of scores, and none is the original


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
    title: str


@dataclass(frozen=True)
class Explanation:
    model: str
    method: str
    target: str
    population: str
    variables: Sequence[VariableImportance]
    withheld: bool


class Findings:
    def __init__(self, outcomes: Outcomes, shareable: bool) -> None:
        self.study, self.cohort, self.targets = outcomes.study, outcomes.cohort, outcomes.targets
        self.shareable, self.audited, self.chance = shareable, outcomes.audited, outcomes.chance
        self.min_cell = self.study.min_cell if shareable else 0
        # Only the grid's tables go beyond its first model.
        self.models = list(self.study.models)
        first = outcomes.evaluations[0]
        blind = [target for target in self.targets if not self.cohort.may_read(target)]
        screen = Screen(first, self.min_cell, self.targets, blind)
        self._withheld, hidden = (
            screen.sizes,
            (screen.unrelated if self.audited else screen.study)(outcomes.evaluations),
        )
        self.results = {
            (key := (own.model, own.method, own.target)): self._result(own, hidden.get(key))
            for own in outcomes.evaluations
        }
        self._evaluations = {own.method: own for own in reversed(outcomes.evaluations)}
        self.subject = "the original model"
        self._focus(first.method)
        self.judgements = {(own.model, own.method): own for own in outcomes.judgements}
        self.recommendation = recommend([own for own in outcomes.judgements if own.model == self.models[0]])
        self.composition = self._compose(first)
        self.explanations = [
            Explanation(own.model, own.method, own.target, on.population, on.variables, on.patients < self.min_cell)
            for own in outcomes.explanations
            for on in own.populations
        ]

    def _focus(self, method: str) -> None:
        self.original = self.results[self.models[0], method, ""].cells
        self.behind, self.overflagged = (
            [self.original[group] for group in groups_behind(self.cohort, self._evaluations[method].metrics, event)]
            for event in (True, False)
        )

    def of_score(self, method: str, column: str) -> Self:
        """An audit's findings with this score in the original's place."""
        findings = copy.copy(self)
        findings.subject = f"The score “{column}”"
        findings._focus(method)
        return findings

    def _result(self, raw: Evaluation, hidden: Hidden | None) -> Result:
        cells = {
            own.group: Cell.blank(own)
            if hidden is None or own.group in self._withheld
            else Cell.of(own, hidden.metrics(own.group, raw), hidden.metrics(EVERYONE, raw), self.min_cell)
            for own in raw.metrics
        }
        notes = raw.not_applicable, "" if self.shareable else raw.private_note
        return Result(
            raw.model, raw.method, raw.target, cells, *notes, raw.choices, raw.candidates, self.title(raw.method)
        )

    def title(self, method: str) -> str:
        return method if self.audited else CORRECTIONS[method].title

    def judged(self, method: str, group: Group, model: str | None = None) -> Judged | None:
        """On a target, or on everyone as deployed."""
        judgement = self.judgements.get((self.models[0] if model is None else model, method))
        comparisons = [*judgement.targets, judgement.cohort] if judgement else []
        raw, cell = (
            next((own for own in comparisons if own and own.group == group), None),
            self.cell(method, group, model),
        )
        return Judged.of(raw, cell, self.min_cell) if raw and cell else None

    @property
    def compared(self) -> list[Group]:
        """The targets that some method was judged on, then everyone."""
        groups = [*self.targets, EVERYONE]
        return [group for group in groups if any(self.judged(method, group) for method in self.corrections)]

    @property
    def hides_any(self) -> bool:
        tables = self.composition, *(result.cells for result in self.results.values())
        return any(cell.hidden for cells in tables for cell in cells.values())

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
        ran = set() if self.audited else {method for _, method, _ in self.results} - {ORIGINAL}
        return sorted((method for method in self.study.methods if method in ran), key=lambda method: method != DP)

    @property
    def inapplicable(self) -> list[Result]:
        """Whether a method can run does not depend on the model."""
        own = (result for result in self.results.values() if result.model == self.models[0])
        return [result for result in own if result.not_applicable and result.target != ROUTED]

    def _compose(self, first: Evaluation) -> dict[Group, Cell]:
        # A group's rows without an outcome are everyone's less the other groups', like any other count.
        lost = {own.group: Counts(own.left_out, own.left_out) for own in self.cohort.manifest.attrition}
        unshown = hidden_groups(lost, self.min_cell)
        described, hidden = [self._describe(own.group, unshown) for own in first.metrics], self._withheld
        if not self.cohort.manifest.rotates and not self.audited:
            # A holdout's other rows are the whole less the test rows, so neither the whole nor they may be small.
            counts = {own.group: self._patients(self.cohort.members(own.group)) for own in described}
            thin = [
                own.group
                for own in first.metrics
                for whole, tested in zip(counts[own.group], own.patients[:2], strict=True)
                if is_small(whole - tested, self.min_cell) and own.group not in hidden
            ]
            hidden = hidden_sizes(counts, self.min_cell, thin, self.targets)
        shown = frozenset[str](), frozenset[str](), self.min_cell
        return {own.group: Cell.blank(own) if own.group in hidden else Cell.of(own, *shown) for own in described}

    def _patients(self, rows: Mask) -> Counts:
        kinds = rows & self.cohort.outcome, rows & ~self.cohort.outcome
        return Counts(*(int(np.count_nonzero(np.bincount(self.cohort.patient[own]))) for own in kinds))

    def _describe(self, group: Group, losses_hidden: frozenset[Group]) -> GroupMetrics:
        cohort, members = self.cohort, self.cohort.members(group)
        rows, outcome = int(members.sum()), cohort.outcome[members]
        attrition = next((own for own in cohort.manifest.attrition if own.group == group), None)
        lost = attrition.left_out if attrition and group not in losses_hidden else None
        values = {
            "share": rows / len(members),
            "rate": float(np.average(outcome, weights=cohort.weight[members])),
            "incidence": attrition.incidence if attrition else None,
            "left_out": None if lost is None else lost / (lost + rows),
        }
        return GroupMetrics(group=group, n=rows, events=int(outcome.sum()), values=values)

    def count(self, rows: int) -> int | None:
        return None if is_small(rows, self.min_cell) else rows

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
    def recoded(self) -> list[Recoded]:
        """To name a rare label would tell that a few such patients are in the study."""
        return [own for own in self.cohort.manifest.recoded if not is_small(own.patients, self.min_cell)]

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
