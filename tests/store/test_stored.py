"""What every release wrote still opens, and what a later one writes is refused unharmed."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from polars.testing import assert_frame_equal
from sklearn.metrics import log_loss, roc_auc_score

from equiprog import export, load_model, monitor, validate
from equiprog.cli.main import main
from equiprog.disclosure.results import DisclosedResults
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import load_results
from equiprog.pipeline.workspace import Workspace
from equiprog.report import sites, tables
from equiprog.spreadsheets import to_csv
from equiprog.store import records
from equiprog.store.artifacts import MANIFEST
from equiprog.store.directory import DirectoryStore
from tests.helpers.releases import first_release, later_releases

# One of the cohort's labels is too rare for an export to keep.
pytestmark = pytest.mark.filterwarnings("ignore:Rows with a category of 'group'")


@pytest.fixture(autouse=True)
def inside(stored_release, monkeypatch):
    monkeypatch.chdir(stored_release)


def private_results(name):
    folder = ResultsFolder(Path(name))
    return DisclosedResults(load_results(folder.job(), Workspace(DirectoryStore(folder.store))), shareable=False)


def assert_predicts_as_stored(model, kind, data):
    expected = pl.read_parquet(f"models/{kind}.parquet")
    assert kind in (model.manifest.method, *model.manifest.kinds)
    assert expected["flagged"].n_unique() == 2
    # Another processor rounds the scores differently, and a calibration can be steep.
    assert_frame_equal(model.predict(data).select(expected.columns), expected, abs_tol=1e-3)


@pytest.mark.parametrize("kind", ["mlp", "lstm", "logistic", "lightgbm", "crossfit"])
def test_a_model_keeps_its_predictions(kind):
    assert_predicts_as_stored(load_model(f"models/{kind}"), kind, "stays" if kind == "lstm" else "cohort.csv")


@later_releases
@pytest.mark.parametrize("method", ["multicalibrate", "boost"])
def test_a_repair_keeps_its_predictions_and_can_be_exported_again(method):
    assert_predicts_as_stored(load_model(f"models/{method}"), method, "scores.csv")
    scores, risks = pl.read_csv("scores.csv"), export("repair", "model", method).predict("scores.csv")["risk"]
    assert log_loss(scores["died"], risks) < log_loss(scores["died"], scores["risk"])


@later_releases
def test_an_own_estimator_keeps_its_predictions_and_can_be_exported_again():
    trusted = json.loads(Path("models/estimator/model.json").read_text())["types_to_trust"]
    for model in load_model("models/estimator", trusted), export("own", "model", "original", trusted=trusted):
        assert_predicts_as_stored(model, "estimator", "scores.csv")


@later_releases
@pytest.mark.parametrize(
    ("name", "file", "table"),
    [
        ("results", "importance.csv", tables.importance),
        ("own", "sites.csv", sites.frame),
        ("repair", "findings.csv", tables.findings),
        ("audit", "metrics.csv", tables.metrics),
        ("audit", "comparisons.csv", tables.comparisons),
        ("alerts", "alerts.csv", tables.alerts),
    ],
)
def test_stored_results_give_the_table_beside_them(name, file, table):
    stored, found = pl.read_csv(f"{name}/private/{file}"), pl.read_csv(to_csv(table(private_results(name))))
    assert stored.height
    assert_frame_equal(found.select(stored.columns), stored)


@later_releases
def test_a_model_is_compared_with_its_card():
    found = validate("models/logistic", "later.csv")
    assert "inputs" in found.moved
    assert found.comparison.filter(group="all", metric="roc")["card"].item() > 0.75


@later_releases
@pytest.mark.parametrize("baseline", ["audit", "models/logistic"])
def test_monitoring_goes_on_and_tells_of_no_alarm_twice(baseline):
    out = Path("monitoring", Path(baseline).name)
    told = json.loads((out / "run.json").read_text())["alarms"]
    found = monitor(baseline, "later.csv", "admitted", out)
    assert len(found.earlier) == told > 0
    assert not found.new_alarm


@pytest.mark.parametrize("method", ["original", "dp", "group-threshold"])
def test_a_results_folder_gives_a_model(stored_release, method):
    cohort = pl.read_csv("cohort.csv")
    (stored_release / "cohort.csv").unlink()
    targets = [] if method == "original" else ["--target", "sex=female"]
    assert main(["export", "results", "--out", "model", "--method", method, *targets]) == 0
    predicted = load_model("model").predict(cohort)
    assert predicted["model"].str.starts_with(method).any()
    assert roc_auc_score(cohort["died"], predicted["risk"]) > 0.75


def test_a_results_folder_gives_findings():
    assert private_results("results").findings.tested


@later_releases
def test_a_results_folder_gives_the_model_that_it_recommended():
    advised = json.loads(Path("repair/run.json").read_text())["recommendation"]["method"]
    assert export("repair", "model").manifest.method == advised != "original"


@first_release
def test_advice_that_was_given_by_other_rules_is_not_exported_as_the_recommendation(capsys):
    assert main(["export", "results", "--out", "model"]) == 2
    assert "Name a `--method`, or run it again" in capsys.readouterr().err


def test_its_study_runs_again_in_a_results_folder():
    counts = "method", "target", "attribute", "group", "n", "events"
    before = pl.read_csv("results/private/metrics.csv").select(counts).unique()
    assert main(["run", "study.yaml", "--out", "results", "--workers", "1"]) == 0
    after = pl.read_csv("results/private/metrics.csv").select(counts).unique()
    assert_frame_equal(after, before, check_row_order=False)


def of_a_later_release(content):
    return records.dump(records.verified(content, "The record", known=99)[0] | {"format_version": 99})


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("models/mlp/model.json", "predict models/mlp cohort.csv --out risks.csv"),
        ("results/run.json", "export results --method dp --out model"),
        ("results/run.json", "run study.yaml --out results"),
        ("results/private/store/data/*/cohorts/*/cohort", "export results --method dp --out model"),
    ],
)
def test_a_newer_format_is_named_and_left_alone(stored_release, capsys, pattern, command):
    def contents():
        return {path: path.read_bytes() for path in stored_release.rglob("[!.]*") if path.is_file()}

    (file,) = stored_release.glob(pattern)
    if file.suffix == ".json":
        file.write_bytes(of_a_later_release(file.read_bytes()))
    else:
        arrays = safetensors.numpy.load(file.read_bytes())
        arrays[MANIFEST] = np.frombuffer(of_a_later_release(arrays[MANIFEST].tobytes()), np.uint8)
        file.write_bytes(safetensors.numpy.save(arrays))
    before = contents()
    assert main(command.split()) == 2
    assert "has format version 99" in capsys.readouterr().err
    assert contents() == before
