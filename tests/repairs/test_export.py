"""A repair's model folder, and the formula on its card."""

import json
import math
import re
import sqlite3

import numpy as np
import polars as pl
import pytest

from equiprog import export, load_model, run_study
from equiprog.errors import InputError
from equiprog.methods.base import Fold, Request
from equiprog.methods.registry import METHODS
from tests.helpers.simulated_scores import STUDY, scored_cohort
from tests.helpers.simulated_studies import TARGET as SMALL
from tests.helpers.simulated_studies import Trial

pytestmark = pytest.mark.filterwarnings("error")
TARGET = 'the group=it\'s "small"'
KEYS = {
    "methods": ["all"],
    "protocol": {"folds": 4},
    "targets": [TARGET, "age=70+"],
    "groups": {
        "the group": {"column": "group", "rename": {"A": 'it\'s "small"', "B": 'it\'s "small"'}},
        "sex": "sex",
        "age": {"column": "age", "bands": [50, 70]},
    },
}
FORMULAS = "original", "recalibrate", "multicalibrate", "group-threshold", "group-calibration"
SCALES = {
    "risk": {"score": "risk", "threshold": {"risk": 0.2}},
    "survival": {"score": {"column": "survival", "lower_is_riskier": True}, "threshold": "paper"},
    "points": {"score": {"column": "points", "points": True, "lower_is_riskier": True}, "threshold": {"score": 14}},
}


def cohort(rows, seed):
    """The score is too low in the groups A and B, and too high over 70. Some scores are exactly 0."""
    table = scored_cohort(rows, seed, shift=-1.5, unread=0.7)
    logit = (pl.col("risk") / (1 - pl.col("risk"))).log() + 0.8 * (pl.col("age") >= 70)
    risk, half = (1 / (1 + (-logit).exp())).round(2), pl.int_range(rows) % 2
    return table.with_columns(
        risk=risk,
        survival=(1 - risk).round(2),
        points=(10 - 3 * logit).round(),
        group=pl.when(pl.col("group") == "target").then(half.replace_strict([0, 1], ["A", "B"])).otherwise("group"),
        sex=pl.when(pl.int_range(rows) % 10 > 0).then("sex"),
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folders = {}
    for scale, keys in SCALES.items():
        table = cohort(4000, 0).drop(set(SCALES) - {scale})
        folders[scale] = run_study(STUDY | KEYS | keys, tmp_path_factory.mktemp(scale), data=table).folder
    return folders


def typed_in(card, table):
    """What a record system gives, in which each of the card's lines has become a column."""
    formula = re.search(r"## Formula\n\n.*?\n\n(.*?)\n\n", card, re.S)[1]
    database = sqlite3.connect(":memory:")
    database.create_function("LN", 1, math.log)
    database.create_function("EXP", 1, math.exp)
    database.execute(f"CREATE TABLE patients ({', '.join(f'[{column}]' for column in table.columns)})")
    database.executemany(f"INSERT INTO patients VALUES ({', '.join('?' * table.width)})", table.rows())
    query = "SELECT * FROM patients"
    for line in re.split(r"\n    (?=\S)", formula):
        name, expression = line.strip().split(" = ", 1)
        query = f"SELECT *, {expression} AS {name} FROM ({query})"
    return np.array(database.execute(f"SELECT new_risk, new_flag FROM ({query})").fetchall()).T


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("method", FORMULAS)
def test_the_formula_on_the_card_gives_what_predict_does(results, tmp_path, scale, method):
    export(results[scale], tmp_path, method, KEYS["targets"] if method.startswith("group") else ())
    # No feature is needed, although the study's `boost` read them.
    new = cohort(1000, 1).select(scale, "group", "sex", "age")
    predicted = load_model(tmp_path).predict(new)
    risks, flags = typed_in((tmp_path / "MODEL_CARD.md").read_text(encoding="utf-8"), new)
    np.testing.assert_allclose(risks, predicted["risk"], atol=1e-12)
    assert np.array_equal(flags, predicted["flagged"])
    assert 0.1 < flags.mean() < 0.7


def test_the_untouched_score_is_exported_as_it_is(results, tmp_path):
    new = cohort(1000, 1).select("risk")
    predicted = export(results["risk"], tmp_path, "original").predict(new)
    assert new["risk"].min() == 0
    assert predicted["risk"].equals(new["risk"])
    assert np.array_equal(predicted["flagged"], new["risk"] >= 0.2)


def test_an_audit_of_one_score_can_be_exported(tmp_path):
    table = scored_cohort(500, 0)
    run_study(STUDY | {"methods": []}, tmp_path / "results", data=table)
    assert export(tmp_path / "results", tmp_path / "model").predict(table)["risk"].equals(table["risk"])


def test_an_audit_of_points_is_exported_with_a_baseline_of_risks(tmp_path):
    table = cohort(1500, 0).drop("risk", "survival")
    run_study(STUDY | SCALES["points"] | {"methods": []}, tmp_path / "results", data=table)
    model = export(tmp_path / "results", tmp_path / "model")
    assert model.predict(table)["risk"].mean() == pytest.approx(table["died"].mean(), abs=0.01)
    assert model.manifest.baseline.slope == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("threshold", ["paper", {"recall": 0.8}])
@pytest.mark.parametrize("method", FORMULAS)
def test_a_chosen_threshold_is_no_patients_score_or_risk(method, threshold):
    table = scored_cohort(1500, 0, shift=-1.5)
    trial = Trial(table, **STUDY | {"threshold": threshold, "methods": [method, "recalibrate"]})
    request = Request(method=method, target=SMALL, rule=trial.study.decision_rule)
    formula = METHODS[method].formula(trial.cohort, Fold(trial.cohort, 0, 0).untested, request)
    scores = table["risk"].to_numpy()
    values = formula.risks(scores, trial.cohort.membership) if formula.cut is None else scores
    chosen = formula.threshold if formula.cut is None else formula.cut
    assert np.abs(values - chosen).min() > 1e-9
    assert chosen == round(chosen, 4)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("method", ["multicalibrate", "boost"])
def test_an_exported_repair_states_true_risks_for_new_patients(results, tmp_path, scale, method):
    export(results[scale], tmp_path, method)
    new = cohort(20_000, 2)
    risks = load_model(tmp_path).predict(new.drop("died"))["risk"]
    for rows in new["group"] != "rest", new["age"] >= 70:
        assert not 0.8 < new["died"].filter(rows).sum() / new["risk"].filter(rows).sum() < 1.25
        assert 0.85 < new["died"].filter(rows).sum() / risks.filter(rows).sum() < 1.15


def test_the_default_export_is_the_recommendation_at_its_threshold(results, tmp_path):
    advice = json.loads((results["survival"] / "run.json").read_text(encoding="utf-8"))["recommendation"]
    manifest = export(results["survival"], tmp_path).manifest
    assert manifest.method == advice["method"] == "boost"
    assert manifest.boosting.formula.threshold == advice["thresholds"]["all"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("risk") * 100, "should hold probabilities"),
        (pl.when(pl.col("age") > 25).then("risk"), "is missing in .* remove those rows from the table"),
        (pl.col("risk").alias("other"), "reads 'risk'"),
    ],
)
def test_new_patients_without_a_sound_score_are_refused(results, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        export(results["risk"], tmp_path, "recalibrate").predict(cohort(100, 1).select(change))


def test_a_formulas_folder_rounds_a_count_as_its_study_does(tmp_path):
    """Two roundings of one count would narrow it down. The formula leaves out the study's features."""
    study = STUDY | {"methods": ["recalibrate"], "features": ["age"], "search": False, "protocol": {"folds": 3}}
    results = run_study(study, tmp_path / "results", data=scored_cohort(602, 0))
    manifest = export(results.folder, tmp_path / "model", "recalibrate").manifest
    assert manifest.summaries.rows == manifest.baseline.patients in (600, 605)
