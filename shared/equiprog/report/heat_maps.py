"""The report's tables of figures. A cell's colour is its gap to whatever the table compares with."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from equiprog.cohort.groups import EVERYONE, Group
from equiprog.corrections import CORRECTIONS, ORIGINAL
from equiprog.report import analyses
from equiprog.report.findings import Cell, Findings
from equiprog.report.paired import difference
from equiprog.report.words import METRIC_WORDS, change, decimal, group_name, whole
from equiprog.scoring.disparity import DISPARITY_METRICS
from equiprog.scoring.metrics import METRICS

METRIC_TITLES = [METRIC_WORDS[metric].title for metric in METRICS]
ATTRIBUTES_ACROSS = 3


class Entry(NamedTuple):
    text: str
    gap: float | None = None
    error: float | None = None
    own: bool = False  # a target under its own model


class Row(NamedTuple):
    label: str
    entries: Sequence[Entry]  # none where the row is withheld
    heading: str = ""
    reference: bool = False


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Row]
    blocks: Sequence[str] = ()  # headings that share the columns equally


def _value(cell: Cell | None, metric: str, reference: Cell | None = None) -> Entry:
    if cell is None:
        return Entry("n/a")
    value = cell.values[metric]
    gap = difference(reference.values[metric], value) if reference and cell.firm else None
    return Entry("†" if cell.withheld else decimal(value), gap)


def _with_error(cell: Cell | None, metric: str, reference: Cell) -> Entry:
    return _value(cell, metric, reference)._replace(error=cell.errors.get(metric) if cell else None)


def _changes(before: Cell, after: Cell) -> list[Entry]:
    return [
        _value(after, name, before)._replace(
            text=change(before.values[name], after.values[name]), error=after.change_errors.get(name)
        )
        for name in METRICS
    ]


def _group_row(cell: Cell, entries: Iterable[Entry]) -> Row:
    group, events = cell.group, Entry("‡" if cell.events is None else whole(cell.events))
    shown = [] if cell.withheld else [events, *entries]
    return Row(group.label, shown, group.attribute) if group.conditions else Row("Everyone", shown, reference=True)


def every_metric(findings: Findings) -> Table:
    overall = findings.original[EVERYONE]
    rows = [_group_row(cell, (_value(cell, name, overall) for name in METRICS)) for cell in findings.original.values()]
    return Table(["Test events", *METRIC_TITLES], rows)


def group_changes(findings: Findings, method: str) -> Table:
    own = findings.own_decisions(method)
    rows = [
        _group_row(cell, _changes(cell, own[group])) for group, cell in findings.original.items() if group.conditions
    ]
    return Table(["Test events", *METRIC_TITLES], rows)


def method_changes(findings: Findings, group: Group) -> Table:
    before = findings.original[group]
    original = Row(CORRECTIONS[ORIGINAL].title, [_value(before, name) for name in METRICS], reference=True)
    rows = [Row(rival.title, _changes(before, rival.cells[group])) for rival in findings.rivals(group)]
    return Table(METRIC_TITLES, [original, *rows])


def method_values(findings: Findings, group: Group) -> Table:
    before = findings.original[group]
    cells = {CORRECTIONS[ORIGINAL].title: before} | {own.title: own.cells[group] for own in findings.rivals(group)}
    rows = [
        Row(title, [_with_error(cell, name, before) for name in METRICS], reference=cell is before)
        for title, cell in cells.items()
    ]
    return Table(METRIC_TITLES, rows)


def methods_by_target(findings: Findings, methods: Sequence[str], metrics: Sequence[str]) -> Table:
    columns, rows = list(product(metrics, methods)), []
    for target in findings.shown_targets:
        before = findings.original[target]
        entries = [_with_error(findings.cell(method, target), metric, before) for metric, method in columns]
        rows.append(Row(group_name(target), entries))
    blocks = [METRIC_WORDS[metric].title for metric in metrics]
    return Table([CORRECTIONS[method].title for _, method in columns], rows, blocks)


def _ratio(ratio: float | None, reference: float | None) -> Entry:
    """A lower ratio is the better one. Ratios swing widely, so they take half the colour."""
    return Entry(decimal(ratio), None if ratio is None or reference is None else math.log(reference / ratio) / 2)


def _disparities(findings: Findings, lines: dict[str, tuple[str, str]]) -> Iterator[Table]:
    """A row for each label's method and model, against the first; a few attributes to a table."""
    compared = list(analyses.comparable(findings).items())
    for start in range(0, len(compared), ATTRIBUTES_ACROSS):
        across = dict(compared[start : start + ATTRIBUTES_ACROSS])
        columns = list(product(across.values(), DISPARITY_METRICS))
        ratios = {
            label: [analyses.disparity(findings, method, groups, metric, model).ratio for groups, metric in columns]
            for label, (method, model) in lines.items()
        }
        first = next(iter(ratios.values()))
        rows = [Row(label, list(map(_ratio, own, first)), reference=own is first) for label, own in ratios.items()]
        yield Table([METRIC_WORDS[metric].title for _, metric in columns], rows, list(across))


def disparity_by_method(findings: Findings) -> Iterator[Table]:
    methods = analyses.applicable_methods(findings)
    return _disparities(findings, {CORRECTIONS[method].title: (method, findings.models[0]) for method in methods})


def disparity_by_model(findings: Findings, method: str) -> Iterator[Table]:
    return _disparities(findings, {model: (method, model) for model in findings.models})


def cross_group(findings: Findings, matrix: analyses.CrossGroup, metric: str) -> Table:
    rows = []
    for group in matrix.groups:
        before = findings.original[group]
        entries = [_value(before, metric)]
        for target, model in matrix.models.items():
            entry, own = _value(model.cells[group], metric, before), target == group
            star = "\u00a0★" if own and metric == "recall_c1" and matrix.key_cases.get(group) else ""
            entries.append(entry._replace(text=entry.text + star, own=own))
        rows.append(Row(group.label, [] if before.withheld else entries))
    return Table([CORRECTIONS[ORIGINAL].title, *(f"DP for {target.label}" for target in matrix.models)], rows)


def performance_by_model(findings: Findings, method: str, metric: str) -> Table:
    groups, first = [EVERYONE, *findings.shown_targets], findings.models[0]
    rows = [
        Row(
            model,
            [_value(findings.cell(method, group, model), metric, findings.cell(method, group)) for group in groups],
            reference=model == first,
        )
        for model in findings.models
    ]
    return Table(list(map(group_name, groups)), rows)
