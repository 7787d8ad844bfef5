"""How a model did in its study, for `validate` and `monitor` to compare with. All of it can be shared."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers, Mask
from equiprog.auc import auc_from_counts
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import MISSING, Group
from equiprog.data.patients import count_patients
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.calibration import LOWEST_RISK, expit, fit_line, logit
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.logistic import newton
from equiprog.evaluation.results import Predictions
from equiprog.evaluation.sample import effective_size
from equiprog.exported.summaries import NumberSummary, Summariser

# With fewer patients in either class, a group's calibration is too uncertain to compare with.
FEWEST_IN_CLASS = 11
FEWEST_PAIRS = 100


class Intercept(NamedTuple):
    value: float
    variance: float


class GroupBaseline(BaseModel, frozen=True):
    group: Group
    patients: float  # as many independent ones as its rows are worth
    share: float
    flag_rate: float
    intercept: Intercept | None  # of its log odds; none where it has few events or few non-events
    figures: dict[str, Estimate] = {}  # by metric, as on the card


class Baseline(BaseModel, frozen=True):
    """A row's log odds are its group's intercept, plus `slope` times `linear_score` of its score."""

    groups: list[GroupBaseline]  # everyone first
    slope: float
    correlation: float  # between the outcomes of one patient's rows, given their risks
    scores: NumberSummary
    mean_score: float  # these two are of `linear_score`
    score_deviation: float
    expected_auc: float  # if the risks were true: what the case mix alone gives
    patients: float  # behind the inputs' summaries
    outcome_values: list[str]  # the common ones
    labels: dict[str, str] = {}  # the study's, of columns and of the groups above
    unknown: float  # the share of rows whose outcome was not known
    hourly: bool = False  # a stay has many rows, so one outcome is counted several times
    retrained: bool = False  # the model in use is not one of those that were tested
    withheld_drops: list[str] = []  # columns by which the study dropped rows, with values that may not be named

    def on_card(self, figures: Mapping[Group, dict[str, Estimate]], cohort: Cohort, retrained: bool) -> Self:
        """As a model folder holds it."""
        groups = [part.model_copy(update={"figures": figures[part.group]}) for part in self.groups]
        rules = (rule for rule in cohort.manifest.dropped if rule.identifying and rule.values != (MISSING,))
        withheld = [rule.column for rule in rules]
        return self.model_copy(update={"groups": groups, "retrained": retrained, "withheld_drops": withheld})


def linear_score(scores: Floats, points: bool = False) -> Floats:
    return scores if points else logit(scores.clip(LOWEST_RISK / 10, 1 - LOWEST_RISK / 10))


def fit_intercept(offset: Floats, outcome: Mask, weight: Floats) -> float:
    """That of a logistic regression with this offset. The rows must hold both classes."""
    rate = np.average(outcome, weights=weight)
    start = np.log(rate / (1 - rate)) - np.average(offset, weights=weight)

    def derivatives(intercept: Floats) -> tuple[Floats, Floats]:
        risk = expit(intercept + offset)
        return np.array([weight @ (outcome - risk)]), np.array([[weight @ (risk * (1 - risk))]])

    return float(newton(derivatives, np.array([start]), 1e-6)[0])


def expected_auc(offset: Floats, outcome: Mask, weight: Floats) -> float:
    """The model-based concordance of van Klaveren et al. (Statistics in Medicine 2016), at these rows' event rate."""
    risks, place = np.unique(expit(fit_intercept(offset, outcome, weight) + offset), return_inverse=True)
    size = np.bincount(place, weight)
    return auc_from_counts(size * risks, size * (1 - risks)) or 0.5


def describe_baseline(
    cohort: Cohort, tested: Predictions, groups: Sequence[Group], study: Study, points: bool = False
) -> Baseline:
    """`groups` start with everyone. Those of under `min_cell` patients are left out."""
    min_cell = study.min_cell
    # A holdout's repeats test the same rows.
    once = np.flatnonzero((tested.fold == 0) | cohort.manifest.cross_validated)
    rows, flagged, linear = tested.row[once], tested.flagged[once], linear_score(tested.risk[once], points)
    outcome, weight, patient = cohort.outcome[rows], cohort.weight[rows], cohort.patient[rows]
    rounding, mean = Rounding.of(cohort, min_cell), float(np.average(linear, weights=weight))
    deviation = float(np.sqrt(np.average((linear - mean) ** 2, weights=weight)))
    slope = fit_line((linear - mean) / deviation, weight * outcome, weight, -np.inf)[1] / deviation if deviation else 0
    slope = float(f"{slope:.3g}")
    offset = slope * linear
    correlation = _correlation(patient, outcome, weight, expit(fit_intercept(offset, outcome, weight) + offset))

    def patients(mask: Mask) -> int:
        return count_patients(patient[mask])

    def shown_weight(mask: Mask) -> float:
        """From the rounded count. One that is withheld stands as half of the least that is shown."""
        count = int(np.count_nonzero(mask))
        shown = rounding.count(count, patients(mask))
        return min_cell / 2 if shown is None else shown * rounding.significant(weight[mask].sum() / max(count, 1), 3)

    described = []
    for group in groups:
        members = cohort.members(group)[rows]
        if patients(members) <= min_cell:
            continue
        flags, others = shown_weight(members & flagged), shown_weight(members & ~flagged)
        intercept = None
        if min(patients(members & outcome), patients(members & ~outcome)) > max(min_cell, FEWEST_IN_CLASS):
            intercept = _intercept(offset[members], outcome[members], weight[members], patient[members], correlation)
        described.append(
            GroupBaseline(
                group=group,
                patients=_size(patient[members], weight[members], rounding),
                share=rounding.significant(shown_weight(members) / shown_weight(np.ones_like(members)), 3),
                flag_rate=rounding.significant(flags / (flags + others), 3),
                intercept=intercept,
            )
        )
    scores = np.full(len(cohort.row), np.nan)
    scores[rows] = tested.risk[once]
    lost = rounding.count(cohort.manifest.attrition[0].left_out, cohort.manifest.attrition[0].patients) or 0
    return Baseline(
        groups=described,
        slope=slope,
        correlation=round(correlation, 2),
        scores=Summariser(cohort, rounding).number(scores),
        mean_score=round(mean, 2),
        score_deviation=rounding.significant(deviation, 3),
        expected_auc=round(expected_auc(offset, outcome, weight), 3),
        patients=_size(cohort.patient, cohort.weight, rounding),
        outcome_values=cohort.manifest.outcome_values,
        labels=_labels_of([part.group for part in described], cohort, study.labels_with_attributes),
        hourly=cohort.manifest.hourly,
        unknown=round(lost / (lost + len(cohort.row)), 2),
    )


def _labels_of(groups: Sequence[Group], cohort: Cohort, labels: Mapping[str, str]) -> dict[str, str]:
    """A label of any other value might name a rare one."""
    named = {*cohort.manifest.attributes, *cohort.manifest.number_names, *cohort.manifest.levels}
    named |= {f"{name}={value}" for group in groups for name, value in group.conditions}
    return {key: words for key, words in labels.items() if key in named}


def _size(patient: Integers, weight: Floats, rounding: Rounding) -> float:
    return rounding.count(round(effective_size(patient, weight))) or rounding.min_cell / 2


def _intercept(offset: Floats, outcome: Mask, weight: Floats, patient: Integers, correlation: float) -> Intercept:
    value = fit_intercept(offset, outcome, weight)
    risk = expit(value + offset)
    deviations = weight * np.sqrt(risk * (1 - risk))
    spread = (1 - correlation) * (deviations**2).sum() + correlation * (np.bincount(patient, deviations) ** 2).sum()
    # Two digits, or it would tell the number of events.
    return Intercept(round(value, 2), float(f"{spread / (weight @ (risk * (1 - risk))) ** 2:.1e}"))


def _correlation(patient: Integers, outcome: Mask, weight: Floats, risk: Floats) -> float:
    """1, which is the most cautious, where few patients have several rows."""

    def over_pairs(values: Floats) -> float:
        return float((np.bincount(patient, values) ** 2).sum() - (values**2).sum())

    if over_pairs(np.ones(len(patient))) < 2 * FEWEST_PAIRS:
        return 1.0
    return min(max(over_pairs(weight * (outcome - risk)) / over_pairs(weight * np.sqrt(risk * (1 - risk))), 0), 1)
