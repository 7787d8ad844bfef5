"""A study's private results, and the conclusions that are drawn from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from equiprog.arrays import Array
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.evaluation.findings import Findings, find
from equiprog.evaluation.recommendation import Recommendation, recommend
from equiprog.evaluation.results import Evaluation, GivenScore, Predictions, ScorePair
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
        return find(sample, evaluation.metrics, lambda group: self.cohort.members(group)[predictions.row])
