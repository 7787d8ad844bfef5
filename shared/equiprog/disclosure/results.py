"""A study's results as one audience may see them. Tables, charts and text read only this, never the raw counts."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from equiprog.data.groups import EVERYONE, OWN, ROUTED, Group, by_attribute
from equiprog.disclosure.cells import DisclosedMetrics, shown_changes
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.disclosure.composition import Composition
from equiprog.disclosure.findings import DisclosedFindings, disclose_findings
from equiprog.disclosure.small_cells import SmallCells, nests
from equiprog.disclosure.suppression import CellSuppression, SuppressedGroups
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import Candidate, Choice, Evaluation, GivenScore, ScorePair
from equiprog.explain.variables import VariableImportance
from equiprog.methods.registry import METHODS
from equiprog.results import StudyResults


class DisclosedEvaluation(NamedTuple):
    model: str
    method: str
    target: str
    cells: dict[Group, DisclosedMetrics]  # none where the method is not applicable
    not_applicable: str
    counts: str  # behind that reason or a choice's note; empty in the shareable report
    choices: Sequence[Choice]
    candidates: Sequence[Candidate]
    title: str


class DisclosedImportance(NamedTuple):
    model: str
    method: str
    target: str
    population: str
    variables: Sequence[VariableImportance]
    withheld: bool


class DisclosedResults:
    def __init__(self, results: StudyResults, shareable: bool) -> None:
        self.study, self.cohort, self.targets = results.study, results.cohort, results.targets
        self.scores, self.pairs, self.chance = results.scores, results.pairs, results.chance
        self.recommendation, self._private = results.recommendation, results
        self.shareable, self.min_cell = shareable, self.study.min_cell if shareable else 0
        self.fold_word = "fold" if self.cohort.manifest.cross_validated else "repeat"
        # Only the grid's tables go beyond its first model.
        self.models = list(self.study.models)
        first = results.evaluations[0]
        blind = [target for target in self.targets if not self.cohort.may_read(target)]
        groups = [metrics.group for metrics in first.metrics]
        self._small = SmallCells(self.min_cell, self.targets, nests(self.cohort, groups) if self.min_cell else ())
        suppression = CellSuppression(first, self._small, self.targets, blind)
        self._withheld = suppression.sizes
        hidden = suppression.scores(results.evaluations) if self.scores else suppression.study(results.evaluations)
        evaluations = {(raw.model, raw.method, raw.target): raw for raw in results.evaluations}
        self.results = {key: self._result(raw, hidden.get(key)) for key, raw in evaluations.items()}
        self.baseline, self.original = first.method, self.results[first.model, first.method, ""].cells
        # By attribute, the groups that its disparity is taken over, for every method alike.
        self.disparity_groups = {
            attribute: [group for group in members if self.original[group].firm and not self.original[group].hidden]
            for attribute, members in by_attribute(groups).items()
        }
        self.judgements = {(judgement.model, judgement.method): judgement for judgement in results.judgements}
        self.composition = Composition(self.cohort, groups, self._small, shareable)
        self.explanations = []
        for raw in results.explanations:
            for part in raw.populations:
                shown = part.population, part.variables, part.patients < self.min_cell
                self.explanations.append(DisclosedImportance(raw.model, raw.method, raw.target, *shown))

    def of_score(self, score: GivenScore) -> Self:
        """With this score in the original's place."""
        view = copy.copy(self)
        view.baseline, view.original = score.method, self.results[self.models[0], score.method, ""].cells
        return view

    @cached_property
    def findings_by_method(self) -> dict[str, DisclosedFindings]:
        """Of the original, or of each given score."""
        found = {}
        for raw, findings in zip(self._private.evaluations, self._private.findings.values(), strict=False):
            cells = self.results[raw.model, raw.method, ""].cells
            found[raw.method] = disclose_findings(findings, raw.metrics, cells, self.min_cell)
        return found

    @property
    def findings(self) -> DisclosedFindings:
        return self.findings_by_method.get(self.baseline, DisclosedFindings((), frozenset(), {}))

    def _result(self, raw: Evaluation, hidden: SuppressedGroups | None) -> DisclosedEvaluation:
        cells = {}
        for cell in raw.metrics:
            if hidden is None or cell.group in self._withheld:
                cells[cell.group] = DisclosedMetrics.blank(cell)
            else:
                withheld = hidden.metrics(cell.group, raw), hidden.metrics(EVERYONE, raw)
                cells[cell.group] = DisclosedMetrics.of(cell, *withheld, self.min_cell)
        notes = raw.not_applicable, "" if self.shareable else raw.private_note
        return DisclosedEvaluation(
            raw.model, raw.method, raw.target, cells, *notes, raw.choices, raw.candidates, self.title(raw.method)
        )

    def title(self, method: str) -> str:
        return method if self.scores else METHODS[method].title

    def judged(self, method: str, group: Group, model: str | None = None) -> DisclosedComparison | None:
        """On a target, or on everyone as deployed."""
        judgement = self.judgements.get((self.models[0] if model is None else model, method))
        comparisons = [*judgement.targets, judgement.cohort] if judgement else []
        raw = next((comparison for comparison in comparisons if comparison and comparison.group == group), None)
        cell = self.cell(method, group, model)
        return DisclosedComparison.of(raw, cell, self._small) if raw and cell else None

    def paired(self, pair: ScorePair, group: Group) -> tuple[dict[str, Estimate], frozenset[str]]:
        """The differences between two scores that may be shown, and the metrics that are withheld."""
        first, second = (self.results[self.models[0], method, ""].cells[group] for method in (pair.first, pair.second))
        hidden = first.hidden | second.hidden
        return shown_changes(pair.changes[group], hidden), hidden

    @property
    def compared(self) -> list[Group]:
        """The targets that some method was judged on, then everyone."""
        groups = [*self.targets, EVERYONE]
        return [group for group in groups if any(self.judged(method, group) for method in self.corrections)]

    @property
    def comparable(self) -> dict[str, list[Group]]:
        """The attributes that have a disparity, with their groups."""
        return {attribute: groups for attribute, groups in self.disparity_groups.items() if len(groups) > 1}

    @cached_property
    def hides_any(self) -> bool:
        tables = self.composition.cells, *(result.cells for result in self.results.values())
        return any(cell.hidden for cells in tables for cell in cells.values())

    def result(self, method: str, group: Group, model: str | None = None) -> DisclosedEvaluation | None:
        """What a method offers a group: its only model, the group's own, or for everyone the routed ones."""
        model = self.models[0] if model is None else model
        return self.results.get((model, method, group.name or ROUTED)) or self.results.get((model, method, ""))

    def cell(self, method: str, group: Group, model: str | None = None) -> DisclosedMetrics | None:
        result = self.result(method, group, model)
        return result.cells.get(group) if result else None

    def rivals(self, group: Group) -> list[DisclosedEvaluation]:
        """Of the original, on this group."""
        results = (self.result(method, group) for method in self.corrections)
        return [result for result in results if result and result.cells]

    @property
    def shown_targets(self) -> list[Group]:
        return [target for target in self.targets if not self.original[target].withheld]

    @cached_property
    def corrections(self) -> list[str]:
        """The study's methods besides the original, with the featured one first."""
        tried = set() if self.scores else {method for _, method, _ in self.results} - {self.baseline}
        names = [name for name in self.study.methods if name in tried]
        return sorted(names, key=lambda name: not METHODS[name].featured)

    @cached_property
    def applicable(self) -> list[str]:
        """The given scores, or else the original and the corrections that could run."""
        ran = {result.method for result in self.results.values() if result.cells and result.target != OWN}
        methods = [score.method for score in self.scores] or [self.baseline, *self.corrections]
        return [method for method in methods if method in ran]

    @property
    def featured(self) -> str:
        """The method that gets the paper's analyses of DP; empty if none ran."""
        return next((name for name in self.corrections if METHODS[name].featured and name in self.applicable), "")

    @property
    def inapplicable(self) -> list[DisclosedEvaluation]:
        """Whether a method can run does not depend on the model."""
        results = (result for result in self.results.values() if result.model == self.models[0])
        return [result for result in results if result.not_applicable and result.target != ROUTED]

    def resolved_study(self) -> dict[str, Any]:
        resolved = self.study.model_dump(mode="json", exclude_none=True)
        resolved["targets"] = [target.name for target in self.targets]
        dropped = self.cohort.manifest.dropped
        resolved["drop_rows"] = {rule.column: self.composition.dropped_values(rule) for rule in dropped}
        return resolved
