import datetime
import gzip
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from equiprog import audit, limits
from equiprog.cli.main import main
from equiprog.data.readers import by_pandas
from equiprog.data.readers.statistical import read_statistical
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.demo import simulate_cohort
from equiprog.errors import InputError
from tests.helpers.saved_tables import MERGED_ROWS, old_workbook, open_document, saved, workbook
from tests.helpers.study_reading import cohort_of, group_sizes

ROW = pl.int_range(pl.len())
TABLE = simulate_cohort(400).select(
    "group",
    "sex",
    "marker_1",
    "died",
    id=(ROW // 2).cast(pl.String).str.zfill(4),
    tiny=pl.when(ROW % 7 > 0).then(pl.col("marker_2") * 1e-12 / 3),
    ward=ROW % 3,
    seen=pl.lit(datetime.date(2020, 1, 31)) + pl.duration(days=ROW % 9),
)
KEYS = {"outcome": "died", "patient": "id", "groups": ["group", "sex", "ward"], "protocol": {"folds": 3}}


def read(content, name, **options):
    return read_table(content, DataSource(path=name, **options)).to_dict(as_series=False)


def cohort_in(folder, suffix):
    (folder / f"table{suffix}").write_bytes(saved(TABLE, suffix))
    return cohort_of(KEYS | {"data": folder / f"table{suffix}"})


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".dta", ".sav", ".xpt", ".parquet", ".feather"])
def test_every_format_gives_the_cohort_of_the_csv_file(tmp_path, suffix):
    if suffix == ".xls":
        # Its writer leaves dates as bare numbers unless they have a style.
        (tmp_path / "table.xls").write_bytes(saved(TABLE.cast({"seen": pl.String}), suffix))
        cohort = cohort_of(KEYS | {"data": tmp_path / "table.xls"})
    else:
        cohort = cohort_in(tmp_path, suffix)
    expected = cohort_in(tmp_path, ".csv")
    assert cohort.manifest == expected.manifest
    assert expected.manifest.unused == {"died": "outcome", "id": "patient", "seen": "date or time"}
    np.testing.assert_equal(cohort.arrays(), expected.arrays())


def test_csv_xlsx_dta_sav_and_parquet_give_identical_metrics(tmp_path, write_study):
    metrics = set()
    for suffix in ".csv", ".xlsx", ".dta", ".sav", ".parquet":
        study = write_study(
            tmp_path, TABLE, data=f"table{suffix}", patient="id", groups=["sex"], targets=[], methods=[]
        )
        (tmp_path / f"table{suffix}").write_bytes(saved(TABLE, suffix))
        assert main(["run", str(study), "--out", str(tmp_path / "out"), "--workers", "1"]) == 0
        metrics.add((tmp_path / "out/private/metrics.csv").read_text())
    assert len(metrics) == 1
    assert ",sex,female,roc,0." in metrics.pop()


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_value_labels_name_the_groups_and_a_labelled_code_is_never_a_quantity(tmp_path, suffix):
    table = pl.DataFrame({"race": [1, 2, 3, None] * 3, "age": [999, *range(50, 61)], "died": [0, 1] * 6})
    labels = {"race": {1: "White", 2: "Black"}, "age": {999: "Refused"}}
    path = tmp_path / f"table{suffix}"
    path.write_bytes(saved(table, suffix, variable_value_labels=labels))
    keys = {"data": {"path": path}, "outcome": "died", "groups": ["race"], "protocol": {"folds": 3}}
    with pytest.raises(InputError, match=r"'age' should hold numbers.*first in row 1 "):
        cohort_of(keys)
    cohort = cohort_of(keys | {"data": {"path": path, "missing": "refused"}})
    assert group_sizes(cohort, "race") == {"3": 3, "Black": 3, "White": 3, "(missing)": 3}
    np.testing.assert_array_equal(cohort.numbers[:2, 0], [np.nan, 50])
    assert read(path.read_bytes(), path.name, value_labels=False)["age"][0] == 999


@pytest.mark.parametrize("suffix", [".xlsx", ".dta", ".sav", ".xpt", ".parquet", ".feather"])
def test_a_file_that_was_cut_off_is_refused(suffix):
    with pytest.raises(InputError, match="not a whole"):
        read(saved(TABLE, suffix)[:-999], f"table{suffix}")


def test_a_stata_file_that_was_cut_off_within_its_value_labels_is_refused():
    content = saved(pl.DataFrame({"age": [61, 999]}), ".dta", variable_value_labels={"age": {999: "Refused"}})
    with pytest.raises(InputError, match="not a whole Stata"):
        read(content[: content.index(b"Refused")], "table.dta")


def test_an_spss_file_whose_labels_point_at_no_variable_is_refused_and_ends_no_process():
    content = saved(pl.DataFrame({"age": [61, 999]}), ".sav", variable_value_labels={"age": {999: "Refused"}})
    # The record that gives the labels to one variable: the first, and then the ninth.
    whole, damaged = (np.array([4, 1, variable], "<i4").tobytes() for variable in (1, 9))
    assert content.count(whole) == 1
    with pytest.raises(InputError, match=r"not a whole SPSS file\. Export"):
        read(content.replace(whole, damaged), "table.sav")


@pytest.mark.parametrize(("days", "message"), [(2e9, "'seen' has an impossible date"), (1e200, "not a whole Stata")])
def test_an_impossible_date_in_a_stata_file_is_refused(days, message):
    content = saved(pl.DataFrame({"seen": [21_000, days]}, strict=False), ".dta", variable_format={"seen": "%td"})
    with pytest.raises(InputError, match=message):
        read(content, "table.dta")


@pytest.mark.filterwarnings("error")
def test_names_that_a_transport_file_cut_alike_are_repeated_names():
    table = pl.DataFrame({"creat_d1": [1.0, 2.0], "creat_d2": [3.0, 4.0], "age": [60.0, 70.0]})
    content = saved(table, ".xpt", file_format_version=5).replace(b"creat_d2", b"creat_d1")
    assert list(read(content, "table.xpt")) == ["(repeated name 1) creat_d1", "(repeated name 2) creat_d1", "age"]
    with pytest.raises(InputError, match="Columns 1 and 2 have the same name"):
        read_table(content, DataSource(path="table.xpt"), ["creat_d1"])


def test_a_transport_file_with_two_tables_is_refused():
    table = saved(pl.DataFrame({"a": [1.0, 2.0]}), ".xpt")
    with pytest.raises(InputError, match="several tables"):
        # The first three records head the whole file.
        read(table + table[240:], "table.xpt")


def test_a_sheet_laid_out_for_people_keeps_its_cells():
    rows = [["The cohort"], [], ["id", "lab", "a1c", "died"], ["007", 0.25, "None", True], [], [17, "<0.01", 7, False]]
    expected = {"id": ["007", "17"], "lab": ["0.25", "<0.01"], "a1c": ["None", "7"], "died": ["True", "False"]}
    assert read(workbook(empty=[], patients=rows), "a.xlsx") == expected


def test_an_audit_reads_the_sheet_that_it_is_told_to(tmp_path):
    rows = [["Died", "Risk", "Sex"], [1, 0.9, "F"], [1, "<0.01", "F"], [0, 0.6, "F"], [0, 0.2, "F"]]
    (path := tmp_path / "a.xlsx").write_bytes(workbook(old=rows[:3], scores=rows))
    with pytest.raises(InputError, match="Name one in `--sheet`"):
        audit(path, "died", "risk", "sex")
    metrics = audit(path, "died", "risk", "sex", threshold=0.5, sheet="scores", min_cell=0).metrics
    assert metrics.filter(group="F", metric="roc")["value"].item() == 0.5


def test_of_several_sheets_the_table_is_the_named_one_or_the_only_one_with_its_columns():
    content = workbook(Codes=[["a"], [1]], Patients=[["b"], [2]])
    assert read_table(content, DataSource(path="a.xlsx"), ["B"]).rows(named=True) == [{"B": "2"}]
    assert read(content, "a.xlsx", sheet="patients") == {"b": ["2"]}
    with pytest.raises(InputError, match=r"'Codes', 'Patients'.*data\.sheet"):
        read(content, "a.xlsx")
    with pytest.raises(InputError, match="Did you mean 'Patients'"):
        read(content, "a.xlsx", sheet="patient")


def test_a_sas_data_set_is_read_and_a_cut_off_one_is_refused():
    # Made up, and saved by ReadStat's command, since no Python package writes this format.
    content = gzip.decompress((Path(__file__).parent / "samples" / "three_rows.sas7bdat.gz").read_bytes())
    expected = {"id": ["007", "008", None], "age": [61.5, None, 70], "ward": ["Hôpital", None, "east"]}
    assert read(content, "table.sas7bdat") == expected
    with pytest.raises(InputError, match="not a whole SAS file"):
        read(content[:-1000], "table.sas7bdat")


def test_a_cell_merged_over_several_rows_holds_for_each():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:D3", "The cohort")
        sheet.write_row("B4", ["id", "day", "pulse"])
        sheet.merge_range("B5:B7", "a")
        sheet.write("B8", "b")
        sheet.write_column("C5", [1, 2, 3, 1])
        sheet.write_column("D5", [60, None, 70, 80])
    expected = {"id": ["a", "a", "a", "b"], "day": ["1", "2", "3", "1"], "pulse": ["60", None, "70", "80"]}
    assert read(file.getvalue(), "a.xlsx") == expected


def test_a_merged_cell_of_an_open_document_holds_for_each_of_its_rows():
    content = open_document(other=MERGED_ROWS.replace('spanned="3"', 'spanned="4"'), patients=MERGED_ROWS)
    expected = {"day": ["1", "2", "2", "1"], "id": ["a", "a", "a", None], "pulse": ["60", None, None, "80"]}
    assert read(content, "a.ods", sheet="patients") == expected
    assert read(content, "a.ods", sheet="other")["id"] == ["a"] * 4


@pytest.mark.parametrize("suffix", [".xlsx", ".xls"])
def test_a_sheets_numbers_keep_every_digit_whatever_is_beside_them(suffix):
    numbers = {"17": 17, "-3": -3.0, "0": 0, "0.0001": 1e-4, "1.2": 1.2, "1234567.123456789": 1234567.123456789}
    numbers |= {"100000000000001": 100_000_000_000_001, "0.1234567890123": 0.1234567890123}
    rows = [["alone", "tiny", "worded"], *([number] * 3 for number in numbers.values()), [None, 1e-12, "None"]]
    content = workbook(patients=rows) if suffix == ".xlsx" else old_workbook(rows)
    expected = {"alone": [*numbers, None], "tiny": [*numbers, "1e-12"], "worded": [*numbers, "None"]}
    assert read(content, f"a{suffix}") == expected


PLAIN = {
    "dose": [0.0, -1.5, None, 1e-30, 1 / 3, 16.0**9],
    "visits": [0, 1, None, -5, 2**30, 7],
    "race": [1, 2, 1, None, 2, 3],
    "note": ["a" * 60, " b", None, "NA", "007", None],
}
NOT_PLAIN = {"ward": ["Hôpital", "east"] * 3, "seen": [datetime.date(2020, 1, 31), None] * 3}


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(".xpt", {"file_format_version": 5}), *((".dta", {"version": version}) for version in (8, 12, 13, 14, 15))],
)
def test_a_large_stata_or_sas_file_is_read_as_a_small_one_is(monkeypatch, suffix, options):
    labels = {"variable_value_labels": {"race": {1: "White", 2: "Black"}}} if suffix == ".dta" else {}
    content = saved(pl.DataFrame(NOT_PLAIN | PLAIN), suffix, **options, **labels)
    source = DataSource(path=f"a{suffix}", encoding="utf-8")
    small = read_table(content, source, ["dose"])
    monkeypatch.setattr(by_pandas, "FEWEST_CELLS", 0)
    large = read_table(content, source, ["dose"])
    assert (large.schema, large.rows()) == (small.schema, small.rows())
    assert large.select("dose", "visits", *NOT_PLAIN).to_dict(as_series=False) == {
        "dose": PLAIN["dose"],
        "visits": PLAIN["visits"],
        "ward": NOT_PLAIN["ward"],
        "seen": ["2020-01-31", None] * 3,
    }
    assert large["race"][0] == ("White" if labels else 1)
    _, metadata = (pyreadstat.read_dta if labels else pyreadstat.read_xport)(io.BytesIO(content), metadataonly=True)
    assert list(by_pandas.plain_columns(content, suffix, metadata, 6)) == list(PLAIN)
    with pytest.raises(InputError, match="not a whole"):
        read_table(content[:-170], source)


@pytest.mark.parametrize("version", [5, 8])
def test_a_large_narrow_transport_file_keeps_its_last_rows(monkeypatch, version):
    monkeypatch.setattr(by_pandas, "FEWEST_CELLS", 0)
    table = pl.DataFrame({"age": [61.0, 62, 63, 64, 65], "note": ["abcdefgh", None, None, None, None]})
    assert read(saved(table, ".xpt", file_format_version=version), "a.xpt") == table.to_dict(as_series=False)


@pytest.mark.parametrize("suffix", [".dta", ".sav", ".xpt"])
def test_too_many_rows_are_refused_before_any_is_read(monkeypatch, suffix):
    content = saved(TABLE, suffix)
    monkeypatch.setattr(limits, "ROWS", replace(limits.ROWS, most=TABLE.height))
    assert len(read(content, f"a{suffix}")["died"]) == TABLE.height
    monkeypatch.setattr(limits, "ROWS", replace(limits.ROWS, most=TABLE.height - 5))
    with pytest.raises(InputError, match="more than 395 rows"):
        read_statistical(content, suffix, DataSource(path=f"a{suffix}"))
