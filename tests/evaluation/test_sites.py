"""Pooling the sites' figures, and the sites in a study's results."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import t
from sklearn.metrics import roc_auc_score

import equiprog
from equiprog.evaluation.intervals import Estimate, Z, wilson
from equiprog.evaluation.sites import LOGIT, SCALES, pool


def test_pooling_by_hand():
    # Each has a variance of 0.01, and the four vary by 0.05, which leaves 0.04 between the sites.
    values = 1 + np.sqrt(0.03) * np.array([-1.5, -0.5, 0.5, 1.5])
    found = pool([Estimate(value, value - 0.1 * Z, value + 0.1 * Z) for value in values], SCALES["calibration_slope"])
    margin = t.ppf(0.975, 3) * np.sqrt(0.05 / 4)
    assert found.mean == pytest.approx((1, 1 - margin, 1 + margin))
    assert found.spread == pytest.approx(0.2)


def test_exact_figures_give_the_textbook_prediction_interval():
    values = np.array([0.7, 0.9, 1.0, 1.1, 1.2, 1.4])
    found = pool([Estimate(value, value - 1e-5, value + 1e-5) for value in values], SCALES["calibration_slope"])
    reach = t.ppf(0.975, 5) * values.std(ddof=1) * np.sqrt(1 + 1 / 6)
    assert found.predicted == pytest.approx((1.05 - reach, 1.05 + reach), abs=0.01)


def test_sites_that_agree_have_no_spread_and_a_perfect_one_can_be_pooled():
    assert pool([wilson(0.8, 50)] * 3, LOGIT).spread == 0
    assert 0.8 < pool([wilson(0.8, 50), wilson(0.8, 50), wilson(1, 12)], LOGIT).mean.value < 0.85


def test_a_study_gives_each_sites_figures_and_withholds_a_tiny_ones(tmp_path):
    random = np.random.default_rng(0)
    site = np.repeat(["A", "B", "C", "D", "no events", "Mr Smith's ward"], [900, 800, 700, 600, 40, 3])
    risk = expit(random.normal(-1.5, 1.2, len(site)))
    died = (random.random(len(site)) < expit(logit(risk) + (site == "B"))) & (site != "no events")
    table = pl.DataFrame({"site": site, "risk": risk, "died": died, "sex": random.choice(["F", "M"], len(site))})
    study = {
        "outcome": "died",
        "groups": ["sex"],
        "score": "risk",
        "threshold": {"risk": 0.2},
        "methods": ["recalibrate"],
    }
    equiprog.run_study(study | {"protocol": {"kind": "sites", "column": "site"}}, tmp_path, data=table, workers=1)

    private, shared = (pl.read_csv(tmp_path / folder / "sites.csv") for folder in ("private", ""))
    assert set(private["method"]) == {"original", "recalibrate"}
    values = {
        (name, metric): value
        for name, metric, value in private.filter(method="original")["site", "metric", "value"].rows()
    }
    for name in "ABCD":
        assert values[name, "roc"] == pytest.approx(roc_auc_score(died[site == name], risk[site == name]))
        assert values[name, "observed_expected"] == pytest.approx(died[site == name].sum() / risk[site == name].sum())
    assert values["no events", "roc"] is None
    (pooled,) = shared.filter(method="original", site="(pooled)", metric="observed_expected").to_dicts()
    assert pooled["sites"] == 4
    assert pooled["prediction_low"] < pooled["low"] < 1 < values["B", "observed_expected"] < pooled["prediction_high"]
    assert shared.filter(site="no events", metric="observed_expected")["value"].is_null().all()
    assert (shared["events"].drop_nulls() % 5 == 0).all()
    pages = [(tmp_path / folder / "report.html").read_text() for folder in ("private", "")]
    assert [("Smith" in page, "At a new site" in page) for page in pages] == [(True, True), (False, True)]
    assert "Smith" not in shared.write_csv()


def test_a_repair_of_points_has_each_sites_calibration(tmp_path):
    random = np.random.default_rng(0)
    site, points = np.repeat(["A", "B", "C"], 400), random.integers(0, 10, 1200)
    died = random.random(1200) < expit(0.4 * points - 3 + (site == "B"))
    table = pl.DataFrame({"site": site, "points": points, "died": died, "sex": random.choice(["F", "M"], 1200)})
    study = {"outcome": "died", "groups": ["sex"], "methods": ["recalibrate"], "search": False}
    study |= {"score": {"column": "points", "points": True}, "threshold": {"score": 5}}
    results = equiprog.run_study(study | {"protocol": {"kind": "sites", "column": "site"}}, tmp_path, data=table)

    ratios = pl.read_csv(tmp_path / "private" / "sites.csv").filter(site="B", metric="observed_expected")
    at_b = results.predictions.filter(pl.col("row").is_between(400, 799), method="recalibrate")
    expected = {"original": None, "recalibrate": pytest.approx(at_b["outcome"].sum() / at_b["risk"].sum())}
    assert dict(ratios["method", "value"].rows()) == expected
