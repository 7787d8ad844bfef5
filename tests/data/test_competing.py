"""Competing events, from the study file to the report."""

import json

import numpy as np
import polars as pl
import pytest
import yaml
from pydantic import TypeAdapter, ValidationError

from equiprog.cli.main import main
from equiprog.config.study import StoredStudy, Study
from equiprog.config.study_file import load_study
from equiprog.data.cohort.censoring import censoring_weights
from equiprog.data.cohort.follow_up import FollowUp
from equiprog.data.groups import EVERYONE
from equiprog.errors import InputError
from equiprog.pipeline.jobs import PreprocessJob
from tests.helpers.incidence import aalen_johansen

FIVE_YEARS = {"time": "months", "event": "status", "horizon": 60}
COMPETING = FIVE_YEARS | {"competing": [2]}
PLAIN = {"data": "cohort.csv", "groups": ["sex"]}


def follow_up(time, cause):
    time, cause = np.array(time, float), np.array(cause)
    return FollowUp(time, *((cause == code) & (time < 60) for code in (1, 2, 0)))


def simulated(seed, rows=1200):
    """Times are in half years, so events, other deaths and losses tie. Race b is lost and dies sooner."""
    random = np.random.default_rng(seed)
    race = random.choice(["a", "b"], rows)
    means = np.where(race == "a", [[400], [150], [200]], [[70], [150], [80]])
    times = (random.exponential(means) // 6) * 6
    status = np.where(times[1:].min(0) <= times[0], 1 + times[1:].argmin(0), 0)
    return {"race": race, "months": times.min(0), "status": status, "part": ["train", "validation", "test"] * 400}


def test_weights_and_incidence_match_values_worked_by_hand():
    rows = follow_up([10, 20, 30, 30, 30, 40, 70, 80], [2, 0, 1, 2, 0, 1, 0, 1])
    # Month 20 loses 1 of 7. In month 30 both deaths come first, then 1 of 4 is lost: 6/7 × 3/4 = 9/14.
    assert censoring_weights(rows, [])[~rows.censored] == pytest.approx([1, 7 / 6, 7 / 6, 14 / 9, 14 / 9, 14 / 9])
    # 7/8 reach month 30, where 1 of 6 has the event. 7/8 × 4/6 reach month 40, where 1 of 3 has it.
    assert rows.incidence() == pytest.approx(7 / 8 / 6 + 7 / 8 * 4 / 6 / 3)


def test_incidence_is_known_once_everyone_has_died_of_something():
    assert follow_up([10, 20], [1, 2]).incidence() == 0.5
    assert follow_up([10, 20, 20], [1, 2, 0]).incidence() is None


def test_other_deaths_do_not_make_a_group_large_enough_for_a_stratum():
    # b: 10 other deaths, then 9 lost, and 1 followed. Alone it would weigh 10; it takes the cohort's 20/11.
    rows = follow_up(np.repeat([70, 1, 5, 70], [10, 10, 9, 1]), np.repeat([0, 2, 0, 0], [10, 10, 9, 1]))
    assert censoring_weights(rows, [np.repeat([0, 1], [10, 20])])[-1] == pytest.approx(20 / 11)


@pytest.mark.parametrize("predict", ["event", "survival"])
@pytest.mark.parametrize("seed", range(10))
def test_each_groups_weighted_rate_and_incidence_are_those_of_statsmodels(cohort_of, seed, predict):
    table = simulated(seed)
    cohort = cohort_of(table, outcome=COMPETING | {"predict": predict}, groups=["race"], features=["race"])
    assert len(cohort.manifest.attrition) == 3
    for attrition in cohort.manifest.attrition:
        members = cohort.members(attrition.group)
        rows = np.isin(table["race"], ["a", "b"] if attrition.group == EVERYONE else attrition.group.label)
        expected = aalen_johansen(table["months"][rows], table["status"][rows], 60)
        expected = 1 - expected if predict == "survival" else expected
        assert attrition.incidence == pytest.approx(expected)
        assert cohort.weight[members].sum() == pytest.approx(rows.sum())
        if attrition.group != EVERYONE:
            assert np.average(cohort.outcome[members], weights=cohort.weight[members]) == pytest.approx(expected)


def test_each_part_of_a_holdout_has_the_incidence_of_its_rows_alone(cohort_of):
    table = simulated(0)
    cohort = cohort_of(table, outcome=COMPETING, features=["race"], protocol={"kind": "holdout", "column": "part"})
    for part in range(3):
        rows = cohort.row % 3 == part
        expected = aalen_johansen(table["months"][part::3], table["status"][part::3], 60)
        assert np.average(cohort.outcome[rows], weights=cohort.weight[rows]) == pytest.approx(expected)


def test_dropping_censored_rows_keeps_other_deaths_unweighted(cohort_of):
    table = {"months": [20, 20, 20, 70, 70] * 3, "status": [1, 2, 0, 0, 2] * 3}
    cohort = cohort_of(table, outcome=COMPETING | {"censored": "drop"})
    assert (cohort.row[:4].tolist(), cohort.outcome[:4].tolist()) == ([0, 1, 3, 4], [1, 0, 0, 0])
    assert (cohort.weight == 1).all()


def statuses(values):
    """Each value in month 20, and the first in month 70 too."""
    return {"months": ([20] * len(values) + [70]) * 3, "status": [*values, values[0]] * 3}


@pytest.mark.parametrize(
    ("values", "keys", "kept"),
    [
        (["0", "1", "2"], {"competing": [2]}, [1, 2]),
        (["0", "1", "2"], {"positive": [1], "competing": []}, [1]),
        (["0", "1", "2"], {"positive": [1, 2]}, [1, 2]),
        (["0", "1", "no", "0.0", None], {}, [1]),  # one meaning, in three spellings
        (["0", "1", "2"], {"competing": [2, 3]}, [1, 2]),  # a code that this extract lacks
        (["alive", "cancer", "Heart", "moved"], {"positive": "cancer", "competing": "heart"}, [1, 2]),
    ],
)
def test_a_status_is_read_once_every_value_is_accounted_for(cohort_of, values, keys, kept):
    cohort = cohort_of(statuses(values), outcome=FIVE_YEARS | keys)
    assert cohort.row[cohort.row < len(values)].tolist() == kept


@pytest.mark.parametrize(
    ("values", "keys", "message"),
    [
        ("012", {"positive": [1]}, r"not the event \('0', '2'\).*`outcome.competing`"),
        ("0123", {"positive": [1, 2]}, r"not the event \('0', '3'\).*`outcome.competing`"),
        ("012", {}, r"\('0', '1', '2'\).*`outcome.positive`.*`outcome.competing`"),
        ("abcdefghijklmnop", {"positive": "b"}, r"has 15 values that are not the event\. "),
        ("012", {"positive": [1, 2], "competing": [2]}, "'2' in column 'status' is the event"),
        ("01", {"competing": ["yes"]}, "'1' in column 'status' is the event"),
        ("0123", {"positive": [1], "competing": [2, 33]}, "No row has the value '33'"),
        (["heart", "cancer"], {"positive": "cancer", "competing": "haert"}, "Did you mean 'heart'"),
    ],
)
def test_a_status_that_is_not_accounted_for_is_refused(cohort_of, values, keys, message):
    with pytest.raises(InputError, match=message):
        cohort_of(statuses(values), outcome=FIVE_YEARS | keys)


def test_nothing_competes_without_follow_up_time():
    with pytest.raises(ValidationError, match="`competing` needs follow-up time"):
        Study.model_validate(PLAIN | {"outcome": {"column": "status", "competing": [2]}})


def test_unsaid_and_none_stay_apart_wherever_a_study_is_written(tmp_path):
    keys = set()
    for competing in None, (), ("2",):
        study = Study.model_validate(PLAIN | {"outcome": FIVE_YEARS | {"competing": competing}})
        assert TypeAdapter(StoredStudy).validate_json(study.model_dump_json()).outcome.competing == competing
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study.model_dump(mode="json")))
        assert load_study(tmp_path / "study.yaml").outcome.competing == competing
        keys.add(PreprocessJob.of(b"", study).key)
    assert len(keys) == 3


@pytest.mark.parametrize(
    "keys", [PLAIN | {"outcome": FIVE_YEARS}, {"data": {"format": "seerstat", "path": "export.csv"}}]
)
def test_nothing_competes_in_a_study_that_was_stored_without_the_key(keys):
    stored = Study.model_validate(keys).model_dump(mode="json")
    del stored["outcome"]["competing"]
    assert TypeAdapter(StoredStudy).validate_python(stored).outcome.competing == ()


def test_from_the_draft_to_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # Nobody is lost: of 400, 80 die of the cancer and 160 of something else.
    status = np.resize([1, 2, 2, 0, 0], 400)
    columns = {"sex": ["F", "M"] * 200, "status": status, "months": np.where(status, np.arange(400) % 59, 70)}
    pl.DataFrame(columns).write_csv("cohort.csv")
    assert main(["init", "cohort.csv"]) == 0
    path = tmp_path / "study.yaml"
    assert "TODO: of 0, 1, 2, list the values that are a competing event" in path.read_text()
    study = yaml.safe_load(path.read_text()) | {"model": "logistic", "methods": [], "targets": [], "explain": False}

    def write(**outcome):
        study["outcome"] |= outcome
        path.write_text(yaml.safe_dump(study | {"protocol": {"folds": 3}}))

    run = ["run", "study.yaml", "--out", "results", "--workers", "1"]
    write(positive=[1], horizon=60)
    assert main(["check", "study.yaml"]) == main(run) == 2
    assert capsys.readouterr().err.count("`outcome.competing`") == 2
    for competing, estimator in (["2"], "Aalen-Johansen"), ([], "Kaplan-Meier"):
        write(competing=competing)
        assert main(run) == 0
        report = (tmp_path / "results/report.html").read_text()
        assert f'<th scope="col">{estimator}</th>' in report
        assert ("<td>20.0%</td>" in report) == ("is a competing event" in report) == bool(competing)
        assert json.loads((tmp_path / "results/run.json").read_text())["study"]["outcome"]["competing"] == competing


def test_check_doubts_competing_events_that_no_row_has(tmp_path, write_study, capsys):
    table = pl.DataFrame({"group": ["a", "b"] * 30, "sex": "F", "status": [0, 0, 1] * 20, "months": [70, 70, 20] * 20})
    assert main(["check", str(write_study(tmp_path, table, outcome=COMPETING, targets=[]))]) == 0
    assert "No row has a competing event" in capsys.readouterr().out
