"""A study's private results, and the conclusions that are drawn from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from equiprog.arrays import Array
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import OWN, ROUTED, Group
from equiprog.evaluation.alerts import AlertedStays
from equiprog.evaluation.by_threshold import ThresholdCounts, count_by_threshold, point_thresholds, risk_thresholds
from equiprog.evaluation.findings import Findings, find
from equiprog.evaluation.predictors import PredictorTable, describe
from equiprog.evaluation.recommendation import Recommendation, recommend
from equiprog.evaluation.results import Evaluation, GivenScore, Predictions, ScorePair
from equiprog.evaluation.search.results import SearchResult
from equiprog.evaluation.sites import SiteResults
from equiprog.evaluation.verdicts import Judgement
from equiprog.explain.variables import Importance


@dataclass(frozen=True)
class StudyResults:
    """All that a study found, small cells included. The first evaluation is the first model's original."""

    study: Study
    cohort: Cohort
    targets: Sequence[Group]
    evaluations: Sequence[Evaluation]
    explanations: Sequence[Importance] = ()
    judgements: Sequence[Judgement] = ()
    chance: Mapping[tuple[str, str], Mapping[str, Array]] = field(default_factory=dict)  # by model and method
    scores: Sequence[GivenScore] = ()  # in an audit, one for each evaluation, in place of the original
    pairs: Sequence[ScorePair] = ()
    baselines: Sequence[Predictions] = ()  # of the first evaluation or, in an audit, of each
    # An evaluation's, by its place. A large study's do not fit in memory together.
    load_predictions: Callable[[int], Predictions] | None = None
    advice: Mapping[str, Any] | None = None  # the recommendation with its thresholds, as `run.json` has it
    stays: Mapping[str, AlertedStays] = field(default_factory=dict)  # of repeated scores, by baseline
    searches: Mapping[str, SearchResult] = field(default_factory=dict)  # likewise
    sites: Sequence[SiteResults] = ()  # where sites were left out: of each method, the original first

    @property
    def reversed_scores(self) -> list[str]:
        """The given scores that put events below non-events beyond chance, so that they were likely read backwards."""
        overall = {raw.method: raw.metrics[0].intervals for raw in self.evaluations if raw.given}
        # Flags have no AUC, and their balanced accuracy is the same thing.
        ranking = {method: found.get("roc") or found.get("balanced_accuracy") for method, found in overall.items()}
        return [method for method, interval in ranking.items() if interval and interval[1] < 0.5]

    @cached_property
    def predictors(self) -> PredictorTable:
        return describe(self.cohort)

    @cached_property
    def by_threshold(self) -> list[tuple[Evaluation, dict[Group, list[ThresholdCounts]]]]:
        """A target's model on its target, and every other on each group."""
        found = []
        for place, evaluation in enumerate(self.evaluations):
            if self.load_predictions and evaluation.metrics and evaluation.target not in (ROUTED, OWN):
                tested, groups = self.load_predictions(place), [cell.group for cell in evaluation.metrics]
                groups = [group for group in groups if evaluation.target in ("", group.name)]
                if evaluation.given and evaluation.given.points:
                    thresholds = point_thresholds(tested.risk)
                else:
                    first = evaluation if evaluation.given else self.evaluations[0]
                    thresholds = risk_thresholds(first.threshold_probability or evaluation.threshold_probability or 0)
                found.append((evaluation, count_by_threshold(self.cohort, tested, groups, thresholds)))
        return found

    @cached_property
    def recommendation(self) -> Recommendation | None:
        """For the first model. None means: keep the original."""
        return recommend([judgement for judgement in self.judgements if judgement.model == self.evaluations[0].model])

    @cached_property
    def findings(self) -> dict[str, Findings]:
        """By the original, or by each given score."""
        pairs = zip(self.evaluations, self.baselines, strict=False)
        return {evaluation.method: self._findings(evaluation, predictions) for evaluation, predictions in pairs}

    def _findings(self, evaluation: Evaluation, predictions: Predictions) -> Findings:
        sample = predictions.sample(self.cohort, evaluation.threshold_probability)
        stays = self.stays.get(evaluation.method)
        named = find(sample, evaluation.metrics, lambda group: self.cohort.members(group)[predictions.row], stays)
        search = self.searches.get(evaluation.method)
        return search.added_to(named, self.cohort.members) if search else named
