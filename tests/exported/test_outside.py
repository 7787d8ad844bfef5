"""New patients who lie far outside the training data, and what the model folder keeps in order to tell."""

import re

import numpy as np
import polars as pl
import pytest

from equiprog import export, load_model, run_study
from equiprog.cli.main import main
from equiprog.disclosure.rounding import Rounding
from equiprog.errors import InputError
from equiprog.exported.outside import far_limits
from equiprog.exported.summaries import Summariser, UsualRange
from tests.helpers.simulated_sources import write_physionet2019

QUICK = {"methods": [], "targets": [], "explain": False, "model": "logistic", "protocol": {"folds": 3}}
pytestmark = pytest.mark.filterwarnings("ignore:Rows")


def patients(rows, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": random.uniform(18, 95, rows).round(3),
            "creatinine": random.lognormal(0, 0.5, rows).round(4),  # in mg/dL
            # In mg/dL too. As in real files, some cells hold a zero that no patient can have had.
            "glucose": random.lognormal(4.9, 0.3, rows).round(2) * (random.random(rows) > 0.02),
            "smoker": random.integers(2, size=rows),
            "sex": random.choice(["female", "male"], rows),
            "died": random.integers(2, size=rows),
        }
    )


TRAINING, NEW = patients(2000, 0), patients(400, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    results = run_study(QUICK | {"outcome": "died", "groups": ["sex"]}, folder / "results", data=TRAINING)
    export(results.folder, folder / "model")
    return folder / "model"


def test_odd_rows_are_marked_with_their_columns_alone_or_among_others(folder):
    model, usual = load_model(folder), NEW.drop("died").row(0, named=True)
    changes = [{"age": 900}, {"creatinine": 88.4}, {"age": 1, "glucose": -1}, dict.fromkeys(usual), {"age": None}]
    odd, expected = (
        pl.DataFrame([usual | change for change in changes]),
        ["age", "creatinine", "age; glucose", "(gaps)", None],
    )
    with pytest.warns(UserWarning, match="far outside the training data, with unreliable risks: 4"):
        together = model.predict(pl.concat([odd, NEW], how="diagonal_relaxed"))
    assert together["outside"].to_list() == expected + [None] * NEW.height
    assert [model.predict(row)["outside"].item() for row in odd.iter_slices(1)] == expected


@pytest.mark.parametrize("recoded", [pl.col("smoker") + 1, 2 - pl.col("smoker"), 2 * pl.col("smoker") - 1])
def test_a_yes_or_no_in_other_codes_is_refused(folder, recoded):
    model, new = load_model(folder), NEW.with_columns(smoker=recoded)
    with pytest.raises(InputError, match="In 'smoker', most values lie outside"):
        model.predict(new)
    assert set(model.predict(new, allow_outside=True)["outside"]) == {"smoker"}


def test_a_third_value_of_a_yes_or_no_marks_only_its_row(folder):
    model, new = load_model(folder), NEW.with_columns(NEW["smoker"].scatter(range(20), 2))
    assert model.predict(new)["outside"].to_list() == ["smoker"] * 20 + [None] * 380
    assert model.predict(new.row(0, named=True))["outside"] == "smoker"
    assert set(model.predict(NEW.filter(smoker=1))["outside"]) == {None}


@pytest.mark.parametrize(
    "change",
    [
        pl.col("creatinine") * 88.4,
        pl.col("glucose") / 18,
        pl.col("age") * 12,
        pl.col("age") / 100,
        pl.col("sex").str.head(1),
    ],
)
def test_a_whole_column_in_other_units_or_codes_is_refused_unless_she_insists(folder, tmp_path, capsys, change):
    name = change.meta.output_name()
    NEW.with_columns(change).write_csv(tmp_path / "new.csv")
    command = ["predict", str(folder), str(tmp_path / "new.csv"), "--out", str(tmp_path / "risks.csv")]
    assert main(command) == 2
    assert re.search(f"In '{name}', most values lie outside.*--allow-outside", capsys.readouterr().err)
    assert not (tmp_path / "risks.csv").exists()
    for _ in range(2):  # the second replaces the first's file
        assert main([*command, "--allow-outside"]) == 0
    assert (pl.read_csv(tmp_path / "risks.csv")["outside"] == name).sum() > 0.9 * NEW.height


def test_a_ward_of_one_kind_of_patient_or_an_unmeasured_column_is_not_refused(folder):
    model = load_model(folder)
    for ward in pl.col("age") > 88, pl.col("creatinine") > 2, pl.col("glucose") == 0, pl.col("sex") == "male":
        assert model.predict(NEW.filter(ward))["outside"].count() == 0
    with pytest.warns(UserWarning, match="No row has a value in 'glucose'"):
        assert model.predict(NEW.with_columns(glucose=None))["outside"].count() == 0


def test_the_folder_keeps_no_patients_value(folder):
    text = (folder / "model.json").read_text()
    kept = set(map(float, re.findall(r"(?<![\w.])\d+\.\d+", text)))
    for name in "age", "creatinine", "glucose":
        values = TRAINING[name].filter(TRAINING[name] > 0).sort()
        assert not kept & {*values.head(11), *values.tail(11)}
    summary = load_model(folder).manifest.summaries
    assert (summary.numbers["smoker"].edges, summary.numbers["age"].usual) == ([0.5], (18, 56, 95))
    assert summary.numbers["age"].shares == pytest.approx([0.1] * 10, abs=0.01)


def test_a_range_ignores_its_ten_most_extreme_patients_however_many_rows_they_have(cohort_of):
    patient = np.append(np.arange(200), np.full(30, 199))
    cohort = cohort_of({"id": patient, "died": patient % 2, "x": np.arange(230) / 3}, patient="id")
    # Patients 10 and 189 are the eleventh from each end: 10.25 goes down to 10, and 189.25 up to 190.
    usual = Summariser(cohort, Rounding(0)).number(patient + 0.25).usual
    assert (usual.low, usual.high) == (10, 190)
    assert Summariser(cohort, Rounding(0)).number(np.where(patient < 100, patient, np.nan)).usual is None


def test_limits_lie_twice_as_far_again_from_the_median():
    assert far_limits(UsualRange(-10, 0, 20)) == (-30, 60)
    assert far_limits(UsualRange(20, 60, 90)) == (5, 150)  # a quarter of 20, since it is never negative


def test_a_series_in_other_units_is_refused(tmp_path):
    results = run_study(write_physionet2019(tmp_path, 150, 8) | QUICK, tmp_path / "results")
    model, new = export(results.folder, tmp_path / "model"), tmp_path / "new"
    assert model.predict(tmp_path / "setA")["outside"].count() == 0
    new.mkdir()
    for count, file in enumerate(sorted((tmp_path / "setA").iterdir())[:8], 1):
        stay = pl.read_csv(file, separator="|", null_values="NaN").with_columns(pl.col("HR").cast(float) * 60)
        stay.write_csv(new / file.name, separator="|", null_value="NaN")
        if count == 1:  # one patient's many hours are no whole column
            assert model.predict(new)["outside"][-1] == "HR"
    with pytest.raises(InputError, match="In 'HR', most values"):
        model.predict(new)
