import numpy as np
import pytest

from tests.helpers.simulated_sources import write_physionet2012, write_physionet2019
from tests.helpers.study_reading import channel, cohort_of, edit_line, group_sizes, reading_of, refusal, with_data


@pytest.fixture
def keys(tmp_path):
    return write_physionet2012(tmp_path, 60, each=10) | {"protocol": {"folds": 3}}


def test_set_a_has_its_published_counts(real_data):
    folder = real_data / "physionet2012"
    paths = {"path": folder / "set-a.tar.gz", "outcomes": folder / "Outcomes-a.txt"}
    cohort = cohort_of({"data": {"format": "physionet2012", **paths}, "protocol": "holdout"})
    assert (len(cohort.row), cohort.outcome.sum()) == (4000, 554)
    assert group_sizes(cohort, "sex") == {"female": 1751, "male": 2246, "(missing)": 3}
    assert list(group_sizes(cohort, "age").values()) == [201, 194, 441, 610, 759, 915, 716, 164]
    assert (cohort.manifest.number_names, list(cohort.manifest.levels)) == (["age", "height"], ["icu_type", "sex"])
    assert np.isnan(cohort.numbers[:, 1]).sum() == 1894
    assert cohort.series.stays.values.shape == (4000 * 48, 37)


def test_the_sepsis_set_has_its_published_counts(real_data):
    reading = reading_of(
        {"data": {"format": "physionet2019", "path": real_data / "physionet2019/training_setA.tar.gz"}}
    )
    table, first = reading.table, reading.series.hours == 1
    assert (table.height, table["sepsis"].sum(), table.filter(sepsis=1)["patient"].n_unique()) == (790215, 17136, 1790)
    assert (first.sum(), table["sepsis"].filter(first).sum()) == (20336, 203)
    assert table.filter(first)["icu_type"].null_count() == 9522


def test_a_record_is_read_by_name_and_only_up_to_hour_48(tmp_path, keys):
    lines = "00:00,HR,70 00:00,Gender,-1 00:00,Weight,-1 00:00,Age,54 01:00,HR,71 01:01,HR,72 01:01,HR,73 02:00,,5"
    lines += " 03:00,Mood,4 05:00,MechVent,1 48:00,HR,74 48:01,HR,75 60:00,Age,99"
    (tmp_path / "set-a/100000.txt").write_text("\r\n".join(["\ufeffTime,Parameter,Value", *lines.split(), "", ""]))
    reading = reading_of(keys)
    assert reading.table.select("age", "sex").row(0) == (54, None)
    assert channel(reading.series, "HR").tolist() == [71, *[73] * 46, 74]
    assert channel(reading.series, "MechVent").tolist() == [0] * 4 + [1] * 44
    assert np.isnan(channel(reading.series, "Weight")).all()
    assert list(reading.ignored.values()) == [2, 2]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("01:00,HR,SECRET", "'Value' holds something"),
        ("01:00,HR,inf", "'Value' is not a finite number"),
        ("01:00,SECRET", "it does not have the header's 3 fields"),
        ("01:00,HR,1,SECRET", "it does not have the header's 3 fields"),
        ("1:75,SECRET,5", "'Time' is not hours and minutes"),
        ("0\u0663:00,SECRET,5", "'Time' is not hours and minutes"),
        (",SECRET,5", "'Time' is empty"),
        ('01:00,"SECRET,5', "a quotation mark is not closed"),
    ],
)
def test_a_malformed_record_is_named_by_file_and_line(tmp_path, keys, line, words):
    edit_line(tmp_path / "set-a/100003.txt", 4, lambda _: "")
    edit_line(tmp_path / "set-a/100007.txt", 6, lambda _: line)
    assert f"100007.txt, line 6: {words}" in refusal(keys)


def test_records_and_outcomes_must_match(tmp_path, keys):
    assert "two files named 1000" in refusal(with_data(keys, path=[tmp_path / "set-a"] * 2))
    (tmp_path / "set-a/100002.txt").rename(tmp_path / "set-a/7.txt")
    assert "7.txt has no line in Outcomes-a.txt" in refusal(keys)
    (tmp_path / "set-a/7.txt").unlink()
    assert "Outcomes-a.txt, line 4: this record has no file" in refusal(keys)


def test_an_hour_of_sepsis_reads_no_later_time_step(tmp_path):
    keys = write_physionet2019(tmp_path, 5, mean_hours=10)
    before, path = reading_of(keys), tmp_path / "setA/p000000.psv"
    edit_line(path, 6, lambda line: "|".join(["7"] * 34 + [line.split("|")[34], "99", "1", "1", "1", "9", "0"]))
    after = reading_of(keys)
    np.testing.assert_array_equal(after.series.stays.values[:4], before.series.stays.values[:4])
    assert after.table[:4].equals(before.table[:4])
    assert (after.series.hours[4], channel(after.series, "HR")[4]) == (5, 7)
    edit_line(path, 3, lambda _: "")
    assert "p000000.psv, line 4 (and" in refusal(keys)
