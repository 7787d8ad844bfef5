"""A finished results folder is small, and gives the results that its store held before it was packed."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from equiprog import run_study
from equiprog.cli.main import main
from equiprog.demo import simulate_cohort
from equiprog.pipeline import local, pool
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore
from equiprog.store.packing import ParquetRows
from tests.helpers.damage import DAMAGES, cut_short

STUDY = {"outcome": "died", "groups": ["sex"], "targets": ["sex=female"], "model": "logistic", "explain": False}
STUDY |= {"methods": ["smote", "group-threshold"], "protocol": {"folds": 3}, "search": False}
ARRAYS = {
    "row": np.arange(-5, 70_000),
    "codes": np.arange(12, dtype=np.uint16).reshape(3, 4),
    "none": np.zeros((0, 3), np.int32),
    "score": np.array([0.25, 0.5]),
    "flagged": np.array([True, False]),
    "notes.txt": np.frombuffer(b"text", np.uint8),
}
ROWS = ParquetRows(file="rows.parquet", columns=("score", "flagged"), where={"method": "dp", "target": None})


@pytest.fixture
def store(tmp_path):
    folder = tmp_path / "results"
    store = DirectoryStore(folder / "private/store")
    artifacts.save(store, "key", artifacts.Manifest(), ARRAYS)
    (folder / "notes.txt").write_bytes(b"text")
    rows = [("dp", "a", 0.1, True), ("dp", None, 0.25, True), ("dp", None, 0.5, False), ("smote", None, 0.9, True)]
    pl.DataFrame(rows, ["method", "target", "score", "flagged"], orient="row").write_parquet(folder / "rows.parquet")
    return store


def test_a_packed_result_is_small_and_reads_the_same(store):
    before = store.get("key")
    store.pack("key", files=True, rows=ROWS)
    assert store.get("key") == before
    assert store.size("key") < len(before) / 100


@pytest.mark.parametrize("name", ["notes.txt", "rows.parquet", "private/store/key"])
@pytest.mark.parametrize("damage", [cut_short, None])
def test_it_is_damaged_if_a_file_that_it_refers_to_is(store, tmp_path, name, damage):
    store.pack("key", files=True, rows=ROWS)
    path = tmp_path / "results" / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert artifacts.damaged(store, ["key"]) == ["key"]


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_to_a_packed_result_is_found(store, tmp_path, damage):
    store.pack("key")
    path = tmp_path / "results/private/store/key"
    path.write_bytes(damage(path.read_bytes()))
    assert artifacts.damaged(store, ["key"]) == ["key"]


def test_nothing_is_left_to_a_file_that_differs(store, tmp_path):
    before, folder = store.get("key"), tmp_path / "results"
    (folder / "notes.txt").write_bytes(b"next")
    pl.read_parquet(folder / "rows.parquet").with_columns(score=0.25).write_parquet(folder / "rows.parquet")
    store.pack("key", files=True, rows=ROWS)
    assert store.get("key") == before


def test_a_packed_result_reads_no_file_outside_its_folder(store, tmp_path):
    store.pack("key", files=True)
    (tmp_path / "results/notes.txt").rename(tmp_path / "elsewhere.txt")
    (tmp_path / "results/notes.txt").symlink_to(tmp_path / "elsewhere.txt")
    assert artifacts.damaged(store, ["key"]) == ["key"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A results folder, and what its store held before it was packed."""
    out, unpacked, compact = tmp_path_factory.mktemp("finished") / "results", {}, local.compact

    def watched(store, job):
        unpacked.update({key: store.get(key) for key in store.keys("data")})
        compact(store, job)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "compact", watched)
        run_study(STUDY, out, simulate_cohort(6000))
    return out, unpacked


@pytest.fixture
def jobs(monkeypatch):
    """The kinds of those that run."""
    kinds, handle = [], pool.handle
    monkeypatch.setattr(pool, "handle", lambda job, workspace: (kinds.append(job.kind), handle(job, workspace)))
    return kinds


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_store_keeps_all_but_the_neighbours_in_a_fraction_of_the_room(finished):
    out, unpacked = finished
    store = DirectoryStore(out / "private/store")
    kept = {key: content for key, content in unpacked.items() if "/neighbours/" not in key}
    assert len(kept) < len(unpacked)
    assert {key: store.get(key) for key in store.keys("data")} == kept
    assert size(out / "private/store") < sum(map(len, kept.values())) / 3


def test_a_finished_study_runs_no_job_again(finished, tmp_path, jobs):
    run_study(STUDY, shutil.copytree(finished[0], tmp_path / "copy"), simulate_cohort(6000))
    assert jobs == []


def test_results_outlast_a_change_in_the_other_methods(finished, tmp_path, jobs):
    out = shutil.copytree(finished[0], tmp_path / "copy")
    run_study(STUDY | {"methods": ["group-threshold"]}, out, simulate_cohort(6000))
    assert jobs == ["report"]
    store = DirectoryStore(out / "private/store")
    assert artifacts.damaged(store, store.keys("data")) == []


def test_lost_predictions_are_named_by_export_and_made_again_by_run(finished, tmp_path, capsys):
    out = shutil.copytree(finished[0], tmp_path / "copy")
    (out / "private/predictions.parquet").unlink()
    assert main(["export", str(out), "--method", "original", "--out", str(tmp_path / "model")]) != 0
    assert "Run or submit the study again" in capsys.readouterr().err
    run_study(STUDY, out, simulate_cohort(6000))
    assert json.loads((out / "run.json").read_text())["models_trained"] == 0
    assert len({(folder / "private/predictions.parquet").read_bytes() for folder in (out, finished[0])}) == 1


def test_a_large_audits_folder_is_at_most_twice_its_predictions(tmp_path):
    random = np.random.default_rng(0)
    risk = random.beta(1, 5, 400_000)
    table = {"risk": risk, "died": random.random(len(risk)) < risk, "sex": random.choice(["F", "M"], len(risk))}
    pl.DataFrame(table).write_parquet(tmp_path / "scores.parquet")
    options = ["--outcome", "died", "--score", "risk", "--group", "sex", "--threshold", "0.2"]
    assert main(["audit", str(tmp_path / "scores.parquet"), *options, "--out", str(tmp_path / "out")]) == 0
    assert size(tmp_path / "out") <= 2 * (tmp_path / "out/private/predictions.parquet").stat().st_size
