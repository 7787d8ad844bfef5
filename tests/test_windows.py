"""What differs on Windows, imitated."""

import io
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from equiprog import files
from equiprog.cli.main import COMMANDS, main
from equiprog.demo import simulate_cohort
from equiprog.pipeline import pool
from equiprog.pipeline.schedule import Schedule
from tests.helpers.environment import ROOT

WINDOWS = SimpleNamespace(platform="win32")


def test_a_checkout_with_git_for_windows_defaults_keeps_the_scripts_line_ends(tmp_path):
    scripts = ["deploy/credentials.sh", "deploy/equiprog", "deploy/workers.sbatch", "deploy/Dockerfile"]
    for name in ".gitattributes", *scripts:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())

    def checked_out():
        for command in "init", "add --all", "-c core.autocrlf=true checkout-index --all --force --prefix=../out/":
            subprocess.run(["git", *command.replace("../out", f"{tmp_path}-out").split()], cwd=tmp_path, check=True)
        return [b"\r" in Path(f"{tmp_path}-out", name).read_bytes() for name in scripts]

    assert not any(checked_out())
    (tmp_path / ".gitattributes").unlink()
    assert all(checked_out())


def test_a_pool_has_at_most_61_workers(monkeypatch):
    sizes, schedule = [], Schedule([], [])
    schedule.models_to_train = 500
    monkeypatch.setattr(pool, "sys", WINDOWS)
    monkeypatch.setattr(pool, "_in_processes", lambda schedule, root, workers, *_: sizes.append(workers) or ())
    list(pool.execute(schedule, Path(), SimpleNamespace(device=None), 128))
    assert sizes == [61]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (r"C:\Users\me\..\results/private", r"\\?\C:\Users\results\private"),
        (r"\\server\share\results", r"\\?\UNC\server\share\results"),
        (r"\\?\C:\results", r"\\?\C:\results"),
    ],
)
def test_the_store_has_a_name_that_may_be_long(given, expected, monkeypatch):
    monkeypatch.setattr(files, "sys", WINDOWS)
    assert str(files.allowing_long_names(Path(given))) == expected


@pytest.mark.parametrize("status", [0, 5])
def test_private_is_closed_by_its_access_list_and_a_failure_is_said(status, tmp_path, monkeypatch, capsys):
    (tmp_path / "System32").mkdir()
    (icacls := tmp_path / "System32/icacls.exe").write_text(f'#!/bin/sh\necho "$@" > "$1/given"\nexit {status}\n')
    icacls.chmod(0o700)
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32", stderr=sys.stderr))
    files.close_to_others(tmp_path)
    grants = "*S-1-3-4:(OI)(CI)F *S-1-5-18:(OI)(CI)F *S-1-5-32-544:(OI)(CI)F"
    assert (tmp_path / "given").read_text() == f"{tmp_path} /inheritance:r /grant:r {grants}\n"
    assert ("Others may be able to read" in capsys.readouterr().err) == bool(status)


def test_a_cp1252_console_shows_a_run_and_every_help(write_study, tmp_path, monkeypatch):
    table = simulate_cohort(600).rename({"sex": "性別≥"})
    study = write_study(tmp_path, table, groups=["性別≥"], targets=["性別≥=female"])
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(io.BytesIO(), encoding="cp1252", errors="backslashreplace"))
    for name in COMMANDS:
        with pytest.raises(SystemExit, match="0"):
            main([name, "--help"])
    assert main(["check", str(study)]) == main(["run", str(study), "--out", str(tmp_path / "out"), "--workers=1"]) == 0
    assert rb"\u6027\u5225\u2265" in console.buffer.getvalue()
