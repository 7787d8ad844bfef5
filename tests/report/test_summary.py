"""The first screen and the brief: their numbers against the tables', and their sentences for every kind of count."""

import io
import re
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import equiprog
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.settings import Outcome
from equiprog.disclosure.findings import DisclosedFinding, DisclosedFindings
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.findings import MEASURES
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.recommendation import Recommendation
from equiprog.evaluation.verdicts import Verdict
from equiprog.pipeline.stages.report import with_advice
from equiprog.report import advice, finding_words, summary, tables, verdict_tables, verdict_words
from equiprog.report.render import Report
from equiprog.report.terms import Terms
from equiprog.report.words import about, more_or_fewer
from equiprog.spreadsheets import to_csv
from tests.helpers.comparisons import DOWN, UP, change, comparison
from tests.helpers.pages import section, tables_of, text_of
from tests.helpers.simulated_monitoring import patients
from tests.helpers.simulated_studies import Trial

BLACK = Group.of(("race", "black"))
NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?%?")
BROKEN = re.compile(
    r"\b(None(?! of)|nan|inf)\b|\(\)| [,.;:]|\.\.|–|  |\b1 (more|fewer) \w+( alarm)?s\b|\b1 (?!is)[a-z]+s\b|[{}]"
)


def scored(rows=6000, seed=0):
    """The score understates the risk of Black patients."""
    random = np.random.default_rng(seed)
    race, logit = (
        random.choice(["black", "white", "rare"], rows, p=[0.25, 0.745, 0.005]),
        random.normal(-1.8, 1.3, rows),
    )
    died = (random.random(rows) < expit(logit)).astype(np.int8)
    return pl.DataFrame({"race": race, "died": died, "risk": expit(logit - 1.2 * (race == "black")).round(4)})


@pytest.fixture(scope="module")
def repaired():
    settings = {"score": "risk", "threshold": {"risk": 0.2}, "methods": ["multicalibrate", "recalibrate"]}
    trial = Trial(scored(), groups=["race"], targets=["race=black"], protocol={"folds": 5}, **settings)
    results = trial.results()
    return with_advice(results, trial.trained().report, trial.workspace)


@pytest.fixture(scope="module")
def audit():
    return equiprog.audit(scored(), "died", "risk", "race", threshold=0.2)


def read(frame):
    return pl.read_csv(io.BytesIO(to_csv(frame)))


@pytest.mark.parametrize(("kind", "shareable"), list(product(["repair", "audit"], [True, False])))
def test_every_number_of_the_summary_and_the_brief_is_in_a_table(repaired, audit, kind, shareable):
    disclosed = DisclosedResults(repaired if kind == "repair" else audit._results, shareable)
    report = Report(disclosed, "")
    page, brief = report.page, report.brief
    said = text_of(section(brief, "summary"))
    first, second = (re.sub(r"(?s)<figure.*</figure>", "", section(copy, "summary")) for copy in (brief, page))
    assert text_of(first) == text_of(second)
    rest = page.split('<nav id="contents"')[1]
    tabled = {*NUMBER.findall(text_of(" ".join(re.findall(r"(?s)<table.*?</table>|<label.*?</label>", rest))))}
    # Observed over expected is said as so many for every 100.
    tabled |= {f"{100 * float(ratio):.0f}" for ratio in tabled if re.fullmatch(r"\d\.\d\d", ratio)}
    constants = {"1,000", "100", "95%", "5", "0.5", "1", "2"}  # units, the intervals' level, rounding, scales, a part
    for text in said, summary.facts(disclosed), " ".join(summary.summary_lines(disclosed)):
        assert len(numbers := set(NUMBER.findall(text))) > 2
        assert numbers - constants - tabled == set()


@pytest.mark.parametrize("shareable", [True, False])
def test_the_summarys_numbers_are_those_of_the_csv_files(repaired, shareable):
    disclosed = DisclosedResults(repaired, shareable)
    said = text_of(section(Report(disclosed, "").brief, "summary"))
    metrics = read(tables.metrics(disclosed)).filter(method="original")

    def figure(group, metric, column="value"):
        return metrics.filter(group=group, metric=metric)[column].item()

    deaths = {group: 1000 * figure(group, "roc", "events") / figure(group, "roc", "n") for group in ("all", "black")}
    caught, alarms = (
        deaths["all"] * figure("all", "recall_c1"),
        (1000 - deaths["all"]) * (1 - figure("all", "recall_c0")),
    )
    assert (
        f"there are {deaths['all']:.0f} deaths. At its threshold of 20%, the current score flags {caught:.0f} of them"
        in said
    )
    assert f"misses {round(deaths['all']) - round(caught)}. It also flags {alarms:.0f} other patients" in said
    found = read(tables.findings(disclosed)).filter(group="race=black", kind="sensitivity").row(0, named=True)
    assert found["value"] == figure("black", "recall_c1")
    assert f"it catches {found['value']:.0%} of them, against {found['rest']:.0%} in other patients" in said
    row = read(tables.verdicts(disclosed)).filter(method="multicalibrate", target="race=black").row(0, named=True)
    value, low, high = (deaths["black"] * row[f"recall_change{end}"] for end in ("", "_low", "_high"))
    assert f"{value:.0f} more deaths caught ({low:.0f} to {high:.0f} more)" in said
    assert f"is {disclosed.advice['thresholds']['all']:.0%} or more" in said


def test_the_private_summary_has_the_figures_that_the_rows_give(repaired):
    rows, said = scored(), " ".join(summary.summary_lines(DisclosedResults(repaired, shareable=False)))
    died, flagged = rows["died"].to_numpy() == 1, rows["risk"].to_numpy() >= 0.2
    assert f"6,000 patients, with {died.sum():,} deaths" in said
    per_thousand = [int(count) for count in re.findall(r"flags (\d+) o", said)]
    assert per_thousand == pytest.approx([(died & flagged).sum() / 6, (~died & flagged).sum() / 6], abs=0.5)
    assert "Advice: Replace the current score with a repaired score (Multicalibration)." in said


@pytest.mark.parametrize("shareable", [True, False])
def test_a_change_has_one_value_and_one_interval_wherever_it_is_shown(repaired, shareable):
    page = Report(DisclosedResults(repaired, shareable), "").page

    def cells(anchor, place, row):
        return [text for _, text, _ in list(tables_of(section(page, anchor)))[place][row]]

    first, by_group = cells("summary", 0, "race: black"), cells("changes", 0, "race: black")
    every_method = cells("verdicts", 0, "Multicalibration")
    assert first[1:3] == by_group[2:5:2] == every_method[1:3]
    assert re.fullmatch(r"\+\d+ \(\+\d+ to \+\d+\)", first[1])
    of_paper = {column: text for column, text, _ in next(tables_of(section(page, "corrections")))["Multicalibration"]}
    of_verdict = {column: text for column, text, _ in next(tables_of(section(page, "verdicts")))["Multicalibration"]}
    assert [of_paper[name] for name in ("AUC", "PPV")] == [of_verdict[name] for name in ("AUC", "PPV")]


def test_the_terminal_gets_at_most_fifteen_lines_with_the_paths():
    table = scored().with_columns(site=pl.int_range(pl.len()) % 8, half=pl.col("risk") / 2, third=pl.col("risk") / 3)
    table = table.with_columns(pl.when(pl.col("site") < 3).then(pl.col("risk") / 3).otherwise("risk"))
    lines = equiprog.audit(table, "died", ["risk", "half", "third"], ["race", "site"], threshold=0.2).summary
    assert len(lines) == 15 - 4
    assert lines[2].startswith("Advice: Do not rely on “risk”, “half” and “third” for ")


def test_an_audit_is_named_for_its_score_and_shows_itself_briefly(audit):
    assert repr(audit).splitlines() == audit.summary
    assert audit.summary[0] == "Audit of “risk”"
    assert "audited" not in text_of(audit.report())
    assert audit._repr_html_().count("<img") == 1
    figure = audit.figures["groups"]
    assert [axes.get_xlabel().split("\n")[0] for axes in figure.axes] == ["Sensitivity", "Observed ÷ predicted"]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_advice_expects_no_change_that_may_be_chance(repaired):
    def said(caught, alarms):
        judged = comparison(BLACK, recall_c1=caught, recall_c0=alarms)
        judgements = [found.model_copy(update={"targets": [judged]}) for found in repaired.judgements]
        disclosed = DisclosedResults(replace(repaired, judgements=judgements), shareable=False)
        return verdict_words.in_short(disclosed, "multicalibrate", BLACK)

    clear, unclear = change(0.1, 0.001, 0.02), change(0.1, 0.5, 0.2)
    assert said(unclear, unclear) == "In “race: black”, deaths caught and false alarms do not clearly change."
    caught = 100 * scored().filter(race="black")["died"].mean()
    sure, unsure = f"{caught:.0f} more deaths caught", f"{100 - caught:.0f} fewer false alarms"
    assert said(clear, unclear).endswith(f"expect about {sure} per 1,000 patients, and perhaps {unsure}.")


VERDICTS = {
    Verdict.HELPS: {"roc": UP},
    Verdict.RANKS_BETTER: {"roc": UP, "recall_c1": change(-0.01, 0.5)},
    Verdict.BETTER_CALIBRATED: {"log_loss": DOWN},
    Verdict.CATCHES_MORE: {"recall_c1": UP, "control": change(0.1, 0.2, 0.13)},
    Verdict.THRESHOLD_EFFECT: {"recall_c1": UP},
    Verdict.NO_EVIDENCE: {},
    Verdict.HARMS: {"control": DOWN},
    Verdict.TOO_FEW_EVENTS: {},
}
COUNTS = {
    0: "No change in deaths caught and no change in false alarms.",
    1: "1 more death caught and 1 more false alarm.",
    -25: "25 fewer deaths caught and 25 fewer false alarms.",
    None: "There are too few patients to show the change in deaths caught and false alarms.",
}


@pytest.mark.parametrize(("verdict", "count"), list(product(Verdict, COUNTS)))
def test_each_verdict_reads_well_with_zero_one_many_and_withheld(repaired, verdict, count):
    group = Group.of(("race", "rare")) if count is None else BLACK
    judged = comparison(group, **VERDICTS[verdict]).model_copy(update={"cases": 5 if "few" in verdict else 100})
    assert judged.verdict is verdict
    if count is not None:
        rate = scored().filter(race="black")["died"].mean()
        sizes = {"recall_c1": count / (1000 * rate), "recall_c0": -count / (1000 - 1000 * rate)}
        # The verdict is fixed first, since these differences are there only to be counted.
        fixed = type("Fixed", (type(judged),), {"verdict": property(lambda _: verdict), "__module__": __name__})
        judged = fixed(
            **dict(judged)
            | {"differences": judged.differences | {name: change(size, 1, 0) for name, size in sizes.items()}}
        )
    judgements = [
        found.model_copy(update={"targets": [judged]}) if found.method == "multicalibrate" else found
        for found in repaired.judgements
    ]
    disclosed = DisclosedResults(replace(repaired, judgements=judgements, targets=[group]), shareable=count is None)
    assert verdict_words.gain_and_cost(disclosed, "multicalibrate", group) == COUNTS[count]
    for advised in None, Recommendation("multicalibrate", [group]):
        disclosed.recommendation = advised
        first = verdict_tables.overview(disclosed).rows[1].entries
        assert first[0].text == verdict_words.VERDICT_WORDS[verdict][0]
        assert first[1].text == {0: "0", 1: "+1", -25: "−25", None: "†"}[count]
        assert [line for line in summary.summary_lines(disclosed) if BROKEN.search(line.strip())] == []


@pytest.mark.parametrize("separable", [False, True])
@pytest.mark.parametrize(
    ("differences", "harmless"),
    [(VERDICTS[Verdict.HELPS], True), (VERDICTS[Verdict.RANKS_BETTER], False), ({"recall_c1": DOWN}, False)],
)
def test_the_advice_says_no_harm_only_if_no_group_below_it_loses_catches(repaired, separable, differences, harmless):
    white = Group.of(("race", "white"))
    changed = {"targets": [comparison(BLACK, roc=UP), comparison(white, **differences)], "separable": separable}
    judgements = [found.model_copy(update=changed) for found in repaired.judgements]
    disclosed = DisclosedResults(replace(repaired, judgements=judgements), shareable=True)
    disclosed.recommendation = Recommendation("multicalibrate", [BLACK])
    caution = advice.advise(disclosed).reasons[-1]
    assert ("No harm is shown" in caution, "“race: white”" in caution) == (harmless, not harmless)
    # A loss whose interval holds 0 is not stated as a fact.
    assert ("It catches fewer" in caution) == (differences.get("recall_c1") is DOWN and not separable)


def test_the_advice_does_not_deny_that_a_groups_risks_are_more_accurate(repaired):
    judged = comparison(BLACK, **VERDICTS[Verdict.BETTER_CALIBRATED])
    tried = [found.model_copy(update={"targets": [judged]}) for found in repaired.judgements[:1]]
    said = verdict_words.why_not(DisclosedResults(repaired, shareable=False), tried)
    assert "made a group's risks more accurate" in said


def test_one_of_several_repairs_is_not_called_the_only_one(repaired):
    disclosed = DisclosedResults(repaired, shareable=False)
    disclosed.recommendation = None
    assert "What would the first repair tried have gained" in " ".join(summary.summary_lines(disclosed))


def test_a_loss_that_may_be_chance_is_not_told_of_the_whole_cohort(repaired):
    changed = {"targets": [comparison(BLACK, roc=UP)], "cohort": comparison(EVERYONE, **VERDICTS[Verdict.RANKS_BETTER])}
    judgements = [found.model_copy(update=changed) for found in repaired.judgements]
    disclosed = DisclosedResults(replace(repaired, judgements=judgements), shareable=False)
    disclosed.recommendation = Recommendation("multicalibrate", [BLACK])
    said = " ".join(advice.advise(disclosed).reasons)
    assert "Overall, deaths caught and false alarms do not clearly change" in said
    assert "fewer deaths" not in said


def test_harm_to_a_group_is_named_by_the_measure_that_showed_it(repaired):
    judgements = [found.model_copy(update={"losers": [BLACK]}) for found in repaired.judgements]
    said = verdict_words.side_effects(DisclosedResults(replace(repaired, judgements=judgements), shareable=False))
    assert said[0] == "Multicalibration lowers net benefit in “race: black”."


@pytest.mark.parametrize(
    ("rounded", "said"), [(10_005, "10,000"), (9995, "10,000"), (495, "500"), (9105, "9,105"), (10_010, "10,010")]
)
def test_a_cohort_within_rounding_of_a_round_size_is_told_as_that(rounded, said):
    assert about(rounded, "patient") == f"About {said} patients"


FINDINGS = {
    ("recall_c1", -1): "misses more deaths: it catches 30% of them, against 60% in other patients",
    ("recall_c0", 1): "raises more false alarms: it flags 30% of those without the outcome, against 60% in other",
    ("roc", -1): "is worse at telling who is at risk: the AUC is 0.30, against 0.60 in other patients (0.5 is a",
    ("observed_expected", 1): "understates the risk: for every 100 deaths that it predicts, 30 occur.",
    ("observed_expected", -1): "overstates the risk: for every 100 deaths that it predicts, 30 occur.",
    ("calibration_slope", 1): "gives risks that are too close together: the calibration slope is 0.30, and should",
    ("calibration_slope", -1): "makes high risks too high and low risks too low: the calibration slope is 0.30, and",
}


@pytest.mark.parametrize(("metric", "direction"), list(FINDINGS))
def test_each_finding_reads_well_with_zero_one_many_and_withheld(audit, metric, direction):
    disclosed = DisclosedResults(audit._results, shareable=True)
    words = DisclosedFinding(BLACK, MEASURES[metric].kind, metric, direction, explained=False)
    shown = words._replace(value=Estimate(0.3, 0.2, 0.4), rest=0.6)
    assert finding_words.sentence(disclosed, shown).startswith(f"The score {FINDINGS[metric, direction]}")
    assert finding_words.sentence(disclosed, words).endswith(" (too few patients to show the figures).")
    variants = [shown, words, shown._replace(value=Estimate(0, 0, 0.2)), shown._replace(named=False)]
    variants += [shown._replace(group=None), shown._replace(group=EVERYONE, rest=None)]
    if metric.startswith("recall"):
        variants += [words._replace(bound=(0, 0.18)), shown._replace(explained=True)]
    for finding, count in product(variants, [0, 1, 7]):
        groups = [finding.group and Group.of(("race", f"r{place}")) for place in range(1, count)]
        found = [finding._replace(group=group) for group in [finding.group, *groups][:count]]
        tested = frozenset({(BLACK, metric)})
        disclosed.findings_by_method = {disclosed.baseline: DisclosedFindings(found, tested, {})}
        lines = summary.summary_lines(disclosed)
        assert [line for line in lines if BROKEN.search(line.strip())] == []
        assert ("No change is called for" in lines[2]) == (count == 0 or finding.explained)


def searched(audit, *findings):
    """An audit with these findings of the search: each a unit, a metric, a value and the other patients' value."""
    disclosed, found = DisclosedResults(audit._results, shareable=True), []
    for unit, metric, value, rest in findings:
        estimate, direction = Estimate(value, value - 0.1, value + 0.1), 1 if value > rest else -1
        finding = DisclosedFinding(Group.of(("unit", unit)), MEASURES[metric].kind, metric, direction, False, estimate)
        found.append(finding._replace(rest=rest, named=False, rows=500))
    disclosed.findings_by_method = {disclosed.baseline: DisclosedFindings(found, frozenset({(BLACK, "roc")}), {})}
    return disclosed


def test_the_advice_does_not_warn_against_the_groups_whose_risks_are_nearest_the_truth():
    table = patients(0, 5000)
    ratio = table.group_by("ward").agg(ratio=pl.sum("died") / pl.sum("risk")).filter(ward="w7")["ratio"].item()
    assert ratio == pytest.approx(1, abs=0.1)
    assert table["died"].sum() / table["risk"].sum() < 0.75
    results = equiprog.audit(table.select("died", "risk", "ward"), "died", "risk", "ward", threshold=0.2)._results
    for shareable in True, False:
        disclosed = DisclosedResults(results, shareable)
        assert Group.of(("ward", "w7")) in finding_words.failed_groups(disclosed)
        assert advice.advise(disclosed).headline.endswith(": it overstates the risk overall.")


def test_the_first_screen_names_the_groups_that_the_search_found(audit):
    disclosed = searched(audit, *((unit, "observed_expected", 1.5, 1) for unit in ("burns", "stroke", "renal")))
    assert advice.advise(disclosed).headline.endswith(": it understates the risk of patients whose unit is burns.")
    for said in " ".join(summary.summary_lines(disclosed)), text_of(Report(disclosed, "").brief):
        assert "Patients whose unit is burns (500 patients, found by a search)." in said
        assert "also found a failure in “unit: stroke” and “unit: renal”." in said


@pytest.mark.parametrize(
    ("metric", "value", "rest", "fault"),
    [
        ("observed_expected", 1.4, 0.6, "understates the risk"),
        ("observed_expected", 0.88, 0.6, "puts the risk too low compared with other patients"),
        ("observed_expected", 1.07, 0.7, "puts the risk too low compared with other patients"),
        ("observed_expected", 1.2, 1.9, "puts the risk too high compared with other patients"),
        ("calibration_slope", 0.9, 0.5, "spreads the risks too little compared with other patients"),
        ("calibration_slope", 0.5, 0.9, "makes high risks too high and low risks too low"),
    ],
)
def test_a_searched_groups_risks_are_called_wrong_only_as_its_interval_shows(audit, metric, value, rest, fault):
    disclosed = searched(audit, ("burns", metric, value, rest))
    said = finding_words.sentence(disclosed, disclosed.findings.found[0])
    assert said.startswith(f"The score {fault}: ")
    assert said.endswith(" in other patients.")
    assert ("understates" in advice.advise(disclosed).headline) == ("understates" in fault)


@pytest.mark.parametrize(
    ("figures", "digits", "phrase"),
    [
        ((3.2, -1.4, 7), 0, "3 more deaths caught (1 fewer to 7 more)"),
        ((-0.6, -2, 0.2), 0, "1 fewer death caught (0 to 2 fewer)"),
        ((0.04, -0.5, 0.5), 1, "no change in deaths caught (0.5 fewer to 0.5 more)"),
        ((1200, 900, 1500), 0, "1,200 more deaths caught (900 to 1,500 more)"),
    ],
)
def test_a_change_in_words(figures, digits, phrase):
    assert more_or_fewer(figures, digits, "death", "caught") == phrase


@pytest.mark.parametrize(
    ("outcome", "in_full", "cases"),
    [
        ({"column": "hospdead"}, "deaths", "deaths"),
        ({"column": "status", "positive": ["Dead"]}, "deaths", "deaths"),
        ({"column": "readmitted", "positive": ["<30"]}, "readmissions", "readmissions"),
        ({"column": "SepsisLabel"}, "cases of sepsis", "cases"),
        ({"column": "died", "positive": [0]}, "cases of the outcome “died”", "cases"),
        ({"column": "death_free"}, "cases of the outcome “death_free”", "cases"),
        ({"time": "t", "event": "died", "horizon": 5, "predict": "survival"}, "cases of survival", "cases"),
        ({"column": "y", "label": "death from breast cancer"}, "deaths from breast cancer", "deaths"),
        ({"column": "y", "label": "30-day readmission"}, "30-day readmissions", "readmissions"),
        ({"column": "y", "label": "death or dialysis"}, "cases of death or dialysis", "cases"),
        ({"column": "y", "label": "bleeding after stroke"}, "cases of bleeding after stroke", "cases"),
    ],
)
def test_the_outcome_is_named_by_its_label_or_by_a_column_that_leaves_no_doubt(outcome, in_full, cases):
    terms = Terms.of(Outcome(**outcome))
    assert (terms.cases_in_full, terms.cases) == (in_full, cases)
