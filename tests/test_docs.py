"""The README and docs/, held to the product: links lead somewhere, and examples run."""

import argparse
import json
import re
import runpy
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from equiprog.cli import main as cli
from equiprog.config.schema import study_schema
from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from equiprog.data.sources import FORMATS
from equiprog.demo import simulate_cohort, with_vendor_risk
from equiprog.methods.registry import METHODS
from equiprog.pipeline import local, studies
from tests.helpers.docs import ROOT, blocks, save, tokens
from tests.helpers.repeated_scores import ward_scores

GUIDES = sorted(f"docs/guides/{path.name}" for path in ROOT.glob("docs/guides/*.md"))
OTHER_PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
PAGES = OTHER_PAGES + GUIDES
MONITORING = "docs/guides/validate-and-monitor"
LEAST_STUDY = {"data": "patients.csv", "outcome": "died", "groups": ["race", "sex"]}
SHRUNK = Study.model_validate(LEAST_STUDY | {"protocol": {"folds": 3}, "units": [1, 2], "model": {"epochs": 2}})
COMMANDS = next(action.choices for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction))


def inline(path, *kinds):
    return [child for token in tokens(path) for child in token.children or () if child.type in kinds]


def anchors(path):
    """As GitHub makes them from the headings."""
    parsed = tokens(path)
    titles = [parsed[place + 1].content for place, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def lines_of(block):
    """Each command of a shell block, with its words."""
    lines = block.content.replace("\\\n", "").splitlines()
    return [(line, words) for line in lines if (words := shlex.split(line, comments=True))]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    path = ROOT / page
    for link in inline(path, "link_open", "image"):
        if "://" not in (address := link.attrs.get("href") or link.attrs["src"]):
            name, _, anchor = address.partition("#")
            target = path.parent / name if name else path
            assert target.exists(), address
            assert not anchor or anchor in anchors(target), address


@pytest.mark.parametrize("page", PAGES)
def test_no_row_falls_out_of_its_table(page):
    assert not re.findall(r"\n\n(\|.*)\n(?!\|[-:| ]+\n)", (ROOT / page).read_text())


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {link.attrs["href"] for link in inline(ROOT / "README.md", "link_open")} == set()


@pytest.mark.parametrize("page", PAGES)
def test_named_files_make_targets_and_equiprog_commands_exist(page):
    text = "\n".join(token.content for token in [*inline(ROOT / page, "code_inline"), *blocks(page, "sh")])
    for name in re.findall(r"(?<![\w/.-])(?:benchmarks|deploy|docs|tests|examples)/[\w./-]*\w", text):
        assert (ROOT / name).exists() or name == "examples/data", name
    for name in re.findall(r"(?<![\w/.-])(?!benchmarks|docs|tests)\w+/\w+\.py", text):
        assert [*ROOT.glob(f"shared/equiprog/{name}"), *ROOT.glob(f"services/equiprog_services/{name}")], name
    for target in re.findall(r"^make ([\w-]+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    assert set(re.findall(r"\bequiprog ([a-z]+)", text)) <= COMMANDS.keys()
    assert not re.search(r"pip install ['\"]?equiprog", text), "It is not on PyPI."


def test_named_options_exist():
    options = {option for parser in COMMANDS.values() for action in parser._actions for option in action.option_strings}
    # The benchmarks' scripts have options of their own.
    for page in set(PAGES) - {"docs/benchmarks.md"}:
        named = [token.content for token in inline(ROOT / page, "code_inline") if token.content.startswith("--")]
        assert set(re.findall(r"--[a-z-]+", " ".join(named))) - {"--constraint"} <= options, page


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", COMMANDS),
        ("methods", METHODS),
        ("formats", FORMATS),
        ("study-file", json.loads(study_schema())["properties"]),
    ],
)
def test_every_command_method_format_and_key_is_named_on_its_page(page, names):
    assert set(names) - {token.content for token in inline(ROOT / f"docs/{page}.md", "code_inline")} == set()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")])
def test_yaml_examples_are_studies(page, tmp_path):
    for block in blocks(page, "python"):
        save(block, tmp_path)
    for block in blocks(page, "yaml"):
        lacking = "" if "data" in yaml.safe_load(block.content) else yaml.safe_dump(LEAST_STUDY)
        (tmp_path / "study.yaml").write_text(lacking + block.content)
        assert load_study(tmp_path / "study.yaml").groups


@contextmanager
def shrunk_studies():
    """Every study is cut to three folds, two unit counts and two epochs."""
    run = local.run_on

    def run_shrunk(data, study, out, workers, *others, **options):
        smaller = {key: getattr(SHRUNK, key) for key in ("protocol", "units", "model")}
        if study.cohort_settings().raw_features:
            del smaller["model"]
        return run(data, study.model_copy(update=smaller), out, 1, *others, **options)

    with pytest.MonkeyPatch.context() as patch:
        for module in local, studies:
            patch.setattr(module, "run_on", run_shrunk)
        yield


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """What the examples assume that their reader has: simulated tables, a study, its results and a model."""
    folder, random = tmp_path_factory.mktemp("user"), np.random.default_rng(0)
    patients = simulate_cohort(600).select(
        "sex",
        "marker_1",
        "died",
        patient_id=np.arange(600),
        age=random.integers(20, 95, 600),
        race=random.choice(["white", "black", "asian"], 600, p=[0.6, 0.3, 0.1]),
    )
    patients.write_csv(folder / "patients.csv")
    scored = patients.with_columns(with_vendor_risk(simulate_cohort(600))["vendor_risk"])
    scored.write_csv(folder / "scored_patients.csv")
    patients.drop("died").head(20).write_csv(folder / "new_patients.csv")
    ward_scores(0, 300).write_csv(folder / "hourly.csv")
    (folder / "study.yaml").write_text(yaml.safe_dump(LEAST_STUDY | {"explain": False}))
    with shrunk_studies():
        results = studies.run_study(folder / "study.yaml", folder / "results").folder
    assert cli.main(["export", str(results), "--method", "original", "--out", str(folder / "model")]) == 0
    return folder


def follow(page):
    """In the working folder, as its reader would."""
    names = {}
    for block in blocks(page, "sh", "python", "yaml"):
        save(block, Path())
        if block.info == "python":
            exec(compile(block.content, page, "exec"), names)
        elif block.info == "sh":
            for line, words in lines_of(block):
                run_line(line, words)


def run_line(line, words):
    if Path(words[0]).name != "equiprog":
        # Docker, pip, make and the like are only parsed.
        subprocess.run(["sh", "-c" if words[0] == "head" else "-nc", line], check=True)
    elif cli._parser().parse_args(words[1:]).command is not cli.services.run and "cuda" not in words:
        if words[1] == "init":
            Path("study.yaml").unlink(missing_ok=True)
        assert cli.main(words[1:]) == 0, line


@pytest.mark.parametrize("page", [page for page in OTHER_PAGES if blocks(page, "sh", "python")])
def test_commands_and_python_examples_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    with shrunk_studies():
        follow(page)


@pytest.fixture
def open_data(real_data, tmp_path, monkeypatch):
    """A working folder with the guides' downloads. The guide for teams is run in services/test_guide.py."""
    for name in "support2/support2.csv", "diabetes130/dataset_diabetes.zip":
        shutil.copy(real_data / name, tmp_path)
    monkeypatch.chdir(tmp_path)


def assert_five_risks(file):
    header, *rows = Path(file).read_text().splitlines()
    assert (header, len(rows)) == ("row,risk,flagged,model,outside", 5)


def test_the_guide_to_repairs_ends_as_it_says(open_data):
    follow("docs/guides/repair-a-score.md")
    young = pl.read_csv("audit/findings.csv").filter(group="age=<50", kind="sensitivity")
    assert young["explained_by_case_mix"].to_list() == [True]
    assert json.loads(Path("repair/run.json").read_text())["recommendation"]["method"] == "boost"
    assert_five_risks("risks.csv")
    assert "new_risk = " in Path("formula/MODEL_CARD.md").read_text()


def test_the_guide_to_dp_leads_from_the_public_file_to_risks(open_data, capsys):
    with shrunk_studies():
        follow("docs/guides/study-dp.md")
    said, page = capsys.readouterr().out, (ROOT / "docs/guides/study-dp.md").read_text()
    for fact in "9,105 rows", "2,360 events", "170 models":
        assert fact in said
        assert fact in page
    assert_five_risks("risks.csv")
    assert_five_risks("own-risks.csv")


def test_the_notebook_is_its_guide():
    maker = runpy.run_path(str(ROOT / "docs/make_notebook.py"))
    made = maker["notebook"]((ROOT / f"{MONITORING}.md").read_text(encoding="utf-8"))
    assert (ROOT / f"{MONITORING}.ipynb").read_text() == made, "Renew it: python docs/make_notebook.py"


def test_the_notebook_finds_what_has_moved_and_the_planted_fault(open_data):
    names = {}
    for cell in json.loads((ROOT / f"{MONITORING}.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["validation"].moved == ["case-mix", "calibration", "inputs"]
    alarms = names["monitoring"].alarms
    assert alarms["period"].min() == "2025-09"
    assert alarms.filter(kind="input")["input"].to_list() == ["time_in_hospital"]

    (monthly_job,) = blocks(f"{MONITORING}.md", "sh")
    run_line(*lines_of(monthly_job)[0])
    record = json.loads(Path("monitoring/run.json").read_text())
    assert (record["alarms"], record["new_alarm"]) == (len(alarms), False)
