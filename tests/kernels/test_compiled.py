"""Numba's cache, on a copy of the package that holds one kernel and its callee."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import equiprog

KERNEL = "from equiprog.kernels.compiler import compiled\n{}\n@compiled\ndef {}():\n    return {}\n"
COUNTING = "from equiprog.caller import outer; print(outer(), outer.dispatcher.stats.cache_hits.total())"


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "equiprog").joinpath("kernels").mkdir(parents=True)
    for name in "__init__.py", "kernels/__init__.py", "kernels/compiler.py", "kernels/cache.py":
        shutil.copy(Path(equiprog.__file__).parent / name, folder / name)
    (folder / "caller.py").write_text(KERNEL.format("from equiprog.callee import inner", "outer", "inner()"))
    (folder / "callee.py").write_text(KERNEL.format("", "inner", 1))
    return folder


def run(package, program=COUNTING, **variables):
    """What it prints (by default the kernel's result and how often it came from the cache), and the warnings."""
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(command, cwd=package.parent, env=os.environ | variables, capture_output=True, text=True)
    return done.stdout.split(), done.stderr


def test_code_is_kept_until_any_kernel_changes(package):
    assert [run(package), run(package)] == [(["1", "0"], ""), (["1", "1"], "")]
    (package / "callee.py").write_text(KERNEL.format("", "inner", 2))
    assert run(package) == (["2", "0"], "")


def test_with_nowhere_to_keep_it_the_code_still_runs(package):
    # Not even root can make a folder where a file is.
    (file := package / "__pycache__").touch()
    result, said = run(package, HOME=str(file), XDG_CACHE_HOME=str(file), NUMBA_CACHE_DIR="")
    assert result == ["1", "0"]
    assert said.count("Set NUMBA_CACHE_DIR") == 1


def test_kept_code_runs_without_the_compiler(package):
    (package / "callee.py").write_text(KERNEL.format("import numpy", "inner", "numpy.ones(3).size"))
    program = "import sys; from equiprog.caller import outer; print(outer(), 'scipy.linalg' in sys.modules)"
    assert [run(package, program)[0] for _ in range(2)] == [["3", "True"], ["3", "False"]]


def test_two_processes_that_save_at_once_keep_each_its_own_code(package):
    (package / "caller.py").write_text(
        "from equiprog.kernels.compiler import compiled\n@compiled\ndef twice(value):\n    return 2 * value\n"
    )
    # Each waits between reading the index and writing it, until the other has read it too or two seconds have passed.
    meeting = """
import pathlib, time
from numba.core.caching import IndexDataCacheFile as File
from equiprog.caller import twice
def meet(condition, seconds):
    end = time.time() + seconds
    while len(list(pathlib.Path().glob(condition))) < 2 and time.time() < end:
        time.sleep(0.01)
def late(self, index, save=File._save_index):
    pathlib.Path("read {0}").touch(); meet("read *", 2); save(self, index)
File._save_index = late
pathlib.Path("started {0}").touch(); meet("started *", 60); twice({0})
"""
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(lambda value: run(package, meeting.format(value)), (3, 0.25))) == [([], "")] * 2
    program = (
        "from equiprog.caller import twice; print(twice(3), twice(0.25), twice.dispatcher.stats.cache_hits.total())"
    )
    assert run(package, program) == (["6", "0.5", "2"], "")
