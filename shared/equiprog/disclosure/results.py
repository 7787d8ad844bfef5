"""A study's results as one audience may see them. Tables, charts and text read only this, never the raw counts."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from equiprog.data.groups import EVERYONE, OWN, ROUTED, Group, by_attribute
from equiprog.disclosure.alerts import disclosed_alerts
from equiprog.disclosure.by_threshold import ByThreshold, disclose_thresholds
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.comparisons import DisclosedComparison
from equiprog.disclosure.composition import Composition
from equiprog.disclosure.findings import DisclosedFindings, disclose_findings
from equiprog.disclosure.predictors import DisclosedPredictors, disclose_predictors
from equiprog.disclosure.rounding import STEP, Rounding
from equiprog.disclosure.sites import DisclosedSites, disclose_sites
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
        self.pairs, self.chance, self.reversed_scores = results.pairs, results.chance, results.reversed_scores
        self.recommendation, self._private = results.recommendation, results
        self.labels = self.study.labels_with_attributes
        self.shareable, self.min_cell = shareable, self.study.min_cell if shareable else 0
        self.fold_word = "fold" if self.cohort.manifest.cross_validated else "repeat"
        # Only the grid's tables go beyond its first model.
        self.models = list(self.study.models)
        first = results.evaluations[0]
        groups = [metrics.group for metrics in first.metrics]
        self.rounding = Rounding.of(self.cohort, self.min_cell)
        self.composition = Composition(self.cohort, groups, self.rounding, shareable)
        self.scores = [self._score(score) for score in results.scores]
        # By model, the evaluation whose threshold weighs the false alarms.
        self._originals = {raw.model: raw for raw in reversed(results.evaluations)}
        self.results = {(raw.model, raw.method, raw.target): self._result(raw) for raw in results.evaluations}
        self.baseline, self.original = first.method, self.results[first.model, first.method, ""].cells
        # By attribute, the groups that its disparity is taken over, for every method alike.
        self.disparity_groups = {
            attribute: [
                group for group in members if self.original[group].firm and "mcc" not in self.original[group].hidden
            ]
            for attribute, members in by_attribute(groups).items()
        }
        self.judgements = {(judgement.model, judgement.method): judgement for judgement in results.judgements}
        self.explanations = []
        for raw in results.explanations:
            for part in raw.populations:
                variables = [self._importance(variable) for variable in part.variables]
                shown = part.population, variables, self.rounding.is_small(part.patients)
                self.explanations.append(DisclosedImportance(raw.model, raw.method, raw.target, *shown))

    @cached_property
    def private(self) -> "DisclosedResults":
        """The same results with nothing withheld."""
        return DisclosedResults(self._private, shareable=False) if self.shareable else self

    @cached_property
    def exact(self) -> "DisclosedResults":
        """For conclusions alone, since rounding can take a figure across the line that decides one."""
        view = copy.copy(self.private if self.min_cell else self)
        view.disparity_groups = self.disparity_groups
        return view

    @cached_property
    def predictors(self) -> DisclosedPredictors:
        return disclose_predictors(self._private.predictors, self.composition.cells, self.rounding, self.repeated_rows)

    @cached_property
    def by_threshold(self) -> dict[tuple[str, str, str], ByThreshold]:
        """By model, method and target. The thresholds lie around the event rate, and so would tell a withheld count."""
        found = {}
        if self.original[EVERYONE].rarer:
            for raw, counts in self._private.by_threshold:
                key = raw.model, raw.method, raw.target
                found[key] = disclose_thresholds(raw, counts, self.results[key].cells, self.rounding)
        return found

    @cached_property
    def repeated_rows(self) -> bool:
        """Whether some patient has several rows."""
        return self.cohort.patients(self.cohort.members(EVERYONE)) < len(self.cohort.row)

    @property
    def advice(self) -> dict[str, Any] | None:
        """The recommendation as `run.json` has it. A threshold lies near the event rate, and so would tell a count."""
        advice = self._private.advice
        return None if advice is None else dict(advice) | ({} if self.original[EVERYONE].rarer else {"thresholds": {}})

    @property
    def given(self) -> GivenScore | None:
        """The score in the original's place, if there is one."""
        raw = next(raw for raw in self._private.evaluations if raw.method == self.baseline)
        return raw.given and self._score(raw.given)

    def of_score(self, score: GivenScore) -> Self:
        """With this score in the original's place."""
        view = copy.copy(self)
        view.baseline, view.original = score.method, self.results[self.models[0], score.method, ""].cells
        return view

    def by_score(self) -> list[Self]:
        """A view for each audited score, or else these results alone."""
        return [self.of_score(score) for score in self.scores] or [self]

    @cached_property
    def findings_by_method(self) -> dict[str, DisclosedFindings]:
        """Of the original, or of each given score."""
        found = {}
        for raw, findings in zip(self._private.evaluations, self._private.findings.values(), strict=False):
            cells = self.results[raw.model, raw.method, ""].cells
            found[raw.method] = disclose_findings(findings, cells, self.rounding)
        return found

    @cached_property
    def sites(self) -> list[DisclosedSites]:
        """Where sites were left out: of the original, and then of each method that could run."""
        overall = ((raw, self.cell(raw.method, EVERYONE)) for raw in self._private.sites if raw.cells)
        return [disclose_sites(raw, everyone, self.rounding) for raw, everyone in overall if everyone]

    @property
    def findings(self) -> DisclosedFindings:
        return self.findings_by_method.get(self.baseline, DisclosedFindings((), frozenset(), {}))

    def _result(self, raw: Evaluation) -> DisclosedEvaluation:
        cells = {cell.group: DisclosedMetrics.exact(cell) for cell in raw.metrics if not self.min_cell}
        choices, candidates, folds = raw.choices, raw.candidates, self.cohort.manifest.folds
        if self.min_cell:
            original = self._originals[raw.model]
            probability = original.benefit_probability if original.given or original.choices else None
            probability = probability and self.rounding.significant(probability, 3)
            for cell in raw.metrics:
                cells[cell.group] = DisclosedMetrics.rounded(
                    cell, self.rounding, cells.get(EVERYONE), probability, folds
                )
            target = next((target for target in self.targets if target.name == raw.target), EVERYONE)
            rarer = self.composition.cells[target].rarer
            choices = [self._choice(choice, rarer) for choice in choices]
            # Folds are stratified, so those without an event would tell how many there are.
            if rarer < folds + STEP:
                choices, candidates = [], []
        for cell in raw.metrics:
            if cell.alerts:
                everyone = None if cell.group == EVERYONE else cells[EVERYONE].alerts
                alerts = disclosed_alerts(cell.alerts, self.rounding, everyone)
                cells[cell.group] = replace(cells[cell.group], alerts=alerts)
        notes = raw.not_applicable, "" if self.shareable else raw.private_note
        return DisclosedEvaluation(
            raw.model, raw.method, raw.target, cells, *notes, choices, candidates, self.title(raw.method)
        )

    def _choice(self, choice: Choice, rarer: int) -> Choice:
        if choice.threshold == self.study.threshold.risk:
            return choice
        threshold = self._threshold(choice.threshold, rarer // self.cohort.manifest.folds)
        return choice.model_copy(update={"threshold": threshold})

    def _score(self, score: GivenScore) -> GivenScore:
        if not score.cross_fitted:
            return score
        each = self.composition.cells[EVERYONE].rarer // len(score.thresholds)
        return score.model_copy(update={"thresholds": [self._threshold(chosen, each) for chosen in score.thresholds]})

    def _threshold(self, chosen: float, rarer_in_fold: int) -> float:
        """One that was chosen may be a patient's risk, or a ratio of a fold's counts."""
        return math.nan if self.rounding.is_small(rarer_in_fold) else self.rounding.significant(chosen)

    def _importance(self, raw: VariableImportance) -> VariableImportance:
        sums = {name: self.rounding.significant(getattr(raw, name), 3) for name in ("shap_sum", "shap_avg")}
        return raw.model_copy(update=sums)

    def title(self, method: str) -> str:
        return method if self.scores else METHODS[method].title

    def judged(self, method: str, group: Group, model: str | None = None) -> DisclosedComparison | None:
        """On a target, or on everyone as deployed."""
        judgement = self.judgements.get((self.models[0] if model is None else model, method))
        comparisons = [*judgement.targets, judgement.cohort] if judgement else []
        raw = next((comparison for comparison in comparisons if comparison and comparison.group == group), None)
        before, after = (self.cell(name, group, model) for name in (self.baseline, method))
        return DisclosedComparison.of(raw, before, after, self.rounding) if raw and before and after else None

    def paired(self, pair: ScorePair, group: Group) -> tuple[dict[str, Estimate], frozenset[str]]:
        """The differences between two scores that may be shown, and the metrics that are withheld."""
        first, second = (self.results[self.models[0], method, ""].cells[group] for method in (pair.first, pair.second))
        return second.changes(first, pair.changes[group], self.rounding), first.hidden | second.hidden

    @property
    def compared(self) -> list[Group]:
        """The targets that some method was judged on, then everyone."""
        groups = [*self.targets, EVERYONE]
        return [group for group in groups if any(self.judged(method, group) for method in self.corrections)]

    @property
    def comparable(self) -> dict[str, list[Group]]:
        """The attributes that have a disparity, with their groups."""
        return {attribute: groups for attribute, groups in self.disparity_groups.items() if len(groups) > 1}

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
        resolved["accept"] = list(self.study.accept_without(self.cohort.manifest.rare_outcome_values))
        dropped = self.cohort.manifest.dropped
        resolved["drop_rows"] = {rule.column: self.composition.dropped_values(rule) for rule in dropped}
        return resolved
