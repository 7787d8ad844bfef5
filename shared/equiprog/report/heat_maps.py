"""The report's tables of figures. A cell's colour is its gap to whatever the table compares with."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from equiprog.data.groups import EVERYONE, OWN, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.disparity import DISPARITY_METRICS
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.metrics import ALL_METRICS, METRICS
from equiprog.evaluation.results import ScorePair
from equiprog.methods.registry import ORIGINAL
from equiprog.report.html_tables import FINDING_SHADES, WITHHELD, Entry, Row, Table
from equiprog.report.words import METRIC_WORDS, UNDEFINED, change, decimal, group_name, number, places, signed, whole

METRIC_TITLES = [METRIC_WORDS[metric].title for metric in METRICS]
ATTRIBUTES_ACROSS = 3
GAPS = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "balanced_accuracy", "mcc")
PAIRED = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "roc", "brier", "net_benefit")
EntryOf = Callable[[DisclosedMetrics, str], Entry]
ModelMethod = tuple[str, str]


def _value(cell: DisclosedMetrics | None, metric: str, reference: DisclosedMetrics | None = None) -> Entry:
    if cell is None:
        return Entry("n/a")
    if bound := cell.bounds.get(metric):
        return Entry(f"≥{decimal(bound[0])}" if bound[0] else f"≤{decimal(bound[1])}")
    value, base = cell.values[metric], reference.values[metric] if reference and cell.firm else None
    gap = None if value is None or base is None else value - base
    return WITHHELD if metric in cell.hidden else Entry(number(value, places(metric)), gap)


def estimate(cell: DisclosedMetrics, metric: str) -> Entry:
    ends = (number(end, places(metric)) for end in cell.intervals.get(metric, ()))
    return _value(cell, metric)._replace(doubt=" to ".join(ends))


def _with_error(cell: DisclosedMetrics | None, metric: str, reference: DisclosedMetrics) -> Entry:
    error = cell.errors.get(metric) if cell else None
    return _value(cell, metric, reference)._replace(doubt="" if error is None else f"±{decimal(error)}")


def _change(
    before: DisclosedMetrics, after: DisclosedMetrics | None, metric: str, paired: Estimate | None = None
) -> Entry:
    if after is None or metric in before.hidden | after.hidden:
        return WITHHELD if after else _value(after, metric)
    doubt = f"±{decimal(paired.high - paired.value)}" if paired else ""
    return Entry(change(before.values[metric], after.values[metric]), _value(after, metric, before).gap, doubt)


def _events(cell: DisclosedMetrics) -> Entry:
    return WITHHELD if cell.events is None else Entry(whole(cell.events))


def by_group(disclosed: DisclosedResults, metrics: Sequence[str], entry: EntryOf) -> Table:
    """A row for everyone and then each group, with the `entry` of its original cell for each metric."""
    rows = []
    for group, cell in disclosed.original.items():
        entries = [] if cell.withheld else [_events(cell), *(entry(cell, name) for name in metrics)]
        label, heading = (group.label, group.attribute) if group.conditions else ("Everyone", "")
        rows.append(Row(label, entries, heading, reference=not group.conditions))
    return Table(["Test events", *(METRIC_WORDS[name].title for name in metrics)], rows)


def _with_findings(disclosed: DisclosedResults, metrics: Sequence[str], entry: EntryOf) -> Table:
    """Only the findings are coloured, so that these tables and the summary cannot disagree."""

    def coloured(cell: DisclosedMetrics, name: str) -> Entry:
        finding = disclosed.findings.of(cell.group, name)
        return entry(cell, name)._replace(gap=FINDING_SHADES[finding.explained].gap if finding else None)

    return by_group(disclosed, metrics, coloured)


def every_metric(disclosed: DisclosedResults) -> Table:
    return _with_findings(disclosed, METRICS, _value)


def with_intervals(disclosed: DisclosedResults) -> Table:
    return _with_findings(disclosed, ["recall_c1", "precision_c1", "roc", *ALL_METRICS[len(METRICS) :]], estimate)


def group_changes(disclosed: DisclosedResults, method: str) -> Table:
    """Every group under a rule of its own, target or not; or as deployed, if the method is not tested so."""
    result = disclosed.results.get((disclosed.models[0], method, OWN)) or disclosed.result(method, EVERYONE)
    after = result.cells if result else {}
    table = by_group(disclosed, METRICS, lambda cell, name: _change(cell, after.get(cell.group), name))
    return table._replace(rows=table.rows[1:])  # The whole cohort has no rule of its own.


def method_changes(disclosed: DisclosedResults, group: Group) -> Table:
    before = disclosed.original[group]
    rows = [Row(disclosed.title(ORIGINAL), [_value(before, name) for name in METRICS], reference=True)]
    for rival in disclosed.rivals(group):
        judged = disclosed.judged(rival.method, group)
        paired = judged.changes if judged else {}
        rows.append(Row(rival.title, [_change(before, rival.cells[group], name, paired.get(name)) for name in METRICS]))
    return Table(METRIC_TITLES, rows)


def method_values(disclosed: DisclosedResults, group: Group) -> Table:
    before = disclosed.original[group]
    cells = {disclosed.title(ORIGINAL): before} | {rival.title: rival.cells[group] for rival in disclosed.rivals(group)}
    rows = [
        Row(title, [_with_error(cell, name, before) for name in METRICS], reference=cell is before)
        for title, cell in cells.items()
    ]
    return Table(METRIC_TITLES, rows)


def methods_by_target(disclosed: DisclosedResults, methods: Sequence[str], metrics: Sequence[str]) -> Table:
    columns, rows = list(product(metrics, methods)), []
    for target in disclosed.shown_targets:
        before = disclosed.original[target]
        entries = [_with_error(disclosed.cell(method, target), metric, before) for metric, method in columns]
        rows.append(Row(group_name(target), entries))
    blocks = [METRIC_WORDS[metric].title for metric in metrics]
    return Table([disclosed.title(method) for _, method in columns], rows, blocks)


def _ratio(disclosed: DisclosedResults, line: ModelMethod, first: ModelMethod, attribute: str, metric: str) -> Entry:
    """Of a line's model and method. A lower ratio is better. Ratios swing widely, so they take half the colour."""
    (model, method), groups = line, disclosed.disparity_groups[attribute]
    ratio, reference = (analyses.disparity(disclosed, *key, attribute, metric).ratio for key in (line, first))
    if ratio is None:
        cells = (disclosed.cell(method, group, model) for group in groups)
        return WITHHELD if any(cell and metric in cell.hidden for cell in cells) else Entry(decimal(None))
    median, upper = analyses.chance_disparity(disclosed, model, method, attribute, metric)
    text = decimal(ratio) + ("\u00a0▲" if analyses.is_beyond_chance(disclosed, *line, attribute, metric) else "")
    doubt = "" if median is None else f"{decimal(median)}, {decimal(upper)}"
    return Entry(text, None if reference is None else math.log(reference / ratio) / 2, doubt)


def _disparities(disclosed: DisclosedResults, lines: dict[str, ModelMethod]) -> Iterator[Table]:
    """A row for each label's model and method, against the first; a few attributes to a table."""
    compared, first = list(disclosed.comparable), next(iter(lines.values()))
    for start in range(0, len(compared), ATTRIBUTES_ACROSS):
        across = compared[start : start + ATTRIBUTES_ACROSS]
        columns = list(product(across, DISPARITY_METRICS))
        rows = [
            Row(label, [_ratio(disclosed, line, first, *column) for column in columns], reference=line == first)
            for label, line in lines.items()
        ]
        yield Table([METRIC_WORDS[metric].title for _, metric in columns], rows, across)


def disparity_by_method(disclosed: DisclosedResults) -> Iterator[Table]:
    methods = disclosed.applicable
    return _disparities(disclosed, {disclosed.title(method): (disclosed.models[0], method) for method in methods})


def disparity_by_model(disclosed: DisclosedResults, method: str) -> Iterator[Table]:
    return _disparities(disclosed, {model: (model, method) for model in disclosed.models})


def cross_group(disclosed: DisclosedResults, matrix: analyses.CrossGroup, metric: str) -> Table:
    rows = []
    for group in matrix.groups:
        before = disclosed.original[group]
        entries = [_value(before, metric)]
        for target, model in matrix.models.items():
            entry, boxed = _value(model.cells[group], metric, before), target == group
            star = "\u00a0★" if boxed and metric == "recall_c1" and matrix.key_cases.get(group) else ""
            entries.append(entry._replace(text=entry.text + star, boxed=boxed))
        rows.append(Row(group.label, [] if before.withheld else entries))
    columns = [f"{model.title} for {target.label}" for target, model in matrix.models.items()]
    caption = f"{METRIC_WORDS[metric].title} by {matrix.attribute}"
    return Table([disclosed.title(ORIGINAL), *columns], rows, caption=caption)


def performance_by_model(disclosed: DisclosedResults, method: str, metric: str) -> Table:
    groups, rows = [EVERYONE, *disclosed.shown_targets], []
    for model in disclosed.models:
        cells = ((disclosed.cell(method, group, model), disclosed.cell(method, group)) for group in groups)
        entries = [_value(cell, metric, first) for cell, first in cells]
        rows.append(Row(model, entries, reference=model == disclosed.models[0]))
    return Table(list(map(group_name, groups)), rows)


def difference(change: Sequence[float] | None, digits: int, withheld: bool) -> Entry:
    """With its confidence interval. `withheld` says why there is none."""
    if change is None:
        return WITHHELD if withheld else Entry(UNDEFINED)
    value, low, high = change[:3]
    return Entry(signed(value, digits), doubt=f"{number(low, digits)} to {number(high, digits)}")


def gaps(disclosed: DisclosedResults) -> Table:
    def entry(cell: DisclosedMetrics, name: str) -> Entry:
        withheld = name in cell.hidden or bool(disclosed.min_cell and cell.values[name] is not None)
        return difference(cell.gaps.get(name), 2, withheld)

    table = _with_findings(disclosed, GAPS, entry)
    return table._replace(rows=table.rows[1:])  # The whole cohort has no rest.


def score_pair(disclosed: DisclosedResults, pair: ScorePair) -> Table:
    def entry(cell: DisclosedMetrics, name: str) -> Entry:
        changes, hidden = paired[cell.group]
        return difference(changes.get(name), 3, name in hidden)

    paired = {group: disclosed.paired(pair, group) for group in disclosed.original}
    return by_group(disclosed, PAIRED, entry)._replace(caption=f"{pair.second} less {pair.first}")
