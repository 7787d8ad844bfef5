"""The rules of docs/architecture.md that import-linter cannot state."""

import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions

import grimp
import pytest

from equiprog.methods.registry import METHODS, ORIGINAL
from tests.helpers.environment import ROOT

LIBRARY = ROOT / "shared" / "equiprog"
SOURCES = {path: ast.parse(path.read_bytes()) for top in (LIBRARY, ROOT / "services") for path in top.rglob("*.py")}


def nodes(kind, outside=None):
    for path, tree in SOURCES.items():
        if outside is None or not path.is_relative_to(LIBRARY / outside):
            yield from ((path.name, node) for node in ast.walk(tree) if isinstance(node, kind))


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("equiprog", "equiprog_services", include_external_packages=True, cache_dir=None)


def test_no_import_leads_back_to_its_module(graph):
    """Imports within functions and for type checking count too."""
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    imports["equiprog"] = set()  # the public names, which are imported on first use
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_every_imported_library_is_declared(graph):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = {
        re.match(r"[\w-]+", line)[0] for line in (*project["dependencies"], *extras["services"], *extras["gpu"])
    }
    external = {module for module in graph.modules if not module.startswith("equiprog")} - sys.stdlib_module_names
    providers = packages_distributions()
    assert {
        name for name in external if not declared & {by.lower().replace("_", "-") for by in providers[name]}
    } == set()


def test_only_the_kernels_import_numba(graph):
    users = graph.find_modules_that_directly_import("numba") | graph.find_modules_that_directly_import("llvmlite")
    assert {module.split(".")[1] for module in users} == {"kernels"}


def test_no_two_classes_share_a_name():
    counts = Counter(node.name for _, node in nodes(ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_nothing_outside_methods_knows_a_methods_class_or_name():
    """The original may be looked up, as every comparison needs it. The estimators are DP, so they import it."""
    names = METHODS.keys() - {ORIGINAL}
    assert [(file, node.value) for file, node in nodes(ast.Constant, "methods") if node.value in names] == []
    classes = {base.__name__ for method in METHODS.values() for base in type(method).__mro__[:-3]}
    used = {(file, node.id) for file, node in nodes(ast.Name, "methods") if node.id in classes}
    assert used == {("classifier.py", "DoublePrioritized"), ("sampler.py", "DoublePrioritized")}
    templates = "".join(path.read_text() for path in (*LIBRARY.rglob("*.html"), *LIBRARY.rglob("*.md")))
    assert [name for name in names if re.search(rf"""["']{name}["']""", templates)] == []


def test_a_study_and_an_export_need_none_of_the_services(tmp_path):
    program = """
import sys
sys.modules.update(dict.fromkeys(["equiprog_services", "celery", "minio", "redis"]))
import equiprog
from equiprog.cli.main import main
from equiprog.demo import simulate_cohort
study = {"outcome": "died", "groups": ["sex"], "methods": ["dp"], "model": "logistic", "protocol": {"folds": 3}}
equiprog.run_study(study, "results", data=simulate_cohort(300))
sys.exit(main(["export", "results", "--method", "original", "--out", "model"]))
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "model" / "model.json").is_file()


def test_planning_a_study_loads_no_slow_library():
    """`status`, and a rerun of a finished study, would spend most of their time on them."""
    program = "import sys, equiprog.pipeline.local, equiprog_services.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {"numba", "polars", "scipy", "sklearn", "torch"} & set(loaded) == set()


def test_tests_take_no_helper_from_the_benchmarks():
    importing = (
        path for path in (ROOT / "tests").rglob("*.py") if re.search(r"(?m)^from benchmarks", path.read_text())
    )
    assert {path.parent.name for path in importing} == {"benchmarks"}
