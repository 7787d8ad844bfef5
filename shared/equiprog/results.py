"""A study's private results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from equiprog.arrays import Array
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.evaluation.results import Evaluation
from equiprog.evaluation.verdicts import Judgement
from equiprog.explain.result import Importance


@dataclass(frozen=True)
class StudyResults:
    """All that a study found, small cells included."""

    study: Study
    cohort: Cohort
    targets: Sequence[Group]
    evaluations: Sequence[Evaluation]
    explanations: Sequence[Importance] = ()
    judgements: Sequence[Judgement] = ()
    chance: Mapping[tuple[str, str], Mapping[str, Array]] = field(default_factory=dict)  # by model and method
    audited: bool = False  # the methods are columns of scores, and none is the original
