"""What each repair fits, and what a study concludes from it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.scored import ScoredInputs
from equiprog.errors import NotApplicable
from equiprog.evaluation.results import Predictions
from equiprog.evaluation.verdicts import Verdict
from equiprog.methods.base import Fold, Request
from equiprog.methods.registry import METHODS
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import EvaluateJob, TrainJob
from equiprog.pipeline.stages.evaluate import fit_folds
from equiprog.pipeline.workspace import MemoryWorkspace
from tests.helpers.simulated_scores import STUDY, advised, observed_expected, scored_cohort
from tests.helpers.simulated_studies import TARGET, Trial, judged

FOR_SCORES = [name for name, method in METHODS.items() if method.takes_score and not method.is_baseline]
QUICK = {"protocol": {"folds": 3}, "targets": [TARGET.name]}


def trial_of(table, **settings):
    return Trial(table, **STUDY | QUICK | settings)


def fitted(name, table, target=EVERYONE, **settings):
    """The method's formula on all rows but the first fold's, and those rows."""
    trial = trial_of(table, methods=[name], **settings)
    seen = Fold(trial.cohort, 0, 0).untested
    request = Request(method=name, target=target, rule=trial.study.decision_rule)
    return METHODS[name].formula(trial.cohort, seen, request), table[seen.rows]


def predicted(trial, cohort):
    """By the study's one method, had the cohort been this one."""
    plan, workspace = trial.trained(), MemoryWorkspace(cohort)
    handle(TrainJob(experiments=tuple(plan.experiments)), workspace)
    job = next(step for step in plan.steps if isinstance(step, EvaluateJob))
    return Predictions.on_test_rows(cohort, [fit.model for fit in fit_folds(job, workspace)])


def regression(table, x, weights=None):
    return (
        sm.GLM(table["died"].to_numpy(), sm.add_constant(x), sm.families.Binomial(), var_weights=weights).fit().params
    )


def test_recalibration_is_the_weighted_logistic_regression_on_the_logit():
    table = scored_cohort(3000, 0, shift=-1.5).with_columns(w=pl.when(pl.col("group") == "target").then(6).otherwise(1))
    formula, seen = fitted("recalibrate", table, weight="w")
    x = logit(seen["risk"].to_numpy().clip(0.001))
    assert formula.line == pytest.approx(regression(seen, x, seen["w"].to_numpy()), abs=0.01)
    assert formula.line != pytest.approx(regression(seen, x), abs=0.1)


def test_points_on_any_scale_are_recalibrated_and_keep_their_flags():
    table = scored_cohort(3000, 0)
    table = table.with_columns(risk=5000 - 100 * np.round(4 * logit(table["risk"].to_numpy())))
    score = {"column": "risk", "points": True, "lower_is_riskier": True}
    formula, seen = fitted("recalibrate", table, score=score, threshold={"score": 5500})
    assert formula.line == pytest.approx(regression(seen, -seen["risk"].to_numpy()), rel=0.01)
    assert np.array_equal(formula.applied(seen["risk"].to_numpy()).flagged, seen["risk"] <= 5500)


def test_a_group_is_flagged_from_the_score_at_which_it_truly_has_the_thresholds_risk():
    formula, seen = fitted("group-threshold", scored_cohort(30_000, 0, shift=-1.5), TARGET)
    assert logit(formula.cut) == pytest.approx(logit(0.2) - 1.5, abs=0.15)
    assert np.array_equal(formula.risks(seen["risk"].to_numpy()), seen["risk"])


def test_a_true_risk_under_short_follow_up_needs_no_correction():
    table, random = scored_cohort(20_000, 0), np.random.default_rng(0)
    event_at, lost_at = np.where(table["died"], random.uniform(0, 12, 20_000), 99), random.uniform(0, 30, 20_000)
    table = table.with_columns(months=np.minimum(event_at, lost_at), died=1 * (event_at <= lost_at))
    formula, _ = fitted("multicalibrate", table, outcome={"time": "months", "event": "died", "horizon": 12})
    membership = trial_of(table).cohort.membership
    assert formula.risks(table["risk"].to_numpy(), membership).mean() == pytest.approx(table["risk"].mean(), rel=0.05)


def test_a_sound_score_seldom_gets_a_term():
    assert sum(bool(fitted("multicalibrate", scored_cohort(2000, seed))[0].terms) for seed in range(20)) <= 8


def test_a_fault_in_one_intersection_is_corrected_there_alone():
    table = scored_cohort(30_000, 0)
    faulty, true = ((table["sex"] == "F") & (table["age"] >= 70)).to_numpy(), table["risk"].to_numpy()
    table = table.with_columns(risk=expit(logit(true) - 1.5 * faulty))
    formula, _ = fitted("multicalibrate", table)
    risks = formula.risks(table["risk"].to_numpy(), trial_of(table).cohort.membership)
    assert Group.of(("sex", "F"), ("age", "70+")) in [term.group for term in formula.terms]
    for rows in faulty, ~faulty:
        assert np.abs(logit(risks) - logit(true))[rows].mean() < 0.12


@pytest.mark.parametrize("name", FOR_SCORES)
def test_no_repair_reads_the_outcomes_of_its_test_rows(name):
    trial = trial_of(scored_cohort(1500, 0, shift=-1.5, unread=1), methods=[name], threshold="paper")
    cohort = trial.cohort
    before = predicted(trial, cohort)
    after = predicted(trial, replace(cohort, outcome=cohort.outcome ^ (cohort.part == 0)))
    same = (before.risk == after.risk) & (before.flagged == after.flagged)
    assert np.array_equal(np.sort(before.row), np.arange(1500))
    assert same[before.fold == 0].all()
    assert not same[before.fold == 1].all()


def test_no_repair_reads_a_blind_attribute():
    trial = trial_of(scored_cohort(3000, 0, shift=-1.5), methods=["all"], group_blind=["group"])
    cohort = trial.cohort
    hidden = cohort.membership.take(np.arange(3000))
    hidden.codes[0] = 0
    assert "group" not in cohort.manifest.levels
    for job in (step for step in trial.trained().steps if isinstance(step, EvaluateJob)):
        if METHODS[job.method].targeted:
            with pytest.raises(NotApplicable, match="group_blind"):
                fit_folds(job, trial.workspace)
        else:
            model, inputs = (
                fit_folds(job, trial.workspace)[0].model,
                ScoredInputs(cohort.scores["risk"], cohort.inputs(0)),
            )
            assert np.array_equal(model.predict(inputs, hidden).risk, model.predict(inputs, cohort.membership).risk)


def test_methods_that_cannot_run_say_why():
    table = scored_cohort(600, 0)
    found = trial_of(table, methods=["dp", "crossfit", "boost", "recalibrate"], features=[]).results()
    reasons = {evaluation.method: evaluation.not_applicable for evaluation in found.evaluations}
    assert reasons["dp"] == reasons["crossfit"] == "it trains the model again, and the study has only the model's score"
    assert (reasons["boost"], reasons["recalibrate"]) == ("it needs features, and the study has none", "")
    trained = trial_of(table, score=[], model="logistic", methods=["recalibrate"]).results()
    assert trained.evaluations[1].not_applicable == "it repairs an existing `score`, and the study has none"


def test_boosting_is_recommended_where_the_score_misses_a_feature():
    results = trial_of(scored_cohort(4000, 0, unread=0.8), protocol={"folds": 5}).results()
    assert results.recommendation.method == "boost"


def test_true_risks_do_no_harm_although_they_lower_balanced_accuracy():
    """The score is far too high for everyone, so at 0.45 it flags about as many as balanced accuracy likes."""
    table = scored_cohort(9000, 0)
    table = table.with_columns(risk=expit(logit(table["risk"].to_numpy()) + 1.3))
    results = trial_of(table, methods=["recalibrate"], threshold={"risk": 0.45}, protocol={"folds": 10}).results()
    assert judged(results, "recalibrate").falls("balanced_accuracy")
    assert judged(results, "recalibrate").verdict is Verdict.HELPS
    assert results.recommendation.method == "recalibrate"


def test_a_sound_score_is_left_alone_and_a_faulty_one_is_repaired():
    assert advised(3000, 0, 0, protocol={"folds": 5})[0] == "original"
    method, export = advised(9000, 0, -1.5, protocol={"folds": 5})
    assert method == "multicalibrate"
    assert 0.9 < observed_expected(export(), 0, -1.5) < 1.1
