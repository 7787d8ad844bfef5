"""The report's tables of figures. A cell's colour is its gap to whatever the table compares with."""

from collections.abc import Iterable, Sequence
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
    rows = [
        Row(
            group_name(target),
            [_with_error(findings.cell(method, target), metric, findings.original[target]) for method in methods],
            METRIC_WORDS[metric].title,
        )
        for metric in metrics
        for target in findings.shown_targets
    ]
    return Table([CORRECTIONS[method].title for method in methods], rows)


def _ratio(ratio: float | None, reference: float | None) -> Entry:
    """A lower ratio is the better one."""
    return Entry(decimal(ratio), None if ratio is None or reference is None else 1 - ratio / reference)


def _ratios(ratios: dict[str, list[float | None]]) -> list[Row]:
    first = next(iter(ratios.values()))
    return [Row(label, list(map(_ratio, own, first)), reference=own is first) for label, own in ratios.items()]


def disparity_by_method(findings: Findings, groups: Sequence[Group]) -> Table:
    ratios = {
        CORRECTIONS[method].title: [
            analyses.disparity(findings, method, groups, metric, findings.models[0]).ratio
            for metric in DISPARITY_METRICS
        ]
        for method in analyses.applicable_methods(findings)
    }
    return Table([METRIC_WORDS[metric].title for metric in DISPARITY_METRICS], _ratios(ratios))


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


def disparity_by_model(findings: Findings, method: str, metric: str) -> Table:
    compared = analyses.comparable(findings)
    ratios = {
        model: [analyses.disparity(findings, method, groups, metric, model).ratio for groups in compared.values()]
        for model in findings.models
    }
    return Table(list(compared), _ratios(ratios))
