import numpy as np
import pytest

from equiprog.data.cohort.censoring import censoring_weights
from equiprog.data.cohort.follow_up import FollowUp
from equiprog.data.groups import Group
from equiprog.errors import InputError

FIVE_YEARS = {"time": "months", "event": "died", "horizon": 60}


def follow_up(time, died, horizon=60):
    time, died = np.array(time, float), np.array(died, bool)
    return FollowUp(time, died & (time < horizon), np.zeros_like(died), ~died & (time < horizon))


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        (["1", "0"], [], [1, 0]),
        (["t", "f"], [], [1, 0]),
        (["Yes", "NO", "TRUE", "0.0", "1.0", "n"], [], [1, 0, 1, 0, 1, 0]),
        (["1", "yes", "0"], ["1"], [1, 1, 0]),
        (["Dead", "dead ", "Alive"], ["DEAD"], [1, 1, 0]),
        (["NO", ">30", "<30"], ["<30"], [0, 0, 1]),
        (["0", "1", "2"], ["1", "2"], [0, 1, 1]),
        (["F", "N", "U"], ["F"], [1, 0, 0]),  # fatal, non-fatal, uninjured: F and N are not both "no"
    ],
)
def test_the_event_is_found_however_it_is_spelt(cohort_of, values, positive, expected):
    cohort = cohort_of({"died": values * 3}, outcome={"column": "died", "positive": positive})
    assert cohort.outcome.tolist() == expected * 3


def test_every_row_is_kept_or_counted_once(cohort_of):
    cohort = cohort_of(
        {
            "died": [1, None, None, 0] + [0, 1] * 3,
            "site": ["x", "x", "a", "a", *"aaaaaa"],
            "ward": [7, 1, 1, 7] + [1] * 6,
        },
        drop_rows={"site": ["X"], "ward": [7, 999]},
    )
    assert [(entry.column, entry.rows) for entry in cohort.manifest.dropped] == [("site", 2), ("ward", 1)]
    assert [(entry.reason, entry.rows) for entry in cohort.manifest.left_out] == [("No outcome is recorded", 1)]
    assert (cohort.manifest.rows_read, cohort.row.tolist()) == (10, [4, 5, 6, 7, 8, 9])


@pytest.mark.parametrize(("predict", "expected"), [("event", [1, 0, 0, 0, 0]), ("survival", [0, 1, 1, 1, 1])])
def test_a_patient_lost_before_the_horizon_is_never_called_a_survivor(cohort_of, predict, expected):
    months, died = [20, 70, 70, 60, 60, 20, None, 70], [1, 0, 1, 1, 0, 0, 1, None]
    cohort = cohort_of({"months": months * 3, "died": died * 3}, outcome=FIVE_YEARS | {"predict": predict})
    assert cohort.row.tolist()[:6] == [0, 1, 2, 3, 4, 8]
    assert cohort.outcome.tolist() == expected * 3
    assert {entry.reason: entry.rows for entry in cohort.manifest.left_out} == {
        "No status or no follow-up time is recorded": 6,
        "Last seen before the horizon, with no event": 3,
    }
    # One of the six at risk in month 20 dies.
    assert cohort.manifest.attrition[0].incidence == pytest.approx(1 / 6 if predict == "event" else 5 / 6)


def test_censoring_weights_match_values_worked_by_hand():
    rows = follow_up([10, 20, 30, 30, 40, 70, 80], [1, 0, 1, 0, 1, 0, 1])
    # Month 20 loses 1 of 6, so 5/6 stay. In month 30 the death comes first, then 1 of 4 is lost: 5/6 × 3/4 = 5/8.
    assert censoring_weights(rows, [])[~rows.censored] == pytest.approx([1, 6 / 5, 8 / 5, 8 / 5, 8 / 5])
    assert rows.incidence() == pytest.approx(1 - 6 / 7 * 4 / 5 * 2 / 3)


def test_incidence_is_unknown_where_follow_up_ends_before_the_horizon():
    assert follow_up([10, 20], [1, 0]).incidence() is None


def test_a_group_has_its_own_weights_once_ten_of_it_reach_the_horizon():
    # a: 10 followed, 10 lost. b: 10 followed. c: 1 followed, 9 lost, so it takes the cohort's 40/21.
    groups = np.repeat([0, 0, 1, 2, 2], [10, 10, 10, 1, 9])
    rows = follow_up(np.repeat([70, 5, 70, 70, 5], [10, 10, 10, 1, 9]), np.zeros(40))
    assert censoring_weights(rows, [groups])[~rows.censored] == pytest.approx([2] * 10 + [1] * 10 + [40 / 21])


def unevenly_followed(seed, rows=900):
    random = np.random.default_rng(seed)
    race = random.choice(["a", "b"], rows)
    death, loss = random.exponential(150, rows).round(), random.exponential(np.where(race == "a", 400, 50)).round()
    sex = random.choice(["F", "M"], rows)
    return {"race": race, "sex": sex, "months": np.minimum(death, loss), "died": (death <= loss).astype(int)}


@pytest.mark.parametrize("seed", range(5))
def test_each_groups_weighted_rate_is_its_kaplan_meier_incidence(cohort_of, kaplan_meier, seed):
    table = unevenly_followed(seed)
    cohort = cohort_of(table, outcome=FIVE_YEARS, groups=["race"])
    for race in "ab":
        members, rows = cohort.members(Group.of(("race", race))), table["race"] == race
        rate = np.average(cohort.outcome[members], weights=cohort.weight[members])
        assert rate == pytest.approx(kaplan_meier(table["months"][rows], table["died"][rows] == 1, 60))
        assert cohort.weight[members].sum() == pytest.approx(rows.sum())


def test_the_order_of_the_attributes_changes_no_weight(cohort_of):
    first, second = (
        cohort_of(unevenly_followed(0, 200), outcome=FIVE_YEARS, groups=groups).weight
        for groups in (["race", "sex"], ["sex", "race"])
    )
    assert first.tolist() == second.tolist()


def test_a_holdouts_test_rows_change_no_other_rows_weight(cohort_of):
    table = unevenly_followed(0) | {"part": np.array(["train", "validation", "test"] * 300)}
    changed = table | {"died": np.where(table["part"] == "test", 1 - table["died"], table["died"])}
    before, after = (
        cohort_of(version, outcome=FIVE_YEARS, groups=["race"], protocol={"kind": "holdout", "column": "part"})
        for version in (table, changed)
    )
    assert before.training(0).weight.max() > 2
    assert before.training(0).weight.tolist() == after.training(0).weight.tolist()
    assert before.validation(0).weight.tolist() == after.validation(0).weight.tolist()


@pytest.mark.parametrize(
    ("months", "cause"),
    [
        ([5, -1, 70, 5], r"negative in 1 of 4 rows \(first in row 2"),
        ([700, 800, 900, 650], "one class.*unit of `horizon`"),
        ([5, "soon", 70, 5], "'months' should hold numbers"),
    ],
)
def test_impossible_follow_up_is_refused(cohort_of, months, cause):
    with pytest.raises(InputError, match=cause):
        cohort_of({"months": months}, outcome=FIVE_YEARS)
