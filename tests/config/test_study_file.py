from pathlib import Path

import pytest

from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from equiprog.errors import InputError

REQUIRED = {"data": "cohort.csv", "outcome": "died", "groups": "[sex]"}


@pytest.fixture
def load(tmp_path):
    def load(**keys):
        lines = [f"{key}: {value}\n" for key, value in (REQUIRED | keys).items()]
        (tmp_path / "sepsis.yaml").write_text("".join(lines), encoding="utf-8")
        return load_study(tmp_path / "sepsis.yaml")

    return load


def test_three_keys_give_the_papers_settings(load):
    study = load()
    assert (study.name, study.seed, study.min_cell, study.targets) == ("sepsis", 0, 11, None)
    assert study.units == (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20)
    assert (study.protocol.kind, study.protocol.folds) == ("rotation", 10)
    model = study.model
    assert (model.hidden, model.dropout, model.epochs, model.batch) == ((20, 20), 0.1, 25, 20)
    holdout = load(protocol="holdout").protocol
    assert (holdout.split, holdout.repeats) == ((0.8, 0.1, 0.1), 5)


def test_paths_are_relative_to_the_file(load, tmp_path):
    assert load().data.path == tmp_path / "cohort.csv"
    assert load(data="~old.csv").data.path == tmp_path / "~old.csv"
    assert load(data="~/cohort.csv").data.path == Path.home() / "cohort.csv"


def test_labels_stay_as_typed(load):
    study = load(outcome="{column: on, positive: [NO, 010, 1.10, 12:30, None]}")
    assert (study.outcome.column, study.outcome.positive) == ("on", ("NO", "010", "1.10", "12:30", "None"))


def test_a_no_break_space_may_follow_a_key(load):
    assert load(protocol="{folds:\xa04}").protocol.folds == 4


def test_short_forms_mean_the_long_ones(load):
    short = load(exclude="id", units="[4, 2, 4]", threshold="paper", patient="", targets="null")
    long = load(
        data="{path: cohort.csv}",
        outcome="{column: died}",
        groups="{sex: {column: sex}}",
        exclude="[id]",
        units="[2, 4]",
    )
    assert short == long


def test_a_study_survives_being_sent_as_json(load):
    study = load(threshold="{recall: 0.8}", protocol="{kind: holdout, column: part}", drop_rows="{site: [3]}")
    assert Study.model_validate_json(study.model_dump_json()) == study


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"exlude": "[id]"}, "Unknown key 'exlude'. Did you mean 'exclude'?"),
        ({"Seed": "1"}, "Did you mean 'seed'?"),
        ({"model": "{epocs: 3}"}, "`model`: Unknown key 'epocs'. Did you mean 'epochs'?"),
        ({"groups": "{age: {column: age, band: [50]}}"}, "`groups.age`: Unknown key 'band'. Did you mean 'bands'?"),
        ({"methods": "[dpp]"}, "Unknown method 'dpp'. Did you mean 'dp'?"),
        ({"protocol": "holdot"}, "`protocol`: Unknown kind 'holdot'. Choose from 'rotation', 'holdout', 'sites'."),
        ({"protocol": "{folds: 2}"}, "`protocol.folds`: Input should be greater than or equal to 3."),
        ({"protocol": "{kind: holdout, split: [0.8, 0.2]}"}, "`protocol.split`: The list is too short."),
        ({"protocol": "{kind: holdout, split: [0.8, 0.2, 0.2]}"}, "must add up to 1"),
        ({"outcome": ""}, "`outcome` needs a value"),
        ({"data": "{member: a.csv}"}, "`data.path` needs a value"),
        ({"outcome": "{time: months, event: status}"}, "all of `time`, `event` and `horizon`"),
        ({"outcome": "{time: months, event: status, horizon: null}"}, "`horizon` has no value"),
        ({"groups": "[]"}, "`groups`: Give at least 1."),
        ({"groups": "{all: sex}"}, "Rename 'all'"),
        ({"groups": "{age: {column: age, bands: [60, 40]}}"}, "rising order"),
        ({"targets": "{race: black}"}, "`targets`: Write a list"),
        ({"drop_rows": "[site]"}, "`drop_rows`: Write names with their values, as in {name: value}."),
        ({"threshold": "{risk: 0.2, recall: 0.8}"}, "Write `paper`, or one of"),
        ({"seed": "1\nseed: 2"}, "line 5: 'seed' is given twice"),
        ({"exclude": "[id"}, "line 5"),
    ],
)
def test_a_mistake_is_named(load, keys, message):
    with pytest.raises(InputError, match=r"sepsis\.yaml") as refusal:
        load(**keys)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "not a study"), (b"age,died\n61,0\n", "not a study"), (b"name: \xe9", "not UTF-8")]
)
def test_another_kind_of_file_is_refused(tmp_path, content, cause):
    (tmp_path / "study.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_study(tmp_path / "study.yaml")
