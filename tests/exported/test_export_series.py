from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from equiprog import load_model
from equiprog.cli.main import main
from equiprog.errors import InputError
from equiprog.exported.export import export
from equiprog_services import run_study
from tests.helpers.simulated_series import write_hourly_study
from tests.helpers.simulated_sources import write_mimic3, write_physionet2012

QUICK = {
    "targets": [],
    "protocol": {"kind": "holdout", "repeats": 1},
    "explain": False,
    "model": {"hidden": [2], "epochs": 1},
}


def test_an_hourly_crossfit_scores_each_hour_of_a_lone_stay(tmp_path):
    results = run_study(write_hourly_study(tmp_path, methods=["crossfit"], explain=False), tmp_path / "results")
    before = export(results.folder, tmp_path / "model", "crossfit").predict(tmp_path / "stays")
    lone = load_model(tmp_path / "model").predict(tmp_path / "stays/p000003.psv")
    assert lone["hour"].to_list() == list(range(1, lone.height + 1))
    assert_frame_equal(lone.drop("row"), before.filter(patient="p000003").drop("row"), check_exact=True)
    assert before["risk"].n_unique() > 100


def test_new_physionet_stays_need_no_outcomes(tmp_path):
    results = run_study(write_physionet2012(tmp_path, 120, 20) | QUICK | {"methods": []}, tmp_path / "results")
    (tmp_path / "Outcomes-a.txt").unlink()
    model = export(results.folder, tmp_path / "model", "original")
    assert model.predict(tmp_path / "set-a").height == 120
    with pytest.raises(InputError, match="reads time series"):
        model.predict(pl.DataFrame({"age": [50]}))


def test_new_events_are_read_into_the_trained_channels(tmp_path, capsys):
    random, patient = np.random.default_rng(0), np.arange(300)
    mood, pulse = random.choice(["0", "calm", "upset"], 300), random.normal(80, 10, 300).round()
    stays = pl.DataFrame({"patient": patient, "sex": "F", "los": 99})
    stays = stays.with_columns(died=pl.Series(pulse + 15 * (mood == "upset") + random.normal(0, 9, 300) > 90))
    values = {"mood": mood, "pulse": pulse.astype(str), "assay": np.where(patient < 100, "1", "")}
    events = pl.concat(
        pl.DataFrame({"patient": patient, "time": 1, "variable": name, "value": value})
        for name, value in values.items()
    ).filter(pl.col("value") != "")

    def write(name, kept):
        for kind, table in ("events", events), ("stays", stays):
            table.filter(kept).write_csv(tmp_path / f"{name} {kind}.csv")
        return {"path": tmp_path / f"{name} events.csv", "stays": tmp_path / f"{name} stays.csv"}

    source = write("all", True)
    study = {"data": source | {"format": "events", "end": "los"}, "outcome": "died", "groups": ["sex"]}
    results = run_study(study | QUICK | {"methods": ["crossfit"]}, tmp_path / "results")
    together = export(results.folder, tmp_path / "model", "crossfit").predict(source["path"], stays=source["stays"])
    # Alone, a stay has no assay, and its mood has one level, which may look like a number.
    for level in "0", "upset":
        row = int(np.flatnonzero(mood == level)[-1])
        alone, out = write("one", pl.col("patient") == row), tmp_path / "risks.parquet"
        command = ["predict", str(tmp_path / "model"), str(alone["path"]), "--out", str(out)]
        assert (main(command), main([*command, "--with", f"stays={alone['stays']}"])) == (2, 0)
        assert_frame_equal(pl.read_parquet(out).drop("row"), together[row].drop("row"), check_exact=True)
        assert "Stays without 'assay', which this data never measures: 1." in capsys.readouterr().err


@pytest.mark.parametrize("hourly", [False, True])
def test_mimic_stays_get_the_same_risks_whatever_their_labels(tmp_path, hourly):
    study = write_mimic3(tmp_path, 100, hourly, 14) | QUICK | {"methods": [], "protocol": {"repeats": 1}}
    task = Path(study["data"]["path"])
    before = export(run_study(study, tmp_path / "results").folder, tmp_path / "model", "original").predict(task)
    for listed in task.glob("*_listfile.csv"):
        pl.read_csv(listed).with_columns(y_true=0).write_csv(listed)
    assert_frame_equal(load_model(tmp_path / "model").predict(task), before, check_exact=True)
    assert (before["patient"].n_unique(), "hour" in before.columns) == (100, hourly)
