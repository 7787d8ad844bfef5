"""Whatever is damaged in a results folder or a model, the outcome is the undisturbed result or a named cause."""

import json
import shutil

import numpy as np
import pytest

from equiprog import load_model
from equiprog.cli.main import main
from equiprog.demo import simulate_cohort
from equiprog.pipeline import pool
from equiprog.store import artifacts, records
from equiprog.store.directory import DirectoryStore
from equiprog.store.memory import MemoryStore
from tests.helpers.damage import DAMAGES, one_of_each_kind, zeroed

KINDS = "cohort", "models", "evaluations", "searches", "explanations", "reports"
EXPORT = ["export", "results", "--method", "original", "--out", "exported"]
RUN = ["run", "study.yaml", "--out", "results", "--workers", "1"]
each_damage = pytest.mark.parametrize("damage", DAMAGES)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, write_study):
    folder = tmp_path_factory.mktemp("undisturbed")
    write_study(folder, simulate_cohort(300), methods=["smote"], model="logistic", explain=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(RUN) == main([*EXPORT[:-1], "model"]) == 0
    return folder


@pytest.fixture
def copy(undisturbed, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(undisturbed, tmp_path / "copy"))
    return tmp_path / "copy"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "run.json")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def stored(folder):
    root = folder / "results/private/store"
    return {kind: root / key for kind, key in one_of_each_kind(DirectoryStore(root).keys("data")).items()}


def spoil(path, damage):
    path.write_bytes(damage(path.read_bytes()))


def test_the_kinds_are_all_that_is_stored(undisturbed):
    assert set(stored(undisturbed)) == set(KINDS)


@each_damage
@pytest.mark.parametrize("kind", [*KINDS, "run.json", "private/job.json"])
def test_a_run_rebuilds_what_is_damaged_and_nothing_else(undisturbed, copy, kind, damage):
    spoil(stored(copy).get(kind, copy / "results" / kind), damage)
    assert main(RUN) == 0
    assert contents(copy) == contents(undisturbed)
    assert json.loads((copy / "results/run.json").read_text())["models_trained"] == (kind == "models")


def test_one_run_rebuilds_everything(undisturbed, copy):
    for path in filter(lambda path: path.is_file(), (copy / "results/private/store").rglob("*")):
        spoil(path, zeroed)
    assert main(RUN) == 0
    assert contents(copy) == contents(undisturbed)


@pytest.mark.parametrize("times", [1, 99])
def test_damage_during_a_run_is_rebuilt_unless_it_keeps_coming(undisturbed, copy, monkeypatch, capsys, times):
    handle, left = pool.handle, iter(range(times))

    def on_a_bad_disk(job, workspace):
        handle(job, workspace)
        if job.kind == "report" and next(left, None) is not None:
            spoil(stored(copy)["reports"], zeroed)

    stored(copy)["reports"].unlink()
    monkeypatch.setattr(pool, "handle", on_a_bad_disk)
    if times == 1:
        assert (main(RUN), contents(copy)) == (0, contents(undisturbed))
    else:
        assert (main(RUN), "is damaged" in capsys.readouterr().err) == (1, True)


@each_damage
@pytest.mark.parametrize("kind", ["cohort", "evaluations", "private/job.json"])
def test_export_names_what_is_damaged(copy, capsys, kind, damage):
    path = stored(copy).get(kind, copy / "results" / kind)
    spoil(path, damage)
    assert main(EXPORT) != 0
    assert f"{path.name} is damaged" in capsys.readouterr().err
    assert not (copy / "exported").exists()


def test_export_trains_a_damaged_model_again(copy):
    for path in stored(copy)["models"].parent.iterdir():
        spoil(path, zeroed)
    assert main(EXPORT) == 0
    assert contents(copy / "exported") == contents(copy / "model")


@each_damage
@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_damaged_model_is_named(copy, capsys, name, damage):
    spoil(copy / "model" / name, damage)
    assert main(["predict", "model", "cohort.csv", "--out", "risks.csv"]) == 2
    assert f"{name} is damaged" in capsys.readouterr().err


def test_a_model_whose_line_endings_changed_is_whole(copy):
    spoil(copy / "model/model.json", lambda content: content.replace(b"\n", b"\r\n"))
    assert load_model("model").predict("cohort.csv").height == 300


def flipped(content):
    for position in range(len(content)):
        for bit in range(8):
            yield content[:position] + bytes([content[position] ^ 1 << bit]) + content[position + 1 :]


def test_no_flipped_bit_changes_a_result_or_passes_for_a_later_version():
    store, arrays = MemoryStore(), {"a": np.arange(4.0).reshape(2, 2), "b": np.array([True]), "none": np.zeros((0, 3))}
    artifacts.save(store, "whole", artifacts.Manifest(), arrays)
    for key, content in enumerate(flipped(store.get("whole"))):
        store.put(key, content)
        if not artifacts.damaged(store, [key]):
            np.testing.assert_equal(artifacts.load(store, key, artifacts.Manifest)[1], arrays)


def test_no_flipped_bit_changes_a_record_or_passes_for_a_later_version():
    fields = {"format_version": 1, "threshold": 0.25, "label": "Métis"}
    for content in flipped(records.dump(fields)):
        try:
            found, _ = records.verified(content, "It")
        except records.DamagedRecord:
            continue
        assert found.items() > fields.items()  # only the checksum's name was hit
