import numpy as np
import polars as pl
import pytest

from equiprog.data.cells.bounds import read_span
from equiprog.data.cells.kinds import Kind, kind_of
from equiprog.errors import InputError
from tests.helpers.study_reading import group_sizes

ROWS = range(120)
MEANT = {"90+": 90, ">89": 90, "> 89": 90, "≥90": 90, "90 or older": 90, "[70-80)": 75, "(70,80]": 75, "70-79": 74.5}
MEANT |= {"<0.01": 0.005, "<=5": 5, ">7.5": 7.6, "−0.5": -0.5, "\uff17\uff10": 70}


def test_bounds_and_ranges_are_numbers(cohort_of):
    assert cohort_of({"x": list(MEANT)}).numbers[:, 0] == pytest.approx(list(MEANT.values()))


@pytest.mark.parametrize("cell", ["002-1039", "2020-01", "80-70", "1,5", "[70-80", "1 200", "120/80", "5-", "<", "3²"])
def test_what_only_resembles_a_range_is_no_number(cell):
    assert read_span(cell) is None


def test_a_bound_joins_its_band_unless_an_edge_cuts_it(cohort_of):
    table = {"age": ["<30", "30", "[70-80)", "89", "> 89", "90+"]}
    cohort = cohort_of(table, groups={"age": {"column": "age", "bands": [30, 70, 80, 90]}})
    assert group_sizes(cohort, "age") == {"<30": 1, "30-69": 1, "70-79": 1, "80-89": 1, "90+": 2}
    for edge, row in (18, 1), (75, 3), (95, 5):
        with pytest.raises(InputError, match=f"'age' .* either side of {edge} .*first in row {row} "):
            cohort_of(table, groups={"age": {"column": "age", "bands": [edge]}})


def test_open_follow_up_counts_only_from_the_horizon_on(cohort_of):
    outcome = {"time": "months", "event": "died", "horizon": 60}
    assert cohort_of({"months": ["60+", "5"] * 3}, outcome=outcome).outcome.tolist() == [0, 1] * 3
    with pytest.raises(InputError, match="either side of 60"):
        cohort_of({"months": ["24+", "5"] * 3}, outcome=outcome)


def test_a_group_is_named_alike_however_its_accents_are_stored(cohort_of):
    assert group_sizes(cohort_of({"sex": ["Me\u0301tis"] * 6}), "sex") == {"M\xe9tis": 6}


def test_a_closing_full_stop_makes_no_group(cohort_of):
    assert group_sizes(cohort_of({"sex": ["male", "male.", "Male ", "male", "F", "F"]}), "sex") == {"F": 2, "male": 4}


@pytest.mark.parametrize(
    "cell",
    ["2020-01-31", "31/01/2020", "1/31/20", "31.01.2020", "31 Jan 2020", "31JAN2020:10:00", "Jan 31, 2020", "23:36"],
)
def test_a_date_is_never_a_feature(cohort_of, cell):
    table = {"seen": [cell] * 6}
    assert cohort_of(table, categorical=["seen"]).manifest.unused["seen"] == "date or time"
    with pytest.raises(InputError, match="'seen' holds dates"):
        cohort_of(table, features=["seen"])


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("admit_date", [43845, 43846], Kind.DATE),
        ("days_since_index_date", [3, 400], Kind.NUMBER),
        ("encounterID", [93, 17, 5000], Kind.IDENTIFIER),
        ("ward_id", [1, 2] * 9, Kind.CATEGORY),
        ("opioid", [1, 2, 3], Kind.NUMBER),
        ("fluid", [100, 250, 300], Kind.NUMBER),
        ("n", [row * 7 % 120 for row in ROWS], Kind.IDENTIFIER),
        ("bill", np.random.default_rng(0).choice(10**6, 120, replace=False), Kind.NUMBER),
        ("who", [f"Name {row}" for row in ROWS], Kind.IDENTIFIER),
        ("ref", [f"12-{row + 300}" for row in ROWS], Kind.IDENTIFIER),
        ("note", [f"was seen on ward {row % 40}" for row in ROWS], Kind.TEXT),
        ("diagnosis", [f"V{row % 40}" for row in ROWS], Kind.CATEGORY),
        ("a1c", [">7", ">8", ">8", "Norm"], Kind.CATEGORY),
        ("stage", ["1.2.3", "1.2.4", "I", "II", "III"], Kind.CATEGORY),
    ],
)
def test_what_a_column_holds(name, values, kind):
    assert kind_of(pl.Series(name, values)) == kind


def test_measurements_among_words_or_with_units_are_never_one_hot(cohort_of):
    labs = ["not done" if row % 3 else str(row / 7) for row in ROWS]
    for cells in labs, [f"{50 + row % 40} kg" for row in ROWS]:
        with pytest.raises(InputError, match="'x' should hold numbers"):
            cohort_of({"x": cells})
    assert cohort_of({"x": labs}, data={"path": "a.csv", "missing": "not done"}).manifest.number_names == ["x"]
    assert cohort_of({"x": ["10 mg", "20 mg", "placebo"] * 40}).manifest.levels["x"] == ["10 mg", "20 mg", "placebo"]


def test_identifiers_and_free_text_are_features_only_when_asked_for(cohort_of):
    table = {"mrn": [f"{row:05}" for row in ROWS], "note": [f"was seen in bed {row}" for row in ROWS]}
    assert cohort_of(table).manifest.unused == {"mrn": "identifier", "note": "free text", "died": "outcome"}
    asked = cohort_of(table, allow=["mrn"], categorical=["note"]).manifest
    assert (asked.number_names, list(asked.levels)) == (["mrn"], ["note", "sex"])
