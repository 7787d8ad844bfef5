"""The report's tables of figures. A cell's colour is its gap to whatever the table compares with."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import DisclosedComparison, DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.disparity import DISPARITY_METRICS
from equiprog.evaluation.metrics import ALL_METRICS, METRICS
from equiprog.methods.registry import ORIGINAL
from equiprog.report.words import METRIC_WORDS, change, decimal, group_name, number, places, whole

METRIC_TITLES = [METRIC_WORDS[metric].title for metric in METRICS]
ATTRIBUTES_ACROSS = 3
# ColorBrewer's PuOr, by Cynthia Brewer: from orange to purple, which colour-blind readers can tell apart.
COLOURS = "7f3b08 b35806 e08214 fdb863 fee0b6 f7f7f7 d8daeb b2abd2 8073ac 542788 2d004b"


class Entry(NamedTuple):
    text: str
    gap: float | None = None
    doubt: str = ""  # in small type: an interval, or a standard error
    own: bool = False  # a target under its own model


WITHHELD = Entry("†")


class Row(NamedTuple):
    label: str
    entries: Sequence[Entry]  # none where the row is withheld
    heading: str = ""
    reference: bool = False


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Row]
    blocks: Sequence[str] = ()  # headings that share the columns equally


def shade(gap: float) -> str:
    """A cell's style: orange below zero, purple above, full at 0.25."""
    return _shade(round(min(max(gap * 100, -25), 25)))


@cache
def _shade(points: int) -> str:
    channels = np.frombuffer(bytes.fromhex(COLOURS), np.uint8).reshape(-1, 3).T
    colour = bytes(round(np.interp(points, np.linspace(-30, 30, len(own)), own)) for own in channels)
    return f"background:#{colour.hex()}" + (";color:#fff" if points > 15 or points < -20 else "")


def _value(cell: DisclosedMetrics | None, metric: str, reference: DisclosedMetrics | None = None) -> Entry:
    if cell is None:
        return Entry("n/a")
    value, base = cell.values[metric], reference.values[metric] if reference and cell.firm else None
    gap = None if value is None or base is None else value - base
    return WITHHELD if metric in cell.hidden else Entry(number(value, places(metric, cell)), gap)


def estimate(cell: DisclosedMetrics, metric: str, reference: DisclosedMetrics | None = None) -> Entry:
    ends = (number(end, places(metric, cell)) for end in cell.intervals.get(metric, ()))
    return _value(cell, metric, reference)._replace(doubt=" to ".join(ends))


def _with_error(cell: DisclosedMetrics | None, metric: str, reference: DisclosedMetrics) -> Entry:
    error = cell.errors.get(metric) if cell else None
    return _value(cell, metric, reference)._replace(doubt="" if error is None else f"±{decimal(error)}")


def _changes(
    before: DisclosedMetrics, after: DisclosedMetrics, judged: DisclosedComparison | None = None
) -> list[Entry]:
    def entry(name: str) -> Entry:
        own = judged.changes.get(name) if judged else None
        doubt = f"±{decimal(own.high - own.value)}" if own else ""
        return _value(after, name, before)._replace(text=change(before.values[name], after.values[name]), doubt=doubt)

    return [WITHHELD if name in after.hidden else entry(name) for name in METRICS]


def group_row(cell: DisclosedMetrics, entries: Iterable[Entry]) -> Row:
    group, events = cell.group, Entry(whole(cell.events))
    shown = [] if cell.withheld else [events, *entries]
    return Row(group.label, shown, group.attribute) if group.conditions else Row("Everyone", shown, reference=True)


def every_metric(disclosed: DisclosedResults) -> Table:
    overall = disclosed.original[EVERYONE]
    rows = [group_row(cell, (_value(cell, name, overall) for name in METRICS)) for cell in disclosed.original.values()]
    return Table(["Test events", *METRIC_TITLES], rows)


def with_intervals(disclosed: DisclosedResults) -> Table:
    names = ["recall_c1", "precision_c1", "roc", *ALL_METRICS[len(METRICS) :]]
    rows = [group_row(cell, (estimate(cell, name) for name in names)) for cell in disclosed.original.values()]
    return Table(["Test events", *(METRIC_WORDS[name].title for name in names)], rows)


def group_changes(disclosed: DisclosedResults, method: str) -> Table:
    own = disclosed.own_decisions(method)
    rows = [
        group_row(cell, _changes(cell, own[group])) for group, cell in disclosed.original.items() if group.conditions
    ]
    return Table(["Test events", *METRIC_TITLES], rows)


def method_changes(disclosed: DisclosedResults, group: Group) -> Table:
    before = disclosed.original[group]
    original = Row(disclosed.title(ORIGINAL), [_value(before, name) for name in METRICS], reference=True)
    rows = [
        Row(rival.title, _changes(before, rival.cells[group], disclosed.judged(rival.method, group)))
        for rival in disclosed.rivals(group)
    ]
    return Table(METRIC_TITLES, [original, *rows])


def method_values(disclosed: DisclosedResults, group: Group) -> Table:
    before = disclosed.original[group]
    cells = {disclosed.title(ORIGINAL): before} | {own.title: own.cells[group] for own in disclosed.rivals(group)}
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


def _ratio(
    disclosed: DisclosedResults, line: tuple[str, str], first: tuple[str, str], attribute: str, metric: str
) -> Entry:
    """Of a line's model and method. A lower ratio is better. Ratios swing widely, so they take half the colour."""
    (model, method), groups = line, disclosed.disparity_groups[attribute]
    ratio, reference = (analyses.disparity(disclosed, *key, attribute, metric).ratio for key in (line, first))
    if ratio is None:
        cells = (disclosed.cell(method, group, model) for group in groups)
        return WITHHELD if any(cell and metric in cell.hidden for cell in cells) else Entry(decimal(None))
    median, upper = analyses.chance_disparity(disclosed, model, method, attribute, metric)
    text = decimal(ratio) + "\u00a0▲" * (upper is not None and ratio > upper)
    doubt = "" if median is None else f"{decimal(median)}, {decimal(upper)}"
    return Entry(text, None if reference is None else math.log(reference / ratio) / 2, doubt)


def _disparities(disclosed: DisclosedResults, lines: dict[str, tuple[str, str]]) -> Iterator[Table]:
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
            entry, own = _value(model.cells[group], metric, before), target == group
            star = "\u00a0★" if own and metric == "recall_c1" and matrix.key_cases.get(group) else ""
            entries.append(entry._replace(text=entry.text + star, own=own))
        rows.append(Row(group.label, [] if before.withheld else entries))
    return Table([disclosed.title(ORIGINAL), *(f"DP for {target.label}" for target in matrix.models)], rows)


def performance_by_model(disclosed: DisclosedResults, method: str, metric: str) -> Table:
    groups, first = [EVERYONE, *disclosed.shown_targets], disclosed.models[0]
    rows = [
        Row(
            model,
            [_value(disclosed.cell(method, group, model), metric, disclosed.cell(method, group)) for group in groups],
            reference=model == first,
        )
        for model in disclosed.models
    ]
    return Table(list(map(group_name, groups)), rows)
