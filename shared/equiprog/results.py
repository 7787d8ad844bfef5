"""A study's private results, and the conclusions that are drawn from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from equiprog.arrays import Array
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.evaluation.recommendation import Recommendation, recommend
from equiprog.evaluation.results import Evaluation, GivenScore, ScorePair
from equiprog.evaluation.shortfall import groups_behind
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

    @cached_property
    def recommendation(self) -> Recommendation | None:
        """For the first model. None means: keep the original."""
        return recommend([judgement for judgement in self.judgements if judgement.model == self.evaluations[0].model])

    @cached_property
    def behind(self) -> dict[tuple[str, str], list[Group]]:
        """By the original or given score and by metric, the groups that fall behind the cohort beyond chance."""
        return {
            (baseline.method, metric): groups_behind(self.cohort, baseline.metrics, event)
            for baseline in (self.evaluations if self.scores else self.evaluations[:1])
            for metric, event in (("recall_c1", True), ("recall_c0", False))
        }
