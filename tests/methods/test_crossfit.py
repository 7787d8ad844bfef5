from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from equiprog.config.study import Study
from equiprog.data.groups import Group
from equiprog.data.partition import Validation
from equiprog.demo import simulate_cohort
from equiprog.errors import NotApplicable
from equiprog.evaluation.logistic import LogisticProblem
from equiprog.evaluation.results import Evaluation
from equiprog.methods.crossfit.ensemble import equalising_threshold
from equiprog.methods.crossfit.experts import find_expert, may_differ
from equiprog.methods.crossfit.inner_folds import InnerFolds
from equiprog.methods.crossfit.method import crossfit_trees
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import EvaluateJob, PreprocessJob, TrainJob, cohort_key, source_key
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore

DIFFERENT, ALIKE = Group.of(("group", "different")), Group.of(("group", "alike"))
SETTINGS = {
    "data": "cohort.csv",
    "outcome": "died",
    "groups": ["group", "sex"],
    "targets": [DIFFERENT.name, ALIKE.name],
    "methods": ["crossfit", "crossfit-equal-recall"],
    "protocol": {"kind": "holdout", "split": [0.45, 0.05, 0.5], "repeats": 1},
    "model": {"epochs": 3, "learning_rate": 0.005},
    "explain": False,
}


def run(folder, table, tamper=None, **changes):
    """The cohort, and each method's evaluation and predictions."""
    study, store = Study.model_validate(SETTINGS | changes), DirectoryStore(folder)
    preprocess = PreprocessJob.of(table.write_csv().encode(), study)
    store.put(source_key(preprocess.checksum), table.write_csv().encode())
    handle(preprocess, Workspace(store))
    cohort, workspace = Workspace(store).cohort(preprocess.folder), Workspace(store)
    if tamper:
        workspace.cached(cohort_key(preprocess.folder), lambda: tamper(cohort))
    plan = plan_study(study, preprocess, cohort)
    for job in (
        TrainJob(experiments=tuple(plan.experiments)),
        *(step for step in plan.steps if step.service == "evaluate"),
    ):
        handle(job, workspace)
    jobs = (job for job in plan.steps if isinstance(job, EvaluateJob) and job.method != "original")
    return cohort, {job.method: artifacts.load(store, job.key, Evaluation) for job in jobs}


@pytest.fixture(scope="module")
def table():
    return simulate_cohort(12_000)


@pytest.fixture(scope="module")
def usual(tmp_path_factory, table):
    return run(tmp_path_factory.mktemp("store"), table)


def test_only_the_target_that_differs_gets_an_expert_and_it_is_then_served_well(usual):
    cohort, results = usual
    evaluation, tested = results["crossfit"]
    assert [choice.note for choice in evaluation.choices] == ["an expert serves group=different"]
    outcome = cohort.outcome[tested["row"]]
    for target in DIFFERENT, ALIKE:
        members = cohort.members(target)[tested["row"]]
        assert roc_auc_score(outcome[members], tested["risk"][members]) > 0.75
    assert tested["risk"].sum() == pytest.approx(outcome.sum(), rel=0.1)
    np.testing.assert_array_equal(tested["flagged"], tested["risk"] >= evaluation.choices[0].threshold - 1e-9)


def test_a_group_gets_its_expert_unnamed_but_never_by_a_blind_attribute(tmp_path, table, usual):
    unnamed = run(tmp_path / "unnamed", table, targets=[], methods=["crossfit"])[1]["crossfit"]
    assert unnamed[0].choices[0].note == "an expert serves group=different"
    np.testing.assert_array_equal(unnamed[1]["risk"], usual[1]["crossfit"][1]["risk"])
    blind = run(tmp_path / "blind", table, targets=[], methods=["crossfit"], group_blind=["group"])[1]["crossfit"]
    assert "group=" not in blind[0].choices[0].note


def test_equal_recall_keeps_the_risks_and_only_adds_flags_within_targets(usual):
    cohort, results = usual
    (_, common), (_, equal) = results.values()
    np.testing.assert_array_equal(common["risk"], equal["risk"])
    changed = common["flagged"] != equal["flagged"]
    assert changed.any()
    assert (equal["flagged"] & (cohort.members(DIFFERENT) | cohort.members(ALIKE))[equal["row"]])[changed].all()


def test_equal_recall_is_the_same_fitted_alone_or_from_crossfits_risks(tmp_path, table, usual):
    alone = run(tmp_path, table, methods=["crossfit-equal-recall"])[1]["crossfit-equal-recall"]
    evaluation, tested = usual[1]["crossfit-equal-recall"]
    assert "the threshold is lower for" in evaluation.choices[0].note
    assert evaluation == alone[0]
    np.testing.assert_equal(tested, alone[1])


def test_no_test_outcome_reaches_a_prediction(tmp_path, table, usual):
    def flipped(cohort):
        return replace(cohort, outcome=cohort.outcome ^ np.isin(np.arange(12_000), cohort.partition(0).test))

    for method, (_, tested) in run(tmp_path, table, flipped)[1].items():
        np.testing.assert_equal(tested, usual[1][method][1])


def test_on_pure_noise_the_auc_is_that_of_chance_and_the_risks_stay_near_the_event_rate(tmp_path, table):
    noise = table.with_columns(pl.col("died").shuffle(0))
    cohort, results = run(tmp_path, noise, methods=["crossfit"])
    tested = results["crossfit"][1]
    # Among 6,000 test rows, of which over 600 are events, the standard error of a useless AUC is under 0.0125.
    assert cohort.outcome[tested["row"]].sum() > 600
    assert roc_auc_score(cohort.outcome[tested["row"]], tested["risk"]) == pytest.approx(0.5, abs=0.03)
    assert np.abs(tested["risk"] - noise["died"].mean()).mean() < 0.02


def test_parts_keep_patients_whole_and_leave_the_test_rows_out(cohort_of):
    cohort = cohort_of({"id": np.arange(600) // 3, "x": np.arange(600)}, patient="id")
    parts = InnerFolds.of(cohort, 1, seed=0)
    np.testing.assert_array_equal(parts.everyone.rows, np.flatnonzero(cohort.part != 1))
    for part in range(5):
        training, held_out = parts.training(part).rows, parts.held_out(part).rows
        assert len(held_out) == pytest.approx(80, abs=3)
        assert not set(cohort.patient[training]) & set(cohort.patient[held_out])
    with pytest.raises(NotApplicable, match="each of 5 parts"):
        InnerFolds.of(cohort_of({"x": np.arange(12)}), 0, seed=0)


def test_a_cohort_too_small_for_five_parts_is_not_applicable(tmp_path):
    few = simulate_cohort(60).with_columns(died=(pl.int_range(60) < 6).cast(int))
    _, results = run(tmp_path, few, targets=[], protocol={"folds": 3})
    assert "each of 5 parts" in results["crossfit"][0].not_applicable


def test_the_ridge_equals_scikit_learns():
    random = np.random.default_rng(0)
    matrix, weight = random.normal(size=(500, 6)), random.uniform(1, 2, 500)
    outcome = random.random(500) < expit(matrix[:, 0] - matrix[:, 1])
    reference = LogisticRegression(C=0.2**2, fit_intercept=False, tol=1e-9).fit(matrix, outcome, weight)
    found = LogisticProblem(sparse.csr_matrix(matrix), np.zeros(500), outcome, weight).fit(np.full(6, 0.2))
    np.testing.assert_allclose(found, reference.coef_[0], atol=0.005)


@pytest.mark.parametrize(("differing", "least", "most"), [(0, 0, 3), (2, 36, 40)])
def test_an_expert_is_kept_where_risk_factors_differ_and_seldom_elsewhere(differing, least, most):
    kept = tried = 0
    for random in np.random.default_rng(0).spawn(40):
        markers = random.normal(size=(450, 20))
        common, true = (-2.7 + 0.8 * markers[:, first : first + 5].sum(axis=1) for first in (0, differing))
        matrix = sparse.csr_matrix(np.column_stack([np.ones(450), common, markers]))
        problem = LogisticProblem(matrix, common, random.random(450) < expit(true), np.ones(450))
        kept += find_expert(problem, np.arange(450) % 5) is not None
        tried += may_differ(problem)
    assert least <= kept <= most
    assert tried >= 36 if differing else tried <= 10


def test_a_lower_threshold_closes_the_credible_share_of_the_gap():
    # At 0.5 the target's recall is 10/25 and everyone's 50/100. Its variance is 0.25/25, as is the prior's, so
    # half the gap is closed: 0.45 of 25 is reached at the 12th event.
    risks = np.concatenate([np.repeat(0.9, 10), 0.4 - np.arange(15) / 100, np.repeat([0.9, 0.1], [40, 35])])
    validation, target = Validation(np.arange(100), np.ones(100, bool), np.ones(100)), np.arange(100) < 25
    assert equalising_threshold(validation, risks, target, 0.5) == pytest.approx(0.39)
    assert equalising_threshold(validation, risks, ~target, 0.5) == 0.5
    assert equalising_threshold(validation, risks, np.zeros(100, bool), 0.5) == 0.5


@pytest.mark.parametrize(
    ("rows", "rate", "leaves"),
    [(500, 0.08, 8), (20_000, 0.08, 8), (80_000, 0.16, 16), (180_000, 0.24, 24), (10**7, 0.24, 24)],
)
def test_the_trees_rate_and_leaves_double_for_four_times_the_rows_within_their_bounds(rows, rate, leaves):
    trees = crossfit_trees(rows)
    assert (trees.learning_rate, trees.leaves) == (rate, leaves)
