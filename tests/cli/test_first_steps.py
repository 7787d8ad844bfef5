"""`init`, `check` and `schema`."""

import json
import re
from pathlib import Path

import jsonschema
import polars as pl
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from equiprog.cli.main import main
from equiprog.config.schema import study_schema
from equiprog.config.study_file import load_study
from equiprog.demo import STUDY, simulate_cohort
from tests.fuzz import STUDIES

ROW = pl.int_range(pl.len())
TABLE = simulate_cohort(600).with_columns(
    patient_id=pl.format("SECRET{}", ROW // 2),
    age=20 + ROW % 61,
    place=pl.when(died=1).then(pl.lit("morgue")).otherwise(pl.lit("home")),
)


def init(data, *options):
    study = Path.cwd() / "study.yaml"
    assert main(["init", str(data), *options]) == 0
    return study


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_draft_is_a_sound_study_whatever_its_columns_are_called(capsys):
    odd = "x: [1]\n#'\"\u2028null"
    TABLE.rename({"place": odd}).write_csv("~my data.csv")
    path = init("~my data.csv")
    study = load_study(path)
    assert (study.outcome.column, study.patient, study.exclude) == ("died", "patient_id", (odd,))
    assert (study.groups["sex"].column, study.groups["age"].bands) == ("sex", (30, 40, 50, 60, 70, 80))
    assert main(["check", "study.yaml"]) == 0
    assert "SECRET" not in path.read_text() + capsys.readouterr().out


def test_what_a_draft_cannot_tell_is_marked_and_stops_the_study(capsys):
    TABLE.rename({"died": "y", "sex": "s", "age": "a"}).write_csv("cohort.csv")
    assert "TODO: no column looks like an outcome" in init("cohort.csv").read_text()
    assert main(["check", "study.yaml"]) == 2
    assert "`outcome` needs a value" in capsys.readouterr().err
    assert main(["init", "cohort.csv", "--outcome", "Y", "--out", "other.yaml"]) == 0
    assert yaml.safe_load(Path("other.yaml").read_text())["exclude"] == ["place"]


def test_init_replaces_no_file_and_copies_no_patient(capsys):
    TABLE.write_csv("cohort.csv")
    TABLE.drop("died").write_csv("headless.csv", include_header=False)
    Path("study.yaml").write_text("mine")
    assert main(["init", "cohort.csv"]) == main(["init", "headless.csv", "--out", "other.yaml"]) == 2
    assert [path.read_text() for path in Path().glob("*.yaml")] == ["mine"]
    assert "first line holds the column names" in capsys.readouterr().err


def test_check_counts_the_models_that_run_trains_and_writes_nothing(tmp_path, write_study, capsys):
    table = TABLE.with_columns(discharge_ward=ROW % 2, sex=pl.when(ROW < 7).then(pl.lit("other")).otherwise("sex"))
    study = write_study(tmp_path, table, patient="patient_id", exclude="place", targets=["sex=male"])
    assert main(["check", str(study), "--workers", "1"]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"cohort.csv", "study.yaml"}
    printed = capsys.readouterr().out
    # In each of 3 folds, the original and DP with 3 units.
    assert "With 6 models on 1 worker, the whole run should take about " in printed
    rows, events = map(int, re.search(r"Everyone: (\d+) rows, (\d+) events", printed).groups())
    assert (rows % 5, events % 5) == (0, 0)
    assert (rows, events) == pytest.approx((600, TABLE["died"].sum()), abs=5)
    assert "sex=other: withheld" in printed
    assert "hindsight: 'discharge_ward'" in printed
    assert "Not read (excluded): place" in printed


def test_check_expects_a_thousand_small_regressions_within_a_minute(tmp_path, write_study, capsys):
    settings = {"model": "logistic", "units": list(range(1, 401)), "targets": ["sex=male"]}
    assert main(["check", str(write_study(tmp_path, simulate_cohort(600), **settings)), "--workers", "1"]) == 0
    assert "With 1,200 models on 1 worker, the whole run should take about " in capsys.readouterr().out


@pytest.mark.parametrize(("method", "warns"), [("dp", True), ("crossfit", False)])
def test_check_asks_for_targets_only_if_a_method_needs_them(tmp_path, write_study, capsys, method, warns):
    assert main(["check", str(write_study(tmp_path, simulate_cohort(600), methods=[method], targets=[]))]) == 0
    assert ("No group is a target" in capsys.readouterr().out) == warns


def test_check_counts_patients_and_not_their_rows(tmp_path, write_study, capsys):
    # Patient "a" has 37 rows that are dropped, and the 120 rows of sex "other" are of four patients.
    ids = pl.when(ROW < 37).then(pl.lit("a")).when(ROW >= 480).then((ROW % 4).cast(pl.String)).otherwise("patient_id")
    table = TABLE.with_columns(patient_id=ids, sex=pl.when(ROW >= 480).then(pl.lit("other")).otherwise("sex"))
    table = table.with_columns(died=ROW % 3 == 0)
    study = write_study(tmp_path, table, patient="patient_id", drop_rows={"patient_id": "a"}, targets=[])
    assert main(["check", str(study)]) == 0
    printed = capsys.readouterr().out
    assert "Left out (`drop_rows` on 'patient_id'): under 11 patients" in printed
    assert "sex=other: withheld" in printed


# The file with init's options, the answers to its TODOs, what it must propose, and the events and rows.
PUBLIC = {
    "support2/support2.csv": (
        {"exclude": ["totcst", "totmcst", "avtisst", "dnr", "dnrday", "prg2m", "prg6m", "sps", "aps"]},
        (None, {"death", "d.time", "slos", "sfdm2", "charges", "surv2m", "surv6m"}),
        (2360, 9105),
    ),
    "diabetes130/dataset_diabetes.zip": ({"outcome": {"positive": "<30"}}, ("patient_nbr", set()), (11_357, 101_766)),
    "seer_breast/SEER Breast Cancer Dataset .csv": ({"outcome": {"horizon": 60}}, (None, set()), (449, 3270)),
    "nhanes_mortality/NHANES4.csv.gz": (
        {"outcome": {"horizon": 60}, "exclude": ["year", "wave", "eligstat"]},
        ("sampleID", {"permth_int", "ucod_leading", "diabetes", "hyperten"}),
        (1422, 29_985),
    ),
    "eicu_demo/patient.csv.gz": (
        {},
        ("uniquepid", {"hospitaldischargelocation", "unitdischargestatus", "unitdischargelocation", "dischargeweight"}),
        (212, 2492),
    ),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_table_goes_from_its_draft_to_a_sound_study(real_data, name):
    answers, (patient, excluded), counts = PUBLIC[name]
    path = init(real_data / name, *["--member", "diabetic_data.csv"] * name.endswith(".zip"))
    keys = yaml.safe_load(path.read_text())
    assert keys["patient"] == patient
    # As the draft says, a study that trains a model moves the score to `exclude`.
    if score := keys.pop("score", None):
        assert (score, keys.pop("drop_rows")) == (
            {"column": "surv2m", "lower_is_riskier": True},
            {"surv2m": ["(missing)"]},
        )
        keys["exclude"].append(score["column"])
    assert excluded <= set(keys["exclude"] or ())
    keys["outcome"] |= answers.get("outcome", {})
    keys["exclude"] = [*(keys["exclude"] or ()), *answers.get("exclude", ())]
    quick = {"methods": [], "targets": [], "explain": False, "protocol": {"folds": 3}, "model": {"epochs": 2}}
    path.write_text(yaml.safe_dump(keys | quick))
    assert main(["run", str(path), "--out", "out", "--workers", "1"]) == 0
    tested = pl.read_parquet("out/private/predictions.parquet")
    assert (tested["outcome"].sum(), tested.height) == counts
    assert tested["patient"].n_unique() == tested.select("patient", "fold").n_unique()
    # With a leak it would be near 1.
    assert 0.5 < roc_auc_score(tested["outcome"], tested["risk"]) < 0.92


def test_without_a_draft_the_guards_stop_the_public_tables(real_data, capsys):
    eicu = {"data": str(real_data / "eicu_demo/patient.csv.gz"), "groups": ["gender"]}
    Path("study.yaml").write_text(
        yaml.safe_dump(eicu | {"outcome": {"column": "hospitaldischargestatus", "positive": "Expired"}})
    )
    assert main(["check", "study.yaml"]) == 2
    message = capsys.readouterr().err
    for column in "hospitaldischargelocation", "unitdischargelocation", "unitdischargestatus", "uniquepid":
        assert repr(column) in message
    data = {"path": str(real_data / "diabetes130/dataset_diabetes.zip"), "member": "diabetic_data.csv"}
    Path("study.yaml").write_text(
        yaml.safe_dump(eicu | {"data": data, "outcome": {"column": "readmitted", "positive": "<30"}})
    )
    assert main(["check", "study.yaml"]) == 2
    assert ".zip: Column 'patient_nbr' looks like a patient id and repeats" in capsys.readouterr().err


def test_the_schema_in_the_docs_is_current():
    stored = (Path(__file__).parents[2] / "docs/study.schema.json").read_text()
    assert json.loads(stored) == json.loads(study_schema()), "Renew it: equiprog schema > docs/study.schema.json"


def test_the_schema_takes_what_a_study_may_say_and_marks_mistakes():
    schema = json.loads(study_schema())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator, sound = jsonschema.Draft202012Validator(schema), yaml.safe_load(STUDY)
    TABLE.write_csv("cohort.csv")
    for text in STUDY, init("cohort.csv").read_text(), *STUDIES:
        validator.validate(yaml.safe_load(text))
    mistakes = [{"exlude": ["a"]}, {"methods": ["dpp"]}, {"protocol": {"folds": 2}}, {"model": {"epocs": 1}}]
    assert not any(validator.is_valid(sound | mistake) for mistake in mistakes)
