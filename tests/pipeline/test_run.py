"""Whole studies, judged only by the command and the results folder."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

from equiprog import demo
from equiprog.cli.main import main

ROW = pl.int_range(pl.len())
TABLE = demo.simulate_cohort(1500)
# Long enough in training to be stopped half way.
SLOW = {"units": list(range(1, 9)), "model": {"epochs": 20, "hidden": [8], "batch": 4}, "explain": True}
# A process started in the background inherits a deaf ear for Ctrl-C.
COMMAND = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from equiprog.cli.main import main; sys.exit(main())"
)


def run(study, out):
    assert main(["run", str(study), "--out", str(out), "--workers", "1"]) == 0
    return json.loads((out / "run.json").read_text())


def start(study, out):
    arguments = [sys.executable, "-c", COMMAND, "run", study, "--out", out, "--workers", "2"]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)


def results(out):
    """Every file for the user, less what `run.json` says about how the work was done."""
    paths = [path for folder in ("", "private", "figures") for path in (out / folder).glob("[!.]*") if path.is_file()]
    files = {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}
    record = json.loads(files["run.json"]) | dict.fromkeys(["seconds", "workers", "models_trained", "crc32"])
    return files | {"run.json": record}


def differing(first, second):
    first, second = results(first), results(second)
    return {name for name in first | second if first.get(name) != second.get(name)}


def metric(out, name, group, target=None):
    tested = pl.col("target").eq_missing(target) & (pl.col("method") == ("dp" if target else "original"))
    metrics = pl.read_csv(out / "private/metrics.csv", infer_schema_length=None)
    return metrics.filter(tested, group=group, metric=name)["value"].item()


@pytest.fixture(scope="module")
def slow(tmp_path_factory, write_study):
    """A study, and its results from one undisturbed worker."""
    folder = tmp_path_factory.mktemp("slow")
    study = write_study(folder, TABLE, **SLOW)
    run(study, folder / "results")
    return study, folder / "results"


def test_two_workers_give_the_files_of_one(slow, tmp_path):
    study, reference = slow
    process = start(study, tmp_path)
    assert b"report.html" in process.communicate(timeout=300)[0]
    assert process.returncode == 0
    assert {"report.html", "metrics.csv", "selection.csv", "private/predictions.parquet"} < set(results(tmp_path))
    assert not differing(reference, tmp_path)


@pytest.mark.parametrize(
    ("send", "stop", "status"),
    [(os.kill, signal.SIGKILL, -signal.SIGKILL), (os.killpg, signal.SIGINT, 130)],
    ids=["kill", "ctrl-c"],
)
def test_a_stopped_run_resumes_and_gives_the_same_files(slow, tmp_path, send, stop, status):
    study, reference = slow
    process = start(study, tmp_path)
    while process.poll() is None and not any(tmp_path.glob("private/store/data/*/cohorts/*/models/*")):
        time.sleep(0.005)
    send(process.pid, stop)
    # The workers hold these pipes too, so this returns only once they have all left.
    _, messages = process.communicate(timeout=60)
    assert process.returncode == status
    assert b"Traceback" not in messages
    assert not (tmp_path / "run.json").exists()
    record = run(study, tmp_path)
    assert 0 < record["models_trained"] < record["models"]
    assert not differing(reference, tmp_path)


@pytest.fixture(scope="module")
def first_results(tmp_path_factory, write_study):
    folder = tmp_path_factory.mktemp("first")
    run(write_study(folder, TABLE), folder / "results")
    return folder / "results"


@pytest.fixture
def used(first_results, tmp_path):
    """A results folder that already holds the usual small study."""
    return shutil.copytree(first_results, tmp_path / "used")


def test_the_same_study_from_another_folder_trains_nothing(first_results, used, tmp_path, write_study):
    (used / "notes.txt").write_text("mine")
    assert run(write_study(tmp_path, TABLE), used)["models_trained"] == 0
    assert differing(first_results, used) == {"notes.txt"}


def test_a_terminal_that_lacks_a_letter_still_gets_the_summary(used, tmp_path, write_study, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    run(write_study(tmp_path, TABLE, name="Métis"), used)
    assert rb"M\xe9tis" in sys.stdout.buffer.getvalue()


def test_one_more_target_trains_only_its_own_models(first_results, used, tmp_path, write_study):
    record = run(write_study(tmp_path, TABLE, targets=["sex=male", "group=different"]), used)
    assert record["models_trained"] == 3  # three folds, and one unit count beyond the original
    before, after = (
        pl.read_parquet(out / "private/predictions.parquet").filter(
            (pl.col("method") == "original") | (pl.col("target") == "group=different")
        )
        for out in (first_results, used)
    )
    assert before.height == 2 * TABLE.height
    assert before.equals(after)


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"marker_1": -pl.col("marker_1")}, {}),
        ({}, {"exclude": ["marker_2"]}),
        ({}, {"threshold": {"recall": 0.9}}),
        ({}, {"model": {"epochs": 3, "hidden": [4], "learning_rate": 0.02}, "targets": []}),
    ],
    ids=["data", "features", "threshold", "model"],
)
def test_after_a_change_a_used_folder_equals_a_new_one(first_results, used, tmp_path, write_study, columns, settings):
    study = write_study(tmp_path, TABLE.with_columns(**columns), **settings)
    assert run(study, used)["models_trained"] == run(study, tmp_path / "new")["models_trained"]
    assert not differing(used, tmp_path / "new")
    assert "metrics.csv" in differing(used, first_results)


def test_a_refused_study_leaves_the_last_results_whole(first_results, used, tmp_path, write_study):
    study = write_study(tmp_path, TABLE[1:], targets=["group=nobody"])
    assert main(["run", str(study), "--out", str(used)]) == 2
    assert not differing(first_results, used)


def test_a_holdouts_test_outcomes_change_no_choice_and_no_prediction(tmp_path, write_study):
    table = demo.simulate_cohort(8000).with_columns(part=np.resize(["train", "train", "validation", "test"], 8000))
    flipped = table.with_columns(died=pl.when(part="test").then(1 - pl.col("died")).otherwise("died"))
    settings = {"targets": None, "methods": "all", "protocol": {"kind": "holdout", "column": "part", "repeats": 1}}
    outs = tmp_path / "true", tmp_path / "flipped"
    for patients, out in zip((table, flipped), outs, strict=True):
        assert len(run(write_study(tmp_path, patients, **settings), out)["study"]["targets"]) == 2
    changed = differing(*outs)
    assert "metrics.csv" in changed
    assert not changed & {"private/selection.csv", "private/candidates.csv"}
    true, other = (pl.read_parquet(out / "private/predictions.parquet") for out in outs)
    assert (true["outcome"] != other["outcome"]).all()
    assert true.drop("outcome").equals(other.drop("outcome"))


@pytest.fixture(scope="module")
def sensitive(tmp_path_factory, write_study):
    """A study with ids, a group of seven, 123 rows that it drops and 57 with no outcome."""
    folder = tmp_path_factory.mktemp("sensitive")
    table = TABLE.with_columns(
        record=pl.format("SECRET-{}", ROW // 2),
        surname=pl.format("SECRET-NAME-{}", ROW),
        group=pl.when(ROW < 7).then(pl.lit("tiny")).otherwise("group"),
        site=pl.when(ROW.is_between(100, 222)).then(pl.lit("closed")).otherwise(pl.lit("open")),
        died=pl.when(ROW < 7).then(ROW % 2).when(~ROW.is_between(300, 356)).then("died"),
    )
    settings = {
        "patient": "record",
        "explain": True,
        "exclude": ["surname"],
        "drop_rows": {"site": ["closed"], "record": [f"SECRET-{number}" for number in range(700, 712)]},
        "targets": ["group=tiny", "group=different & sex=male"],
    }
    run(write_study(folder, table, **settings), folder / "results")
    return folder / "results"


def test_the_report_counts_every_row_that_is_left_out(sensitive):
    counts = r": (?:About )?([\d,]+)(?: patients| records|;)"
    shared, exact = (
        [int(count.replace(",", "")) for count in re.findall(counts, described)[:5]]
        for page in (sensitive / "report.html", sensitive / "private/report.html")
        for described in re.findall(r'aria-label="(In the data[^"]*)"', page.read_text())
    )
    assert exact == [1500, 123, 24, 57, 1296]
    assert shared[1:] == pytest.approx(exact[1:], abs=8)
    assert (shared[0], {count % 5 for count in shared}) == (sum(shared[1:]), {0})
    tested = pl.read_parquet(sensitive / "private/predictions.parquet").filter(method="original")
    assert sorted(tested["row"]) == [*range(100), *range(223, 300), *range(357, 1400), *range(1424, 1500)]


def test_ids_stay_in_the_private_folder_and_excluded_columns_nowhere(sensitive):
    assert {path.name for path in sensitive.iterdir() if path.is_dir()} == {"figures", "private"}
    shared = [*sensitive.iterdir(), *sensitive.glob("figures/*")]
    assert not [path for path in shared if path.is_file() and b"SECRET" in path.read_bytes()]
    assert not [path for path in sensitive.rglob("*") if path.is_file() and b"SECRET-NAME" in path.read_bytes()]
    assert pl.read_parquet(sensitive / "private/predictions.parquet")["patient"].str.starts_with("SECRET").all()


def test_small_cells_stay_in_the_private_folder_and_cannot_be_found_by_subtraction(sensitive):
    shared, private = (
        pl.read_csv(sensitive / name, infer_schema_length=None) for name in ("metrics.csv", "private/metrics.csv")
    )
    assert private.filter(group="tiny").select("n", "events").unique().rows() == [(7, 3)]
    tiny = shared.filter(group="tiny").select("value", "low", "high", "n", "events")
    assert tiny.unique().rows() == [(None,) * 5]
    counts = shared.select("attribute", "group", "events", others=pl.col("n") - pl.col("events")).unique().drop_nulls()
    assert min(counts["events"].min(), counts["others"].min()) >= 11
    for column in "events", "others":
        rest = counts.filter(group="all")[column].item() - counts.filter(attribute="group")[column].sum()
        assert rest >= 11


def test_the_demo_shows_dp_helping_the_different_group_alone(tmp_path, monkeypatch, capsys):
    shorter = "methods: [dp]\nunits: [1, 10]\nprotocol: {folds: 5}\nmodel: {epochs: 12}\nexplain: false\n"
    monkeypatch.setattr(demo, "STUDY", demo.STUDY + shorter)
    assert main(["demo", "--train", "--out", str(tmp_path), "--workers", "1"]) == 0
    assert "Simulated" in capsys.readouterr().out
    assert "none is real" in (tmp_path / "report.html").read_text()
    original = {group: metric(tmp_path, "roc", group) for group in ("different", "alike")}
    assert original["different"] < original["alike"] - 0.1
    assert metric(tmp_path, "roc", "different", "group=different") > original["different"] + 0.1
    assert metric(tmp_path, "roc", "alike", "group=alike") < original["alike"] + 0.02
