import numpy as np
import polars as pl
import pytest

import equiprog
from equiprog.config.study import Study
from equiprog.errors import InputError
from tests.helpers.study_reading import cohort_of, refusal

ROWS = 1000
RANDOM = np.random.default_rng(0)
RISK, NOISE = RANDOM.normal(size=ROWS), RANDOM.random(ROWS)
DIED = RANDOM.random(ROWS) < 1 / (1 + np.exp(2.5 - 2 * RISK))
ROW = np.arange(ROWS)
HONEST = {
    "risk": RISK,
    "sex": RANDOM.choice(["F", "M"], ROWS),
    "diagnosis": np.char.add("V", RANDOM.integers(450, size=ROWS).astype(str)),
    "rare_lab": np.where(NOISE < 0.02, RISK, np.nan),
    "died": DIED.astype(int),
}
LEAKS = {
    "copy": (np.where(DIED ^ (NOISE < 0.01), "SECRET", "well"), "by its value"),
    "days": (np.where(DIED, NOISE * 30, 25 + NOISE * 300), "by its value"),
    "unit_status": (np.where(DIED & (NOISE < 0.5), "Expired", "Alive"), "by its value"),
    "disposition": (np.where(DIED, 11, RANDOM.choice([1, 6, 18, 25], ROWS)), "by its value"),
    "cause": (np.where(DIED | (NOISE < 0.15), RISK, np.nan), "by being missing"),
    "weight_home": (np.where(DIED, np.nan, NOISE), "by being missing"),
}


@pytest.fixture
def study(tmp_path):
    def keys(columns, **settings):
        pl.DataFrame(HONEST | columns).write_csv(tmp_path / "cohort.csv")
        return {"data": tmp_path / "cohort.csv", "outcome": "died", "groups": ["sex"]} | settings

    return keys


def test_a_strong_predictor_and_many_levels_are_no_leak(study):
    assert cohort_of(study({})).manifest.unused == {"died": "outcome"}


@pytest.mark.parametrize("predict", ["event", "survival"])
def test_every_leak_is_named_until_it_is_excluded_or_allowed(study, predict):
    keys = study({name: values for name, (values, _) in LEAKS.items()}, outcome={"column": "died", "predict": predict})
    message = refusal(keys)
    assert [name for name, (_, how) in LEAKS.items() if f"{name!r} ({how})" not in message] == []
    assert "'risk'" not in message
    first, second, *others = LEAKS
    assert f"given away by {first!r} (by its value). " in refusal(keys | {"exclude": second, "allow": others})
    assert others[0] in cohort_of(keys | {"exclude": [first, second], "allow": others}).manifest.levels


def test_a_holdouts_test_rows_are_not_looked_at(study):
    part = np.select([ROW < 50, ROW < 100], ["train", "validation"], "test")
    keys = study({"part": part, "x": (DIED & (part == "test")) * 1})
    assert "'x' (by its value)" in refusal(keys)
    assert "x" in cohort_of(keys | {"protocol": {"kind": "holdout", "column": "part"}}).manifest.number_names


def test_an_audit_does_not_search_a_column_that_gives_the_outcome_away():
    """A rule on it would blame a sound score."""
    table = pl.DataFrame(HONEST | {"disposition": LEAKS["disposition"][0], "score": 1 / (1 + np.exp(2.5 - 2 * RISK))})
    with pytest.raises(InputError, match=r"given away by 'disposition' \(by its value\).*out of `--search`"):
        equiprog.audit(table, "died", "score", "sex", threshold=0.2, search=["risk", "disposition"])
    assert equiprog.audit(table, "died", "score", "sex", threshold=0.2, search="risk").findings.is_empty()


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("patient_nbr", ROW // 2),
        ("SubjectID", np.minimum(ROW, ROWS - 2)),
        ("MRN", ROW // 50),
        ("hadm_id", ROW // 3),
        ("id_patient", ROW // 3),
        ("inpatient.number", ROW // 3),
        ("patient_id_hash", [f"{row // 3 * 7919:x}" for row in ROW]),
        ("Patient name", [f"SECRET {row // 3}" for row in ROW]),
        ("who", [f"SECRET{row * 2 // 3:04}" for row in ROW]),
    ],
)
def test_a_repeated_id_stops_a_study_that_names_no_patient(study, name, ids):
    keys = study({name: ids}, exclude=[name])
    assert f"Column {name!r} looks like a patient id and repeats" in refusal(keys)
    assert len(set(cohort_of(keys | {"patient": name}).patient)) == len(set(ids))
    assert len(set(cohort_of(keys | {"patient": "None"}).patient)) == ROWS


def test_ids_that_never_repeat_and_codes_that_do_are_no_fault(study):
    columns = {"patient_id": ROW, "hospital_id": ROW % 40, "admission_type_id": ROW % 8, "visit_number": ROW % 15}
    columns |= {"study_id": ROW % 12, "outpatient_num": ROW % 9}
    assert cohort_of(study(columns)).manifest.unused == {"died": "outcome", "patient_id": "identifier"}


def test_a_stays_id_cannot_stand_in_for_the_patients(study):
    keys = study({"stay_id": ROW, "subject_id": ROW // 2}, patient="stay_id")
    assert "'subject_id' looks like a patient id and has one value under several of 'stay_id'" in refusal(keys)
    cohort_of(keys | {"patient": "subject_id"})


def test_namesakes_are_no_fault(study):
    cohort = cohort_of(study({"mrn": ROW, "patient_name": [f"Name {row % 990}" for row in ROW]}, patient="mrn"))
    assert cohort.manifest.unused["patient_name"] == "identifier"


def test_independent_rows_survive_being_sent_to_a_worker(study):
    sent = Study.model_validate(study({}, patient="none")).cohort_settings()
    received = type(sent).model_validate_json(sent.model_dump_json())
    assert (received.patient, received.independent_rows) == (None, True)
