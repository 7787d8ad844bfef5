import json

import numpy as np
import polars as pl
import pytest
import yaml
from pydantic import ValidationError

from equiprog.cli.main import main
from equiprog.config.study import Study
from equiprog.data.partition import Validation
from equiprog.data.settings import Holdout, KFold
from equiprog.evaluation.selection import decide
from tests.helpers.simulated_sources import write_mimic3, write_seer


def study(preset, **keys):
    return Study.model_validate({"preset": preset, "data": "data"} | keys)


@pytest.mark.parametrize(
    ("preset", "network", "protocol"),
    [
        ("bcs", ("mlp", (20, 20), 0.1, 25, 20), Holdout(split=(0.8, 0.1, 0.1), repeats=5)),
        ("lcs", ("mlp", (20, 20), 0.1, 25, 20), Holdout(split=(0.8, 0.1, 0.1), repeats=5)),
        ("ihm", ("lstm", (16, 16), 0.3, 100, 8), Holdout(column="split", repeats=5)),
        ("decomp", ("lstm", (128,), 0, 50, 8), Holdout(column="split", repeats=1)),
    ],
)
def test_a_preset_is_the_papers_task(preset, network, protocol):
    loaded = study(preset)
    assert (
        loaded.model.kind,
        loaded.model.hidden,
        loaded.model.dropout,
        loaded.model.epochs,
        loaded.model.batch,
    ) == network
    assert (loaded.protocol, loaded.outcome.weighted, loaded.outcome.predict == "survival") == (
        protocol,
        False,
        preset == "lcs",
    )
    assert loaded.groups["age"].bands == (30, 40, 50, 60, 70, 80, 90)
    assert Study.model_validate(loaded.model_dump(mode="json", exclude_none=True)) == loaded


def test_other_keys_override_a_preset():
    model = study("decomp", model={"epochs": 2}).model
    assert (model.hidden, model.epochs) == ((128,), 2)
    assert study("bcs", model={"kind": "logistic"}).model.kind == "logistic"
    assert study("ihm", protocol={"repeats": 2}).protocol == Holdout(column="split", repeats=2)
    assert study("ihm", protocol={"split": [0.6, 0.2, 0.2]}).protocol == Holdout(split=(0.6, 0.2, 0.2), repeats=5)
    assert study("ihm", protocol={"folds": 5}).protocol == KFold(folds=5)
    outcome = study("lcs", outcome={"horizon": 24}).outcome
    assert (outcome.time, outcome.horizon, outcome.predict) == ("months", 24, "survival")
    assert study("bcs", outcome="STAT_REC").outcome.time is None
    assert study("bcs", groups=["age", "GRADE"]).groups["age"] == study("bcs").groups["age"]
    assert study("bcs", data={"format": "seerstat", "path": "export.txt"}).data.site == "breast"
    assert study("ihm", data={"format": "physionet2019", "path": "A"}).protocol.split == (0.7, 0.15, 0.15)
    with pytest.raises(ValidationError, match="Did you mean 'decomp'"):
        study("decompensation")


def test_a_preset_keeps_the_papers_thresholds_for_a_rare_event():
    # Risks are 0 and 0.04. The paper's steps can flag all or none; finer ones can flag the second half.
    scores, outcome = np.repeat([0.0, 1.0], 100), np.arange(200) >= 196
    rows = Validation(np.arange(200), outcome, np.ones(200))
    assert decide(rows, scores, study("bcs").decision_rule).threshold == 0
    assert decide(rows, scores, study("bcs", threshold="paper").decision_rule).threshold == pytest.approx(0.02)


@pytest.mark.parametrize("preset", ["bcs", "lcs", "ihm", "decomp"])
def test_a_preset_runs_from_its_files_to_a_report(tmp_path, preset):
    folder, out = tmp_path / "data", tmp_path / "results"
    if preset in ("bcs", "lcs"):
        keys = write_seer(folder, 1500, "breast" if preset == "bcs" else "lung")
    else:
        keys = write_mimic3(folder, 150, hourly=preset == "decomp", mean_hours=30)
    keys |= {"model": {"epochs": 1}, "protocol": {"repeats": 1}, "units": [1, 2], "targets": ["race=Black"]}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys | {"methods": ["dp"], "explain": False}))
    assert main(["run", str(tmp_path / "study.yaml"), "--out", str(out), "--workers", "1"]) == 0
    assert json.loads((out / "run.json").read_bytes())["models_trained"] == 2
    metrics = pl.read_csv(out / "private/metrics.csv", infer_schema_length=None)
    assert {"race", "sex", "age"} <= set(metrics.filter(method="dp")["attribute"])
    assert "labels for race were grouped" in (out / "report.html").read_text()
    assert not [path for path in out.rglob("*") if path.is_file() and tmp_path.name.encode() in path.read_bytes()]
