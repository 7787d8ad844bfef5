"""The report's sections: which of them a study has figures for, and the finished values of each one's template."""

from typing import Any

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import THINNEST_BAND
from equiprog.disclosure.results import DisclosedResults
from equiprog.methods.registry import METHODS
from equiprog.report import attribute_use, curve_charts, figures, heat_maps, summary, verdict_tables, verdict_words
from equiprog.report.words import METRIC_WORDS

Values = dict[str, Any]
MAIN_METRICS = ("recall_c1", "f1_c1", "balanced_accuracy")


def sections(disclosed: DisclosedResults) -> dict[str, tuple[str, Values]]:
    """By template, the title and the values."""
    shown, on_targets = not disclosed.original[EVERYONE].withheld, disclosed.shown_targets
    by_group = "Group by group" if disclosed.scores else "The original model, group by group"
    per_group = [name for name in disclosed.corrections if METHODS[name].section == "thresholds"]
    weighting = [name for name in disclosed.corrections if METHODS[name].section == "reweighting"]
    weighting = [name for name in weighting if name in disclosed.applicable]
    risks = not any(score.points for score in disclosed.scores)
    # Each has values only if it is present.
    found: dict[str, tuple[str, Any]] = {
        "verdicts": ("Did it help, and at what cost?", disclosed.compared and _verdicts(disclosed)),
        "cohort": ("The cohort", {"composition": disclosed.composition, "everyone": EVERYONE}),
        "original": (by_group, shown and _original(disclosed)),
        "pairs": ("The scores against each other", shown and disclosed.pairs and _pairs(disclosed)),
        "curves": ("Calibration and decision curves", shown and risks and _curves(disclosed)),
        "corrections": ("What the corrections do", _corrections(disclosed)),
        "thresholds": ("A threshold or calibration for each group", shown and _thresholds(disclosed, per_group)),
        "reweighting": ("Reweighting", on_targets and weighting and _reweighting(disclosed, weighting)),
        "disparity": ("Disparity between groups", disclosed.comparable and _disparity(disclosed)),
        "cross-group": ("Each DP model on other groups", on_targets and disclosed.featured and _cross_group(disclosed)),
        "models": ("Other architectures", shown and len(disclosed.models) > 1 and _models(disclosed)),
        "importance": ("What the models rely on", _importance(disclosed)),
        "method": ("Method", _method(disclosed)),
    }
    return {name: (title, values) for name, (title, values) in found.items() if values}


def opening(disclosed: DisclosedResults) -> Values:
    if disclosed.scores:
        return {"paragraphs": list(summary.by_score(disclosed))}
    return {
        "by_target": verdict_words.by_target(disclosed),
        "advice": verdict_words.recommendation(disclosed),
        "overview": summary.overview(disclosed),
        "shortfalls": [summary.gaps(disclosed), summary.excess_alarms(disclosed)],
        "attribute_use": attribute_use.sentences(disclosed),
        "asides": summary.asides(disclosed),
    }


def _verdicts(disclosed: DisclosedResults) -> Values:
    costs = {group: verdict_tables.costs(disclosed, group) for group in disclosed.compared}
    return {"costs": costs, "side_effects": verdict_words.side_effects(disclosed), "one_run": verdict_words.ONE_RUN}


def _original(disclosed: DisclosedResults) -> Values:
    baselines = {
        view.baseline: {
            "rates": figures.rates_by_group(view),
            "gaps": verdict_tables.gaps(view),
            "every_metric": heat_maps.every_metric(view),
            "with_intervals": heat_maps.with_intervals(view),
            "five_metrics": figures.whole_against_events(view),
        }
        for view in [disclosed.of_score(score) for score in disclosed.scores] or [disclosed]
    }
    return {"baselines": baselines}


def _pairs(disclosed: DisclosedResults) -> Values:
    return {"tables": [verdict_tables.score_pair(disclosed, pair) for pair in disclosed.pairs]}


def _curves(disclosed: DisclosedResults) -> Values:
    ran, advised = disclosed.applicable, [disclosed.recommendation.method] if disclosed.recommendation else []
    charts = curve_charts.curves(disclosed, list(dict.fromkeys([*ran[:2], *advised, *ran]))[:3])
    return {"charts": charts, "band": max(disclosed.min_cell, THINNEST_BAND), "most_panels": curve_charts.MOST_PANELS}


def _corrections(disclosed: DisclosedResults) -> Values | None:
    articles: dict[Group, Values] = {}
    for group in [] if disclosed.original[EVERYONE].withheld else [*disclosed.targets, EVERYONE]:
        if rivals := disclosed.rivals(group):
            articles[group] = {"effects": summary.effects(disclosed, group), "rivals": rivals}
        if rivals and not disclosed.original[group].withheld:
            articles[group] |= {
                "side_by_side": figures.side_by_side(disclosed, group),
                "changes": heat_maps.method_changes(disclosed, group),
                "metrics": heat_maps.method_values(disclosed, group),
                "units": figures.by_unit_count(rivals[0], disclosed.fold_word),
                "notes": summary.notes(disclosed, group),
            }
    return (
        {"articles": articles, "inapplicable": disclosed.inapplicable} if articles or disclosed.inapplicable else None
    )


def _beside_featured(disclosed: DisclosedResults, methods: list[str]) -> list[str]:
    return [name for name in disclosed.applicable if name in (disclosed.baseline, disclosed.featured, *methods)]


def _thresholds(disclosed: DisclosedResults, methods: list[str]) -> Values | None:
    if not methods:
        return None
    # The charts are about thresholds alone, so they leave out a method that changes the risks too.
    drawn = [name for name in methods if METHODS[name].risks_of and name in disclosed.applicable]
    charts = (
        drawn and disclosed.shown_targets and figures.rates_by_target(disclosed, _beside_featured(disclosed, drawn))
    )
    return {
        "charts": charts,
        "tables": {METHODS[name].title: heat_maps.group_changes(disclosed, name) for name in methods},
    }


def _reweighting(disclosed: DisclosedResults, methods: list[str]) -> Values:
    drawn = _beside_featured(disclosed, methods)
    return {
        "for_everyone": any(not METHODS[name].targeted for name in methods),
        "for_targets": any(METHODS[name].targeted for name in methods),
        "charts": figures.rates_by_target(disclosed, drawn),
        "table": heat_maps.methods_by_target(disclosed, drawn, MAIN_METRICS),
    }


def _disparity(disclosed: DisclosedResults) -> Values:
    return {"tables": list(heat_maps.disparity_by_method(disclosed)), "comparable": disclosed.comparable}


def _cross_group(disclosed: DisclosedResults) -> Values:
    matrices = analyses.cross_groups(disclosed)
    tables = [
        [heat_maps.cross_group(disclosed, matrix, metric) for metric in ("recall_c1", "balanced_accuracy")]
        for matrix in matrices
    ]
    won, judged = analyses.key_case_count(matrices)
    return {"by_attribute": tables, "won": won, "judged": judged}


def _models(disclosed: DisclosedResults) -> Values:
    by_method = {}
    for name in disclosed.applicable[:2]:
        tables = {METRIC_WORDS[key].title: heat_maps.performance_by_model(disclosed, name, key) for key in MAIN_METRICS}
        by_method[disclosed.title(name)] = tables, list(heat_maps.disparity_by_model(disclosed, name))
    return {"by_method": by_method}


def _importance(disclosed: DisclosedResults) -> Values | None:
    if not (overall := figures.importance(disclosed, EVERYONE, EVERYONE)):
        return None
    by_target = {
        target: (summary.importance_shift(disclosed, target), [charts, figures.importance(disclosed, target, EVERYONE)])
        for target in disclosed.targets
        if (charts := figures.importance(disclosed, target, target))
    }
    return {"overall": overall, "by_target": by_target}


def _method(disclosed: DisclosedResults) -> Values:
    study, names = disclosed.study, [disclosed.baseline, *disclosed.corrections] if disclosed.corrections else []
    model = study.models[disclosed.models[0]]
    return {
        "model": model,
        "dp_model": study.for_dp(model),
        "reads_summaries": any(model.kind != "lstm" for model in study.models.values()),
        "methods": {name: (METHODS[name].title, METHODS[name].description) for name in names},
        "metrics": METRIC_WORDS,
    }
