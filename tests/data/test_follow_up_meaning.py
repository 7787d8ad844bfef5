"""Outcomes and follow-up that mean something else, and rows that are left out one-sidedly."""

import numpy as np
import polars as pl
import pytest

from equiprog.drafting.draft import draft_study
from tests.data.test_row_meaning import counts, refusal
from tests.helpers.study_reading import left_out

ROW = np.arange(200)
# 40 die before day 100, 20 die later, and 140 are alive at day 150 or later.
DIED, DAYS = (ROW < 60) * 1, np.where(ROW < 40, 1 + ROW, 110 + ROW)
TABLE = pl.DataFrame({"lab": np.random.default_rng(0).normal(size=200), "died": DIED, "days": DAYS})
TIMED = {"time": "days", "event": "died", "horizon": 100}


@pytest.mark.parametrize("blank", [None, 0])
def test_a_time_for_the_dead_alone_needs_the_time_of_the_living(cohort_of, blank):
    table = TABLE.with_columns(days=pl.when(died=1).then("days").otherwise(blank), contact=pl.when(died=0).then("days"))
    message = refusal(cohort_of, table, outcome=TIMED)
    assert "140 of the 140 rows without the event" in message
    assert "`last_seen: contact` under `outcome`" in message
    for last_seen in "contact", 150:
        assert counts(cohort_of(table, outcome=TIMED | {"last_seen": last_seen})) == (200, 40)
    assert counts(cohort_of(table, outcome=TIMED, accept="left-out")) == (60, 40)


def test_a_time_that_many_survivors_lack_is_stopped_too(cohort_of):
    def without_time(survivors):
        return TABLE.with_columns(TABLE["days"].scatter(ROW[-survivors:], None))

    # 40 of 144 would be a risk of 28%, for a true 20%.
    assert "56 of the 140 rows without the event" in refusal(cohort_of, without_time(56), outcome=TIMED)
    assert counts(cohort_of(without_time(14), outcome=TIMED)) == (186, 40)


def test_a_time_for_the_living_alone_is_stopped_and_no_death_takes_the_last_contact(cohort_of):
    table = TABLE.with_columns(days=pl.when(died=0).then("days"), death=pl.when(died=1).then("days"))
    assert "perhaps 'death'" in refusal(cohort_of, table, outcome=TIMED)
    table = table.with_columns(pl.col("days").fill_null(120), death=pl.when(pl.Series(ROW > 1)).then("death"))
    assert counts(cohort_of(table, outcome=TIMED | {"time": "death", "last_seen": "days"})) == (198, 38)


FLAGS = ["censored", "CNSR", "is_censored", "OS_censor", "alive", "OSCENS", "censuré", "Censored (1=yes, 0=no)"]


@pytest.mark.parametrize("name", [*FLAGS, "Status (1=alive, 0=dead)", "Status (dead=0, alive=1)"])
@pytest.mark.parametrize("positive", [(), (1,)])
def test_a_flag_of_censoring_is_not_taken_for_the_event(cohort_of, name, positive):
    table, outcome = TABLE.with_columns((1 - pl.col("died")).alias(name)), TIMED | {"event": name, "positive": positive}
    assert "`positive: [0]`" in refusal(cohort_of, table, outcome=outcome)
    assert counts(cohort_of(table, outcome=outcome | {"positive": 0})) == (200, 40)
    assert counts(cohort_of(TABLE.rename({"died": name}), outcome=outcome, accept=f"{name}=1")) == (200, 40)


@pytest.mark.parametrize(
    "name",
    ["Status (0=censored, 1=dead)", "Vital status (alive=0, dead=1)", "Death-censored graft loss", "Died (1=yes)"],
)
def test_a_name_that_speaks_of_censoring_may_still_say_that_1_is_the_event(cohort_of, name):
    table = TABLE.rename({"died": name})
    assert counts(cohort_of(table, outcome=TIMED | {"event": name})) == (200, 40)
    assert "positive: [1]" in draft_study(table, {"path": "a.csv"}, name)


@pytest.mark.parametrize("name", ["vitalStatus", "Vital Status", "dead_or_alive"])
def test_a_vital_status_of_0_and_1_needs_its_code_book(cohort_of, name):
    table = TABLE.select("lab", "days", (1 - pl.col("died")).alias(name))
    assert "1 is dead in some files" in refusal(cohort_of, table, outcome=name)
    assert "positive:  # TODO" in draft_study(table, {"path": "a.csv"})
    assert counts(cohort_of(table, outcome=TIMED | {"event": name, "positive": 0})) == (200, 40)
    assert counts(cohort_of(TABLE.rename({"died": name}), outcome=TIMED | {"event": name, "positive": 1})) == (200, 40)


def test_a_status_whose_1_ends_with_the_study_is_questioned_whatever_its_name(cohort_of):
    table = TABLE.with_columns(status=1 + pl.col("died"), days=pl.col("days").clip(0, 170))
    assert "`positive: [2]`" in refusal(cohort_of, table, outcome=TIMED | {"event": "status", "positive": 1})


DATES = {
    "iso": (lambda day: f"2020-01-{day:02}", "9999-99-99"),
    "blank": (lambda day: f"{day}/9/98", None),
    "sql": (lambda day: f"2020-01-{day:02} 00:00:00.0000", "1900-01-01 00:00:00.0000"),
    "far": (lambda day: f"01/{day:02}/2020", "12/31/9999"),
    "serial": (lambda day: 43_800 + day, 0),
    "digits": (lambda day: 20_200_100 + day, 99_999_999),
}


@pytest.mark.parametrize("style", DATES)
def test_a_date_of_death_is_an_outcome_once_the_study_says_so(cohort_of, style):
    written, never = DATES[style]
    table = TABLE.with_columns(death_date=pl.Series([written(1 + row % 28) if row < 60 else never for row in ROW]))
    for positive in (), (str(never),):
        assert "holds dates" in refusal(cohort_of, table, outcome={"column": "death_date", "positive": positive})
    assert cohort_of(table, outcome={"column": "death_date", "positive": "(date)"}).outcome.tolist() == DIED.tolist()


@pytest.mark.parametrize(("living", "words"), [(["1970-01-01"] * 2, "one date in 140"), ([None, "0"], "both blanks")])
def test_dates_with_two_readings_are_stopped(cohort_of, living, words):
    table = TABLE.with_columns(dod=pl.Series([f"2020-01-{1 + row % 28:02}" for row in range(60)] + living * 70))
    assert words in refusal(cohort_of, table, outcome={"column": "dod", "positive": "(date)"})


@pytest.mark.parametrize(
    ("dead", "alive", "unknown"),
    [
        ("Dead", "Alive", "Unknown"),
        ("Died, cause unknown", "Alive", "Lost to follow-up"),
        ("Yes", "No", "Don't know"),
        ("Y", "N", "U"),
        ("1", "0", "9"),
        ("1", "2", "99"),
        ("1", "0", "-1"),
        ("ja", "nein", "k.A."),
        ("Expired", "Home", "Unable to determine"),
    ],
)
def test_an_unknown_outcome_is_no_survival(cohort_of, dead, alive, unknown):
    table = TABLE.with_columns(died=np.select([ROW < 60, ROW < 170], [dead, alive], unknown))
    assert "leave out those that mean unknown" in refusal(cohort_of, table)
    outcome = {"column": "died", "positive": [dead]}
    assert f"has {unknown!r}, which seems" in refusal(cohort_of, table, outcome=outcome)
    cohort = cohort_of(table, outcome=outcome, data={"path": "a.csv", "missing": {"died": [unknown]}})
    assert (counts(cohort), left_out(cohort)) == ((170, 60), {"No outcome is recorded": 30})
    assert counts(cohort_of(table, outcome=outcome, accept=f"died={unknown}")) == (200, 60)


@pytest.mark.parametrize("values", [("Dead", "Alive", "Still in hospital"), ("Dead", "Alive", "3"), ("1", "0", "UTD")])
def test_a_third_answer_beside_dead_and_alive_is_no_survival(cohort_of, values):
    dead, alive, third = values
    table = TABLE.with_columns(died=np.select([ROW < 60, ROW < 170], [dead, alive], third))
    outcome = {"column": "died", "positive": [dead]}
    assert f"has {third!r}, which seems" in refusal(cohort_of, table, outcome=outcome)
    assert counts(cohort_of(table, outcome=outcome, data={"path": "a.csv", "missing": {"died": [third]}})) == (170, 60)


@pytest.mark.parametrize(
    "values",
    [("Dead", "Alive", "Alive with disease"), ("Expired", "Home", "Rehab"), ("<30", "NO", ">30"), ("1", "0", "2")],
)
def test_an_outcome_may_have_several_values_without_the_event(cohort_of, values):
    table = TABLE.with_columns(died=np.select([ROW < 60, ROW < 170], values[:2], values[2]))
    assert counts(cohort_of(table, outcome={"column": "died", "positive": values[0]})) == (200, 60)


@pytest.mark.parametrize("other", ["Deceased", "Died in ICU"])
def test_a_death_in_other_words_is_no_survival(cohort_of, other):
    table = TABLE.with_columns(died=np.select([ROW < 40, ROW < 60], ["Dead", other], "Alive"))
    outcome = {"column": "died", "positive": ["Dead"]}
    assert f"`positive: [Dead, {other}]`" in refusal(cohort_of, table, outcome=outcome)
    assert counts(cohort_of(table, outcome=outcome | {"positive": ["Dead", other]})) == (200, 60)
    assert counts(cohort_of(table, outcome=outcome, accept=f"died={other}")) == (200, 40)


def test_leaving_out_nearly_all_of_a_class_or_a_group_is_never_routine(cohort_of):
    at_home = TABLE.with_columns(weighed=np.where(ROW < 56, "no", "yes"))
    unlinked = TABLE.with_columns(sex=np.where(ROW < 170, "F", "M"), died=pl.when(pl.Series(ROW < 170)).then("died"))
    cases = [
        (at_home, {"drop_rows": {"weighed": "no"}}, "56 of the 60 rows with the event", (144, 4)),
        (TABLE.with_columns(died=pl.when(died=1).then(1)), {"outcome": TIMED}, "blank in 140 of 200", (60, 40)),
        (unlinked, {}, "group 'M' of 'sex', 30 of 30 rows", (170, 60)),
        (TABLE, {"outcome": TIMED | {"horizon": 305}}, "135 of the 140 rows without an event", (65, 60)),
        (TABLE.with_columns(sex=None), {}, "No row with an outcome has a value for 'sex'", (200, 60)),
    ]
    for table, keys, words, kept in cases:
        assert words in refusal(cohort_of, table, **keys)
        assert counts(cohort_of(table, accept="left-out", **keys)) == kept
