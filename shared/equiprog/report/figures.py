"""What each chart of the report shows."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle

from markupsafe import Markup

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.methods.registry import ORIGINAL
from equiprog.report import charts
from equiprog.report.charts import ChartSeries
from equiprog.report.words import METRIC_WORDS, false_alarms, group_name

FALSE_ALARMS = "false_alarms"
RATES = {"recall_c1": "Events caught (sensitivity)", FALSE_ALARMS: "False alarms"}
SIDE_BY_SIDE = ("recall_c1", "recall_c0", "precision_c1", "f1_c1", "pr_c1", "balanced_accuracy", "mcc")
MEASURES = {"shap_sum": "summed", "shap_avg": "averaged"}
VARIABLES_DRAWN = 12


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
    def bars(metric: str, measured: str, mark: str) -> Markup:
        # The first row stays, since it is the reference.
        cells = [cell for group, cell in disclosed.original.items() if measured not in cell.hidden or group == EVERYONE]
        labels, firm = tuple(group_name(cell.group) for cell in cells), tuple(cell.firm for cell in cells)
        return charts.bars(labels, _series(RATES[metric], cells, metric, mark), firm)

    return [bars("recall_c1", "recall_c1", "diamond"), bars(FALSE_ALARMS, "recall_c0", "square")]


def whole_against_events(disclosed: DisclosedResults) -> Markup:
    groups = [EVERYONE, *disclosed.targets] if disclosed.targets else disclosed.original
    cells = [disclosed.original[group] for group in groups if not disclosed.original[group].withheld]
    marks = {"accuracy": "circle", "roc": "ring", "recall_c1": "diamond", "precision_c1": "square", "pr_c1": "triangle"}
    series = [_series(METRIC_WORDS[name].title, cells, name, marks[name])._replace(intervals=()) for name in marks]
    return charts.dots("Five metrics by group", [group_name(cell.group) for cell in cells], series, 1, "g")


def side_by_side(disclosed: DisclosedResults, group: Group) -> Markup:
    rivals = disclosed.rivals(group)
    cells = [disclosed.original[group], *(rival.cells[group] for rival in rivals)]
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
