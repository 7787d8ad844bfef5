"""`score` in a study: the original is that column, untouched."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from equiprog import run_study
from equiprog.config.study import Study
from equiprog.config.study_file import checked_study
from equiprog.errors import InputError

STUDY = {"outcome": "died", "groups": ["sex"], "score": "risk", "methods": []}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    risk = random.beta(1, 4, 900).round(2)
    columns = {"risk": risk, "survival": (1 - risk).round(2), "points": (10 * risk).round()}
    return pl.DataFrame(columns | {"sex": random.choice(["F", "M"], 900), "died": 1 * (random.random(900) < risk)})


@pytest.mark.parametrize("methods", [[], ["group-threshold"]])
@pytest.mark.parametrize(
    ("score", "threshold", "ranked_by", "cut"),
    [
        ("risk", {"risk": 0.3}, "risk", 0.3),
        ({"column": "survival", "lower_is_riskier": True}, {"risk": 0.3}, "risk", 0.3),
        ({"column": "survival", "lower_is_riskier": True}, {"score": 0.7}, "risk", 0.3),
        ({"column": "points", "points": True}, {"score": 3}, "points", 3),
    ],
)
def test_the_original_has_the_metrics_of_the_column(table, tmp_path, methods, score, threshold, ranked_by, cut):
    study = STUDY | {"score": score, "threshold": threshold, "methods": methods, "targets": ["sex=F"]}
    found = run_study(study, tmp_path, data=table).metrics.filter(method="original", group="F")
    found, women = dict(found.select("metric", "value").rows()), table.filter(sex="F")
    died, flagged = women["died"], women[ranked_by] >= cut
    assert found["roc"] == pytest.approx(metrics.roc_auc_score(died, women[ranked_by]))
    assert found["recall_c1"] == pytest.approx(metrics.recall_score(died, flagged))
    assert found["precision_c1"] == pytest.approx(metrics.precision_score(died, flagged))
    if ranked_by == "risk":
        assert found["brier"] == pytest.approx(metrics.brier_score_loss(died, women["risk"]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "logistic"}, "`score` or `model`, not both"),
        ({"score": None, "threshold": {"score": 5}}, "needs a `score`"),
        ({"score": ["a", "b"], "methods": ["group-threshold"]}, "Only one score"),
        ({"score": ["a", "a"]}, "once"),
        ({"threshold": {"score": 5}}, "points: true"),
        ({"score": {"column": "a", "threshold": 0.1}, "threshold": {"risk": 0.2}}, "Give it once"),
    ],
)
def test_keys_that_contradict_the_score_are_refused(keys, message):
    given = {key: value for key, value in (STUDY | {"data": "a.csv"} | keys).items() if value is not None}
    with pytest.raises(InputError, match=message):
        checked_study(given, "The study")


def test_a_study_with_a_score_can_be_read_back():
    study = checked_study(STUDY | {"data": "a.csv", "threshold": {"risk": 0.2}}, "The study")
    assert Study.model_validate_json(study.model_dump_json()) == study
