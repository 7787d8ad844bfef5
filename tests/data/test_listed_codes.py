"""A list of codes for every column must not erase the true values of one."""

import numpy as np
import polars as pl
import pytest

import equiprog
from equiprog.config.study_file import checked_study
from equiprog.errors import InputError
from equiprog.pipeline.stages.preprocess import read_cohort
from tests.helpers.study_reading import group_sizes

ROWS = 400


def patients():
    """12 are truly aged 97 to 99, and in 40 rows `intubated` is unknown."""
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "row": np.arange(ROWS),
            "age": np.append(random.integers(30, 90, ROWS - 12), [97, 98, 99] * 4),
            "intubated": np.append([97, 99] * 20, random.integers(1, 3, ROWS - 40)),
            "risk": random.random(ROWS).round(3),
            "died": random.integers(0, 2, ROWS),
        }
    )


def ages(table, **data):
    keys = {"data": {"path": "a.csv", **data}, "outcome": "died", "groups": {"age": {"column": "age", "bands": [90]}}}
    cohort = read_cohort(table.write_csv().encode(), checked_study(keys, "The study").cohort_settings())
    return group_sizes(cohort, "age")


def test_a_list_for_every_column_stops_where_it_would_erase_true_ages():
    with pytest.raises(InputError, match=r"in 'age' some lie among.*`missing: \{intubated: \[97, 99\]\}` under `data`"):
        ages(patients(), missing=[97, 98, 99])
    with pytest.raises(InputError, match=r"`--missing intubated=97 intubated=99`.*`--verbatim`"):
        equiprog.audit(patients(), "died", "risk", "age:90", threshold=0.5, missing=[97, 98, 99])


@pytest.mark.parametrize("data", [{"missing": {"intubated": [97, 99]}}, {"missing": [97, 98, 99], "verbatim": "age"}])
def test_either_way_out_keeps_them(data):
    assert ages(patients(), **data) == {"<90": 388, "90+": 12}


def test_a_list_goes_through_where_it_has_one_reading():
    erased = {"<90": 388, "(missing)": 12}
    # No other column has the codes, so they were listed for this one. Row numbers do not count.
    assert ages(patients().drop("intubated"), missing=[97, 98, 99]) == erased
    assert ages(patients(), missing={"*": [97, 99], "age": [97, 98, 99]}) == erased
    for code in 999, -1:
        coded = patients().with_columns(pl.col("age", "intubated").replace([97, 98, 99], code))
        assert ages(coded, missing=[code]) == erased
    # A gap of its own does not make a column doubtful.
    blank = patients().with_columns(pl.col("age").replace([97, 98, 99], None))
    assert ages(blank, missing=[97, 99]) == erased


@pytest.fixture(scope="module", params=[[], [5]], ids=["no gaps", "a gap of its own"])
def model(request, tmp_path_factory):
    """Of patients aged under 90, with 99 and 999 listed for every column."""
    folder, table = tmp_path_factory.mktemp("listed"), patients().head(ROWS - 12).drop("risk")
    table = table.with_columns(table["age"].scatter(request.param, None), pl.col("intubated").replace(97, 99))
    table.write_csv(folder / "a.csv")
    study = {"data": {"path": folder / "a.csv", "missing": [99, 999]}, "outcome": "died", "groups": ["intubated"]}
    equiprog.run_study(study | {"model": "logistic", "methods": [], "explain": False}, folder / "results")
    equiprog.export(folder / "results", folder / "model")
    return equiprog.load_model(folder / "model")


def test_a_new_patient_does_not_lose_a_true_age_to_a_list_for_every_column(model, tmp_path):
    new = pl.DataFrame({"age": [60.0, 99.0], "intubated": 1})
    new.write_csv(tmp_path / "new.csv")
    model.predict(new.row(0, named=True))
    for data in new, tmp_path / "new.csv", new.row(1, named=True):
        with pytest.raises(InputError, match=r"In 1 of . rows .*'age' has a number that .* may be a true value"):
            model.predict(data)


def test_a_new_patients_code_that_has_one_reading_is_still_missing(model):
    coded = pl.DataFrame({"age": ["999", "NA", "60"], "intubated": [1, 1, 99]})
    blank = pl.DataFrame({"age": [None, None, 60], "intubated": [1, 1, None]})
    assert model.predict(coded)["risk"].to_list() == model.predict(blank)["risk"].to_list()
