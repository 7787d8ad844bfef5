"""What the shareable files of three public cohorts keep."""

import re
from collections import Counter

import polars as pl
import pytest
import yaml

from equiprog import run_study
from equiprog.disclosure import analyses
from equiprog.disclosure.results import DisclosedResults
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.stages.report import load_results
from equiprog.pipeline.workspace import Workspace
from equiprog.report import metric_tables
from equiprog.store.directory import DirectoryStore
from tests.helpers.environment import ROOT

QUICK = {"model": "logistic", "units": [1, 3], "explain": False, "methods": ["dp", "crossfit", "group-threshold"]}


def example(name, real_data, file):
    study = yaml.safe_load((ROOT / f"examples/{name}.yaml").read_text())
    options = study["data"] if isinstance(study["data"], dict) else {}
    return study | {"data": options | {"path": str(real_data / name / file)}}


def eicu(real_data):
    return {
        "data": str(real_data / "eicu_demo/patient.csv.gz"),
        "outcome": {"column": "hospitaldischargestatus", "positive": ["Expired"]},
        "patient": "uniquepid",
        "features": ["age", "gender", "apacheadmissiondx", "unittype", "unitadmitsource", "admissionweight"],
        "categorical": ["age"],
        "groups": ["gender", "ethnicity"],
        "targets": ["gender=Female", "ethnicity=African American", "ethnicity=Asian"],
        "protocol": {"folds": 10},
    }


STUDIES = {
    "support2": lambda data: example("support2", data, "support2.csv") | {"protocol": {"folds": 3}},
    "diabetes130": lambda data: (
        example("diabetes130", data, "dataset_diabetes.zip")
        | {"protocol": {"folds": 3}, "features": ["number_inpatient", "time_in_hospital", "age"], "categorical": []}
    ),
    "eicu_demo": eicu,
}


@pytest.fixture(scope="module", params=STUDIES)
def folder(request, real_data, tmp_path_factory):
    return run_study(STUDIES[request.param](real_data) | QUICK, tmp_path_factory.mktemp(request.param)).folder


def results_of(folder):
    return load_results(ResultsFolder(folder).job(), Workspace(DirectoryStore(folder / "private/store")))


def both(folder, name):
    return [pl.read_csv(place / name, infer_schema_length=None) for place in (folder, folder / "private")]


def test_every_group_with_enough_events_has_its_sensitivity_or_a_bound(folder):
    shared, private = (table.filter(metric="recall_c1") for table in both(folder, "metrics.csv"))
    results = results_of(folder)
    patients = [cell.patients for evaluation in results.evaluations for cell in evaluation.metrics]
    seen = Counter()
    for line, exact, cells in zip(shared.to_dicts(), private.to_dicts(), patients, strict=True):
        if min(cells.caught, cells.missed) >= 11:
            assert abs(line["events"] - exact["events"]) < 5
            assert abs(line["value"] - exact["value"]) < 5 / line["events"]
            assert line["low"] < exact["value"] < line["high"]
            seen[line["method"]] += 1
        elif cells.events > 11:
            assert line["value"] is None
            assert line["at_least"] <= exact["value"] <= line["at_most"]
            assert line["at_most"] - line["at_least"] <= 0.5
            seen["bound"] += 1
        else:
            assert [line[name] for name in ("value", "events", "n", "at_least")] == [None] * 4
    assert seen.keys() >= {"original", *QUICK["methods"]}
    assert seen["bound"] or "eicu" in folder.name


def test_both_copies_conclude_the_same(folder):
    shared, private = both(folder, "verdicts.csv")
    assert shared.select("method", "target", "verdict").equals(private.select("method", "target", "verdict"))
    shared, private = both(folder, "findings.csv")
    words = ["kind", "metric", "explained_by_case_mix"]
    assert shared.select(words).equals(private.select(words))
    assert ((shared["group"] == private["group"]) | (shared["group"] == "(withheld)")).all()
    pages = ((place / "report.html").read_text() for place in (folder, folder / "private"))
    advice, private_advice = (re.search('class="headline">.*?</p>', page)[0] for page in pages)
    assert advice == private_advice


def test_a_target_with_few_events_has_no_lines_by_fold(folder):
    shared, private = both(folder, "selection.csv")
    few = both(folder, "verdicts.csv")[0].filter(pl.col("events").is_null())["target"]
    assert set(private["target"]) - set(shared["target"]) == set(few)
    assert "among the validation rows" not in (folder / "report.html").read_text()


def test_rounding_adds_or_removes_no_mark(folder):
    results = results_of(folder)
    shareable, private = (DisclosedResults(results, flag) for flag in (True, False))
    private.disparity_groups = shareable.disparity_groups
    marks, private_marks = (
        [entry.text for table in metric_tables.disparity_by_method(copy) for row in table.rows for entry in row.entries]
        for copy in (shareable, private)
    )
    assert marks
    assert all(("▲" in a) == ("▲" in b) for a, b in zip(marks, private_marks, strict=True) if a[0].isdigit())
    for matrix, exact in zip(*map(analyses.cross_groups, (shareable, private)), strict=True):
        assert matrix.key_cases.items() <= exact.key_cases.items()
