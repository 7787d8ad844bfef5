"""A study's results as one audience may see them. Tables, charts and text read only this, never the raw counts."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from equiprog.data.groups import EVERYONE, OWN, ROUTED, Group
from equiprog.disclosure.cells import Cell, Judged
from equiprog.disclosure.composition import Composition
from equiprog.disclosure.nesting import nests
from equiprog.disclosure.small_cells import SmallCells
from equiprog.disclosure.suppression import CellSuppression, Hidden
from equiprog.evaluation.recommendation import recommend
from equiprog.evaluation.results import Candidate, Choice, Evaluation
from equiprog.evaluation.shortfall import groups_behind
from equiprog.explain.result import VariableImportance
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.results import StudyResults

DP = "dp"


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


class DisclosedResults:
    def __init__(self, outcomes: StudyResults, shareable: bool) -> None:
        self.study, self.cohort, self.targets = outcomes.study, outcomes.cohort, outcomes.targets
        self.shareable, self.audited, self.chance = shareable, outcomes.audited, outcomes.chance
        self.min_cell = self.study.min_cell if shareable else 0
        # Only the grid's tables go beyond its first model.
        self.models = list(self.study.models)
        first = outcomes.evaluations[0]
        blind = [target for target in self.targets if not self.cohort.may_read(target)]
        groups = [own.group for own in first.metrics]
        self._small = SmallCells(self.min_cell, self.targets, nests(self.cohort, groups) if self.min_cell else ())
        screen = CellSuppression(first, self._small, self.targets, blind)
        self._withheld = screen.sizes
        hidden = (screen.unrelated if self.audited else screen.study)(outcomes.evaluations)
        self.results = {
            (key := (own.model, own.method, own.target)): self._result(own, hidden.get(key))
            for own in outcomes.evaluations
        }
        self._evaluations = {own.method: own for own in reversed(outcomes.evaluations)}
        self.subject = "the original model"
        self._focus(first.method)
        self.judgements = {(own.model, own.method): own for own in outcomes.judgements}
        self.recommendation = recommend([own for own in outcomes.judgements if own.model == self.models[0]])
        self.composition = Composition(self.cohort, groups, self._small, shareable)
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
        return method if self.audited else METHODS[method].title

    def judged(self, method: str, group: Group, model: str | None = None) -> Judged | None:
        """On a target, or on everyone as deployed."""
        judgement = self.judgements.get((self.models[0] if model is None else model, method))
        comparisons = [*judgement.targets, judgement.cohort] if judgement else []
        raw = next((own for own in comparisons if own and own.group == group), None)
        cell = self.cell(method, group, model)
        return Judged.of(raw, cell, self._small) if raw and cell else None

    @property
    def compared(self) -> list[Group]:
        """The targets that some method was judged on, then everyone."""
        groups = [*self.targets, EVERYONE]
        return [group for group in groups if any(self.judged(method, group) for method in self.corrections)]

    @property
    def hides_any(self) -> bool:
        tables = self.composition.cells, *(result.cells for result in self.results.values())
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

    def resolved_study(self) -> dict[str, Any]:
        resolved = self.study.model_dump(mode="json", exclude_none=True)
        resolved["targets"] = [target.name for target in self.targets]
        dropped = self.cohort.manifest.dropped
        resolved["drop_rows"] = {own.column: self.composition.dropped_values(own) for own in dropped}
        return resolved
