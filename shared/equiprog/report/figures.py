"""What each chart of the report shows."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from equiprog.arrays import Floats
from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.analyses import flag_everyone_curve
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.methods.registry import ORIGINAL
from equiprog.report import charts
from equiprog.report.canvas import GREY, GRID, MARKS, Canvas
from equiprog.report.charts import WIDE, ChartSeries, Scale
from equiprog.report.words import METRIC_WORDS, false_alarms, group_name

FALSE_ALARMS = "false_alarms"
RATES = {"recall_c1": "Events caught (sensitivity)", FALSE_ALARMS: "False alarms"}
SIDE_BY_SIDE = ("recall_c1", "recall_c0", "precision_c1", "f1_c1", "pr_c1", "balanced_accuracy", "mcc")
MEASURES = {"shap_sum": "summed", "shap_avg": "averaged"}
VARIABLES_DRAWN = 12
ACROSS, HEIGHT, MOST_PANELS = 5, 1.75, 40
Points = Sequence[tuple[float, float]]


def _series(title: str, cells: Sequence[DisclosedMetrics | None], metric: str, mark: str = "diamond") -> ChartSeries:
    measured = "recall_c0" if metric == FALSE_ALARMS else metric
    values = [cell.values[measured] if cell else None for cell in cells]
    intervals = [cell.intervals.get(measured) if cell else None for cell in cells]
    if metric == FALSE_ALARMS:
        values = [false_alarms(cell.values) if cell else None for cell in cells]
        intervals = [ends and (1 - ends[1], 1 - ends[0]) for ends in intervals]
    return ChartSeries(title, values, intervals, mark)


def method_marks(disclosed: DisclosedResults, methods: Sequence[str]) -> dict[str, str]:
    """The original and the featured method look the same throughout the report."""
    marks = {ORIGINAL: "circle", disclosed.featured: "diamond"}
    others = [method for method in methods if method not in marks]
    return marks | dict(zip(others, cycle(("square", "triangle", "cross"))))


def rates_by_group(disclosed: DisclosedResults) -> list[Markup]:
    def bars(metric: str, measured: str, mark: str) -> Markup | None:
        if all(measured in cell.hidden for cell in disclosed.original.values()):
            return None
        # The first row stays, since it is the reference.
        cells = [cell for group, cell in disclosed.original.items() if measured not in cell.hidden or group == EVERYONE]
        labels, firm = tuple(group_name(cell.group) for cell in cells), tuple(cell.firm for cell in cells)
        return charts.bars(labels, _series(RATES[metric], cells, metric, mark), firm)

    return list(filter(None, [bars("recall_c1", "recall_c1", "diamond"), bars(FALSE_ALARMS, "recall_c0", "square")]))


def whole_against_events(disclosed: DisclosedResults) -> Markup:
    groups = [EVERYONE, *disclosed.targets] if disclosed.targets else disclosed.original
    cells = [disclosed.original[group] for group in groups if not disclosed.original[group].withheld]
    marks = {"accuracy": "circle", "roc": "ring", "recall_c1": "diamond", "precision_c1": "square", "pr_c1": "triangle"}
    series = [_series(METRIC_WORDS[name].title, cells, name, marks[name])._replace(intervals=()) for name in marks]
    return charts.dots("Five metrics by group", [group_name(cell.group) for cell in cells], series, 1, "g")


def side_by_side(disclosed: DisclosedResults, group: Group) -> Markup | None:
    rivals = disclosed.rivals(group)
    cells = [disclosed.original[group], *(rival.cells[group] for rival in rivals)]
    if all(cell.hidden.issuperset(SIDE_BY_SIDE) for cell in cells):
        return None
    panels = tuple(_series(METRIC_WORDS[name].title, cells, name) for name in SIDE_BY_SIDE)
    marks = ("circle", *("diamond" if rival.method == disclosed.featured else "dot" for rival in rivals))
    return charts.side_by_side((disclosed.title(ORIGINAL), *(rival.title for rival in rivals)), marks, panels)


def rates_by_target(disclosed: DisclosedResults, methods: Sequence[str]) -> list[Markup]:
    targets, marks, drawn = disclosed.shown_targets, method_marks(disclosed, methods), []
    cells = {method: [disclosed.cell(method, target) for target in targets] for method in methods}
    for metric, title in RATES.items():
        series = [_series(disclosed.title(method), cells[method], metric, marks[method]) for method in methods]
        drawn.append(charts.dots(title, list(map(group_name, targets)), series, 1, ".0%"))
    return drawn


def by_unit_count(result: DisclosedEvaluation, fold: str) -> Markup | None:
    series = []
    for metric, mark in ("balanced_accuracy", "diamond"), ("pr_c1", "square"):
        means = analyses.mean_by_units(result, metric)
        series.append(ChartSeries(METRIC_WORDS[metric].title, list(means.values()), mark=mark))
    wins = Counter(choice.units for choice in result.choices if not choice.note)
    return charts.by_unit_count(list(means), series, [wins[units] for units in means], fold) if len(means) > 1 else None


def importance(disclosed: DisclosedResults, target: Group, population: Group) -> list[Markup]:
    """A chart for each measure, of the variables that matter most to any of the models."""
    models = analyses.explained(disclosed, target, population)
    marks, drawn = method_marks(disclosed, list(models)), []
    for measure, word in MEASURES.items() if models else ():
        values = {method: analyses.shares(model, measure) for method, model in models.items()}
        peaks = {name: max(shares[name] for shares in values.values()) for name in next(iter(values.values()))}
        top = sorted(peaks, key=peaks.__getitem__, reverse=True)[:VARIABLES_DRAWN]
        columns = {method: [shares[name] for name in top] for method, shares in values.items()}
        series = [ChartSeries(disclosed.title(method), columns[method], mark=marks[method]) for method in models]
        title = f"Share of {word} importance ({measure}), {'these patients' if population.conditions else 'everyone'}"
        drawn.append(charts.dots(title, top, series, None, ".0%"))
    return drawn


class Panel(NamedTuple):
    title: str
    width: float  # where its axes end; both start at 0
    height: float
    reference: Points
    lines: Sequence[Points]  # one for each method


def curves(disclosed: DisclosedResults, methods: Sequence[str]) -> list[Markup]:
    """The two charts, or none. As in the disparity, a method with targets is drawn on its targets and on everyone."""
    calibration: list[Panel] = []
    decisions: list[Panel] = []
    for group in disclosed.original:
        cells = (disclosed.cell(method, group) for method in methods)
        by_risk, by_threshold = zip(*(cell.curves if cell else ([], []) for cell in cells), strict=True)
        drawn = [line for bands, line in zip(by_risk, by_threshold, strict=True) if len(bands) > 1]
        if not drawn or len(calibration) == MOST_PANELS:
            continue
        end = _end(max(max(point) for line in by_risk for point in line))
        calibration.append(Panel(group_name(group), end, end, ((0, 0), (end, end)), by_risk))
        rate = drawn[0][0][1]  # the net benefit at a threshold of 0
        end = _end(max(rate, *(risk for line in by_threshold for risk, _ in line)))
        decisions.append(Panel(group_name(group), end, _end(rate), flag_everyone_curve(rate), by_threshold))
    marks = method_marks(disclosed, methods)
    legend = [(disclosed.title(method), marks[method]) for method in methods]
    titles = "Event rate (up) by predicted risk (across)", "Net benefit (up) by threshold (across)"
    charts = zip(titles, (calibration, decisions), strict=True)
    return [_panels(title, legend, panels) for title, panels in charts if panels]


def _end(highest: float) -> float:
    step = 10 ** math.floor(math.log10(highest))
    return float(math.ceil(highest / step) * step)


def _panels(title: str, legend: Sequence[tuple[str, str]], shown: Sequence[Panel]) -> Markup:
    chart = Canvas(WIDE, 0.62 + HEIGHT * math.ceil(len(shown) / ACROSS))
    chart.text(0, 0.13, title, weight="bold")
    # On the left, where a phone shows it without scrolling.
    chart.legend(0, 0.36, legend)
    for place, panel in enumerate(shown):
        left, top = 0.4 + place % ACROSS * WIDE / ACROSS, 0.87 + place // ACROSS * HEIGHT
        right, bottom = left + 1.35, top + HEIGHT - 0.55
        across, up = Scale(0, panel.width, left, right - left), Scale(0, panel.height, bottom, top - bottom)
        chart.text(left - 0.3, top - 0.16, textwrap.fill(panel.title, 28, max_lines=2, placeholder="…"), size=8.5)
        ends = (
            (left - 0.05, top + 0.05, panel.height),
            (left - 0.05, bottom + 0.1, 0),
            (right, bottom + 0.1, panel.width),
        )
        for x, y, value in ends:
            chart.text(x, y, f"{value:g}", "end", size=8, colour=GREY)
        chart.line([left, right, right, left, left], [top, top, bottom, bottom, top], GRID)
        chart.line(*_placed(panel.reference, across, up), GREY, dashed=True)
        for (_, mark), points in zip(legend, panel.lines, strict=True):
            xs, ys = _placed(points, across, up)
            chart.line(xs, ys, MARKS[mark].colour, width=1.1)
            chart.marks(xs, ys, mark, scale=0.5)
    return chart.svg()


def _placed(points: Points, across: Scale, up: Scale) -> tuple[Floats, Floats]:
    """To a hundredth of an inch, which is all that a reader can see, and less than would give a count away."""
    x, y = np.reshape(points, (-1, 2)).T
    return across.at(x).round(2), up.at(y.clip(min=0)).round(2)
