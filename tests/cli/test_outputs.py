"""What the commands write loses nothing of the user's, and leaves no patient data where it should not be."""

import errno
import gzip
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

from equiprog import run_study
from equiprog.cli.main import main
from equiprog.demo import simulate_cohort
from equiprog.store.directory import DirectoryStore

TABLE = simulate_cohort(400).with_columns(name=pl.format("SECRET-{}", pl.int_range(pl.len())))
SETTINGS = {"model": "logistic", "exclude": ["name"]}
RUN = ["run", "study.yaml", "--out", "results", "--workers", "1"]
EXPORT = ["export", "results", "--method", "original", "--out", "model"]
PREDICT = ["predict", "model", "cohort.csv", "--out"]


@pytest.fixture(scope="module")
def first(tmp_path_factory, write_study):
    folder = write_study(tmp_path_factory.mktemp("first"), TABLE, **SETTINGS).parent
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(RUN) == main(EXPORT) == 0
    return folder


@pytest.fixture
def here(first, tmp_path, monkeypatch):
    """The working folder, with a table, its study, their results and a model."""
    monkeypatch.chdir(shutil.copytree(first, tmp_path / "here"))
    return tmp_path / "here"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def full_disk(size):
    """No file can grow beyond this size."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_private_folder_that_was_there_is_closed_to_others(here):
    (here / "results/private").chmod(0o755)
    assert main(RUN) == 0
    assert (here / "results/private").stat().st_mode & 0o777 == 0o700


def test_a_failed_write_leaves_nothing_in_the_store(tmp_path):
    with full_disk(100), pytest.raises(OSError, match="too large"):
        DirectoryStore(tmp_path).put("a/b", bytes(1000))
    assert contents(tmp_path) == {}


def test_a_run_removes_what_a_killed_one_left_even_if_it_then_fails(here, write_study):
    for name in "partial/0123", "data/4567/source":
        (left := here / "results/private/store" / name).parent.mkdir(exist_ok=True)
        left.write_text("SECRET")
    write_study(here, TABLE, **SETTINGS, targets=["group=nobody"])
    assert main(RUN) == 2
    assert not [content for content in contents(here / "results").values() if b"SECRET" in content]


@pytest.mark.parametrize("frame", [None, TABLE], ids=["file", "frame"])
def test_no_copy_of_the_data_is_on_disk_when_a_kill_may_come(here, monkeypatch, frame):
    put, seen = DirectoryStore.put, set()

    def watched(store, key, content):
        seen.update(path.name for path in contents(here / "new") if path.parent.name != "models")
        return put(store, key, content)

    monkeypatch.setattr(DirectoryStore, "put", watched)
    run_study("study.yaml", "new", data=frame)
    assert {name for name in seen if len(name) != 32} == {".lock", "cohort"}


def unlist(results):
    """As 0.1.0 left it: with no list of files, and none of those that came later."""
    record = json.loads((results / "run.json").read_text())
    for name in record.pop("files"):
        if re.search(r"brief|findings|thresholds|predictors|alerts|figures", name):
            (results / name).unlink()
    del record["crc32"]
    (results / "run.json").write_text(json.dumps(record))


def test_a_users_file_beside_results_of_the_first_release_is_never_replaced(here, capsys):
    unlist(here / "results")
    shutil.rmtree(here / "results/private")
    (mine := here / "results/brief.html").write_text("mine")
    assert (main(RUN), mine.read_text()) == (2, "mine")
    assert "'brief.html', which equiprog did not write" in capsys.readouterr().err


@pytest.mark.parametrize("listed", [True, False], ids=["listed", "as 0.1.0 wrote it"])
@pytest.mark.parametrize("has_private", [True, False])
def test_a_run_leaves_the_users_own_table_alone(here, listed, has_private):
    (here / "results/comparisons.csv").write_text("mine")
    if not listed:
        unlist(here / "results")
    if not has_private:
        shutil.rmtree(here / "results/private")
    assert main(RUN) == 0
    assert (here / "results/comparisons.csv").read_text() == "mine"


def test_a_run_does_not_replace_the_users_table_and_removes_its_own(here, write_study, capsys):
    (mine := here / "results/importance.csv").write_text("mine")
    write_study(here, TABLE, **SETTINGS, explain=True)
    assert (main(RUN), mine.read_text()) == (2, "mine")
    assert "'importance.csv', which equiprog did not write" in capsys.readouterr().err
    mine.unlink()
    assert (main(RUN), mine.exists()) == (0, True)
    write_study(here, TABLE, **SETTINGS)
    assert (main(RUN), mine.exists()) == (0, False)


def test_the_frames_of_a_study_outlast_its_store(here):
    before, after = (run_study("study.yaml", "results") for _ in range(2))
    expected = before.metrics, before.verdicts, before.findings
    shutil.rmtree(here / "results/private/store")
    assert all(map(pl.DataFrame.equals, (after.metrics, after.verdicts, after.findings), expected))


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_a_failed_export_leaves_the_model_that_was_there(here, monkeypatch, capsys, failing):
    before, written = contents(here / "model"), iter(range(3))

    def fsync(_):
        if next(written) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert main(["export", "results", "--method", "dp", "--target", "group=different", "--out", "model"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert contents(here / "model") == before


def test_export_reads_a_read_only_results_folder(here):
    mount = ["unshare", "-Urm", "sh", "-c", 'mount --bind -o ro results results && exec "$@"', "sh"]
    if sys.platform != "linux" or subprocess.run([*mount, "true"]).returncode:
        pytest.skip("A read-only mount needs Linux with user namespaces.")
    program = "import sys; from equiprog.cli.main import main; sys.exit(main())"
    subprocess.run([*mount, sys.executable, "-c", program, *EXPORT[:-1], "again"], check=True)
    assert (here / "again/model.json").read_bytes() == (here / "model/model.json").read_bytes()


@pytest.mark.parametrize(
    "out",
    [
        *("training.csv", "training.csv.gz", "training.parquet", "model/model.json", "model/weights.safetensors"),
        *("study.yaml", "results/private/predictions.parquet", "risks.xlsx", "risks.parquet.gz", "model"),
    ],
)
def test_predict_replaces_nothing_else_and_writes_no_other_format(here, out):
    TABLE.write_csv("training.csv")
    TABLE.write_parquet("training.parquet")
    Path("training.csv.gz").write_bytes(gzip.compress(TABLE.write_csv().encode()))
    before = contents(here)
    assert main([*PREDICT, out]) == 2
    assert contents(here) == before


@pytest.mark.parametrize(
    ("out", "read"),
    [
        ("new/risks.txt", pl.read_csv),
        ("risks.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("risks.CSV.gz", lambda path: pl.read_csv(gzip.decompress(path.read_bytes()))),
        ("risks.parquet", pl.read_parquet),
    ],
)
def test_predict_writes_the_format_of_the_ending_over_earlier_predictions(here, out, read):
    assert main([*PREDICT, out]) == 0
    (here / out).chmod(0o600)
    assert main([*PREDICT, out]) == 0
    assert (read(here / out).columns, read(here / out).height) == (["row", "risk", "flagged", "model", "outside"], 400)
    assert (here / out).stat().st_mode & 0o777 == 0o600


def test_predict_on_a_full_disk_leaves_no_half_file(here, capsys):
    assert main([*PREDICT, "earlier.csv"]) == 0
    before = contents(here)
    with full_disk(1000):
        statuses = main([*PREDICT, "earlier.csv"]), main([*PREDICT, "new.csv"])
    assert (statuses, contents(here)) == ((1, 1), before)
    assert "Cannot write new.csv" in capsys.readouterr().err


def test_a_labels_escapes_reach_neither_the_terminal_nor_the_card(here, write_study, capsys):
    label = "diff\x1b[2J\x9b31m\x07erent"
    table = TABLE.with_columns(pl.col("group").replace("different", label)).rename({"marker_1": "mark\x1b[8mer"})
    write_study(here, table, **SETTINGS, name="A\x1b]0;title\x07", targets=[f"group={label}"])
    export = ["export", "results", "--method", "dp", "--target", f"group={label}", "--out", "model"]
    for command in ["init", "cohort.csv", "--out", "draft.yaml"], ["check", "study.yaml"], RUN, export:
        assert main(command) == 0
    printed, card = "".join(capsys.readouterr()), (here / "model/MODEL_CARD.md").read_text()
    for text in printed, card:
        assert "x1b" in text
        assert not set(text) & set("\x1b\x9b\x07")
    assert not set((here / "draft.yaml").read_text()) & set("\x1b\x9b\x07")


# As the workers import it too, it holds them at their start until the test has pressed Ctrl-C.
SLOW_TO_START = """
import pathlib, signal, sys, time
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    from equiprog.cli.main import main
    sys.exit(main())
pathlib.Path("starting").touch()
while not pathlib.Path("pressed").exists():
    time.sleep(0.01)
"""


def test_ctrl_c_while_workers_start_prints_one_line(here):
    Path("command.py").write_text(SLOW_TO_START)
    command = [sys.executable, "command.py", "run", "study.yaml", "--out", "new", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while process.poll() is None and not Path("starting").exists():
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        Path("pressed").touch()
        messages = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in messages, "equiprog: stopped" in messages) == (130, False, True)
