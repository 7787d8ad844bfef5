"""The charts of the paper's analyses, and of what the models rely on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.results import DisclosedResults
from equiprog.report.drawing import WIDE, Chart
from equiprog.report.figures import MOST_ROWS, TOO_FEW, numbered, span
from equiprog.report.plots import (
    OTHER_LOOKS,
    AxisScale,
    Curve,
    CurvePanel,
    ForestPanel,
    Mark,
    MarkSeries,
    RowLabel,
    curve_panels,
    forest,
)
from equiprog.report.terms import terms_of, title_of
from equiprog.report.words import METRIC_WORDS, capitalised, column_name, counted, group_name

SIDE_BY_SIDE = ("recall_c1", "recall_c0", "precision_c1", "f1_c1", "pr_c1", "balanced_accuracy", "mcc")
FIVE_METRICS = {
    "accuracy": "original",
    "roc": "hollow",
    "recall_c1": "main",
    "precision_c1": "second",
    "pr_c1": "third",
}
MEASURES = {"shap_sum": "Summed over its levels", "shap_avg": "Averaged over its levels"}
VARIABLES_DRAWN, VARIABLES_OF_A_TARGET, MOST_TARGETS = 12, 6, 12


def _looks(disclosed: DisclosedResults, methods: Sequence[str]) -> dict[str, str]:
    """The original and the featured method look the same in all these charts."""
    looks = {disclosed.baseline: "original", disclosed.featured: "main"}
    return looks | dict(zip((method for method in methods if method not in looks), cycle(OTHER_LOOKS)))


def five_metrics(disclosed: DisclosedResults) -> Iterator[Chart]:
    groups = [EVERYONE, *disclosed.targets] if disclosed.targets else list(disclosed.original)[:MOST_ROWS]
    panels = []
    for method in [score.method for score in disclosed.scores][:3] or [disclosed.baseline]:
        cells = [disclosed.results[disclosed.models[0], method, ""].cells[group] for group in groups]
        series = [
            MarkSeries(METRIC_WORDS[name].title, look, [Mark(cell.values[name]) for cell in cells])
            for name, look in FIVE_METRICS.items()
        ]
        notes = [TOO_FEW if cell.hidden.issuperset(FIVE_METRICS) else "" for cell in cells]
        axis = AxisScale("Value of the metric", (0, 1))
        panels.append(ForestPanel(title_of(disclosed, method), axis, series, None, notes, one_line=True))
    rows = [RowLabel(group_name(group, disclosed.labels)) for group in groups]
    yield Chart("five-metrics", "Five metrics by group", forest, (rows, panels, 7.4 if len(panels) == 1 else WIDE))


def side_by_side(disclosed: DisclosedResults) -> Iterator[Chart]:
    """A row for each method in each target, and a panel for each metric. Many methods take several charts."""
    charts: list[list[tuple[Group, str]]] = [[]]
    for group in [*disclosed.shown_targets[:MOST_TARGETS], EVERYONE]:
        if methods := [rival.method for rival in disclosed.rivals(group)]:
            if charts[-1] and len(charts[-1]) + len(methods) >= MOST_ROWS:
                charts.append([])
            charts[-1] += [(group, method) for method in (disclosed.baseline, *methods)]
    for place, lines in enumerate(filter(None, charts)):
        panels = []
        for name in SIDE_BY_SIDE:
            marks = [span(disclosed.cell(method, group), name) for group, method in lines]
            first = [
                mark if method == disclosed.baseline else None for mark, (_, method) in zip(marks, lines, strict=True)
            ]
            others = [None if original else mark for mark, original in zip(marks, first, strict=True)]
            series = [MarkSeries("", "original", first), MarkSeries("", "main", others)]
            notes = ["" if mark else "†" for mark in marks]
            title = METRIC_WORDS[name].title
            reference = marks[0].value if marks[0] and lines[0][0] == lines[-1][0] else None
            panels.append(ForestPanel(title, AxisScale(title), series, reference, notes, one_line=True))
        rows = [RowLabel(title_of(disclosed, method), group_name(group, disclosed.labels)) for group, method in lines]
        yield Chart(
            numbered("methods", place), "Methods side by side; the tables have the figures", forest, (rows, panels)
        )


def rates_by_target(disclosed: DisclosedResults, name: str, methods: Sequence[str]) -> Iterator[Chart]:
    targets, looks, panels = disclosed.shown_targets, _looks(disclosed, methods), []
    for title, axis, metric in (
        (f"{capitalised(terms_of(disclosed).cases)} caught", "Sensitivity", "recall_c1"),
        ("False alarms", "False-alarm rate", "recall_c0"),
    ):
        series = []
        for method in methods:
            marks = [span(disclosed.cell(method, target), metric, metric == "recall_c0") for target in targets]
            series.append(MarkSeries(title_of(disclosed, method), looks[method], marks))
        notes = ["" if any(marks) else TOO_FEW for marks in zip(*(one.marks for one in series), strict=True)]
        panels.append(ForestPanel(title, AxisScale(axis, (0, 1), "%"), series, None, notes))
    if targets:
        rows = [RowLabel(group_name(target, disclosed.labels)) for target in targets]
        yield Chart(name, "Sensitivity and false alarms by target and method", forest, (rows, panels))


def by_unit_count(disclosed: DisclosedResults) -> Iterator[Chart]:
    """For each target, of its first method that chooses among unit counts."""
    panels = []
    for target in disclosed.shown_targets[:MOST_TARGETS]:
        for result in disclosed.rivals(target)[:1]:
            curves = []
            for metric, look in ("balanced_accuracy", "main"), ("pr_c1", "second"):
                means = {
                    units: mean for units, mean in analyses.mean_by_units(result, metric).items() if mean is not None
                }
                # Two digits, since each is a mean of a few ratios of small counts.
                curves.append(
                    Curve(METRIC_WORDS[metric].title, look, list(means), [round(at, 2) for at in means.values()])
                )
            wins = Counter(choice.units for choice in result.choices if not choice.note).most_common(1)
            if len(curves[0].x) > 1 and wins:
                axes = (
                    AxisScale("Units", ticks=curves[0].x[:: 1 + len(curves[0].x) // 6]),
                    AxisScale("On validation", (0, 1.15), ticks=(0, 0.5, 1)),
                )
                chosen = wins[0][0], f"chosen in {counted(wins[0][1], disclosed.fold_word)}"
                panels.append(CurvePanel(group_name(target, disclosed.labels), *axes, curves, upright=chosen))
    if panels:
        data = panels, 3, max(WIDE * min(len(panels), 3) / 3, 4), 1.4
        yield Chart("units", "Validation figures by unit count, for each target", curve_panels, data)


def importance(disclosed: DisclosedResults) -> Iterator[Chart]:
    """Of the variables that matter most: to the whole cohort's models, and to each target's on its own patients."""
    for name, groups, count in (
        ("importance", [EVERYONE], VARIABLES_DRAWN),
        ("importance-by-target", disclosed.targets[:MOST_TARGETS], VARIABLES_OF_A_TARGET),
    ):
        lines = []
        for group in groups:
            models = analyses.explained(disclosed, group, group)
            summed = [analyses.shares(model) for model in models.values()]
            top = sorted(next(iter(summed), {}), key=lambda variable: -max(shares[variable] for shares in summed))
            lines += [(group, variable, models) for variable in top[:count]]
        methods, panels = list(dict.fromkeys(method for *_, models in lines for method in models)), []
        looks = _looks(disclosed, methods)
        for measure, title in MEASURES.items():
            series = []
            for method in methods:
                shares = [method in models and analyses.shares(models[method], measure)[at] for _, at, models in lines]
                marks = [None if share is False else Mark(round(share, 3)) for share in shares]
                series.append(MarkSeries(title_of(disclosed, method), looks[method], marks))
            panels.append(
                ForestPanel(title, AxisScale("Share of the model's importance (SHAP)", pattern="%"), series, 0)
            )
        if lines:
            rows = [
                RowLabel(
                    column_name(variable, disclosed.labels),
                    group_name(group, disclosed.labels) if group.conditions else "",
                )
                for group, variable, _ in lines
            ]
            yield Chart(name, "Importance by variable; importance.csv has the figures", forest, (rows, panels))
