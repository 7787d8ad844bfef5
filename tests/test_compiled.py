"""Numba's cache, on a copy of the package that holds one kernel and its callee."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import equiprog

KERNEL = "from equiprog.arrays import compiled\n{}\n@compiled\ndef {}():\n    return {}\n"
COUNTING = "from equiprog.caller import outer; print(outer(), outer.stats.cache_hits.total())"


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "equiprog").mkdir()
    for name in "__init__.py", "arrays.py", "kernel_cache.py":
        shutil.copy(Path(equiprog.__file__).with_name(name), folder)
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
