"""The report's parts, in the order of a reader's questions: which sections a study has, and their finished values."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from equiprog.data.cohort.sites import FEWEST_PATIENTS
from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import THINNEST_BAND
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.predictors import MOST_GROUPS
from equiprog.methods.registry import METHODS
from equiprog.report import (
    advice,
    analysis_figures,
    analysis_words,
    caveats,
    cohort_tables,
    figures,
    finding_words,
    metric_tables,
    sites,
    threshold_tables,
    verdict_tables,
    verdict_words,
)
from equiprog.report.caveats import at_a_new_site
from equiprog.report.drawing import Chart
from equiprog.report.html_tables import FINDING_SHADES
from equiprog.report.terms import terms_of, title_of
from equiprog.report.words import METRIC_WORDS

Values = dict[str, Any]
MAIN_METRICS = ("recall_c1", "f1_c1", "balanced_accuracy")


class SectionPlan(NamedTuple):
    template: str  # also its anchor
    title: str
    present: object  # true if the study has figures for it
    values: Callable[[DisclosedResults], Values] = lambda _: {}
    folded: bool = False


def outline(disclosed: DisclosedResults) -> dict[tuple[str, str, str], list[SectionPlan]]:
    """By each part's anchor, label and title."""
    everyone, on_targets, terms = disclosed.original[EVERYONE], disclosed.shown_targets, terms_of(disclosed)
    shown, curves = not everyone.withheld, figures.curve_groups(disclosed)
    leading, featured = (
        verdict_words.leading_method(disclosed),
        disclosed.featured and disclosed.title(disclosed.featured),
    )
    rules, weights = _in_section(disclosed, "thresholds"), _in_section(disclosed, "reweighting")
    model = "the scores" if len(disclosed.scores) > 1 else terms.model
    fail = f"Whom {'do' if len(disclosed.scores) > 1 else 'does'} {model} fail, and how?"
    parts = {
        ("failures", "Who is failed", fail): [
            SectionPlan("findings", "Group by group", shown, _findings),
            SectionPlan("alerts", "Alerts, by patient", shown and everyone.alerts, _alerts),
            SectionPlan("calibration", "Are the risks right?", curves, _curves),
            SectionPlan("pairs", "The scores against each other", shown and disclosed.pairs, _pairs),
            SectionPlan("sites", "Site by site", shown and disclosed.sites, _sites),
        ],
        ("gains", "Gain and cost", "What would a change gain and cost?"): [
            SectionPlan("changes", "Another model" if not disclosed.given else "A repair", leading, _changes),
            SectionPlan("other-thresholds", "Another threshold", any(_choices(disclosed)), _other_thresholds),
            SectionPlan(
                "verdicts", "Every method that was tried", disclosed.compared or disclosed.inapplicable, _verdicts
            ),
        ],
        ("sureness", "How sure", "How sure is that?"): [
            SectionPlan("certainty", "What the data can show", True, _certainty),
            SectionPlan("attributes", "Use of race, sex and age", not disclosed.scores, _attributes),
        ],
        ("evidence", "Evidence", "The evidence"): [
            SectionPlan("cohort", "The patients", True, _cohort, True),
            SectionPlan("original", "Every metric, in every group", shown, _original, True),
            SectionPlan("decision-curves", "Is acting on the risks of use?", curves, _curves, True),
            SectionPlan(
                "importance",
                "What the models rely on",
                analyses.explained(disclosed, EVERYONE, EVERYONE),
                _importance,
                True,
            ),
            SectionPlan("method", "Method", True, _method, True),
            SectionPlan("metrics", "What each metric means", True, lambda _: {"metrics": METRIC_WORDS}, True),
        ],
        ("manuscript", "For a paper", "For a paper"): [
            SectionPlan("flow", "Participant flow", True, folded=True),
            SectionPlan(
                "table-1", "Table 1: predictors and missing values", disclosed.predictors.lines, _table_one, True
            ),
            SectionPlan("checklist", "TRIPOD+AI checklist", True, folded=True),
        ],
        ("analyses", "More analyses", "The analyses of Afrose et al. (2022)"): [
            SectionPlan("five-metrics", "Do accuracy and AUC hide the misses?", shown, folded=True),
            SectionPlan("corrections", "The methods side by side", _corrected(disclosed), _corrections, True),
            SectionPlan("thresholds", "A threshold or calibration for each group", shown and rules, _group_rules, True),
            SectionPlan(
                "reweighting", "Reweighting", on_targets and {*weights} & {*disclosed.applicable}, _reweighting, True
            ),
            SectionPlan("disparity", "Disparity between groups", disclosed.comparable, _disparity, True),
            SectionPlan(
                "cross-group", f"Each {featured} model on other groups", on_targets and featured, _cross_group, True
            ),
            SectionPlan("models", "Other architectures", shown and len(disclosed.models) > 1, _models, True),
        ],
    }
    return {part: [plan for plan in plans if plan.present] for part, plans in parts.items()}


def charts(disclosed: DisclosedResults) -> Iterator[Chart]:
    """All the report's, the main one first. None is drawn yet."""
    yield from figures.groups_chart(disclosed)
    yield from figures.flow_chart(disclosed)
    if disclosed.original[EVERYONE].withheld:
        return
    yield from sites.chart(disclosed)
    for make in figures.curve_charts, figures.changes_chart, figures.thresholds_chart, analysis_figures.importance:
        yield from make(disclosed)
    for make in analysis_figures.five_metrics, analysis_figures.side_by_side, analysis_figures.by_unit_count:
        yield from make(disclosed)
    # The chart of the groups' own rules is about thresholds alone, so it leaves out a method that changes the risks.
    rules = [name for name in _in_section(disclosed, "thresholds") if METHODS[name].risks_of]
    for name, methods in ("group-thresholds", rules), ("reweighting", _in_section(disclosed, "reweighting")):
        if set(methods) & set(disclosed.applicable):
            yield from analysis_figures.rates_by_target(disclosed, name, _beside_featured(disclosed, methods))


def _views(disclosed: DisclosedResults) -> dict[str, DisclosedResults]:
    """By title, with each audited score in the original's place."""
    views = disclosed.by_score()
    return {title_of(disclosed, view.baseline): view for view in views}


def _in_section(disclosed: DisclosedResults, section: str) -> list[str]:
    return [name for name in disclosed.corrections if METHODS[name].section == section]


def _beside_featured(disclosed: DisclosedResults, methods: Sequence[str]) -> list[str]:
    return [name for name in disclosed.applicable if name in (disclosed.baseline, disclosed.featured, *methods)]


def _corrected(disclosed: DisclosedResults) -> list[Group]:
    groups = [] if disclosed.original[EVERYONE].withheld else [*disclosed.targets, EVERYONE]
    return [group for group in groups if disclosed.rivals(group)]


def _findings(disclosed: DisclosedResults) -> Values:
    by_model = {
        title: {
            "failures": finding_words.failures(view),
            "otherwise": finding_words.without_failures(view),
            "explained": finding_words.explained(view, len(view.original)),
            "searched": view.findings.searched,
            "table": metric_tables.main_figures(view),
            "figures": metric_tables.findings(view),
        }
        for title, view in _views(disclosed).items()
    }
    pooled = {name: found.pooled for name, found in disclosed.cohort.manifest.attributes.items() if found.pooled}
    untargeted = finding_words.untargeted(disclosed)
    return {"by_model": by_model, "untargeted": untargeted, "finding_shades": FINDING_SHADES, "pooled": pooled}


def _alerts(disclosed: DisclosedResults) -> Values:
    tables = [metric_tables.alerts(view, view.baseline) for view in _views(disclosed).values()]
    leading = verdict_words.leading_method(disclosed)
    return {"tables": tables + ([metric_tables.alerts(disclosed, leading)] if leading else [])}


def _curves(disclosed: DisclosedResults) -> Values:
    drawn, chosen = figures.curve_groups(disclosed), disclosed.recommendation
    corrected = chosen and METHODS[chosen.method].targeted and not METHODS[chosen.method].post_processes
    return {
        "band": max(disclosed.min_cell, THINNEST_BAND),
        "left_off": [group for group in disclosed.original if group not in drawn],
        "most_panels": figures.MOST_PANELS,
        "recalibrated": disclosed.title(chosen.method) if chosen and corrected else "",
    }


def _sites(disclosed: DisclosedResults) -> Values:
    values = {"tables": sites.tables(disclosed), "expected": at_a_new_site(disclosed)}
    return values | {"most_rows": figures.MOST_ROWS, "fewest": FEWEST_PATIENTS}


def _pairs(disclosed: DisclosedResults) -> Values:
    return {"tables": [metric_tables.score_pair(disclosed, pair) for pair in disclosed.pairs]}


def _changes(disclosed: DisclosedResults) -> Values:
    method = verdict_words.leading_method(disclosed)
    return {
        "what_it_is": advice.what_it_is(disclosed, method),
        "advised": bool(disclosed.recommendation),
        "for_targets": METHODS[method].targeted,
        "table": verdict_tables.by_group(disclosed, method),
    }


def _choices(disclosed: DisclosedResults) -> Iterator[threshold_tables.ThresholdChoice]:
    """The advised method's first. One with a model for each target has no one threshold."""
    if disclosed.recommendation and (advised := threshold_tables.choice(disclosed, disclosed.recommendation.method)):
        yield advised
    yield from filter(None, (threshold_tables.choice(view, view.baseline) for view in _views(disclosed).values()))


def _other_thresholds(disclosed: DisclosedResults) -> Values:
    more = len(disclosed.original) > threshold_tables.MOST_GROUPS
    return {"choices": list(_choices(disclosed)), "more": more, "first": title_of(disclosed, disclosed.baseline)}


def _verdicts(disclosed: DisclosedResults) -> Values:
    return {
        "costs": {group: verdict_tables.costs(disclosed, group) for group in disclosed.compared},
        "side_effects": verdict_words.side_effects(disclosed),
        "inapplicable": disclosed.inapplicable,
    }


def _certainty(disclosed: DisclosedResults) -> Values:
    return {
        "asides": caveats.asides(disclosed),
        "one_run": verdict_words.ONE_RUN,
        "meanings": verdict_words.VERDICT_WORDS if disclosed.compared else {},
        "detectable": metric_tables.detectable(disclosed) if disclosed.findings.detectable else None,
    }


def _attributes(disclosed: DisclosedResults) -> Values:
    return {"sentences": caveats.attribute_sentences(disclosed)}


def _cohort(disclosed: DisclosedResults) -> Values:
    table, estimator = cohort_tables.composition(disclosed), cohort_tables.incidence_title(disclosed)
    return {"composition": disclosed.composition, "table": table, "estimator": estimator}


def _table_one(disclosed: DisclosedResults) -> Values:
    tables = list(cohort_tables.table_one(disclosed))
    return {"tables": tables, "left_off": disclosed.predictors.left_off, "most_groups": MOST_GROUPS}


def _original(disclosed: DisclosedResults) -> Values:
    tables = metric_tables.gaps, metric_tables.every_metric, metric_tables.with_intervals
    return {"by_model": {title: [make(view) for make in tables] for title, view in _views(disclosed).items()}}


def _corrections(disclosed: DisclosedResults) -> Values:
    articles = {
        group: (
            metric_tables.method_changes(disclosed, group),
            metric_tables.method_values(disclosed, group),
            analysis_words.notes(disclosed, group),
        )
        for group in _corrected(disclosed)
        if not disclosed.original[group].withheld
    }
    return {"articles": articles}


def _group_rules(disclosed: DisclosedResults) -> Values:
    methods = _in_section(disclosed, "thresholds")
    return {"tables": {disclosed.title(name): metric_tables.group_changes(disclosed, name) for name in methods}}


def _reweighting(disclosed: DisclosedResults) -> Values:
    methods = [name for name in _in_section(disclosed, "reweighting") if name in disclosed.applicable]
    return {
        "for_everyone": any(not METHODS[name].targeted for name in methods),
        "for_targets": any(METHODS[name].targeted for name in methods),
        "table": metric_tables.methods_by_target(disclosed, _beside_featured(disclosed, methods), MAIN_METRICS),
    }


def _disparity(disclosed: DisclosedResults) -> Values:
    return {"tables": list(metric_tables.disparity_by_method(disclosed)), "comparable": disclosed.comparable}


def _cross_group(disclosed: DisclosedResults) -> Values:
    matrices, metrics = analyses.cross_groups(disclosed), ("recall_c1", "balanced_accuracy")
    tables = [[metric_tables.cross_group(disclosed, matrix, metric) for metric in metrics] for matrix in matrices]
    key_cases = [won for matrix in matrices for won in matrix.key_cases.values()]
    return {"by_attribute": tables, "won": sum(key_cases), "judged": len(key_cases)}


def _models(disclosed: DisclosedResults) -> Values:
    by_method = {}
    for name in disclosed.applicable[:2]:
        tables = {
            METRIC_WORDS[key].title: metric_tables.performance_by_model(disclosed, name, key) for key in MAIN_METRICS
        }
        by_method[disclosed.title(name)] = tables, list(metric_tables.disparity_by_model(disclosed, name))
    return {"by_method": by_method}


def _importance(disclosed: DisclosedResults) -> Values:
    shifts = {target: analysis_words.importance_shift(disclosed, target) for target in disclosed.targets}
    return {"shifts": {target: shift for target, shift in shifts.items() if shift}}


def _method(disclosed: DisclosedResults) -> Values:
    study = disclosed.study
    model = study.models[disclosed.models[0]]
    return {
        "model": model,
        "scores": study.given_scores.values(),
        "dp_model": study.for_dp(model),
        "reads_summaries": any(not model.reads_series for model in study.models.values()),
        "methods": {name: (METHODS[name].title, METHODS[name].description) for name in disclosed.corrections},
    }
