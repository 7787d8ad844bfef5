"""The README and docs/, held to the product: links lead somewhere, and examples run."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from markdown_it import MarkdownIt

from equiprog.cli import main as cli
from equiprog.config.schema import study_schema
from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from equiprog.data.sources import FORMATS
from equiprog.demo import simulate_cohort, with_vendor_risk
from equiprog.methods.registry import METHODS
from equiprog.pipeline import local, studies
from tests.helpers.repeated_scores import ward_scores

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
LEAST_STUDY = {"data": "patients.csv", "outcome": "died", "groups": ["race", "sex"]}
SHRUNK = Study.model_validate(LEAST_STUDY | {"protocol": {"folds": 3}, "units": [1, 2], "model": {"epochs": 2}})
COMMANDS = next(action.choices for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction))


@cache
def tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def inline(path, *kinds):
    return [child for token in tokens(path) for child in token.children or () if child.type in kinds]


def anchors(path):
    """As GitHub makes them from the headings."""
    parsed = tokens(path)
    titles = [parsed[place + 1].content for place, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def blocks(page, *languages):
    return [token for token in tokens(ROOT / page) if token.type == "fence" and token.info in languages]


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


def test_the_reference_has_every_command_and_argument():
    def arguments(parser):
        shown = [action for action in parser._actions if action.dest != "help"]
        return {
            action.option_strings[0] if action.option_strings else action.metavar or action.dest.upper()
            for action in shown
        }

    documented = {}
    for section in (ROOT / "docs/commands.md").read_text().split("\n### `")[1:]:
        table = section.partition("| argument |")[2].partition("\n\n")[0]
        first_cells = " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))
        documented[section.partition("`")[0]] = set(re.findall(r"`([\w-]+)[^`]*`", first_cells))
    assert documented == {name: arguments(parser) for name, parser in COMMANDS.items()}


@pytest.mark.parametrize(
    ("page", "names"),
    [("methods", METHODS), ("formats", FORMATS), ("study-file", json.loads(study_schema())["properties"])],
)
def test_every_method_format_and_key_is_named_on_its_page(page, names):
    assert set(names) - {token.content for token in inline(ROOT / f"docs/{page}.md", "code_inline")} == set()


def save_module(block, folder):
    """A Python block that starts with a file's name."""
    if saved := re.match(r"# (\S+\.py)\n", block.content):
        (folder / saved[1]).write_text(block.content)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")])
def test_yaml_examples_are_studies(page, tmp_path):
    for block in blocks(page, "python"):
        save_module(block, tmp_path)
    for block in blocks(page, "yaml"):
        lacking = "" if "data" in yaml.safe_load(block.content) else yaml.safe_dump(LEAST_STUDY)
        (tmp_path / "study.yaml").write_text(lacking + block.content)
        assert load_study(tmp_path / "study.yaml").groups


@pytest.fixture(scope="module")
def shrunk_studies():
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
def users_files(tmp_path_factory, shrunk_studies):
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
    patients.write_excel(folder / "patients.xlsx")
    patients.drop("died").head(20).write_csv(folder / "new_patients.csv")
    patients.rename({"patient_id": "mrn"}).with_columns(
        risk=random.random(600), months=random.integers(1, 200, 600)
    ).write_csv(folder / "scores.csv")
    ward_scores(0, 300).write_csv(folder / "hourly.csv")
    (folder / "study.yaml").write_text(yaml.safe_dump(LEAST_STUDY | {"explain": False}))
    results = studies.run_study(folder / "study.yaml", folder / "results").folder
    assert cli.main(["export", str(results), "--method", "original", "--out", str(folder / "model")]) == 0
    return folder


def follow(page):
    """In the working folder, as its reader would. A YAML block that starts with a file's name is saved as that."""
    names = {}
    for block in blocks(page, "sh", "python", "yaml"):
        if block.info == "python":
            save_module(block, Path())
            exec(compile(block.content, page, "exec"), names)
        elif block.info == "sh":
            for line, words in lines_of(block):
                run_line(line, words)
        elif saved := re.match(r"# (\S+\.yaml)\n", block.content):
            Path(saved[1]).write_text(block.content)


def run_line(line, words):
    if Path(words[0]).name != "equiprog":
        # Docker, pip, make and the like are only parsed.
        subprocess.run(["sh", "-c" if words[0] == "head" else "-nc", line], check=True)
    elif cli._parser().parse_args(words[1:]).command is not cli.services.run and "cuda" not in words:
        if words[1] == "init":
            Path("study.yaml").unlink(missing_ok=True)
        assert cli.main(words[1:]) == 0, line


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh", "python") and "tutorial" not in page])
def test_commands_and_python_examples_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    follow(page)


def test_the_tutorial_leads_from_the_public_file_to_risks(real_data, shrunk_studies, tmp_path, monkeypatch, capsys):
    shutil.copy(real_data / "support2/support2.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    follow("docs/tutorial.md")
    said, page = capsys.readouterr().out, (ROOT / "docs/tutorial.md").read_text()
    for fact in "9,105 rows", "2,360 events", "170 models":
        assert fact in said
        assert fact in page
    header, *rows = Path("risks.csv").read_text().splitlines()
    assert (header, len(rows)) == ("row,risk,flagged,model,outside", 5)
