"""Other thresholds, Table 1 and the curves' bands, against plain counting."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import equiprog
from equiprog.data.groups import EVERYONE
from equiprog.disclosure import analyses
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.by_threshold import count_by_threshold, point_thresholds, risk_thresholds
from equiprog.evaluation.results import patients_by_cell
from equiprog.report import tables
from tests.helpers.simulated_audits import null_scores
from tests.helpers.simulated_studies import Trial


@pytest.mark.parametrize("scale", ["risk", "safety", "points", "falling points"])
def test_each_threshold_has_the_figures_of_an_audit_at_it(scale):
    risk = pl.col("risk").round(2)
    score = {"risk": risk, "safety": (1 - risk).round(2), "points": (20 * risk).round()}.get(
        scale, (20 - 20 * risk).round()
    )
    table = null_scores(0, rows=1000).with_columns(score=score, weight=1 + pl.col("patient") % 3)
    options = {
        "points": "points" in scale,
        "lower_is_riskier": scale in ("safety", "falling points"),
        "weight": "weight",
    }
    in_use = {"risk": 0.2, "safety": 0.8, "points": 4}.get(scale, 16)
    found = equiprog.audit(table, "died", "score", "sex", threshold=in_use, search=False, **options).thresholds
    thresholds = found["threshold"].unique().sort()
    assert thresholds[0] < in_use < thresholds[-1]
    names = {"sensitivity": "recall_c1", "specificity": "recall_c0", "ppv": "precision_c1"}
    for threshold in thresholds[1], thresholds[-2]:
        metrics = equiprog.audit(table, "died", "score", "sex", threshold=threshold, search=False, **options).metrics
        for column in *names, "flag_rate", "net_benefit":
            expected = metrics.filter(metric=names.get(column, column))["value"].to_list()
            assert found.filter(threshold=threshold)[column].to_list() == pytest.approx(expected)


def test_patients_with_several_rows_count_once_in_each_cell():
    results = equiprog.audit(
        null_scores(0, 300, visits=4), "died", "risk", "sex", patient="patient", threshold=0.3
    )._results
    [tested] = results.baselines
    [counts] = count_by_threshold(results.cohort, tested, [EVERYONE], [0.3])[EVERYONE]
    assert tuple(counts.patients) == patients_by_cell(tested.sample(results.cohort, 0.3))[2:]


def test_thresholds_are_round():
    assert risk_thresholds(0.236) == pytest.approx(np.arange(1, 11) / 20)
    assert risk_thresholds(0.0222) == pytest.approx(np.arange(1, 11) / 200)
    assert risk_thresholds(0.9)[-1] == 0.9
    assert point_thresholds(np.arange(1000.0) % 6) == [1, 2, 3, 4, 5]
    assert point_thresholds(np.zeros(10)) == []


def described(min_cell):
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "group": np.repeat(["target", "rest", "tiny"], [200, 770, 30]),
            "died": (random.random(1000) < 0.3).astype(int),
            "pulse": np.where(random.random(1000) < 0.2, np.nan, random.normal(80, 15, 1000)),
            "smoker": (random.random(1000) < 0.4).astype(int),
            "ward": np.where(np.arange(1000) % 250, random.choice(["a", "b"], 1000), "secret"),
        }
    ).fill_nan(None)
    results = Trial(table, methods=[], model="logistic", protocol={"folds": 3}, search=False).results()
    return table, tables.predictors(DisclosedResults(results, shareable=bool(min_cell)))


def test_table_one_has_each_groups_quartiles_levels_and_missing_values():
    table, found = described(min_cell=0)
    for group, rows in ("all", table), ("target", table.filter(group="target")):
        lines = {(row["predictor"], row["level"]): row for row in found.filter(group=group).to_dicts()}
        quartiles = [lines["pulse", None][name] for name in ("q1", "median", "q3")]
        assert quartiles == pytest.approx(np.quantile(rows["pulse"].drop_nulls(), [0.25, 0.5, 0.75]))
        assert lines["pulse", "(missing)"]["patients"] == rows["pulse"].null_count()
        assert lines["smoker", "1"]["share"] == pytest.approx(rows["smoker"].mean())
        assert lines["ward", "secret"]["patients"] == (rows["ward"] == "secret").sum()


def test_the_shareable_table_one_has_no_small_count_rare_level_or_quartile_of_a_few():
    (_, shared), (_, exact) = described(min_cell=11), described(min_cell=0)
    assert "secret" not in shared["level"]
    assert shared.filter(group="tiny")["median"].count() == 0
    both = shared.join(exact, ["predictor", "level", "group"]).drop_nulls("patients")
    assert both.height > 10
    assert set(both["patients"] % 5) == {0}
    assert (
        both.select(pl.min_horizontal("patients_right", pl.col("n_right") - pl.col("patients_right"))).min().item()
        >= 11
    )
    assert (both["patients"] - both["patients_right"]).abs().max() < 10


def test_the_curves_bands_hold_the_truth_about_95_times_in_100():
    held = []
    for seed in range(15):
        random = np.random.default_rng(seed)
        risk = expit(random.normal(-1.5, 1.2, 3000))
        table = pl.DataFrame({"died": random.random(3000) < risk, "risk": risk, "sex": ["F", "M"] * 1500})
        cell = equiprog.audit(table, "died", "risk", "sex", threshold=0.2, search=False).private.original[EVERYONE]
        (by_risk, by_threshold), (calibration, decisions) = cell.curves, analyses.curve_bands(cell)
        truth = expit(np.random.default_rng(0).normal(-1.5, 1.2, 200_000))
        benefits = [np.mean((truth >= at) * (truth - (1 - truth) * at / (1 - at))) for at, _ in by_threshold]
        pairs = zip([*(mean for mean, _ in by_risk), *benefits], [*calibration, *decisions], strict=True)
        held += [band.low <= true <= band.high for true, band in pairs]
    assert 0.9 < np.mean(held) < 0.99
