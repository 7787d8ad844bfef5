"""Every method through the plan and the handlers, on a cohort with one target too small for some of them."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn.isotonic import IsotonicRegression

from equiprog.config.study import Study
from equiprog.data.groups import EVERYONE, OWN, ROUTED, Group
from equiprog.evaluation.results import Evaluation
from equiprog.methods.registry import METHODS
from equiprog.models.trained import TrainedModel
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import NeighbourJob, PreprocessJob, TrainJob, result_keys, source_key
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore

SMALL, TINY = Group.of(("site", "small")), Group.of(("site", "tiny"))
SETTINGS = {
    "data": "cohort.csv",
    "outcome": {"column": "died", "positive": [1]},
    "groups": ["site"],
    "targets": [TINY.name, SMALL.name],
    "methods": "all",
    "units": [1, 2, 5],
    "protocol": {"folds": 3},
    "model": {"epochs": 3, "learning_rate": 0.01},
    "explain": False,
}


def cohort_file():
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 1230))
    died = random.random(1230) < 1 / (1 + np.exp(1.8 - 1.5 * x))
    died[1200:] = np.arange(30) < 9
    file = io.BytesIO()
    sites = ["large"] * 900 + ["small"] * 300 + ["tiny"] * 30
    pl.DataFrame({"x": x, "z": z, "site": sites, "died": died.astype(int)}).write_csv(file)
    return file.getvalue()


class Run:
    def __init__(self, folder, **changes):
        study, self.store = Study.model_validate(SETTINGS | changes), DirectoryStore(folder)
        preprocess = PreprocessJob.of(cohort_file(), study)
        self.store.put(source_key(preprocess.checksum), cohort_file())
        self.workspace = Workspace(self.store)
        handle(preprocess, self.workspace)
        self.cohort = self.workspace.cohort(preprocess.folder)
        self.plan = plan_study(study, preprocess, self.cohort)
        self.searches = [job for job in self.plan.steps if isinstance(job, NeighbourJob)]

    def finish(self):
        evaluations = [job for job in self.plan.steps if job.service == "evaluate"]
        for job in [*self.searches, TrainJob(experiments=tuple(self.plan.experiments)), *evaluations]:
            handle(job, self.workspace)
            assert all(map(self.store.has, result_keys(job)))
        stored = [artifacts.load(self.store, key, Evaluation) for key in self.plan.report.evaluations]
        self.by_model = {(found.model, found.method, found.target): (found, columns) for found, columns in stored}
        return self

    def result(self, method, target=""):
        return self.by_model["", method, target]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("store")).finish()


def of_group(evaluation, group):
    return next(metrics for metrics in evaluation.metrics if metrics.group == group)


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if not method.needs_score])
def test_every_method_tests_every_row_once(run, method):
    evaluation, columns = run.result(method, SMALL.name if METHODS[method].targeted else "")
    np.testing.assert_array_equal(np.sort(columns["row"]), np.arange(1230))
    assert of_group(evaluation, EVERYONE).values["roc"] > (0.5 if method.startswith("nearmiss") else 0.7)


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.post_processes])
def test_a_post_processing_method_keeps_the_scores_and_gives_a_group_the_same_as_a_target(run, method):
    (_, before), (evaluation, after) = run.result("original"), run.result(method, SMALL.name)
    np.testing.assert_array_equal(after["score"], before["score"])
    assert np.array_equal(after["risk"], before["risk"]) == bool(METHODS[method].risks_of)
    assert of_group(run.result(method, OWN)[0], SMALL).values == of_group(evaluation, SMALL).values


def test_a_method_that_cannot_run_on_a_target_leaves_it_to_the_original(run):
    refused, columns = run.result("dp-smote", TINY.name)
    assert refused.not_applicable == "it needs 6 events among the target's training rows"
    assert (refused.private_note, refused.metrics, len(columns["row"])) == ("Fold 0: It has 3.", [], 0)
    original, corrected, routed = (
        run.result(*named)[1] for named in [["original"], *(("dp-smote", t) for t in (SMALL.name, ROUTED))]
    )
    small = run.cohort.members(SMALL)[original["row"]]
    np.testing.assert_array_equal(routed["risk"], np.where(small, corrected["risk"], original["risk"]))


def test_a_method_that_cannot_run_at_all_is_not_applicable(tmp_path):
    flipped = {"column": "died", "positive": [0]}
    run = Run(tmp_path, outcome=flipped, methods=["smote", "dp"]).finish()
    assert run.result("smote")[0].not_applicable == "the event is not the rarer outcome among the training rows"
    assert run.result("dp", SMALL.name)[0].metrics
    assert not run.searches
    run = Run(tmp_path, targets=[TINY.name], methods=["dp-smote"], units=[2]).finish()
    assert "needs 6 events" in run.result("dp-smote", ROUTED)[0].not_applicable


def test_a_fold_where_a_method_cannot_run_keeps_the_original_and_says_why(tmp_path):
    # Nine events in five folds leave five or six to train on, and SMOTE needs six.
    run = Run(tmp_path, targets=[TINY.name], methods=["dp-smote"], protocol={"folds": 5}).finish()
    evaluation, original = run.result("dp-smote", TINY.name)[0], run.result("original")[0]
    short = []
    for choice in evaluation.choices:
        training = run.cohort.training(choice.fold)
        short.append(training.outcome[run.cohort.members(TINY)[training.rows]].sum() < 6)
        assert choice.note == ("it needs 6 events among the target's training rows" if short[-1] else "")
        assert not short[-1] or choice.fit == original.choices[choice.fold].fit
    assert set(short) == {True, False}


def test_a_search_is_planned_once_for_all_methods_units_models_and_repeats(tmp_path):
    # Two kinds of search, among everyone and among each of two targets.
    for protocol, searches in ({"folds": 3}, 18), ({"kind": "holdout", "repeats": 4, "split": [0.4, 0.3, 0.3]}, 6):
        run = Run(tmp_path, protocol=protocol, model=["mlp", "logistic"])
        assert len(run.searches) == searches
        assert {key for job in run.plan.experiments for key in job.needs} == {job.key for job in run.searches}
    assert not Run(tmp_path, methods=["dp", "undersample"]).searches


def test_a_model_is_the_same_alone_as_in_a_batch(run):
    for experiment in {job.method: job for job in run.plan.experiments if job.target != TINY}.values():
        before = run.store.get(experiment.key)
        run.store.delete(experiment.key)
        handle(TrainJob(experiments=(experiment,)), Workspace(run.store))
        assert run.store.get(experiment.key) == before


@pytest.mark.parametrize("method", ["group-threshold", "group-calibration"])
def test_a_groups_own_decision_comes_from_its_validation_rows_and_the_originals_fits(tmp_path, method):
    run = Run(tmp_path, methods=[method], threshold={"recall": 0.8}, calibration="isotonic").finish()
    (original, before), (evaluation, after) = run.result("original"), run.result(method, SMALL.name)
    assert len(run.plan.experiments) == 3
    np.testing.assert_array_equal(after["score"], before["score"])
    for choice in evaluation.choices:
        validation, tested = run.cohort.validation(choice.fold), after["fold"] == choice.fold
        scores = TrainedModel.load(run.store, choice.fit).predictor.scores(
            run.cohort.inputs(choice.fold, validation.rows)
        )
        members = run.cohort.members(SMALL)[validation.rows]
        used = members if method == "group-calibration" else slice(None)
        isotonic = IsotonicRegression(out_of_bounds="clip").fit(scores[used], validation.outcome[used])
        np.testing.assert_allclose(after["risk"][tested], isotonic.predict(after["score"][tested]), atol=1e-9)
        risks = np.sort(isotonic.predict(scores[members & validation.outcome]))[::-1]
        assert choice.threshold == pytest.approx(risks[int(np.ceil(0.8 * len(risks) - 1e-9)) - 1])
    everyones, _ = run.result(method, OWN)
    assert of_group(everyones, SMALL).values == of_group(evaluation, SMALL).values != of_group(original, SMALL).values
    assert of_group(everyones, EVERYONE) == of_group(original, EVERYONE)


def test_standard_errors_are_over_folds(run):
    evaluation, columns = run.result("original")
    events = (run.cohort.outcome & run.cohort.members(SMALL))[columns["row"]]
    recalls = [columns["flagged"][events & (columns["fold"] == fold)].mean() for fold in range(3)]
    assert of_group(evaluation, SMALL).errors["recall_c1"] == pytest.approx(np.std(recalls, ddof=1) / np.sqrt(3))


def test_a_grid_gives_each_model_what_it_gives_alone(tmp_path, run):
    grid = Run(tmp_path, methods=["dp"], model=["logistic", SETTINGS["model"]]).finish()
    assert {model for model, _, _ in grid.by_model} == {"logistic", "mlp"}
    assert grid.by_model["mlp", "dp", ROUTED][0].metrics == run.result("dp", ROUTED)[0].metrics
    assert grid.by_model["logistic", "dp", ROUTED][0].metrics != run.result("dp", ROUTED)[0].metrics


def test_one_holdout_has_no_standard_errors(tmp_path):
    once = {"kind": "holdout", "repeats": 1}
    evaluation, _ = Run(tmp_path, methods=["original"], protocol=once).finish().result("original")
    assert set(of_group(evaluation, EVERYONE).errors.values()) == {None}
