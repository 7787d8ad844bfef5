"""The report's sections: which of them a study has figures for, and the finished values of each one's template."""

from typing import Any

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import THINNEST_BAND
from equiprog.disclosure.results import DisclosedResults
from equiprog.methods.registry import METHODS
from equiprog.report import figures, heat_maps, summary, verdict_tables, verdict_words
from equiprog.report.html_tables import FINDING_SHADES
from equiprog.report.words import METRIC_WORDS

Values = dict[str, Any]
MAIN_METRICS = ("recall_c1", "f1_c1", "balanced_accuracy")


def sections(disclosed: DisclosedResults) -> dict[str, tuple[str, Values]]:
    """By template, the title and the values."""
    shown, on_targets = not disclosed.original[EVERYONE].withheld, disclosed.shown_targets
    risks = not any(score.points for score in disclosed.scores)
    by_group = "Group by group" if disclosed.scores else "The original model, group by group"
    thresholds, weights = _in_section(disclosed, "thresholds"), _in_section(disclosed, "reweighting")
    # The template, the title, whether the study has figures for it, and what makes its values.
    contents = [
        ("verdicts", "Did it help, and at what cost?", disclosed.compared, _verdicts),
        ("cohort", "The cohort", True, lambda _: {"composition": disclosed.composition, "everyone": EVERYONE}),
        ("original", by_group, shown, _original),
        ("pairs", "The scores against each other", shown and disclosed.pairs, _pairs),
        ("curves", "Calibration and decision curves", shown and risks, _curves),
        ("corrections", "What the corrections do", _corrected(disclosed) or disclosed.inapplicable, _corrections),
        ("thresholds", "A threshold or calibration for each group", shown and thresholds, _thresholds),
        ("reweighting", "Reweighting", on_targets and set(weights) & set(disclosed.applicable), _reweighting),
        ("disparity", "Disparity between groups", disclosed.comparable, _disparity),
        ("cross-group", "Each DP model on other groups", on_targets and disclosed.featured, _cross_group),
        ("models", "Other architectures", shown and len(disclosed.models) > 1, _models),
        ("importance", "What the models rely on", analyses.explained(disclosed, EVERYONE, EVERYONE), _importance),
        ("method", "Method", True, _method),
    ]
    return {name: (title, values(disclosed)) for name, title, present, values in contents if present}


def _in_section(disclosed: DisclosedResults, section: str) -> list[str]:
    return [name for name in disclosed.corrections if METHODS[name].section == section]


def _corrected(disclosed: DisclosedResults) -> list[Group]:
    groups = [] if disclosed.original[EVERYONE].withheld else [*disclosed.targets, EVERYONE]
    return [group for group in groups if disclosed.rivals(group)]


def _verdicts(disclosed: DisclosedResults) -> Values:
    costs = {group: verdict_tables.costs(disclosed, group) for group in disclosed.compared}
    return {"costs": costs, "side_effects": verdict_words.side_effects(disclosed), "one_run": verdict_words.ONE_RUN}


def _original(disclosed: DisclosedResults) -> Values:
    baselines = {
        view.baseline: {
            "rates": figures.rates_by_group(view),
            "gaps": heat_maps.gaps(view),
            "every_metric": heat_maps.every_metric(view),
            "with_intervals": heat_maps.with_intervals(view),
            "five_metrics": figures.whole_against_events(view),
        }
        for view in [disclosed.of_score(score) for score in disclosed.scores] or [disclosed]
    }
    return {"baselines": baselines, "finding_shades": FINDING_SHADES}


def _pairs(disclosed: DisclosedResults) -> Values:
    return {"tables": [heat_maps.score_pair(disclosed, pair) for pair in disclosed.pairs]}


def _curves(disclosed: DisclosedResults) -> Values:
    ran, advised = disclosed.applicable, [disclosed.recommendation.method] if disclosed.recommendation else []
    charts = figures.curves(disclosed, list(dict.fromkeys([*ran[:2], *advised, *ran]))[:3])
    return {"charts": charts, "band": max(disclosed.min_cell, THINNEST_BAND), "most_panels": figures.MOST_PANELS}


def _corrections(disclosed: DisclosedResults) -> Values:
    articles: dict[Group, Values] = {}
    for group in _corrected(disclosed):
        articles[group] = {"effects": summary.effects(disclosed, group), "rivals": disclosed.rivals(group)}
        if not disclosed.original[group].withheld:
            articles[group] |= {
                "side_by_side": figures.side_by_side(disclosed, group),
                "changes": heat_maps.method_changes(disclosed, group),
                "metrics": heat_maps.method_values(disclosed, group),
                "units": figures.by_unit_count(disclosed.rivals(group)[0], disclosed.fold_word),
                "notes": summary.notes(disclosed, group),
            }
    return {"articles": articles, "inapplicable": disclosed.inapplicable}


def _thresholds(disclosed: DisclosedResults) -> Values:
    methods, leading = _in_section(disclosed, "thresholds"), {disclosed.baseline, disclosed.featured}
    # The charts are about thresholds alone, so they leave out a method that changes the risks too.
    drawn = [name for name in disclosed.applicable if name in leading or (name in methods and METHODS[name].risks_of)]
    charts = figures.rates_by_target(disclosed, drawn) if disclosed.shown_targets and set(drawn) - leading else []
    tables = {disclosed.title(name): heat_maps.group_changes(disclosed, name) for name in methods}
    return {"charts": charts, "tables": tables}


def _reweighting(disclosed: DisclosedResults) -> Values:
    methods = [name for name in _in_section(disclosed, "reweighting") if name in disclosed.applicable]
    drawn = [name for name in disclosed.applicable if name in (disclosed.baseline, disclosed.featured, *methods)]
    return {
        "for_everyone": any(not METHODS[name].targeted for name in methods),
        "for_targets": any(METHODS[name].targeted for name in methods),
        "charts": figures.rates_by_target(disclosed, drawn),
        "table": heat_maps.methods_by_target(disclosed, drawn, MAIN_METRICS),
    }


def _disparity(disclosed: DisclosedResults) -> Values:
    return {"tables": list(heat_maps.disparity_by_method(disclosed)), "comparable": disclosed.comparable}


def _cross_group(disclosed: DisclosedResults) -> Values:
    matrices, metrics = analyses.cross_groups(disclosed), ("recall_c1", "balanced_accuracy")
    tables = [[heat_maps.cross_group(disclosed, matrix, metric) for metric in metrics] for matrix in matrices]
    key_cases = [won for matrix in matrices for won in matrix.key_cases.values()]
    return {"by_attribute": tables, "won": sum(key_cases), "judged": len(key_cases)}


def _models(disclosed: DisclosedResults) -> Values:
    by_method = {}
    for name in disclosed.applicable[:2]:
        tables = {METRIC_WORDS[key].title: heat_maps.performance_by_model(disclosed, name, key) for key in MAIN_METRICS}
        by_method[disclosed.title(name)] = tables, list(heat_maps.disparity_by_model(disclosed, name))
    return {"by_method": by_method}


def _importance(disclosed: DisclosedResults) -> Values:
    by_target = {
        target: (summary.importance_shift(disclosed, target), [charts, figures.importance(disclosed, target, EVERYONE)])
        for target in disclosed.targets
        if (charts := figures.importance(disclosed, target, target))
    }
    return {"overall": figures.importance(disclosed, EVERYONE, EVERYONE), "by_target": by_target}


def _method(disclosed: DisclosedResults) -> Values:
    study, names = disclosed.study, [disclosed.baseline, *disclosed.corrections] if disclosed.corrections else []
    model = study.models[disclosed.models[0]]
    return {
        "model": model,
        "dp_model": study.for_dp(model),
        "reads_summaries": any(not model.reads_series for model in study.models.values()),
        "methods": {name: (METHODS[name].title, METHODS[name].description) for name in names},
        "metrics": METRIC_WORDS,
    }
