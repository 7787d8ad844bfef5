"""Whole studies of series: every method, the plan, importance and the results."""

import numpy as np
import polars as pl
import pytest

from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.passes import Passes
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import InputError
from equiprog.evaluation.results import Evaluation
from equiprog.explain.variables import Importance
from equiprog.methods.registry import METHODS
from equiprog.pipeline.costs import costs
from equiprog.pipeline.jobs import PreprocessJob
from equiprog.pipeline.local import run_locally
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.pool import execute
from equiprog.pipeline.progress import print_estimate
from equiprog.pipeline.schedule import Cost, Schedule
from equiprog.pipeline.stages.report import gather
from equiprog.pipeline.workspace import Workspace
from equiprog.report.summary import facts
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore
from tests.helpers.simulated_series import simulated_ward, ward_cohort, write_hourly_study

LSTM = {"kind": "lstm", "hidden": [6, 6], "epochs": 6, "dropout": 0.1, "learning_rate": 0.03}
STUDY = {
    "data": "ward.csv",
    "outcome": "died",
    "groups": ["sex"],
    "targets": ["sex=F"],
    "methods": ["dp"],
    "units": [1, 3],
    "protocol": {"kind": "holdout", "split": [0.6, 0.25, 0.15], "repeats": 1},
    "model": LSTM,
    "explain": False,
}
BY_DISTANCE = {"nearmiss1", "nearmiss3", "distant", "smote", "adasyn", "gamma", "dp-smote", "dp-adasyn", "dp-gamma"}


def planned(table, series, **settings):
    study = Study.model_validate(STUDY | settings)
    cohort = ward_cohort(table, series, protocol=study.protocol)
    return cohort, plan_study(study, PreprocessJob(checksum="0" * 64, settings=study.cohort_settings()), cohort)


def finish(folder, cohort, plan):
    workspace = Workspace(DirectoryStore(folder))
    artifacts.save(workspace.store, f"{plan.report.cohort}/cohort", cohort.manifest, cohort.arrays())
    list(execute(Schedule(costs(plan, cohort)[:-1], []), folder, workspace, 1))
    return workspace


@pytest.mark.parametrize("hourly", [False, True])
def test_every_method_learns_or_says_why_it_cannot(hourly, tmp_path):
    cohort, plan = planned(*simulated_ward(400, hourly), methods="all")
    store = finish(tmp_path, cohort, plan).store
    results = [artifacts.load(store, key, Evaluation)[0] for key in plan.report.evaluations]
    assert {result.method for result in results} == {name for name, method in METHODS.items() if not method.needs_score}
    for result in results:
        if hourly and result.method in BY_DISTANCE:
            assert "the rows of an hourly task differ in length" in result.not_applicable
        else:
            assert next(metrics for metrics in result.metrics if metrics.group == EVERYONE).values["roc"] > 0.75, (
                result.method
            )


@pytest.mark.parametrize("hourly", [False, True])
@pytest.mark.parametrize("model", [LSTM, {"epochs": 5, "learning_rate": 0.01}, "logistic", "lightgbm"])
def test_every_kind_is_found_to_rely_on_the_channel_that_matters(model, hourly, tmp_path):
    cohort, plan = planned(
        *simulated_ward(120 if hourly else 400, hourly), methods=[], targets=[], model=model, explain=True
    )
    store = finish(tmp_path, cohort, plan).store
    (population,) = artifacts.load(store, plan.report.explanations[0], Importance)[0].populations
    sums = {found.variable: found.shap_sum for found in population.variables}
    assert list(sums) == ["age", "sex", "pulse", "coma", "noise"]
    assert sums.pop("pulse") > 2 * max(sums.values())


@pytest.mark.parametrize("hourly", [False, True])
def test_the_plan_counts_the_hours_that_dp_reads(hourly):
    cohort, plan = planned(*simulated_ward(200, hourly))
    training, series = cohort.training(0), cohort.series
    events = np.flatnonzero(training.outcome & cohort.members(Group.of(("sex", "F")))[training.rows])
    for experiment, samples in plan.experiments.items():
        rows = training.with_copies(np.tile(events, experiment.units - 1)).rows
        assert samples == Passes.over(series, rows).hours.sum() * experiment.model.cost_per_row


def test_an_hourly_group_is_withheld_by_its_patients_not_its_hours(tmp_path):
    table, series = simulated_ward(400, hourly=True, hours=40)
    table = table.with_columns(sex=pl.when(pl.col("patient") < 14).then(pl.lit("X")).otherwise("sex"))
    cohort, plan = planned(table, series, methods=[], protocol={"folds": 3}, model=LSTM | {"epochs": 1})
    outcomes, _ = gather(plan.report, finish(tmp_path, cohort, plan))
    few, private, shared = Group.of(("sex", "X")), DisclosedResults(outcomes, False), DisclosedResults(outcomes, True)
    assert private.original[few].events > 20
    for cell in shared.original[few], shared.composition.cells[few]:
        assert (cell.n, cell.events, cell.values.get("recall_c1"), cell.values.get("rate")) == (None,) * 4


def test_an_hourly_group_needs_twenty_patients_with_an_event_to_be_judged(tmp_path):
    table, series = simulated_ward(400, hourly=True, hours=40)
    few = table.filter(died=1)["patient"].unique().sort()[:19].implode()
    table = table.with_columns(sex=pl.when(pl.col("patient").is_in(few)).then(pl.lit("X")).otherwise("sex"))
    cohort, plan = planned(table, series, targets=["sex=X", "sex=F"], protocol={"folds": 3}, model=LSTM | {"epochs": 1})
    findings = DisclosedResults(gather(plan.report, finish(tmp_path, cohort, plan))[0], False)
    assert findings.original[plan.report.targets[0]].events > 50
    assert " hours from " in facts(findings)
    assert [findings.original[target].firm for target in plan.report.targets] == [False, True]
    assert [findings.judged("dp", target).verdict == "too-few-events" for target in plan.report.targets] == [
        True,
        False,
    ]


def test_an_hourly_holdout_rounds_a_groups_test_rows_and_its_whole(tmp_path):
    table, series = simulated_ward(400, hourly=True, hours=40)
    place = pl.col("patient") % 10
    part = pl.when(place < 3).then(pl.lit("test")).when(place < 5).then(pl.lit("validation")).otherwise(pl.lit("train"))
    chosen = ((place < 3) & (pl.col("patient") < 150)) | (pl.col("patient") < 10)
    table = table.with_columns(part=part, sex=pl.when(chosen).then(pl.lit("X")).otherwise("sex"))
    few, protocol = Group.of(("sex", "X")), {"kind": "holdout", "column": "part", "repeats": 1}
    cohort, plan = planned(table, series, methods=[], protocol=protocol, model=LSTM | {"epochs": 1})
    outcomes, _ = gather(plan.report, finish(tmp_path, cohort, plan))
    private, shared = DisclosedResults(outcomes, False), DisclosedResults(outcomes, True)
    assert private.composition.cells[few].events - private.original[few].events > 11
    for shown, exact in zip(
        *((view.original[few], view.composition.cells[few]) for view in (shared, private)), strict=True
    ):
        assert shown.events % 5 == 0
        assert abs(shown.events - exact.events) < 5


@pytest.mark.parametrize(
    ("preset", "model", "epochs"),
    [("ihm", {}, (100, 50)), ("decomp", {}, (50, 10)), ("decomp", {"epochs": 30}, (30, 30))],
)
def test_a_preset_gives_dp_the_papers_fewer_epochs(preset, model, epochs):
    keys = {"data": {"format": "physionet2019", "path": "stays"}, "methods": ["dp", "reweight"], "model": model}
    _, plan = planned(*simulated_ward(100), preset=preset, **keys)
    found = {(job.method, job.model.epochs) for job in plan.experiments}
    assert found == {("original", epochs[0]), ("reweight", epochs[0]), ("dp", epochs[1])}


def test_series_too_large_to_write_out_are_refused_before_any_work(monkeypatch, tmp_path):
    monkeypatch.setattr("equiprog.data.cohort.cohort.MOST_FLATTENED_CELLS", 60 * 12 * 8 - 1)
    monkeypatch.setattr("equiprog.data.cohort.cohort.MOST_SUMMARY_CELLS", 60 * 20 - 1)
    cohort, plan = planned(*simulated_ward(60), methods=["smote", "crossfit"])
    store = finish(tmp_path, cohort, plan).store
    _, smote, crossfit = (artifacts.load(store, key, Evaluation)[0].not_applicable for key in plan.report.evaluations)
    assert "over 5,759 cells" in smote
    assert "over 1,199 cells" in crossfit
    assert not any(experiment.neighbours for experiment in plan.experiments)
    with pytest.raises(InputError, match="over 1,199 cells"):
        planned(*simulated_ward(60), model="logistic")


def test_an_lstm_refuses_a_table_and_an_hourly_one_refuses_to_read_backwards():
    table, series = simulated_ward(60, hourly=True)
    with pytest.raises(InputError, match="reads time series, and this data is a table"):
        planned(table, None)
    with pytest.raises(InputError, match="would score each hour from later measurements"):
        planned(table, series, model=LSTM | {"bidirectional": True})


@pytest.mark.parametrize("model", [{}, {"model": {"epochs": 3}}, {"model": [{"epochs": 3}, {"epochs": 4}]}])
def test_a_series_format_gets_an_lstm_unless_a_kind_is_named(model):
    study = Study.model_validate({"data": {"format": "physionet2019", "path": "stays"}} | model)
    assert {model.kind for model in study.models.values()} == {"lstm"}


def test_an_hourly_study_names_the_hour_of_each_prediction(tmp_path):
    run_locally(load_study(write_hourly_study(tmp_path, explain=False)), tmp_path / "out", 1)
    predictions = pl.read_parquet(tmp_path / "out" / "private" / "predictions.parquet").filter(method="original")
    for (patient,), hours in predictions.group_by("patient"):
        labels = pl.read_csv(tmp_path / "stays" / f"{patient}.psv", separator="|")["SepsisLabel"]
        assert hours.select("hour", "outcome").rows() == list(enumerate(labels, 1))
    assert predictions["patient"].n_unique() == 12
    assert "Read hour by hour" in (tmp_path / "out" / "report.html").read_text()


def test_only_a_long_study_prints_an_estimate_which_counts_the_report_on_one_core(capsys):
    _, plan = planned(*simulated_ward(60))
    models = list(plan.experiments)[:2]
    print_estimate(Schedule([Cost(model, 20) for model in models], []), 2)
    assert not capsys.readouterr().err
    print_estimate(Schedule([*(Cost(model, 420) for model in models), Cost(plan.report, 180)], []), 8)
    assert "With 2 models on 2 workers, the whole run should take about 10 minutes" in capsys.readouterr().err
