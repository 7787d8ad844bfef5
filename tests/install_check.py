"""`make test-installs`: the wheel, the sdist and the last commit, each installed as a stranger would install it.

The libraries are the newest that pyproject.toml allows. They are installed once, and only equiprog is swapped.
Every command runs outside the checkout, with the environment mounted read-only, which binds root too.
"""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml

from equiprog import __version__

ROOT = Path(__file__).parents[1]
PACKAGES = ("shared/equiprog", "services/equiprog_services")
READ_ONLY = ("unshare", "-Urm", "sh", "-c", 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"')
SMALLER = {"targets": ["race=black"], "units": [1, 3], "protocol": {"folds": 3}, "model": {"epochs": 3}}


def output(*command, status=0, **options):
    options.setdefault("env", {name: value for name, value in os.environ.items() if name != "PYTHONPATH"})
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def tracked(*paths):
    return set(output("git", "ls-files", *paths, cwd=ROOT).splitlines())


class User:
    def __init__(self, folder):
        self.venv, self.home = folder / "venv", folder / "home"
        self.home.mkdir()
        output(os.environ.get("PYTHON", sys.executable), "-m", "venv", self.venv)

    def pip(self, *arguments):
        return output(self.venv / "bin/pip", *arguments, cwd=self.home)

    def equiprog(self, *arguments, cwd, status=0, **variables):
        environment = {"PATH": os.defpath, "HOME": self.home, "LANG": "C.UTF-8"} | variables
        command = *READ_ONLY, self.venv, self.venv / "bin/equiprog", *arguments
        return output(*command, status=status, cwd=cwd, env=environment)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    output(sys.executable, "-m", "build", "--sdist", "--wheel", "--outdir", dist, ROOT)
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return User(tmp_path_factory.mktemp("stranger"))


@pytest.fixture(scope="module", params=["wheel", "sdist", "git"])
def user(stranger, sources, request):
    stranger.pip("install", sources[request.param])
    yield stranger
    stranger.pip("uninstall", "--yes", "equiprog")


def test_the_wheel_holds_the_packages_and_nothing_else(sources):
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        names = {name for name in wheel.namelist() if not name.startswith(f"equiprog-{__version__}.dist-info/")}
    assert names == {name.partition("/")[2] for name in tracked(*PACKAGES)}


def test_the_sdist_adds_only_the_manual(sources):
    with tarfile.open(sources["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    manual = "docs", "examples", "README.md", "CHANGELOG.md", "LICENSE"
    assert names == tracked(*PACKAGES, *manual, "pyproject.toml", ".gitignore") | {"PKG-INFO"}


def test_the_demo_runs(user, tmp_path):
    assert "Warning" not in user.equiprog("demo", "--out", "demo", "--workers", "1", cwd=tmp_path)
    assert "These patients are simulated" in (tmp_path / "demo/report.html").read_text()
    assert "boost,group=different,helps" in (tmp_path / "demo/verdicts.csv").read_text()


@pytest.mark.parametrize("user", ["wheel"], indirect=True)
def test_the_demo_trains(user, tmp_path):
    assert "Warning" not in user.equiprog("demo", "--train", "--out", "demo", "--workers", "1", cwd=tmp_path)
    # DP's verdict there is so close that rounding can turn it.
    assert "crossfit,group=different,helps" in (tmp_path / "demo/verdicts.csv").read_text()


def test_a_real_study_gives_a_model_and_its_second_run_compiles_nothing(user, tmp_path, real_data):
    data = real_data / "support2/support2.csv"
    study = yaml.safe_load((ROOT / "examples/support2.yaml").read_text()) | SMALLER | {"data": str(data)}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    for out in "first", "second":
        said = user.equiprog("run", "study.yaml", "--out", out, "--workers", "1", cwd=tmp_path, NUMBA_DEBUG_CACHE="1")
        assert "Warning" not in said
    assert f"data loaded from '{user.home}" in said
    assert "data saved" not in said
    assert (tmp_path / "first/metrics.csv").read_bytes() == (tmp_path / "second/metrics.csv").read_bytes()
    user.equiprog("export", "first", "--method", "crossfit", "--out", "model", cwd=tmp_path)
    said = user.equiprog("predict", "model", data, "--out", "risks.csv", cwd=tmp_path)
    assert said.splitlines()[-1].startswith("9,105 rows")


def test_the_queue_is_left_out_and_submit_names_its_extra(user, tmp_path):
    installed = {line.partition("==")[0].lower() for line in user.pip("freeze").splitlines()}
    assert installed.isdisjoint({"celery", "minio", "redis", "torch"})
    assert "pip install '.[services]'" in user.equiprog("submit", "study.yaml", cwd=tmp_path, status=1)


@pytest.mark.parametrize("user", ["git"], indirect=True)
def test_a_user_with_no_writable_home_gets_results_and_advice(user, tmp_path):
    rows = (f"{row % 3 == 0},{row % 100 / 100},{'FM'[row % 2]}" for row in range(300))
    (tmp_path / "scores.csv").write_text("\n".join(["died,risk,sex", *rows]))
    audit = "audit", "scores.csv", "--outcome", "died", "--score", "risk", "--group", "sex", "--out", "audit"
    said = user.equiprog(*audit, cwd=tmp_path, HOME=user.venv)
    assert said.count("Set NUMBA_CACHE_DIR") == 1
    assert (tmp_path / "audit/report.html").is_file()


def test_the_extra_gives_the_services_all_that_they_import(stranger, sources, tmp_path):
    stranger.pip("install", f"{sources['wheel']}[services]")
    # No server is named, so it ends before it connects to any.
    assert "EQUIPROG_REDIS_URL" in stranger.equiprog("serve", "train", cwd=tmp_path, status=2)
