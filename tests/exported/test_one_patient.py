"""A dict gets what a file of that one row gets, whatever was asked before."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from equiprog import export, load_model, run_study
from equiprog.errors import InputError
from equiprog.exported import model as model_module
from tests.helpers.own_models import patients, pipeline

TABLE = patients().assign(points=lambda table: table["age"] // 5)
STUDY = {"data": {"path": "a.csv", "missing": {"urea": [99]}}, "outcome": "died", "protocol": {"folds": 3}}
STUDY |= {
    "groups": {"race": {"column": "race", "rename": {"black": "Black"}}, "age": {"column": "age", "bands": [64.9]}}
}
STUDY |= {"targets": ["race=Black", "age=64.9+"], "units": [4], "explain": False, "categorical": ["sex"]}
MODELS = {
    "dp": {"model": "logistic"},
    "dp-reweight": {"model": pipeline()},
    "group-threshold": {"score": {"column": "points", "points": True}},
}
SPELLINGS = {
    "urea": [7.5, 3, 99, 99.0, None, float("nan"), "NA", "<2", " 8.25 ", Decimal("6.5"), np.float32(6.1), 4000, "high"],
    "ward": ["medical", "cardiac", " Cardiac", "new ward", None, "n/a"],
    "age": [30, 64.8, 64.9, float(np.float32(64.9)), np.int64(80), ">89", 900, None],
    "sex": [1, 2, 1.0, "2", True, 7],
    "race": ["white", "black", "BLACK", "other", None],
    "noise": [0.0, -1.25, 1e-3, 10**40],
    "points": [5, 15.0, "12", 900, None],
}


@pytest.fixture(scope="module", params=MODELS)
def folder(request, tmp_path_factory):
    folder, method = tmp_path_factory.mktemp("one"), request.param
    results = run_study(STUDY | MODELS[method] | {"methods": [method]}, folder / "results", data=TABLE)
    export(results.folder, folder / "model", method, STUDY["targets"])
    return folder / "model"


def opened(folder):
    return load_model(folder, ["numpy.dtype", "sklearn.compose._column_transformer.make_column_selector"])


def answer(model, data):
    """The result and the warnings, or else the error."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            result = model.predict(data)
        except InputError as error:
            return str(error).removeprefix("one.csv: ")
    result = result if isinstance(result, dict) else result.drop("row").row(0, named=True)
    return result, [str(warning.message) for warning in said]


def test_a_dict_is_read_as_a_file_is(folder, tmp_path):
    model, random, answers = opened(folder), np.random.default_rng(0), []
    drawn = [{name: cells[random.integers(len(cells))] for name, cells in SPELLINGS.items()} for _ in range(30)]
    for patient in drawn:
        pd.DataFrame([{name: None if cell is None else str(cell) for name, cell in patient.items()}]).to_csv(
            tmp_path / "one.csv", index=False
        )
        answers.append(answer(model, tmp_path / "one.csv"))
    # The second time, it has seen every value.
    assert [answer(model, patient) for patient in drawn * 2] == answers * 2
    results = [found[0] for found in answers if not isinstance(found, str)]
    assert len({result["model"] for result in results}) == 3
    assert {"age", "points"} & {result["outside"] for result in results}


def test_usual_patients_soon_need_no_table_reader(folder, monkeypatch):
    model, rows = opened(folder), TABLE[4:].drop(columns="died")
    expected, reads, read = model.predict(rows), [], model_module.read_frame
    monkeypatch.setattr(model_module, "read_frame", lambda *given: reads.append(1) or read(*given))
    found = pl.DataFrame([model.predict(patient) for patient in rows[:100].to_dict("records")])
    assert found["risk"].to_list() == pytest.approx(expected["risk"][:100].tolist(), rel=1e-6)
    assert found["flagged"].to_list() == expected["flagged"][:100].tolist()
    assert len(reads) <= 8  # one for each group and each code of `sex`, at most


def test_names_in_another_case_are_found_and_a_dict_of_columns_is_refused(folder):
    model, patient = opened(folder), TABLE.iloc[10].to_dict()
    assert model.predict({name.upper(): cell for name, cell in patient.items()} | {"notes": []}) == model.predict(
        patient
    )
    with pytest.raises(InputError, match="reads 'age', which this data lacks"):
        model.predict({name: cell for name, cell in patient.items() if name != "age"})
    with pytest.raises(InputError, match="a dict is one patient"):
        model.predict(TABLE.to_dict("list"))
