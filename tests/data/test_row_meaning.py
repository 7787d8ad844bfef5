"""Rows that are not patients."""

import numpy as np
import polars as pl
import pytest
import yaml

from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.drafting.draft import draft_study
from equiprog.errors import InputError
from tests.helpers.simulated_tables import FAULTS, SHAPES, clean_table
from tests.helpers.study_reading import group_sizes, left_out

RANDOM = np.random.default_rng(0)
DIED = (np.arange(200) % 4 == 0) * 1
PATIENTS = pl.DataFrame({f"lab{index}": RANDOM.normal(size=200).round(2) for index in range(4)}).with_columns(
    sex=RANDOM.choice(["F", "M"], 200), died=DIED
)
FOLLOWED = {"time": "stop", "event": "died", "horizon": 100}


def refusal(cohort_of, table, **settings):
    with pytest.raises(InputError) as refused:
        cohort_of(table, **settings)
    return str(refused.value)


def counts(cohort):
    return len(cohort.outcome), cohort.outcome.sum()


COPIED = {
    "all": (pl.concat([PATIENTS] * 2), {}),
    "some, shuffled": (pl.concat([PATIENTS, PATIENTS[:30]]).sample(fraction=1, shuffle=True, seed=0), {}),
    "only survivors": (pl.concat([PATIENTS, PATIENTS.filter(died=0)[:20]]), {}),
    "numbered afterwards": (pl.concat([PATIENTS] * 3).with_row_index("X", 1), {}),
    "numbered, then sorted": (pl.concat([PATIENTS] * 2).with_row_index("index").sort("lab0"), {}),
    "with ids": (pl.concat([PATIENTS.with_row_index("mrn")] * 2), {"patient": "mrn"}),
}


@pytest.mark.parametrize("name", COPIED)
def test_copied_rows_stop_a_study_until_it_says_what_they_are(cohort_of, name):
    table, keys = COPIED[name]
    assert f"{table.height - 200} of {table.height} rows repeat another" in refusal(cohort_of, table, **keys)
    distinct = cohort_of(table, rows="distinct", **keys)
    assert (counts(distinct), sum(left_out(distinct).values())) == ((200, 50), table.height - 200)
    assert len(cohort_of(table, accept="repeated-rows", **keys).outcome) == table.height


def test_a_row_for_each_of_a_patients_drugs_is_found_without_an_id(cohort_of):
    table = PATIENTS.join(pl.DataFrame({"drug": ["a", "b"]}), how="cross")
    assert "200 of 400 rows repeat all the measurements" in refusal(cohort_of, table)


def test_a_row_for_each_diagnosis_is_found_with_an_id_too(cohort_of):
    # The 50 who died have three diagnoses, so half of the rows would be deaths.
    patients = PATIENTS.with_row_index("mrn")
    table = patients.join(pl.DataFrame({"dx": ["I10", "E11", "N18"], "LINE": [1, 2, 3]}), how="cross")
    table = table.filter((pl.col("died") == 1) | (pl.col("LINE") == 1))
    assert "100 of 300 rows repeat all the measurements" in refusal(cohort_of, table, patient="mrn")
    assert yaml.safe_load(draft_study(table, {"path": "table.csv"}))["rows"] == "merge"
    assert counts(cohort_of(table, patient="mrn", rows="merge")) == (200, 50)
    for changing in {"news": pl.col("LINE") + 2}, {"seen": pl.format("2020-01-0{}", "LINE")}:
        assert counts(cohort_of(table.with_columns(**changing), patient="mrn")) == (300, 150)


@pytest.mark.parametrize("merged_columns", [["mrn"], ["mrn", "sex"]])
def test_ids_that_are_written_once_are_not_taken_for_different_patients(cohort_of, merged_columns):
    visits = PATIENTS.with_row_index("mrn")[np.arange(400) // 2].with_columns(lab0=RANDOM.normal(size=400).round(2))
    table = visits.with_columns(pl.when(pl.int_range(400) % 2 == 0).then(name) for name in merged_columns)
    assert "'mrn' is empty in 200 of 400 rows" in refusal(cohort_of, table)
    assert counts(cohort_of(table, patient="none")) == (400, 100)


def test_some_patients_may_simply_have_no_id(cohort_of):
    table = PATIENTS.with_columns(mrn=pl.when(pl.int_range(200) % 3 < 2).then(pl.int_range(200)))
    sorted_by_group = table.sort("sex").with_columns(mrn=table["mrn"])
    assert counts(cohort_of(table)) == counts(cohort_of(sorted_by_group)) == (200, 50)


def test_a_trials_endpoints_are_not_counted_together(cohort_of):
    death = PATIENTS.with_row_index("USUBJID").with_columns(PARAMCD=pl.lit("OS"), stop=150 - 100 * DIED)
    table = pl.concat([death, death.with_columns(PARAMCD=pl.lit("PFS"), died=pl.Series(1 - DIED), stop=40 + DIED)])
    keys = {"outcome": FOLLOWED, "patient": "USUBJID"}
    assert "a row for each endpoint in 'PARAMCD'" in refusal(cohort_of, table, **keys)
    assert counts(cohort_of(table, drop_rows={"PARAMCD": "PFS"}, **keys)) == (200, 50)


def test_a_patients_stays_may_look_alike_unless_each_has_its_own_date(cohort_of):
    stays = pl.DataFrame({"mrn": np.arange(600) // 3, "ward": RANDOM.choice(["a", "b"], 600)})
    assert len(cohort_of(stays, patient="mrn").outcome) == 600
    dated = stays.with_columns(admitted=pl.format("2020-01-0{}", pl.int_range(600) % 3 + 1), died=np.tile(DIED, 3))
    assert "20 of 620 rows repeat" in refusal(cohort_of, pl.concat([dated, dated[:20]]), patient="mrn")


def test_hourly_flags_repeat_within_a_patient_by_nature(cohort_of):
    hours = PATIENTS.with_row_index("mrn")[np.repeat(np.arange(200), RANDOM.integers(20, 60, 200))]
    assert cohort_of(hours.with_columns(flag=RANDOM.random(hours.height) < 0.01), patient="mrn").outcome.any()


def test_a_table_of_categories_may_repeat_its_rows_even_evenly(cohort_of):
    cells = pl.DataFrame({"sex": list("FFMM") * 2, "stage": list("abab") * 2, "died": [0] * 4 + [1] * 4})
    assert counts(cohort_of(pl.concat([cells] * 40))) == (320, 160)


def test_a_narrow_table_is_stopped_only_when_doubled(cohort_of):
    narrow = PATIENTS.select("sex", "died", age=RANDOM.integers(40, 90, 200))
    assert counts(cohort_of(narrow)) == (200, 50)
    assert "rows repeat another" in refusal(cohort_of, pl.concat([narrow] * 2))


def intervals(start=0):
    """Ten times over: death at 50, death at 150, alive at 120, and a relapse at 30 with follow-up going on."""
    rows = [(0, 0, 20, 0, 1), (0, 20, 50, 1, 9), (1, 90, 150, 1, 9), (1, 0, 90, 0, 2), (2, 0, 120, 0, 3)]
    rows += [(3, 0, 30, 1, 4), (3, 30, 200, 0, 9)]
    rows = [
        (4 * k + who, a + start + k * (a > 0), b + start + k, *rest) for k in range(10) for who, a, b, *rest in rows
    ]
    return pl.DataFrame(rows, ["id", "t0", "stop", "died", "lab"], orient="row")


def test_intervals_become_one_row_with_the_first_values_and_the_first_event(cohort_of):
    keys = {"outcome": FOLLOWED, "patient": "id", "exclude": "t0"}
    assert "(start, stop] intervals" in refusal(cohort_of, intervals(), **keys)
    cohort = cohort_of(intervals(), rows="merge", **keys)
    assert cohort.outcome.tolist() == [True, False, False, True] * 10
    assert cohort.numbers[:, 0].tolist() == [1, 2, 3, 4] * 10
    assert (cohort.row[:4].tolist(), set(cohort.weight)) == ([0, 3, 4, 5], {1})
    assert len(cohort_of(intervals(), accept="several-rows", **keys).outcome) == 50


def test_a_final_status_on_every_interval_dates_the_event_at_the_last(cohort_of):
    # Deaths at 50 and at 150, and a survivor. Only the first is before the horizon, though two first intervals are.
    table = intervals().filter(pl.col("id") % 4 < 3).with_columns(pl.col("died").max().over("id"))
    cohort = cohort_of(table, outcome=FOLLOWED, patient="id", rows="merge")
    assert cohort.outcome.tolist() == [True, False, False] * 10


@pytest.mark.filterwarnings("error")
def test_a_draft_finds_intervals_though_a_patients_times_are_infinite():
    table = intervals().rename({"id": "patient_id", "t0": "start", "stop": "followup_days"})
    endless = pl.when(pl.col("patient_id") == pl.first("patient_id")).then(np.inf)
    table = table.with_columns(endless.otherwise(pl.col(time)).alias(time) for time in ("start", "followup_days"))
    reading = read_table(table.write_csv().encode(), DataSource(path="table.csv"))
    assert yaml.safe_load(draft_study(reading, {"path": "table.csv"}))["rows"] == "merge"


def test_intervals_without_ids_are_found_by_their_start(cohort_of):
    table = intervals().sort("id", "stop").drop("id")
    assert "name the patients' ids in `patient`" in refusal(cohort_of, table, outcome=FOLLOWED)


def test_intervals_that_start_late_are_not_merged_as_if_from_0(cohort_of):
    keys = {"outcome": FOLLOWED, "patient": "id", "rows": "merge"}
    assert "after time 0 for 40 of 40 patients" in refusal(cohort_of, intervals(start=5), **keys)
    assert counts(cohort_of(intervals(start=5), accept="late-entry", **keys)) == (40, 20)


@pytest.mark.parametrize("latest_first", [False, True])
def test_a_baseline_and_later_visits_become_one_row_with_nothing_from_later(cohort_of, latest_first):
    patients = PATIENTS.with_row_index("record_id").with_columns(lab0=pl.when(pl.col("record_id") > 0).then("lab0"))
    day_30 = patients.select("record_id", lab0=pl.lit(7.0), died=pl.col("died") * (pl.col("record_id") < 100))
    day_90 = patients[100:].select("record_id", "died", quality=pl.col("lab1"))
    visits = [patients.drop("died"), day_30, day_90]
    table = pl.concat(visits[::-1] if latest_first else visits, how="diagonal")
    assert "no value for 'sex'" in refusal(cohort_of, table, patient="record_id")
    assert "No row with an outcome has a value for 'sex'" in refusal(cohort_of, table, patient="none")
    cohort = cohort_of(table, patient="record_id", rows="merge")
    assert cohort.outcome.tolist() == DIED.tolist()
    assert group_sizes(cohort, "sex") == dict(PATIENTS["sex"].value_counts().rows())
    assert cohort.numbers[:, 0] == pytest.approx(patients["lab0"].to_numpy(), nan_ok=True)
    assert cohort.manifest.unused["quality"] == "empty"


def test_features_that_only_the_baseline_row_has_stop_a_study_too(cohort_of):
    patients = PATIENTS.with_row_index("id")
    table = pl.concat([patients.drop("died"), patients.select("id", "sex", "died")], how="diagonal")
    assert "no value for 'lab0', 'lab1', 'lab2', 'lab3'" in refusal(cohort_of, table, patient="id")


@pytest.mark.parametrize("shape", SHAPES)
def test_no_guard_stops_a_clean_table(cohort_of, shape):
    for seed in range(3):
        clean = clean_table(np.random.default_rng(seed), shape)
        assert cohort_of(clean.table, **clean.keys).outcome.any()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(cohort_of, fault):
    (shape, plant, words), random = FAULTS[fault], np.random.default_rng(2)
    faulty = plant(random, clean_table(random, shape))
    assert words in refusal(cohort_of, faulty.table, **faulty.keys)
