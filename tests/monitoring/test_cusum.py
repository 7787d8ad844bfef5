"""The charts, their limits and their periods, against values worked by hand."""

import math
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from equiprog.data.cells.columns import Rows
from equiprog.errors import InputError
from equiprog.monitoring.cusum import Rates, run_charts, simulated_limits
from equiprog.monitoring.dependence import WeightedRows
from equiprog.monitoring.periods import Periods, read_days

CERTAIN = 1e12  # patients behind a baseline that has no error


def tenths(observed, patients=CERTAIN):
    """One chart of 100 rows a period, each with a chance of 0.1."""
    size = np.full(len(observed), 100.0)
    return Rates.of_shares(size, np.array([observed], float), np.array([0.1]), patients, np.ones(len(observed)))


def path(rates, limit):
    count = rates.size.shape[1]
    return run_charts(rates, np.full((2, count), limit), np.ones((count, count)))


def test_a_chart_sums_the_log_likelihood_ratio_and_never_falls_below_zero():
    # A period adds its events times log 2, less 100 log(1 - 0.1 + 2 × 0.1).
    step = [events * math.log(2) - 100 * math.log(1.1) for events in (10, 16, 17, 5)]
    found = path(tenths([10, 16, 17, 5]), 10)
    assert 10 * found.value[0, 0] == pytest.approx([0, step[1], step[1] + step[2], 0], abs=1e-4)
    assert found.start[0, 0].tolist() == [0, 1, 1, 1]
    assert 10 * found.value[1, 0, 3] == pytest.approx(5 * math.log(0.5) - 100 * math.log(0.95), abs=1e-4)


def test_an_uncertain_baseline_asks_for_more_evidence_the_longer_the_run():
    # A baseline as large as one period doubles that period's variance, and triples that of two.
    certain, uncertain = (path(tenths([20, 20], patients), 100).value[0, 0] for patients in (CERTAIN, 100))
    step = 20 * math.log(2) - 100 * math.log(1 + 10.5 / 101)
    assert 100 * uncertain == pytest.approx([step / (1 + 100 / 101), 2 * step / (1 + 200 / 101)], abs=1e-4)
    assert (uncertain < certain).all()


def test_a_chart_goes_on_from_its_limit_so_that_it_falls_soon_after_a_great_change():
    values = path(tenths([100, 100, 10, 10]), 4).value[0, 0]
    assert (values[:2] > 10).all()
    assert values[2:].tolist() == pytest.approx([1 + (10 * math.log(2) - 100 * math.log(1.1)) / 4, 0], abs=1e-4)


def test_the_limits_give_the_false_alarms_asked_for_when_the_baseline_is_itself_a_sample():
    runs, random = 3000, np.random.default_rng(0)
    rates = tenths([0] * 24, patients=1000)
    limits = simulated_limits(rates, 0.1, 24, range(24))
    truth = expit(logit(np.array(0.1)) + random.normal(0, math.sqrt(rates.baseline_variance[0, 0]), (runs, 1)))
    steady = replace(Rates.joined([rates] * runs), observed=random.binomial(100, truth, (runs, 24)).astype(float))
    alarmed = (run_charts(steady, limits, np.ones((24, 24))).value > 1).any(axis=(0, 2))
    assert 0.06 < alarmed.mean() < 0.12


def test_later_periods_change_no_earlier_limit():
    short, long = (simulated_limits(tenths([0] * count), 0.05, 24, range(count)) for count in (5, 9))
    assert (short == long[:, :5]).all()


def test_a_patients_rows_count_as_one_within_a_period_and_across_periods():
    # Patient 0 has two rows in the first period and two in the second. Patients 1 and 2 have one row each.
    rows = WeightedRows(np.array([0, 0, 0, 1, 1, 1]), 2, np.array([0, 0, 1, 0, 0, 2]), np.ones(6), 1)
    assert rows.design_effect() == pytest.approx([(4 + 1) / 3] * 2)
    # Together the variance is 16 + 1 + 1, where two unrelated periods would have 5 + 5.
    assert rows.overlap()[0, 1] == pytest.approx(18 / 10)
    assert rows.overlap()[1, 1] == 1


def periods_of(days, every="month", date_format=None):
    return Periods.of(read_days(Rows(pl.DataFrame({"day": days}), np.arange(len(days))), "day", date_format), every)


@pytest.mark.parametrize(
    ("every", "labels", "of_row"),
    [
        ("month", ["2024-12", "2025-01", "2025-02"], [0, 2, 1]),
        ("quarter", ["2024-Q4", "2025-Q1"], [0, 1, 1]),
        ("week", [f"2025-W0{week}" for week in range(1, 6)], [0, 4, 0]),
    ],
)
def test_periods_follow_the_calendar(every, labels, of_row):
    periods = periods_of(["2024-12-31 23:59:00+05:00", "2025-02-01", "2025-01-01T00:00"], every)
    assert (periods.labels, periods.of_row.tolist()) == (labels, of_row)


@pytest.mark.parametrize(
    ("days", "whole"),
    [
        ([f"2025-05-{day}" for day in range(10, 21)], False),
        ([f"2025-05-{day}" for day in range(10, 32)], True),
        ([f"2025-05-{day}" for day in (22, 23, 26, 27, 28, 29, 30)], True),  # the 31st is a Saturday
        (["2025-03", "2025-04", "2025-05"], True),
    ],
)
def test_the_last_period_is_whole_once_no_more_rows_are_due(days, whole):
    assert periods_of(days).ended(0)[-1] == whole


def test_waiting_counts_from_a_periods_last_day():
    days = [date(2025, 1, 5), date(2025, 3, 2)]
    assert [periods_of(days).ended(wait).tolist() for wait in (30, 31)] == [[True, False, False], [False] * 3]


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(InputError, match="--date-format"):
        periods_of(["03/04/2025"])
    assert periods_of(["03/04/2025"], date_format="%d/%m/%Y").labels == ["2025-04"]


@pytest.mark.parametrize(
    ("days", "date_format", "message"),
    [
        (["2025-01-01", None], None, "is empty in 1 of 2 rows"),
        (["2025-01-01", "2925-01-01"], None, "more than 1,100 periods"),
        (["2025-02-30"], None, "holds no date"),
        ([45000, 45001], None, "holds no date"),
        (["2025-01-01"], "%Q", "date"),
    ],
)
def test_bad_dates_get_one_error(days, date_format, message):
    with pytest.raises(InputError, match=message):
        periods_of(days, date_format=date_format)
