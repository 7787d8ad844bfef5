import numpy as np
import polars as pl
import pytest

from tests.helpers.study_reading import channel, cohort_of, left_out, reading_of, refusal

START = "2150-03-01 14:00"
WITH_EVENT, WITHOUT = (f"The stay ended before the prediction time, {how}" for how in ("with the event", "without it"))
STAMPED = {"start": "admitted", "end": "left"}


@pytest.fixture
def study(tmp_path):
    """Twelve patients who stay for 100 hours, of whom the odd ones die. `changes` has a column's first cells."""

    def write(events, data=None, changes=None, **keys):
        columns = {"patient": range(12), "died": [0, 1] * 6, "sex": "F" * 12, "los": [100] * 12}
        columns |= {"admitted": [START] * 12, "left": ["2150-03-09 10:00"] * 12, "discharge_diagnosis": "ab" * 6}
        for name, first in (changes or {}).items():
            columns[name] = [*first, *list(columns.get(name, [None] * 12))[len(first) :]]
        cells = {name: [None if cell is None else str(cell) for cell in values] for name, values in columns.items()}
        pl.DataFrame(cells).write_csv(tmp_path / "stays.csv")
        (tmp_path / "events.csv").write_text("\n".join(["patient,time,variable,value", *events]))
        source = {"format": "events", "path": tmp_path / "events.csv", "stays": tmp_path / "stays.csv", "end": "los"}
        return {"data": source | (data or {}), "outcome": "died", "groups": ["sex"], "protocol": {"folds": 3}} | keys

    return write


def test_stays_that_agree_for_48_hours_have_the_same_features(study):
    same = [f"{patient},{event}" for patient in (0, 1) for event in ("0,pulse,80", "48,pulse,90", "3,mood,calm")]
    cohort = cohort_of(study([*same, "0,60,pulse,70", "1,60,pulse,0", "1,48.01,mood,gone", "1,60,autopsy,yes"]))
    values = cohort.series.stays.values
    np.testing.assert_array_equal(values[:48], values[48:96])
    assert [(found.name, found.levels) for found in cohort.manifest.channels] == [("mood", ("calm",)), ("pulse", ())]
    assert (cohort.manifest.number_names, list(cohort.manifest.levels)) == ([], ["sex"])
    assert cohort.manifest.ignored["Measurements after the prediction time"] == 4
    assert "`features` names 'los', which is never read" in refusal(study(same, features=["los"]))


def test_stays_that_end_before_the_prediction_are_counted_by_reason(study):
    cohort = cohort_of(study(["2,1,pulse,80", "0,1,rare,1"], changes={"los": [40, 30, 48]}))
    assert left_out(cohort) == {WITH_EVENT: 1, WITHOUT: 1}
    assert (cohort.manifest.rows_read, cohort.row.tolist()) == (12, list(range(2, 12)))
    assert channel(cohort.series, "pulse").tolist() == [80] * 48
    assert len(cohort.manifest.channels) == 1


@pytest.mark.parametrize("death", ["2150-03-01", "2150-03-01 00:00:00"])
def test_a_death_dated_the_day_of_admission_is_a_same_day_death(study, death):
    events, data = ["2,1,pulse,80"], STAMPED | {"end": ["left", "death"]}
    assert left_out(cohort_of(study(events, data, {"death": [None, death]}))) == {WITH_EVENT: 1}
    assert "stays.csv: 'death' is before the start" in refusal(study(events, data, {"death": [None, "2150-02-28"]}))


@pytest.mark.parametrize(
    ("times", "data"),
    [
        (["60", "61", "2880", "2881"], {"time_unit": "minutes"}),
        (["2150-03-01 15:00", "2150-03-01T15:00:01", "2150-03-03 14:00:00.0", "2150-03-03 14:00:01"], {}),
        (
            ["01/03/2150 15:00", "01/03/2150 15:01", "03/03/2150 14:00", "03/03/2150 14:01"],
            {"time_format": "%d/%m/%Y %H:%M"},
        ),
    ],
)
def test_times_may_be_numbers_or_timestamps(study, times, data):
    events = [f"0,{time},pulse,{value}" for value, time in enumerate(times)][::-1]
    assert channel(reading_of(study(events, STAMPED | data)).series, "pulse").tolist() == [0, *[1] * 46, 2]


def test_sodium_is_a_variable_and_not_a_missing_value(study):
    assert channel(reading_of(study(["0,1,Na,140", "0,2,Na,NA"])).series, "Na").tolist() == [140] * 48


def test_a_bound_is_a_number_and_names_may_differ_in_case(study):
    keys = study(["0,1,troponin,5", "0,2,troponin,<0.01"], {"time": "TIME", "end": "LOS"}, outcome="Died")
    assert channel(cohort_of(keys).series, "troponin")[-1] <= 0.01


def test_ends_that_a_spreadsheet_saved_as_day_numbers_are_refused(study):
    assert "every stay lasts over a year" in refusal(study(["0,1,pulse,80"], changes={"los": [45000.5] * 12}))


def test_time_zones_are_honoured_and_never_guessed(study):
    zoned = {"admitted": ["2150-03-01T14:00:00Z"] * 12, "left": ["2150-03-09 10:00:00+01"] * 12}
    events = ["0,2150-03-01 17:00:00+02:00,pulse,1", "0,2150-03-03 10:00:00 -0500,pulse,2"]
    assert channel(reading_of(study(events, STAMPED, zoned)).series, "pulse").tolist() == [1] * 48
    assert "Some times have a time zone" in refusal(study(events, STAMPED))


def test_a_result_with_a_bare_date_is_known_when_the_day_ends(study):
    values = channel(reading_of(study(["0,2150-03-01,lab,1", "0,2150-03-03,lab,2"], STAMPED)).series, "lab")
    np.testing.assert_array_equal(values, [*[np.nan] * 9, *[1] * 39])


def test_a_patients_stays_get_their_own_measurements_and_share_a_fold(study):
    days = ["2150-03-20", "2150-03-01", "2150-03-10"]
    changes = {"patient": [17] * 3, "admitted": [f"{day} 14:00" for day in days], "left": ["2150-03-29"] * 3}
    events = [f"17,{day} 14:30,pulse,{value}" for value, day in enumerate([*days, "2149-01-01"])]
    cohort = cohort_of(study([*events, "99,2150-03-01 15:00,pulse,5"], STAMPED, changes))
    assert [set(channel(cohort.series, "pulse", stay)) for stay in range(3)] == [{0}, {1}, {2}]
    assert len(set(cohort.part[:3])) == 1
    assert list(cohort.manifest.ignored.values()) == [1, 1, 9]
    assert "Set `data.stay`" in refusal(study(["17,1,pulse,80"], changes=changes))


def test_a_variable_is_what_most_of_its_values_are_unless_the_study_says(study):
    events = ["0,1,K,4.1", "0,2,k,4.2", "0,3,K,hemolysed", "0,4,K,", "0,1,rhythm,2", "0,2,rhythm,10", "0,1,other,1"]
    cohort = cohort_of(study(events, {"categorical": "rhythm", "variables": ["k", "rhythm"]}))
    assert [(found.name, found.levels) for found in cohort.manifest.channels] == [("K", ()), ("rhythm", ("2", "10"))]
    assert channel(cohort.series, "K")[-1] == pytest.approx(4.2)
    assert cohort.manifest.ignored["Values of 'K' that are not numbers"] == 1


@pytest.mark.parametrize(
    ("events", "data", "words"),
    [
        (["0,1,a,1", "0,2,a,1", "0,SECRET,a,1"], {}, "events.csv: Column 'time' should hold numbers"),
        (["0,1,a,1", "0,,a,SECRET"], {}, "'time' is empty in 1 of 2 rows (first in row 2"),
        (["0,01/02/2150 10:00,a,1"], STAMPED, "give the layout in `data.time_format`"),
        (["0,2150-03-01 15:00,a,1"], {}, "Set `data.start`"),
        (["0,1,a,1"], {"value": "result"}, "does not name 'result'"),
        (["0,1,a,1"], {"hours": 101}, "Every stay ends before hour 101"),
        (["0,1,a,1", "007,1,a,1"], {}, "1 ids differ from those in the table of stays"),
        (['0,1,a,"4,100"', '0,2,a,"4,200"'], {}, "Most values of 'a' only look like numbers"),
        (["SECRET,1,a,1"], {}, "both tables have the same ids"),
        ([f"0,1,note,SECRET{number}" for number in range(101)], {}, "'note' has 101 levels"),
    ],
)
def test_a_mistake_names_its_cause(study, events, data, words):
    assert words in refusal(study(events, data))
