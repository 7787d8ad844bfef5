"""`init` and `demo`, which start from an existing score."""

import json
from pathlib import Path

import polars as pl
import pytest

from equiprog import demo
from equiprog.cli.main import main
from equiprog.config.study_file import load_study
from tests.helpers.simulated_scores import scored_cohort

RISK = pl.col("risk")


def drafted(tmp_path, monkeypatch, **columns):
    monkeypatch.chdir(tmp_path)
    scored_cohort(1500, 0).with_columns(**columns).drop("risk").write_csv("table.csv")
    assert main(["init", "table.csv"]) == 0
    assert main(["check", "study.yaml"]) == 0
    return load_study(Path("study.yaml"))


@pytest.mark.parametrize(
    ("name", "values", "points", "lower_is_riskier"),
    [
        ("vendor_risk", RISK, False, False),
        ("PredictedMortality", RISK.round(2), False, False),
        ("surv_1y", 1 - RISK, False, True),
        ("risk_pct", (100 * RISK).round(), True, False),
        ("score", (10 - 10 * RISK).round(), True, True),
        ("death_probability", pl.when(pl.col("age") > 21).then(RISK), False, False),
    ],
)
def test_init_drafts_a_study_of_the_score(tmp_path, monkeypatch, name, values, points, lower_is_riskier):
    study = drafted(tmp_path, monkeypatch, **{name: values})
    assert [(score.column, score.points, score.lower_is_riskier) for score in study.score] == [
        (name, points, lower_is_riskier)
    ]
    assert study.outcome.column == "died"
    assert name not in study.exclude


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fio2", RISK),
        ("sofa_score", (20 * RISK).round()),
        ("risk_factors", (10 * RISK).round()),
        ("high_risk", (RISK > 0.3).cast(int)),
        ("survey_score", RISK.shuffle(0)),
    ],
)
def test_init_takes_no_feature_for_a_score(tmp_path, monkeypatch, name, values):
    assert drafted(tmp_path, monkeypatch, **{name: values}).score == ()


def test_init_keeps_a_second_score_from_the_features(tmp_path, monkeypatch):
    study = drafted(tmp_path, monkeypatch, risk_points=(10 * RISK).round(), pred_new=RISK, pred_old=RISK.sqrt())
    assert (study.score[0].column, set(study.exclude)) == ("pred_new", {"risk_points", "pred_old"})


def test_the_demo_repairs_the_score_in_the_group_that_it_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "SCORE_STUDY", demo.SCORE_STUDY + "protocol: {folds: 5}\n")
    assert main(["demo", "--out", str(tmp_path), "--workers", "1"]) == 0
    advice = json.loads((tmp_path / "run.json").read_text(encoding="utf-8"))["recommendation"]
    assert (advice["method"], advice["targets"][0]) == ("boost", "group=different")
    assert "group=alike" not in advice["targets"]
    auc = dict(pl.read_csv(tmp_path / "metrics.csv").filter(metric="roc", group="different")["method", "value"].rows())
    assert auc["original"] < 0.55 < 0.75 < auc["boost"]
