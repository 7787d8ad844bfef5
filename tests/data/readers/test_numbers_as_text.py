"""Each spelling gives the right number, or a refusal that names the setting which settles it."""

import numpy as np
import polars as pl
import pytest

from equiprog import audit
from equiprog.data.cells.columns import Rows
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.drafting.draft import draft_study
from equiprog.errors import InputError
from tests.helpers.saved_tables import saved, workbook
from tests.helpers.study_reading import cohort_of, group_sizes, refusal


def text_of(cells, delimiter, beside="1"):
    return pl.DataFrame({"x": cells, "other": beside}).write_csv(separator=delimiter).encode()


def numbers(content, name="a.csv", edges=(), **options):
    table = read_table(content, DataSource(path=name, **options), ["x"])
    return Rows(table, np.arange(table.height)).numbers("x", "", edges).tolist()


def study(folder, columns, name="a.csv", **keys):
    rows = len(next(iter(columns.values())))
    table = pl.DataFrame({"sex": ["F", "F", "M"] * (rows // 3), "died": [0, 1] * (rows // 2)} | columns)
    (folder / name).write_bytes(saved(table, name[1:], **keys.pop("saving", {})))
    return {"data": {"path": folder / name}, "outcome": "died", "groups": ["sex"], "protocol": {"folds": 3}} | keys


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["0,313", "1,200", "2"], [0.313, 1.2, 2]),
        (["1.234,5", "1.200", "850"], [1234.5, 1200, 850]),
        (["1,234.5", "1,200", "850"], [1234.5, 1200, 850]),
        (["1.234.567", "-1.200"], [1234567, -1200]),
        (["2,50,000", "1,200"], [250000, 1200]),
        (["1 200", "1\xa0200", "1\u202f200,5", "1'200"], [1200, 1200, 1200.5, 1200]),
        (["1.200", "0.85", "850"], [1.2, 0.85, 850]),
        (["70,5", "81.25", "<0,5"], [70.5, 81.25, 0.45]),
        (["55%", "12,5 %", "60", ">70%"], [55, 12.5, 60, 71]),
    ],
)
def test_a_column_that_settles_its_own_notation(cells, meant, delimiter):
    assert numbers(text_of(cells, delimiter)) == meant


@pytest.mark.parametrize(
    ("cells", "delimiter", "beside", "by_point", "by_comma"),
    [
        (["850", "1.200"], ";", "1", 1.2, 1200),
        (["850", "1.200"], ",", "0.5", 1.2, 1200),
        (["3.100", "1.200"], ";", "1", 1.2, 1200),
        (["3.100", "1.200"], "\t", "0,5", 1.2, 1200),
        (["850", "1,200"], ",", "1", 1200, 1.2),
        (["850", "1,200"], ";", "1", 1200, 1.2),
        (["3,100", "1,200"], ",", "0.5", 1200, 1.2),
        (["850"] * 5000 + ["1.200"], ",", "1", 1.2, 1200),
    ],
)
def test_two_readings_stop_until_the_decimal_mark_is_given(cells, delimiter, beside, by_point, by_comma):
    content = text_of(cells, delimiter, beside)
    with pytest.raises(InputError, match=r"'x'.*first in row .*`data.decimal`"):
        numbers(content)
    assert [numbers(content, decimal=mark)[-1] for mark in ("point", "comma")] == [by_point, by_comma]


def test_the_rest_of_the_file_settles_what_nothing_in_the_column_contradicts():
    assert numbers(text_of(["1.015", "1.020"], ",")) == [1.015, 1.02]
    assert numbers(text_of(["1.015", "1.020"], ";", "0.5")) == [1.015, 1.02]
    assert numbers(text_of(["1,015", "1,020"], ";")) == [1.015, 1.02]
    assert numbers(text_of(["850", "1,200"], ",", "0.5")) == [850, 1200]


def test_a_doubt_stops_nothing_that_does_not_read_the_column_as_numbers(tmp_path):
    keys = study(tmp_path, {"age": [*range(50, 62)], "code": ["428", "250.011"] * 6})
    assert "`categorical`" in refusal(keys)
    assert cohort_of(keys | {"exclude": "code"}).manifest.number_names == ["age"]
    assert cohort_of(keys | {"categorical": "code"}).manifest.levels["code"] == ["250.011", "428"]


def test_a_number_in_a_sheet_is_never_in_doubt_but_its_text_is():
    assert numbers(workbook(a=[["x"], [850], [1.215]]), "a.xlsx", decimal="comma") == [850, 1.215]
    with pytest.raises(InputError, match="thousands"):
        numbers(workbook(a=[["x"], [850], ["1.215"]]), "a.xlsx")


@pytest.mark.parametrize("cells", [["1,2", "3", "2,4"], ["1,2,3", "2,1"]])
def test_ticked_boxes_are_no_fractions(cells):
    with pytest.raises(InputError, match="should hold numbers"):
        numbers(text_of(cells, ","))


def test_percentages_never_meet_fractions():
    with pytest.raises(InputError, match="percent sign"):
        numbers(text_of(["55%", "0.6"], ","))
    with pytest.raises(InputError, match=r"Cut it at 40, not at 0\.4"):
        numbers(text_of(["55%", "30%"], ","), edges=[0.4])


@pytest.mark.parametrize("risks", [["31.3%", "31.2%", "<1%", "90 %"], ["0,313", "0,312", "0", "0,9"]])
def test_a_risk_is_a_probability_however_it_is_written(risks):
    frame = pl.DataFrame({"risk": risks, "died": [1, 1, 0, 0], "sex": "F"})
    metrics = audit(frame, "died", "risk", "sex", threshold=0.313, min_cell=0).metrics.filter(group="F")
    # Of the deaths, only the one at the threshold is flagged. Each is above one of the two survivors.
    assert [metrics.filter(metric=name)["value"].item() for name in ("recall_c1", "roc")] == [0.5, 0.5]


def test_a_draft_takes_percentages_for_the_score():
    table = pl.DataFrame({"risk": [f"{row}.5%" for row in range(40)], "died": [0, 0, 0, 1] * 5 + [0, 1, 1, 1] * 5})
    assert "\nscore: risk\n" in draft_study(table, {"path": "a.csv"})


@pytest.mark.parametrize("written", ["{}kg", "{} Years", "{}.5°C", "{}/min", "{} mg/dL"])
def test_numbers_with_a_unit_are_neither_categories_nor_ids(tmp_path, written):
    assert "numbers with a unit" in refusal(study(tmp_path, {"x": [written.format(30 + row) for row in range(30)]}))


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        (["0 - No pain", "4", "10 - Worst"], "Keep only the number"),
        (["Never (1)", "2", "3"], "Keep only the number"),
        (["2020-01-31", "31/01/2020 10:00"], "has dates"),
    ],
)
def test_true_values_are_not_advised_away_as_missing(cells, advice):
    with pytest.raises(InputError, match=advice):
        numbers(text_of(cells, ","))


def test_a_blood_pressure_is_two_numbers(tmp_path):
    keys = study(
        tmp_path,
        {"bp": ["120/80", "95 / 60 mmHg", None, "120/080 (93)", "095/060", None] * 2, "sight": ["20/40", "20/20"] * 6},
    )
    cohort = cohort_of(keys)
    assert cohort.manifest.number_names == ["bp (diastolic)", "bp (systolic)"]
    np.testing.assert_array_equal(cohort.numbers[:3], [[80, 120], [60, 95], [np.nan, np.nan]])
    assert list(cohort.manifest.levels) == ["sex", "sight"]
    assert cohort_of(keys | {"features": "bp"}).manifest.number_names == cohort.manifest.number_names
    assert cohort_of(keys | {"exclude": "bp"}).manifest.number_names == []
    banded = cohort_of(keys | {"groups": {"bp": {"column": "bp (systolic)", "bands": 100}}})
    assert group_sizes(banded, "bp") == {"<100": 4, "100+": 4, "(missing)": 4}
    assert "Name 'bp (systolic)'" in refusal(keys | {"groups": {"bp": {"column": "bp", "bands": 100}}})


def test_new_rows_have_a_pressures_parts_however_empty():
    table = read_table(b"BP,age\n,60\n", DataSource(path="a.csv"), ["bp", "bp (systolic)"])
    assert table["bp (systolic)"].to_list() == [None]


def test_other_pairs_end_in_the_advice_to_split_them(tmp_path):
    assert "Split it" in refusal(study(tmp_path, {"nodes": [f"{row % 7}/{8 + row % 11}" for row in range(180)]}))


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_a_scale_labelled_at_its_ends_is_numbers(tmp_path, suffix):
    def keys(labels, values=(0, 3, 5, 7, 9, 10)):
        return study(
            tmp_path, {"pain": [*values] * 2}, f"a{suffix}", saving={"variable_value_labels": {"pain": labels}}
        )

    ends = {0: "No pain", 10: "Worst"}
    assert cohort_of(keys(ends)).numbers[:6, 0].tolist() == [0, 3, 5, 7, 9, 10]
    assert cohort_of(keys(ends, [10] * 6)).numbers[:, 0].tolist() == [10] * 12
    assert cohort_of(keys({1: "Yes", 5: "No"}, [1, 1, 5] * 2)).manifest.levels["pain"] == ["No", "Yes"]
    refused = keys(ends | {99: "Refused"}, (0, 3, 5, 7, 10, 99))
    refused["data"]["missing"] = "Refused"
    np.testing.assert_array_equal(cohort_of(refused).numbers[:6, 0], [0, 3, 5, 7, 10, np.nan])
    for labels in {0: "No pain"}, {0: "Not asked", 10: "Unknown"}:
        assert "`data.value_labels: false`" in refusal(keys(labels))


def test_a_whole_number_is_one_label_with_or_without_its_point(tmp_path):
    columns = {"ward": ["1", "1.0", "1", "2.5", "other", "2.00"] * 2, "icd": ["250", "250.0", "250.01"] * 4}
    cohort = cohort_of(study(tmp_path, columns, groups=["ward", "icd"]))
    assert group_sizes(cohort, "ward") == {"1": 6, "2.00": 2, "2.5": 2, "other": 2}
    assert group_sizes(cohort, "icd") == {"250": 4, "250.0": 4, "250.01": 4}
