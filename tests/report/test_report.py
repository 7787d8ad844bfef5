"""The results folder of real, small studies, and its report in a browser."""

import json
import re

import numpy as np
import polars as pl
import pytest

from equiprog.config.study_file import load_study
from equiprog.demo import simulate_cohort
from equiprog.methods.registry import METHODS
from equiprog.pipeline.local import run_locally
from tests.helpers.pages import chromium, section, serious_violations, text_of

SCRIPT, FORMULA, MATHS = "<script>alert(1)</script>", "=1+1", r"$x$ and $\bad$"
COLUMN = '@</text><img src="x">'
RARE_EVENTS, RARE_ROWS = 7, 43


def awkward_cohort():
    """Its text would run as code, and its group `rare` is a small cell."""
    table, place = simulate_cohort(2000), pl.int_range(pl.len())
    labels = np.random.default_rng(0).choice([SCRIPT, FORMULA, MATHS], len(table), p=[0.2, 0.2, 0.6])
    return table.select(
        "sex",
        "marker_2",
        "marker_3",
        pl.col("marker_1").alias(COLUMN),
        group=pl.when(place < RARE_ROWS).then(pl.lit("rare")).otherwise(pl.Series(labels)),
        died=pl.when(place < RARE_ROWS).then(place < RARE_EVENTS).otherwise(pl.col("died") == 1).cast(pl.Int8),
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory, write_study):
    def run(**settings):
        folder = tmp_path_factory.mktemp("study")
        targets = [f"group={SCRIPT}", "group=rare"]
        study = write_study(folder, awkward_cohort(), **{"name": SCRIPT, "targets": targets} | settings)
        run_locally(load_study(study), folder / "results", workers=1)
        return folder / "results"

    return run


@pytest.fixture(scope="module")
def everything(run):
    return run(methods="all", explain=True)


@pytest.fixture(scope="module")
def six_targets(tmp_path_factory, write_study):
    folder, place = tmp_path_factory.mktemp("six"), pl.int_range(pl.len())
    table = simulate_cohort(5000).with_columns(site=pl.format("hospital {}", place % 7), age=place % 11 % 6)
    targets = ["group=different", "group=alike", *(f"site=hospital {site}" for site in range(4))]
    settings = {"groups": ["group", "sex", "site", "age"], "targets": targets, "methods": ["dp", "crossfit"]}
    run_locally(load_study(write_study(folder, table, **settings, explain=True)), folder / "results", workers=1)
    return folder / "results"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def sections(report):
    return re.findall(r'<section id="([\w-]+)"', report.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["report.html", "private/report.html"])
def test_the_report_renders_with_no_error_and_no_request(everything, browser, name):
    page, complaints, requests = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda complaint: complaints.append(str(complaint)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((everything / name).as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert complaints == []
    assert requests == [(everything / name).as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    heights = page.eval_on_selector_all("svg", "all => all.map(chart => chart.getBoundingClientRect().height)")
    assert len(heights) > 8
    assert min(heights) > 50
    ids = page.eval_on_selector_all("[id]", "all => all.map(element => '#' + element.id)")
    assert set(page.eval_on_selector_all("a", "all => all.map(link => link.hash)")) <= {*ids, ""}
    assert len(ids) == len(set(ids))
    assert page.locator("figure:not(:has(figcaption))").count() == 0


def test_folded_detail_is_printed(everything, browser):
    page = browser.new_page()
    page.goto((everything / "report.html").as_uri())
    hidden = (
        "[...document.querySelectorAll('table:not(.choice *), svg')].filter(part => !part.checkVisibility()).length"
    )
    assert page.evaluate(hidden) > 0
    page.emulate_media(media="print")
    assert page.evaluate(hidden) == 0


def test_users_text_stays_text_in_the_page_and_its_charts(everything, browser):
    page = browser.new_page()
    page.goto((everything / "private/report.html").as_uri())
    assert page.locator("script, img").count() == 0
    assert page.inner_text("h1") == SCRIPT
    assert {SCRIPT, FORMULA, MATHS} <= set(page.locator("th").all_text_contents())
    drawn = page.locator("svg text").all_text_contents()
    assert {FORMULA, MATHS} <= set(drawn)
    assert SCRIPT in "".join(drawn)
    assert COLUMN in drawn


def test_no_csv_cell_would_run_as_a_formula(everything):
    cells = {
        cell
        for path in everything.rglob("*.csv")
        for column in pl.read_csv(path, infer_schema=False)
        for cell in column.drop_nulls()
    }
    assert {f"'{FORMULA}", SCRIPT} <= cells
    assert [cell for cell in cells if re.match(r"[=+@]|-\D", cell)] == []


def test_a_small_group_is_withheld_and_takes_no_other_with_it(everything):
    shareable, private = (
        pl.read_csv(folder / "metrics.csv").filter(attribute="group") for folder in (everything, everything / "private")
    )
    assert private.filter(group="rare").select("n", "events").unique().rows() == [(RARE_ROWS, RARE_EVENTS)]
    figures = pl.col("value", "standard_error", "n", "events")
    rare = shareable.filter(pl.col("metric") != "recall_c0", group="rare")
    assert rare.select(figures).unique().rows() == [(None, None, None, None)]
    shown, exact = (table.filter(pl.col("group") != "rare")["events"] for table in (shareable, private))
    assert set(shown % 5) == {0}
    assert (shown - exact).abs().max() < 5


def test_the_shareable_page_has_no_count_of_a_small_group(everything, browser):
    for name, secret in ("report.html", True), ("private/report.html", False):
        page = browser.new_page()
        page.goto((everything / name).as_uri())
        rows = page.locator("tr:has(th:text-is('rare')) td").all_text_contents()
        counts = {str(RARE_ROWS), str(RARE_EVENTS)}
        assert counts & set(rows) == (set() if secret else counts)
        assert ("†" in page.inner_text("#summary tr:has(th:text-is('group: rare'))")) is secret


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 720)])
def test_the_advice_is_on_the_first_screen_and_nothing_is_cut_off_without_a_sign(everything, browser, width, height):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto((everything / "report.html").as_uri())
    advice = page.locator(".advice").bounding_box()
    assert advice["y"] + advice["height"] < height
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    boxes = page.eval_on_selector_all(
        ".scroll",
        "all => all.filter(box => box.checkVisibility())"
        ".map(box => [box.scrollWidth > box.clientWidth, getComputedStyle(box, '::before').display != 'none'])",
    )
    assert [signed for _, signed in boxes] == [cut for cut, _ in boxes]
    assert width > 400 or any(cut for cut, _ in boxes)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    link = page.locator(".bar a[href='#contents']").bounding_box()
    assert 0 <= link["y"] < 10
    assert link["x"] + link["width"] <= width


@pytest.mark.parametrize("name", ["report.html", "brief.html"])
def test_axe_finds_no_serious_violation(six_targets, browser, name):
    page = browser.new_page(viewport={"width": 390, "height": 720})
    page.goto((six_targets / name).as_uri())
    assert serious_violations(page) == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_brief_prints_on_one_page_with_six_targets(six_targets, browser, paper):
    page = browser.new_page()
    page.goto((six_targets / "brief.html").as_uri())
    assert page.locator("tbody tr").count() >= 7
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1


def test_a_threshold_is_picked_without_a_script_and_all_are_printed(everything, browser):
    page = browser.new_page(java_script_enabled=False)
    page.goto((everything / "private/report.html").as_uri())
    control = page.locator(".choice").first
    method = "original" if "Original" in control.locator("legend").inner_text() else None
    method = method or json.loads((everything / "run.json").read_text())["recommendation"]["method"]
    rows = pl.read_csv(everything / "private/thresholds.csv").filter(method=method, group="all")
    control.locator("label").first.click()
    assert control.locator("label").first.inner_text() == f"{rows['threshold'][0]:.0%}"
    assert control.locator(".pane:visible .total td").nth(4).inner_text() == f"{rows['sensitivity'][0]:.0%}"
    page.emulate_media(media="print")
    assert not control.is_visible()
    assert page.locator(".on-paper").first.locator("thead th").count() == 1 + control.locator("label").count()


def test_every_chart_is_saved_where_its_link_points(everything):
    for folder in everything, everything / "private":
        page = (folder / "report.html").read_text(encoding="utf-8")
        links = {(folder / link).resolve() for link in re.findall(r'href="([^"#]+\.(?:svg|png))"', page)}
        assert len(links) == 2 * page.count("</svg>")
        assert all(path.is_file() for path in links)
        assert set((folder / "figures").resolve().iterdir()) <= links


def test_a_default_report_takes_under_three_megabytes(six_targets):
    files = [path for ending in ("html", "svg", "png") for path in six_targets.rglob(f"*.{ending}")]
    assert sum(path.stat().st_size for path in files) < 3_000_000


def test_a_new_run_removes_the_old_charts_and_leaves_the_users(run, write_study):
    results = run(explain=True)
    (results / "figures/mine.png").write_text("mine")
    assert (results / "figures/importance.png").exists()
    study = write_study(results.parent, awkward_cohort(), targets=[], outcome={"column": "died", "label": "stroke"})
    run_locally(load_study(study), results, workers=1)
    assert not list(results.rglob("importance.*"))
    assert (results / "figures/mine.png").read_text() == "mine"
    assert "Strokes caught" in (results / "figures/groups.svg").read_text(encoding="utf-8")
    assert json.loads((results / "run.json").read_text())["models_trained"] == 0


def test_the_report_says_what_reads_a_group(everything):
    uses = text_of(section((everything / "private/report.html").read_text(encoding="utf-8"), "attributes"))
    assert "reads group and sex as input" in uses
    assert "Group threshold uses group to pick a threshold" in uses
    assert "Group calibration uses group to pick a calibration and threshold" in uses
    assert "45 CFR 92.210" in uses


def test_verdicts_are_shared_in_words_and_their_counts_are_those_of_the_predictions(everything):
    shareable, private = (pl.read_csv(folder / "verdicts.csv") for folder in (everything, everything / "private"))
    assert shareable["verdict"].equals(private["verdict"])
    rare = shareable.filter(target="group=rare")
    assert set(rare["verdict"]) == {"too-few-events"}
    assert not any(
        rare.drop("method", "target", "verdict", "more_false_alarms", "lowers_net_benefit", "is_target", "^cohort_.*$")
        .count()
        .row(0)
    )
    rows = awkward_cohort().with_row_index().filter(group=SCRIPT)["index"].to_list()
    tested = pl.read_parquet(everything / "private/predictions.parquet").filter(pl.col("row").is_in(rows))
    original = tested.filter(method="original")
    for found in private.filter(target=f"group={SCRIPT}").to_dicts():
        rival = tested.filter(pl.col("target").fill_null(found["target"]) == found["target"], method=found["method"])
        before, after = (flags.filter("flagged")["outcome"].to_numpy() for flags in (original, rival))
        assert found["more_caught"] == after.sum() - before.sum()
        assert found["more_false_alarms"] == (after == 0).sum() - (before == 0).sum()
        flags = rival.group_by("fold").agg(pl.col("flagged").sum()).rows()
        control = sum(original.filter(fold=fold).top_k(count, by="score")["outcome"].sum() for fold, count in flags)
        if found["method"] in ("group-threshold", "group-calibration"):
            assert (found["more_than_control"], after.sum()) == (None, control)
        else:
            assert found["more_than_control"] == after.sum() - control


def test_every_metric_has_an_interval_and_every_ratio_its_chance(everything):
    metrics = pl.read_csv(everything / "private/metrics.csv").drop_nulls("value")
    assert metrics["metric"].n_unique() == 18
    assert metrics.select(pl.col("value").is_between("low", "high").all(ignore_nulls=False)).item()
    assert metrics.filter(metric="recall_c1").select((pl.col("high") > pl.col("low")).all()).item()
    ratios = pl.read_csv(everything / "private/disparity.csv").filter(metric="recall_c1", method="dp")
    assert ratios.select(pl.col("chance_median").is_between(1, "chance_95", "none").all(ignore_nulls=False)).item()


def test_a_blind_attribute_is_said_to_be_unread(run):
    page = text_of((run(group_blind=["group"], methods=["dp"]) / "report.html").read_text(encoding="utf-8"))
    assert "reads sex as input. Under group_blind, nothing reads group at prediction time" in page
    assert "to pick a model" not in page


def test_every_method_is_drawn_or_said_to_be_not_applicable(everything):
    page = (everything / "private/report.html").read_text(encoding="utf-8")
    for method in (method for method in METHODS.values() if not method.needs_score):
        assert method.is_baseline or f">{method.title}</text>" in page
    refused = pl.read_csv(everything / "selection.csv").filter(pl.col("note").str.starts_with("not applicable"))
    assert ("dp-smote", "group=rare") in refused.select("method", "target").rows()
    assert "Not applicable to group: rare" in page


def test_a_section_appears_only_with_its_figures(run, everything):
    always = {"summary", "findings", "calibration", "other-thresholds", "certainty", "attributes", "cohort", "original"}
    always |= {"decision-curves", "method", "metrics", "flow", "table-1", "checklist", "five-metrics", "disparity"}
    assert {"corrections", "thresholds", "reweighting", "cross-group", "importance"} < set(
        sections(everything / "report.html")
    )
    bare = run(methods="original", explain=False, protocol="holdout", targets=[], min_cell=0)
    assert [name for name in sections(bare / "report.html") if name not in always] == []
    assert not (bare / "importance.csv").exists()


def test_a_cohort_that_is_itself_a_small_cell_shows_no_figures(run):
    results = run(methods=["dp", "reweight", "group-threshold"], min_cell=3000, explain=True)
    without_figures = {"summary", "changes", "verdicts", "certainty", "attributes", "cohort", "method", "metrics"}
    assert set(sections(results / "report.html")) == {*without_figures, "flow", "checklist"}
    assert [pl.read_csv(results / name).height for name in ("thresholds.csv", "predictors.csv")] == [0, 0]
    for name, column in ("metrics.csv", "value"), ("disparity.csv", "ratio"), ("importance.csv", "shap_sum"):
        assert pl.read_csv(results / name)[column].count() == 0


def test_with_a_grid_every_table_names_the_model(run, everything):
    results = run(explain=True, model={"epochs": 2, "hidden": [4], "dropout": [0, 0.5]})
    assert "models" in sections(results / "report.html")
    tables = [*map(pl.read_csv, results.rglob("*.csv")), pl.read_parquet(results / "private/predictions.parquet")]
    for table in (table for table in tables if "predictor" not in table):
        if "kind" in table:  # The findings are the first model's, and there may be none.
            assert set(table["model"]) <= {"dropout 0.0"}
        else:
            assert set(table["model"]) == {"dropout 0.0", "dropout 0.5"}
    assert "model" not in pl.read_csv(everything / "metrics.csv").columns


def test_one_training_run_says_why_it_has_no_verdict_and_what_to_set(run):
    protocol = {"kind": "holdout", "split": [0.3, 0.1, 0.6], "repeats": 1}
    results = run(methods=["dp"], targets=["sex=male"], protocol=protocol, explain=False, min_cell=0)
    page, verdicts = text_of((results / "report.html").read_text()), pl.read_csv(results / "verdicts.csv")
    assert page.count("Set protocol.repeats to 5 or more") == 2
    assert "No method lowers" not in page
    assert verdicts.select("verdict", "detectable", "lowers_net_benefit").rows() == [("no-evidence", None, None)]


def test_a_holdout_can_give_a_verdict_by_default(run):
    results = run(methods=["dp"], targets=["sex=male"], protocol="holdout", explain=False, min_cell=0)
    assert "trained once" not in (results / "report.html").read_text()
    assert pl.read_csv(results / "verdicts.csv")["detectable"].item() > 0
