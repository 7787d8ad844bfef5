"""What every release wrote still opens, and what a later one writes is refused unharmed."""

import json

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from equiprog import load_model
from equiprog.cli.main import main
from equiprog.disclosure.results import DisclosedResults
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import load_results
from equiprog.pipeline.workspace import Workspace
from equiprog.store.artifacts import MANIFEST
from equiprog.store.directory import DirectoryStore


@pytest.fixture(autouse=True)
def inside(stored_release, monkeypatch):
    monkeypatch.chdir(stored_release)


@pytest.mark.parametrize("kind", ["mlp", "lstm", "logistic", "lightgbm", "crossfit"])
def test_a_model_keeps_its_predictions(kind):
    expected, model = pl.read_parquet(f"models/{kind}.parquet"), load_model(f"models/{kind}")
    assert kind in (model.manifest.method, *model.manifest.kinds)
    assert expected["flagged"].n_unique() == 2
    found = model.predict("stays" if kind == "lstm" else "cohort.csv")
    # Another processor rounds the scores differently, and a calibration can be steep.
    assert_frame_equal(found.select(expected.columns), expected, abs_tol=1e-3)


@pytest.mark.parametrize("method", ["original", "dp", "group-threshold"])
def test_a_results_folder_gives_a_model(stored_release, method):
    cohort = pl.read_csv("cohort.csv")
    (stored_release / "cohort.csv").unlink()
    targets = [] if method == "original" else ["--target", "sex=female"]
    assert main(["export", "results", "--out", "model", "--method", method, *targets]) == 0
    predicted = load_model("model").predict(cohort)
    assert predicted["model"].str.starts_with(method).any()
    assert roc_auc_score(cohort["died"], predicted["risk"]) > 0.75


def test_a_results_folder_gives_findings(stored_release):
    folder = ResultsFolder(stored_release / "results")
    results = load_results(folder.job(), Workspace(DirectoryStore(folder.store)))
    assert DisclosedResults(results, shareable=False).findings.tested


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
    return json.dumps(json.loads(content) | {"format_version": 99}).encode()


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
