"""New rows keep the labels that a model has learnt, whatever the readers would make of them alone."""

import numpy as np
import polars as pl
import pytest

from equiprog import export, run_study
from equiprog.data.settings import CohortSettings, Grouping
from equiprog.exported.new_rows import UNSEEN, Layout, NewRows, read_frame, read_new

SETTINGS = CohortSettings.model_validate(
    {"data": {"path": "a.csv", "missing": ["refused", 99]}, "outcome": "died", "groups": {"stage": "stage"}}
)


@pytest.fixture(params=["file", "frame"])
def read(request, tmp_path):
    def read_cells(cells, layout):
        table = pl.DataFrame({"stage": cells, "age": 50})
        table.write_csv(path := tmp_path / "new.csv")
        if request.param == "file":
            return NewRows.read(read_new(path, {}, SETTINGS, layout), layout)
        return NewRows.read(read_frame(table, SETTINGS, layout), layout)

    return read_cells


def grouped(labels, **rename):
    return Layout(numbers=[], levels={}, attributes={"stage": (Grouping(column="stage", rename=rename), labels)})


@pytest.mark.parametrize("mark", ["UNK", "[Not Available]", "\\N", "--"])
def test_a_mark_that_is_a_level_stays_one_and_other_marks_stay_missing(read, mark):
    layout = Layout(numbers=["age"], levels={"stage": ["I", mark, "(missing)"]}, attributes={})
    cells = ["I", mark, mark.lower(), None, "NA", "n/a", "#REF!", "Refused", "99.0"]
    assert read(cells, layout).codes[:, 0].tolist() == [0, 1, 1, 2, 2, 2, 2, 2, 2]


def test_a_mark_keeps_its_group_also_where_it_is_renamed(read):
    assert read(["I", "UNK", "NA"], grouped(["I", "UNK", "(missing)"])).groups.codes.tolist() == [[0, 1, 2]]
    renamed = grouped(["I", "other", "(missing)"], UNK="other")
    assert read(["I", "UNK", "NA"], renamed).groups.codes.tolist() == [[0, 1, 2]]


def test_a_mark_that_only_names_the_group_of_the_missing_is_still_missing(read):
    layout = grouped(["I", "UNK"], **{"(missing)": "UNK"}).model_copy(update={"levels": {"stage": ["I", "(missing)"]}})
    new = read(["I", "UNK", None], layout)
    assert new.codes[:, 0].tolist() == new.groups.codes[0].tolist() == [0, 1, 1]


def test_answers_in_another_order_join_a_group_unless_they_have_their_own(read):
    cells = ["A;B", "B;A", "A;C"]
    assert read(cells, grouped(["A;B"])).groups.codes.tolist() == [[0, 0, UNSEEN]]
    assert read(cells, grouped(["A;B", "B;A"])).groups.codes.tolist() == [[0, 1, UNSEEN]]


def test_two_dashes_get_the_same_risk_alone_as_beside_two_plus_signs(tmp_path):
    random = np.random.default_rng(0)
    dipstick = random.choice(["--", "++", "NA"], 600)
    died = random.random(600) < np.where(dipstick == "--", 0.1, 0.5)
    table = pl.DataFrame({"dipstick": dipstick, "sex": random.choice(["F", "M"], 600), "died": died})
    study = {"outcome": "died", "groups": ["sex"], "model": "logistic", "methods": [], "protocol": {"folds": 3}}
    run_study(study | {"explain": False}, tmp_path / "results", data=table)
    model = export(tmp_path / "results", tmp_path / "model")
    new = pl.DataFrame({"dipstick": ["--", "++", "NA"], "sex": "F"})
    negative, _, missing = model.predict(new)["risk"]
    assert negative < missing / 2
    assert model.predict(new.head(1))["risk"].item() == pytest.approx(negative)
    assert model.predict(new.row(0, named=True))["risk"] == pytest.approx(negative)
