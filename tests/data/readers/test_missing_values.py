import polars as pl
import pytest

from tests.data.readers.test_table_reader import parquet, read
from tests.helpers.study_reading import cohort_of, group_sizes, refusal

CODED = "age,intubated,note\n97,97,NA\n99,1,refused\n60,99.0,x\n"


def test_codes_hold_for_their_own_column():
    table = read(CODED, missing={"Intubated": [97, 99], "note": "Refused"})
    assert table == {"age": ["97", "99", "60"], "intubated": [None, "1", None], "note": [None, None, "x"]}


def test_a_list_for_every_column_may_stand_beside_them():
    table = read(CODED, missing={"*": [99], "intubated": [97]})
    assert (table["age"], table["intubated"]) == (["97", None, "60"], [None, "1", None])


def test_verbatim_protects_a_column_from_words_and_codes():
    table = read(CODED, missing=[97, 99, "refused"], verbatim=["AGE", "note"])
    assert table == {"age": ["97", "99", "60"], "intubated": [None, "1", None], "note": ["NA", "refused", "x"]}
    typed = parquet({"age": [97, 60], "bmi": pl.Series([99.9, 20], dtype=pl.Float32)})
    assert read(typed, "a.parquet", missing=[97, 99.9], verbatim="age") == {"age": [97, 60], "bmi": [None, 20]}


@pytest.mark.parametrize(
    "mark",
    ["\\N", "(null)", "[NULL]", "<null>", "<NA>", ".a", ".Z", "#DIV/0!", "#WERT!", "#NULL!", "[Not Available]", "'--"],
)
def test_a_programs_mark_for_missing_is_no_group_and_no_word_among_numbers(mark):
    assert read(f"race,lab\n{mark},1\nNone,{mark}\n") == {"race": [None, "None"], "lab": ["1", None]}


def test_a_study_counts_by_its_columns_codes_and_refuses_a_misspelt_column(tmp_path):
    (path := tmp_path / "a.csv").write_text("age,tube,died\n" + "97,97,1\n60,1,0\n97,1,0\n60,2,1\n" * 3)
    keys = {"outcome": "died", "groups": ["age", "tube"], "protocol": {"folds": 3}, "patient": "none"}
    cohort = cohort_of(keys | {"data": {"path": path, "missing": {"tube": [97]}}})
    assert group_sizes(cohort, "age") == {"60": 6, "97": 6}
    assert group_sizes(cohort, "tube") == {"1": 6, "2": 3, "(missing)": 3}
    for key, value in ("missing", {"tub": [97]}), ("verbatim", ["tub"]):
        assert f"no column 'tub', which `data.{key}` names" in refusal(keys | {"data": {"path": path, key: value}})


def test_two_dashes_are_missing_unless_they_are_a_result():
    assert read("race,er_pr\nAsian,--\n--,+-\nAsian,NA\n") == {
        "race": ["Asian", None, "Asian"],
        "er_pr": ["--", "+-", None],
    }


def test_a_code_is_found_however_its_digits_are_grouped():
    text = "days;cost;share\n9.999;9 999;9999%\n850;1 200;5%\n"
    assert read(text, missing=9999, decimal="comma") == {
        "days": [None, "850"],
        "cost": [None, "1 200"],
        "share": [None, "5%"],
    }
