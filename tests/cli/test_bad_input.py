import polars as pl
import pytest

from equiprog.cli.main import main
from equiprog.demo import simulate_cohort

ROW = pl.int_range(pl.len())
TABLE = simulate_cohort(300).with_columns(record=pl.format("SECRET-{}", ROW), stay=pl.lit(31337))

# The words that the message must hold: the study's settings, and the columns to change.
MISTAKES = {
    "no column 'dead', which `outcome` names": ({"outcome": "dead"}, {}),
    "no column 'sexe', which `groups.sexe` names. Did you mean 'sex'?": ({"groups": ["sexe"]}, {}),
    "no column 'marker1', which `exclude` names": ({"exclude": ["marker1"]}, {}),
    "one class in column 'died'": ({}, {"died": pl.lit(0)}),
    "no values in column 'died'": ({}, {"died": pl.lit(None)}),
    "has 3 classes ('0', '1', '2')": ({}, {"died": ROW % 3}),
    "has 300 classes": ({"outcome": "record"}, {}),
    "No row has the positive value 'Dead'": ({"outcome": {"column": "record", "positive": ["Dead"]}}, {}),
    "'group=nobody' matches nobody": ({"targets": ["group=nobody"]}, {}),
    "too few events for 3 folds": ({}, {"died": ROW < 2}),
    "too few non-events for 3 folds": ({}, {"died": ROW > 1}),
    "only 1 folds would get one": ({"patient": "record"}, {"record": pl.when(died=1).then(0).otherwise(ROW)}),
    "part has no events": ({"protocol": "holdout"}, {"died": ROW < 1}),
    "Unknown key 'target'. Did you mean 'targets'?": ({"target": []}, {}),
    "Cannot read": ({"data": "absent.csv"}, {}),
    "'marker_1' should hold numbers, but has something else in 1 of 300 rows (first in row 8": (
        {},
        {"marker_1": pl.when(ROW == 7).then(pl.lit("SECRET note")).otherwise("marker_1")},
    ),
    "Attribute 'record' has 300 groups": ({"groups": ["record"]}, {}),
    "`groups.died` names the outcome column": ({"groups": ["died"]}, {}),
    "`drop_rows` matches no row of column 'record'": ({"drop_rows": {"record": ["SECRE-1"]}}, {}),
    "with value 2 of its list. Did you mean 'alike'?": ({"drop_rows": {"group": ["different", "alkie"]}}, {}),
    "`drop_rows` leaves no rows": ({"drop_rows": {"sex": ["female", "male"]}}, {}),
    "No column is left to predict from": ({"features": ["died"]}, {}),
}


@pytest.fixture
def refusal(capfd, tmp_path):
    """Runs a study that must be refused, and returns the message."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(study, out=tmp_path / "results"):
        before = contents()
        assert main(["run", str(study), "--out", str(out), "--workers", "1"]) == 2
        printed, message = capfd.readouterr()
        assert (printed, message.count("\n")) == ("", 1)
        assert "SECRET" not in message
        assert "31337" not in message.replace(str(tmp_path), "")
        assert contents() == before
        return message

    return run


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_gets_one_message_and_leaves_no_file(tmp_path, write_study, refusal, words):
    settings, columns = MISTAKES[words]
    assert words in refusal(write_study(tmp_path, TABLE.with_columns(**columns), **settings))


def test_a_first_line_that_is_a_patient_is_not_listed_as_column_names(tmp_path, write_study, refusal):
    study = write_study(tmp_path, TABLE)
    TABLE.write_csv(tmp_path / "cohort.csv", include_header=False)
    assert "first line holds the column names" in refusal(study)


def test_a_patient_is_not_quoted_as_a_repeated_column_name(tmp_path, write_study, refusal):
    study = write_study(tmp_path, TABLE)
    TABLE.with_columns(again="record").write_csv(tmp_path / "cohort.csv", include_header=False)
    assert "first line holds the column names" in refusal(study)


def test_a_missing_study_file_is_named(tmp_path, refusal):
    assert "absent.yaml" in refusal(tmp_path / "absent.yaml")


def test_the_users_own_files_are_not_replaced(tmp_path, write_study, refusal):
    (tmp_path / "metrics.csv").write_text("mine")
    assert "'metrics.csv', which equiprog did not write" in refusal(write_study(tmp_path, TABLE), tmp_path)
