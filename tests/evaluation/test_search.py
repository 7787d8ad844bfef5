"""The search itself: its cut points, its sums, and how often it is wrong."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from equiprog.data.groups import FeatureColumns
from equiprog.data.rules import Condition
from equiprog.evaluation.search.beam import MOST_COLUMNS, PENALTY, Beam
from equiprog.evaluation.search.conditions import ConditionTable, cut_points, searched_columns
from equiprog.evaluation.search.residuals import RiskResiduals, ScoredRows, SplineCalibration
from tests.helpers import simulated_searches as simulated
from tests.helpers.simulated_searches import FAULTS, Fault, overlaps, planted, searched

STRONG = Fault(2, 0.08, lambda random, logits: logits + 2)


def parts_of(cohort):
    rows = ScoredRows(cohort.outcome, cohort.weight, cohort.patient, logit(cohort.risk))
    columns = list(
        searched_columns(simulated.membership(cohort.features), rows.patient, (), cohort.features.columns, 11)
    )
    return ConditionTable(columns, len(columns)), RiskResiduals(
        rows, rows.outcome, SplineCalibration(rows).risks(rows.outcome)
    )


def test_cut_points_are_round_numbers():
    ages = np.linspace(18, 99, 5000, dtype=np.float32)
    assert {30, 50, 60, 90} <= set(cut_points(ages, 20))
    assert cut_points(np.repeat(np.float32([0, 1]), [900, 100]), 20) == [1]
    assert cut_points(np.repeat(np.float32([0.1, 0.7]), [500, 500]), 20) == [0.5]


@pytest.mark.parametrize("seed", range(20))
def test_no_cut_point_is_a_rare_value_or_parts_off_a_few_patients(seed):
    random = np.random.default_rng(seed)
    values = np.sort(np.exp(random.normal(size=random.integers(60, 400)) * 3) - 1).astype(np.float32)
    cuts = np.float32(cut_points(values, 20))
    below = np.searchsorted(values, cuts)
    assert len(cuts)
    assert not np.isin(cuts, values).any()
    assert below.min() >= 20
    assert below.max() <= len(values) - 20


def test_one_patients_many_rows_give_no_cut_point_and_no_level():
    patient = np.append(np.arange(200), np.full(500, 200))
    table = pl.DataFrame(
        {"x": np.append(np.arange(200.0), np.full(500, 987.6)), "unit": np.where(patient < 200, "a", "b")}
    )
    columns = searched_columns(simulated.membership(table), patient, (), table.columns, 11)
    conditions = [condition for column in columns for condition, _, _ in column.conditions]
    assert max(float(condition.value) for condition in conditions if condition.name == "x") < 190
    assert [condition.text for condition in conditions if condition.name == "unit"] == ["unit=a"]


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_value_at_the_limit_meets_it_in_either_precision(precision):
    columns = FeatureColumns(["x"], {}, np.array([[0.7], [0.9], [1.1], [1.3]], precision))
    assert columns.meeting(Condition("x", ">=", "1.1", "number")).tolist() == [False, False, True, True]
    assert columns.meeting(Condition("x", "=", "0.9", "number")).tolist() == [False, True, False, False]


def test_the_beam_finds_the_rule_that_trying_every_one_finds():
    cohort = planted(1, STRONG, rows=1500, columns=5)
    cohort = cohort._replace(
        features=cohort.features.with_columns((pl.col("^sign.*$") / 20).round(), pl.col("lab2") > 1)
    )
    table, residuals = parts_of(cohort._replace(features=cohort.features.cast({"lab2": pl.String})))
    evidence = {}
    for rule in (rule for length in (1, 2, 3) for rule in combinations(range(len(table.conditions)), length)):
        if 30 <= (members := table.members(rule)).sum() <= 750:
            evidence[rule] = max(-test.log_p for test in residuals.tests(members)) - PENALTY * table.cost(rule)
    assert Beam(table, residuals.terms).rules()[0] == max(evidence, key=evidence.get)


def test_the_rules_shares_of_the_error_rate_add_up_to_no_more_than_one():
    table, _ = parts_of(planted(0, rows=500, columns=5))
    for length in 1, 2:
        shares = sum(np.exp(-table.cost(rule)) for rule in combinations(range(len(table.conditions)), length))
        assert 0.9 < shares <= 1 + 1e-9


def test_a_groups_statistic_by_hand():
    # 100 of 400 rows with a risk of 0.2. It has 40 events, and the rest 40: 20 more than expected.
    outcome = np.concatenate([np.arange(100) < 40, np.arange(300) < 40])
    rows = ScoredRows(outcome, np.ones(400), np.arange(400), np.zeros(400))
    (test,) = RiskResiduals(rows, outcome, np.full(400, 0.2)).tests(np.arange(400) < 100)
    inside, outside = (2 * 16 + 40 * 0.64 + 60 * 0.04) / 3, (2 * 48 + 40 * 0.64 + 260 * 0.04) / 3
    assert test.z == pytest.approx(20 / np.sqrt(0.75**2 * inside + 0.25**2 * outside))


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_group_is_found_once_and_its_rule_says_who_is_in_it(name):
    cohort = planted(0, FAULTS[name], rows=30_000, columns=10)
    ((rule, members),) = searched(cohort)
    assert overlaps(members, cohort.members)
    assert (members == simulated.members_of(rule.group.name, cohort.features)).all()
    assert (rule.metric, rule.direction) == (("calibration_slope", -1) if name == "noise" else ("observed_expected", 1))


def test_two_failures_give_two_rules_of_one_condition():
    cohort = planted(0, rows=20_000, columns=10)
    first, second = ((cohort.features[name] == "d").to_numpy() for name in ("kind4", "kind9"))
    found = searched(
        cohort._replace(risk=np.where(first, cohort.risk / 3, np.where(second, cohort.risk**0.5, cohort.risk)))
    )
    assert {(rule.group.name, rule.direction) for rule, _ in found} == {("kind4=d", 1), ("kind9=d", -1)}


def test_a_failure_of_the_majority_is_not_blamed_on_the_minority():
    cohort = planted(0, rows=5000, columns=5)
    majority = (cohort.features["flag3"] == "no").to_numpy()
    found = searched(cohort._replace(risk=np.where(majority, cohort.risk / 3, cohort.risk)))
    assert (majority.mean() > 0.5, found[0][0].group.name, found[0][0].direction) == (True, "flag3=no", 1)


def test_a_rule_is_found_among_more_columns_than_are_combined():
    cohort = planted(0, STRONG, rows=5000, columns=2 * MOST_COLUMNS)
    assert overlaps(searched(cohort)[0][1], cohort.members)


@pytest.mark.parametrize(
    "change",
    [
        lambda cohort, seed: cohort,
        lambda cohort, seed: cohort._replace(risk=cohort.risk**0.5 / 2),
        simulated.censored,
        simulated.surveyed,
        lambda cohort, seed: simulated.repeated(cohort, seed, 8, 1),
    ],
    ids=["true risks", "all wrong alike", "censored", "surveyed", "copies of rows"],
)
def test_few_cohorts_without_a_failing_group_give_a_rule(change):
    assert sum(bool(searched(change(planted(seed, rows=1500, columns=5), seed))) for seed in range(20)) <= 3


@pytest.mark.parametrize(
    "change", [simulated.censored, simulated.surveyed, lambda cohort, seed: simulated.repeated(cohort, seed, 4, 0.5)]
)
def test_a_planted_group_is_found_with_weights_and_with_repeated_rows(change):
    cohort = change(planted(0, STRONG, rows=6000, columns=5), 0)
    assert overlaps(searched(cohort)[0][1], cohort.members)
