import subprocess
import sys

import pytest

from equiprog.config.study import Study
from equiprog.demo import simulate_cohort
from equiprog.evaluation.results import Evaluation
from equiprog.explain.variables import Importance
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import ExplainJob, PreprocessJob, TrainJob, source_key
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore

MARKERS = [f"marker_{number}" for number in range(1, 21)]
USUAL, UNUSUAL, NOISE = MARKERS[:5], MARKERS[5:10], [*MARKERS[10:], "sex"]
DIFFERENT, ALIKE = "group=different", "group=alike"
ELSEWHERE = """
import sys
from pathlib import Path
from equiprog.pipeline.jobs import ExplainJob
from equiprog.store.directory import DirectoryStore
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.workspace import Workspace
handle(ExplainJob.model_validate_json(sys.argv[2]), Workspace(DirectoryStore(Path(sys.argv[1]))))
assert "torch" not in sys.modules
"""


class Run:
    """A study of the simulated cohort, up to its report."""

    def __init__(self, folder, rows, **changes):
        settings = {"data": "cohort.csv", "outcome": "died", "groups": {"group": "group"}, "methods": ["dp"]}
        study = Study.model_validate(settings | {"targets": [DIFFERENT, ALIKE], "units": [1, 12]} | changes)
        content = simulate_cohort(rows).write_csv().encode()
        self.folder, self.store = folder, DirectoryStore(folder)
        self.workspace = Workspace(self.store)
        preprocess = PreprocessJob.of(content, study)
        self.store.put(source_key(preprocess.checksum), content)
        handle(preprocess, self.workspace)
        self.plan = plan_study(study, preprocess, self.workspace.cohort(preprocess.folder))
        for job in TrainJob(experiments=tuple(self.plan.experiments)), *self.plan.steps:
            if job is not self.plan.report:
                handle(job, self.workspace)
        self.jobs = {(job.method, job.target.name): job for job in self.plan.steps if isinstance(job, ExplainJob)}

    def result(self, job):
        return artifacts.load(self.store, job.key, Importance)[0]

    def sums(self, method, target, population):
        (found,) = (
            found for found in self.result(self.jobs[method, target]).populations if found.population == population
        )
        return {variable.variable: variable.shap_sum for variable in found.variables}


def leading(sums, count):
    return set(sorted(sums, key=sums.get, reverse=True)[:count])


def share(sums, names):
    return sum(sums[name] for name in names) / sum(sums.values())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("store"), 10_000)


def test_planted_risk_factors_come_first_and_noise_far_behind(run):
    sums = run.sums("original", "", "all")
    assert leading(sums, 5) == set(USUAL)
    assert min(sums[name] for name in USUAL) > 3 * max(sums[name] for name in NOISE)


def test_the_factors_planted_for_one_group_rise_in_its_dp_model(run):
    before, after = run.sums("original", "", DIFFERENT), run.sums("dp", DIFFERENT, DIFFERENT)
    assert all(share(after, [name]) > share(before, [name]) for name in UNUSUAL)
    assert min(after[name] for name in USUAL + UNUSUAL) > max(after[name] for name in NOISE)
    # Not in a group for which they are noise.
    alike = run.sums("dp", ALIKE, ALIKE)
    assert share(after, UNUSUAL) > 2 * share(alike, UNUSUAL)


def test_the_original_is_explained_on_every_target_and_dp_on_its_own(run):
    populations = {name: [found.population for found in run.result(job).populations] for name, job in run.jobs.items()}
    assert populations == {
        ("original", ""): ["all", DIFFERENT, ALIKE],
        ("dp", DIFFERENT): ["all", DIFFERENT],
        ("dp", ALIKE): ["all", ALIKE],
    }
    assert set(run.plan.report.explanations) == {job.key for job in run.jobs.values()}


def test_another_process_stores_the_same_bytes_and_nothing_else(run):
    job = run.jobs["dp", DIFFERENT]
    content, keys = run.store.get(job.key), run.store.keys("data")
    run.store.delete(job.key)
    subprocess.run([sys.executable, "-c", ELSEWHERE, run.folder, job.model_dump_json()], check=True)
    assert run.store.get(job.key) == content
    assert run.store.keys("data") == keys


def test_a_method_that_is_not_applicable_has_no_populations(run):
    job = run.jobs["dp", ALIKE].model_copy(update={"evaluation": "refused"})
    job = ExplainJob.model_validate_json(job.model_dump_json())
    run.workspace.save_evaluation("refused", Evaluation(method="dp", target=ALIKE, not_applicable="of a reason"))
    handle(job, run.workspace)
    assert run.result(job) == Importance(method="dp", target=ALIKE, populations=[])


@pytest.mark.parametrize(
    "model", [{"kind": "logistic"}, {"kind": "lightgbm", "trees": 60}, {"hidden": [20]}, {"hidden": [30] * 5}], ids=str
)
def test_every_kind_of_model_finds_the_factors_and_equal_models_come_out_equal(tmp_path, model):
    run = Run(tmp_path, 4000, model=model, units=[1], protocol={"kind": "holdout", "repeats": 1})
    assert leading(run.sums("original", "", "all"), 5) == set(USUAL)
    # With one unit DP is the original, so any difference would be noise of the explainer's own.
    for population in "all", ALIKE:
        assert run.sums("dp", ALIKE, population) == run.sums("original", "", population)


def test_reweighted_models_are_explained_and_samplers_are_not(tmp_path):
    methods, holdout = ["reweight", "dp-reweight", "undersample"], {"kind": "holdout", "repeats": 1}
    run = Run(tmp_path, 4000, methods=methods, targets=[DIFFERENT], protocol=holdout)
    assert set(run.jobs) == {("original", ""), ("reweight", ""), ("dp-reweight", DIFFERENT)}
    assert run.sums("reweight", "", DIFFERENT) != run.sums("original", "", DIFFERENT)


def test_explaining_can_be_switched_off(tmp_path):
    run = Run(tmp_path, 2000, explain=False, units=[1], protocol={"kind": "holdout", "repeats": 1})
    assert not run.jobs
    assert not run.plan.report.explanations
