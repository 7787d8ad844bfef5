"""Findings: their tests against SciPy and scikit-learn, and the faults that they must and must not find."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest, fisher_exact
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from equiprog.evaluation.group_tests import binomial_tail, fisher
from equiprog.evaluation.risk_table import CohortTable, Quantity
from tests.helpers.samples import sample_of
from tests.helpers.simulated_audits import CASES, audited, null_scores, with_sensitivities, with_twice_the_events


def listed(table, **options):
    return audited(table, **options).findings.select("group", "kind", "explained_by_case_mix").rows()


def by_age(seed=0, rows=12_000):
    """A perfect model. The young have a low risk, and the old a high one."""
    random = np.random.default_rng(seed)
    age = random.integers(3, size=rows)
    risk = expit(age - 2.4 + random.normal(size=rows))
    columns = {"died": random.random(rows) < risk, "risk": risk, "site": np.array(["young", "middle", "old"])[age]}
    return pl.DataFrame(columns | {"group": np.where(random.random(rows) < 0.04, "failed", "rest")})


@pytest.mark.parametrize(
    "cells", [(0, 19, 415, 85), (325, 175, 380, 120), (3, 1, 9, 0), (70_000, 30_000, 7_100, 2_900)]
)
def test_fishers_test_is_scipys(cells):
    caught, missed, other_caught, other_missed = cells
    size, other_size = caught + missed, other_caught + other_missed
    expected = fisher_exact(np.reshape(cells, (2, 2)), alternative="less").pvalue
    assert fisher(caught / size, size, other_caught / other_size, other_size) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("events", "direction", "side"), [(0, -1, "less"), (4, -1, "less"), (19, 1, "greater")])
def test_the_binomial_tail_is_scipys(events, direction, side):
    assert binomial_tail(events / 50, 0.2, 50, direction) == pytest.approx(binomtest(events, 50, 0.2, side).pvalue)


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_failure_that_a_total_would_hide_is_found(case):
    scores, kind = CASES[case]
    assert ("group=failed", kind) in [row[:2] for row in listed(scores(1))]


def test_a_finding_has_the_figures_of_the_group_and_of_the_rest():
    table = with_sensitivities(0, (500, 0.65), (500, 0.76)).drop("race")
    found = audited(table).findings.filter(kind="sensitivity").row(0, named=True)
    assert (found["group"], found["named"], found["explained_by_case_mix"]) == ("group=failed", True, False)
    assert [found[name] for name in ("value", "rest", "gap")] == pytest.approx([0.65, 0.76, -0.11])
    assert found["low"] < 0.65 < found["high"] < 0.76
    assert found["case_mix_gap"] + found["adjusted_gap"] == pytest.approx(-0.11)
    # Five tests for each of two groups, and two for the cohort.
    assert found["p"] == pytest.approx(12 * fisher_exact([[325, 175], [380, 120]], alternative="less").pvalue)


def test_a_miscalibrated_group_is_found_and_the_sound_rest_is_not():
    table = with_twice_the_events(0)
    found = audited(table).findings.filter(metric="observed_expected")
    ratios = dict(table.group_by("group").agg(pl.sum("died") / pl.sum("risk")).rows())
    assert sorted(found["group"]) == ["all", "group=failed"]
    assert found.filter(group="group=failed").select("value", "rest").row(0) == pytest.approx(
        (ratios["failed"], ratios["rest"])
    )
    assert found.filter(group="all")["value"].item() == pytest.approx(table["died"].sum() / table["risk"].sum())


def test_a_group_whose_risks_are_noise_has_findings_of_ranking_and_slope_and_they_come_first():
    table = by_age().with_columns(pl.col("risk").shuffle(0).alias("noise"))
    table = table.with_columns(risk=pl.when(group="failed").then("noise").otherwise("risk"))
    found, rest = audited(table).findings, table.filter(group="rest")
    explained = found["explained_by_case_mix"].to_list()
    assert explained == sorted(explained)
    assert set(found.filter(explained_by_case_mix=False)["group"]) == {"group=failed"}
    rests = dict(found.filter(group="group=failed").select("metric", "rest").rows())
    line = LogisticRegression(C=np.inf, tol=1e-8).fit(logit(rest["risk"].to_numpy())[:, None], rest["died"])
    assert rests["roc"] == pytest.approx(roc_auc_score(rest["died"], rest["risk"]), abs=1e-4)
    assert rests["calibration_slope"] == pytest.approx(line.coef_.item(), abs=2e-3)


def test_case_mix_explains_every_gap_of_a_perfect_model():
    table = by_age()
    found = audited(table).findings
    assert found["explained_by_case_mix"].all()
    assert {("site=young", "sensitivity"), ("site=old", "false-alarms")} <= set(found.select("group", "kind").rows())
    caught = (pl.col("risk") * (pl.col("risk") >= 0.3)).sum() / pl.sum("risk")
    predicted = dict(table.group_by(young=pl.col("site") == "young").agg(caught).rows())
    young = found.filter(group="site=young", kind="sensitivity")
    assert young["case_mix_gap"].item() == pytest.approx(predicted[True] - predicted[False], abs=0.01)


def test_events_missed_because_the_risks_are_too_low_are_not_put_down_to_case_mix():
    table = by_age().with_columns(risk=pl.when(group="failed").then(pl.col("risk") / 2).otherwise("risk"))
    assert ("group=failed", "sensitivity", False) in listed(table)


def test_points_have_no_calibration_and_no_case_mix():
    found = audited(by_age().with_columns((pl.col("risk") * 20).floor()), points=True, threshold=6).findings
    assert "sensitivity" in found["kind"]
    assert "calibration" not in found["kind"]
    assert found["case_mix_gap"].count() == found["explained_by_case_mix"].sum() == 0


@pytest.mark.parametrize(("ratio", "found"), [(1.06, []), (1.12, [("all", "calibration", False)])])
def test_a_miscalibration_that_is_certain_but_small_is_no_finding(ratio, found):
    # 6% more than 10,000 expected events is over six standard deviations.
    table = pl.DataFrame({"died": np.arange(40_000) < 10_000 * ratio, "risk": 0.25, "group": "one"})
    assert listed(table) == found


def test_few_audits_of_equal_groups_have_a_finding():
    shapes = {"rows": 400}, {"rows": 150, "visits": 8, "shared": 0.9}
    found = [listed(null_scores(seed, **shape)) for shape in shapes for seed in range(30)]
    assert sum(map(bool, found)) <= 3


def test_copies_of_a_patients_row_are_no_further_evidence():
    once = with_sensitivities(0, (40, 0.6), (200, 0.75)).drop("race").with_row_index("patient")
    copies, accept = pl.concat([once] * 10), "repeated-rows"
    assert ("group=failed", "sensitivity") in [row[:2] for row in listed(copies.drop("patient"), accept=accept)]
    assert listed(copies, accept=accept) == listed(once)
    assert "group=failed" not in [row[0] for row in listed(once)]


def test_the_effective_size_allows_for_weights_and_for_how_alike_a_patients_rows_are():
    def events(risk, **rows):
        cohort = CohortTable(sample_of(np.arange(len(risk)) > 0, risk, **rows))
        return cohort.effective_size(cohort.whole, Quantity.EVENT_FLAG)

    risk, patient = np.random.default_rng(0).random(4001), (np.arange(4001) + 3) // 4
    # Kish's: (2000 × 1 + 2000 × 3)² / (2000 × 1 + 2000 × 9).
    assert events(risk, weight=1 + 2.0 * (np.arange(4001) % 2)) == pytest.approx(3200)
    assert events(risk[patient], patient=patient) == pytest.approx(1000)
    assert events(risk, patient=patient) == pytest.approx(4000, rel=0.1)
