"""What each chart of the report shows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from markupsafe import Markup

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.results import mean_of_defined
from equiprog.evaluation.selection import ValidationMetrics
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.report import charts
from equiprog.report.charts import ChartSeries
from equiprog.report.words import METRIC_WORDS, false_alarms, group_name

FALSE_ALARMS = "false_alarms"
RATES = {"recall_c1": "Events caught (recall)", FALSE_ALARMS: "False alarms"}
SIDE_BY_SIDE = ("recall_c1", "recall_c0", "precision_c1", "f1_c1", "pr_c1", "balanced_accuracy", "mcc")
MEASURES = {"shap_sum": "summed", "shap_avg": "averaged"}
VARIABLES_DRAWN = 12


def _series(title: str, cells: Sequence[DisclosedMetrics | None], metric: str, mark: str = "diamond") -> ChartSeries:
    measured = "recall_c0" if metric == FALSE_ALARMS else metric
    values = [cell.values[measured] if cell else None for cell in cells]
    intervals = [cell.intervals.get(measured) if cell else None for cell in cells]
    if metric == FALSE_ALARMS:
        values = [false_alarms(cell.values) if cell else None for cell in cells]
        intervals = [own and (1 - own[1], 1 - own[0]) for own in intervals]
    return ChartSeries(title, values, intervals, mark)


def method_marks(methods: Sequence[str]) -> dict[str, str]:
    """The original and DP look the same throughout the report."""
    others = [method for method in methods if method not in (ORIGINAL, "dp")]
    spare = ("square", "triangle", "cross")
    return {ORIGINAL: "circle", "dp": "diamond"} | {own: spare[place % len(spare)] for place, own in enumerate(others)}


def rates_by_group(disclosed: DisclosedResults) -> list[Markup]:
    def bars(metric: str, measured: str, mark: str) -> Markup:
        # The first row stays, since it is the reference.
        cells = [own for own in disclosed.original.values() if measured not in own.hidden or own.group == EVERYONE]
        labels, firm = tuple(group_name(cell.group) for cell in cells), tuple(cell.firm for cell in cells)
        return charts.bars(labels, _series(RATES[metric], cells, metric, mark), firm)

    return [bars("recall_c1", "recall_c1", "diamond"), bars(FALSE_ALARMS, "recall_c0", "square")]


def whole_against_events(disclosed: DisclosedResults) -> Markup:
    groups = [EVERYONE, *disclosed.targets] if disclosed.targets else disclosed.original
    cells = [cell for group in groups if not (cell := disclosed.original[group]).withheld]
    marks = {"accuracy": "circle", "roc": "ring", "recall_c1": "diamond", "precision_c1": "square", "pr_c1": "triangle"}
    series = tuple(
        _series(METRIC_WORDS[metric].title, cells, metric, mark)._replace(intervals=())
        for metric, mark in marks.items()
    )
    return charts.dots("Five metrics by group", tuple(group_name(cell.group) for cell in cells), series, 1, "g")


def side_by_side(disclosed: DisclosedResults, group: Group) -> Markup:
    rivals = disclosed.rivals(group)
    cells = [disclosed.original[group], *(rival.cells[group] for rival in rivals)]
    panels = tuple(_series(METRIC_WORDS[name].title, cells, name) for name in SIDE_BY_SIDE)
    marks = ("circle", *("diamond" if rival.method == "dp" else "dot" for rival in rivals))
    return charts.side_by_side((METHODS[ORIGINAL].title, *(rival.title for rival in rivals)), marks, panels)


def rates_by_target(disclosed: DisclosedResults, methods: Sequence[str]) -> list[Markup]:
    targets, marks = disclosed.shown_targets, method_marks(methods)
    cells = {method: [disclosed.cell(method, target) for target in targets] for method in methods}
    return [
        charts.dots(
            title,
            tuple(map(group_name, targets)),
            tuple(_series(METHODS[method].title, own, metric, marks[method]) for method, own in cells.items()),
            high=1,
            pattern=".0%",
        )
        for metric, title in RATES.items()
    ]


def by_unit_count(result: DisclosedEvaluation, fold: str) -> Markup | None:
    """Over the folds that had a choice, so that every unit count is averaged over the same ones."""
    chosen = {choice.fold: choice.units for choice in result.choices if not choice.note}
    by_units: dict[int, list[ValidationMetrics]] = defaultdict(list)
    for candidate in result.candidates:
        if candidate.fold in chosen:
            by_units[candidate.units].append(candidate.metrics)
    if len(by_units) < 2:
        return None
    means = tuple(
        ChartSeries(
            METRIC_WORDS[metric].title,
            tuple(mean_of_defined([getattr(own, metric) for own in folds]) for folds in by_units.values()),
            mark=mark,
        )
        for metric, mark in (("balanced_accuracy", "diamond"), ("pr_c1", "square"))
    )
    wins = Counter(chosen.values())
    return charts.by_unit_count(tuple(by_units), means, tuple(wins[units] for units in by_units), fold)


def importance(disclosed: DisclosedResults, target: Group, population: Group) -> list[Markup]:
    """A chart for each measure, of the variables that matter most to any of the models."""
    models = analyses.explained(disclosed, target, population)
    marks, drawn = method_marks(list(models)), []
    for measure, word in MEASURES.items() if models else ():
        values = {method: analyses.shares(model, measure) for method, model in models.items()}
        peaks = {name: max(own[name] for own in values.values()) for name in next(iter(values.values()))}
        top = tuple(sorted(peaks, key=peaks.__getitem__, reverse=True)[:VARIABLES_DRAWN])
        series = tuple(
            ChartSeries(METHODS[method].title, tuple(own[name] for name in top), mark=marks[method])
            for method, own in values.items()
        )
        title = f"Share of {word} importance ({measure}), {'these patients' if population.conditions else 'everyone'}"
        drawn.append(charts.dots(title, top, series, None, ".0%"))
    return drawn
