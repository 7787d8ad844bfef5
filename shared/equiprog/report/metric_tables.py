"""The report's tables of figures. A cell's colour is its gap to whatever the table compares with."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from equiprog.data.groups import EVERYONE, OWN, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedEvaluation, DisclosedResults
from equiprog.evaluation.disparity import DISPARITY_METRICS
from equiprog.evaluation.findings import FindingKind
from equiprog.evaluation.metrics import METRICS
from equiprog.evaluation.results import ScorePair
from equiprog.methods.registry import ORIGINAL
from equiprog.report.html_tables import FINDING_SHADES, WITHHELD, Entry, Row, Table
from equiprog.report.terms import terms_of, title_of
from equiprog.report.words import (
    METRIC_WORDS,
    UNDEFINED,
    bounded,
    capitalised,
    column_name,
    compact,
    decimal,
    group_heading,
    group_label,
    group_name,
    interval,
    number,
    percent,
    places,
    signed,
    whole,
)

METRIC_TITLES = [METRIC_WORDS[metric].title for metric in METRICS]
ATTRIBUTES_ACROSS = 3
GAPS = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "balanced_accuracy", "mcc")
PAIRED = ("recall_c1", "recall_c0", "precision_c1", "flag_rate", "roc", "brier", "net_benefit")
RATES = {"recall_c1": "Caught (sensitivity)", "recall_c0": "False-alarm rate"}
MAIN = (*RATES, "observed_expected", "calibration_slope", "roc")
ALERT_RATES = {
    "patient_sensitivity": "Alerted in time",
    "patient_specificity": "Other patients alerted",
    "alert_ppv": "Alerts that are timely",
}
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


def rate(cell: DisclosedMetrics, metric: str, flipped: bool = False, with_interval: bool = False) -> Entry:
    """As a percentage. `flipped` turns specificity into the false-alarm rate."""

    def ends(pair: tuple[float, float]) -> tuple[float, float]:
        return (1 - pair[1], 1 - pair[0]) if flipped else pair

    if bound := cell.bounds.get(metric):
        low, high = ends(bound)
        return Entry(f"≥{percent(low)}" if low else f"≤{percent(high)}")
    if (value := cell.values[metric]) is None:
        return WITHHELD if metric in cell.hidden else Entry(UNDEFINED)
    doubt = (
        " to ".join(map(percent, ends(cell.intervals[metric]))) if with_interval and metric in cell.intervals else ""
    )
    return Entry(percent(1 - value if flipped else value), doubt=doubt)


def paired_change(disclosed: DisclosedResults, rival: DisclosedEvaluation, group: Group, metric: str) -> Entry:
    """Every table takes a method's change from here. Where a verdict tests it, it has that test's interval."""
    judged, hidden = disclosed.judged(rival.method, group), rival.cells[group].hidden | disclosed.original[group].hidden
    change = judged.differences.get(metric) or judged.changes.get(metric) if judged else None
    return difference(change, places(metric, change=True), metric in hidden)


def _events(cell: DisclosedMetrics) -> Entry:
    return WITHHELD if cell.events is None else Entry(whole(cell.events))


def group_row(disclosed: DisclosedResults, cell: DisclosedMetrics, entries: Sequence[Entry]) -> Row:
    """Under the heading of its attribute."""
    group, shown = cell.group, [] if cell.withheld else entries
    if group == EVERYONE:
        return Row("Everyone", shown, reference=True)
    return Row(group_label(group, disclosed.labels), shown, group_heading(group, disclosed.labels))


def by_group(disclosed: DisclosedResults, metrics: Sequence[str], entry: EntryOf) -> Table:
    """A row for everyone and then each group, with the `entry` of its original cell for each metric."""
    cells = disclosed.original.values()
    rows = [group_row(disclosed, cell, [_events(cell), *(entry(cell, name) for name in metrics)]) for cell in cells]
    return Table(
        [f"{capitalised(terms_of(disclosed).cases)} tested", *(METRIC_WORDS[name].title for name in metrics)], rows
    )


def _marked(disclosed: DisclosedResults, entry: Entry, group: Group, metric: str) -> Entry:
    """Only the findings are coloured, so that these tables and the summary cannot disagree."""
    if not (finding := disclosed.findings.of(group, metric)):
        return entry._replace(gap=None)
    return entry._replace(gap=FINDING_SHADES[finding.explained].gap, boxed=not finding.explained)


def _with_findings(disclosed: DisclosedResults, metrics: Sequence[str], entry: EntryOf) -> Table:
    return by_group(disclosed, metrics, lambda cell, name: _marked(disclosed, entry(cell, name), cell.group, name))


def main_figures(disclosed: DisclosedResults) -> Table:
    """Of the measures that findings are about, those that the model has."""

    def entry(cell: DisclosedMetrics, name: str) -> Entry:
        return rate(cell, name, name == "recall_c0", with_interval=True) if name in RATES else estimate(cell, name)

    everyone = disclosed.original[EVERYONE]
    unknown = frozenset() if disclosed.given and disclosed.given.flags else everyone.hidden
    metrics = [name for name in MAIN if name in RATES or name in unknown or everyone.values[name] is not None]
    table = _with_findings(disclosed, metrics, entry)
    return table._replace(columns=[table.columns[0], *RATES.values(), *table.columns[1 + len(RATES) :]])


def findings(disclosed: DisclosedResults) -> Table:
    """The figures of each finding that may be named, beside the other patients'."""
    rows = []
    for found in (found for found in disclosed.findings.found if found.group is not None):
        write = percent if found.kind in (FindingKind.SENSITIVITY, FindingKind.FALSE_ALARMS) else decimal
        value = Entry(bounded(found.bound)) if found.bound else WITHHELD
        if found.value:
            value = Entry(write(found.value.value), doubt=" to ".join(map(write, found.value[1:])))
        rest = Entry(UNDEFINED) if found.rest is None else Entry(write(found.rest))
        measure = (RATES | ALERT_RATES).get(found.metric) or METRIC_WORDS[found.metric].title
        sizes = (WITHHELD if count is None else Entry(whole(count)) for count in (found.rows, found.events))
        entries = [*sizes, Entry(measure), value, rest, Entry("yes" if found.explained else "no")]
        rows.append(Row(group_name(found.group or EVERYONE, disclosed.labels), entries))
    columns = ["Size", "With the outcome", "Measure", "The group", "Other patients", "Case mix explains it"]
    return Table(columns, rows, prose=True)


def alerts(disclosed: DisclosedResults, method: str) -> Table:
    """By patient, under the original or under a method as it is deployed."""
    result, rows = disclosed.result(method, EVERYONE), []
    for cell in filter(None, (cell.alerts for cell in (result.cells.values() if result else ()))):
        entries = {name: rate(cell, name, name == "patient_specificity", True) for name in ALERT_RATES}
        for name in "alerts_per_100_days", "lead_time_hours":
            value, *ends = (compact(figure) for figure in (cell.values[name], *cell.intervals.get(name, ())))
            entries[name] = WITHHELD if name in cell.hidden else Entry(value, doubt=" to ".join(ends))
        if method == disclosed.baseline:
            entries = {name: _marked(disclosed, entry, cell.group, name) for name, entry in entries.items()}
        rows.append(group_row(disclosed, cell, [_events(cell), *entries.values()]))
    columns = ["Patients with the outcome", *ALERT_RATES.values(), "Alerts per 100 patient-days", "Median lead, hours"]
    return Table(columns, rows, caption=title_of(disclosed, method))


def detectable(disclosed: DisclosedResults) -> Table:
    """How large a shortfall in sensitivity the data would show four times in five."""
    gaps, rows = disclosed.findings.detectable, []
    for group, cell in list(disclosed.original.items())[1:]:
        gap, counted = gaps.get(group), cell.alerts or cell
        text = (
            UNDEFINED if gap is None else f"{round(100 * gap)} points" if math.isfinite(gap) else "none, however large"
        )
        rows.append(group_row(disclosed, cell, [_events(counted), WITHHELD if counted.events is None else Entry(text)]))
    cases = capitalised(terms_of(disclosed, by_patient=True).cases)
    return Table([f"{cases} tested", "Smallest shortfall in sensitivity that would show"], rows)


def every_metric(disclosed: DisclosedResults) -> Table:
    return _with_findings(disclosed, METRICS, _value)


def with_intervals(disclosed: DisclosedResults) -> Table:
    return _with_findings(
        disclosed, ["precision_c1", "flag_rate", "brier", "average_precision", "net_benefit"], estimate
    )


def group_changes(disclosed: DisclosedResults, method: str) -> Table:
    """Every group under a rule of its own, target or not; or as deployed, if the method is not tested so."""
    result = disclosed.results.get((disclosed.models[0], method, OWN)) or disclosed.result(method, EVERYONE)

    def entry(before: DisclosedMetrics, metric: str) -> Entry:
        if (after := result.cells.get(before.group) if result else None) is None:
            return Entry("n/a")
        if metric in before.hidden | after.hidden:
            return WITHHELD
        old, new = before.values[metric], after.values[metric]
        return Entry(UNDEFINED if old is None or new is None else signed(new - old), _value(after, metric, before).gap)

    # The AUC of a method's verdict is taken within folds, and a second figure for it would confuse.
    table = by_group(disclosed, [metric for metric in METRICS if metric != "roc"], entry)
    return table._replace(rows=table.rows[1:])  # The whole cohort has no rule of its own.


def method_changes(disclosed: DisclosedResults, group: Group) -> Table:
    before = disclosed.original[group]
    rows = [Row(title_of(disclosed, ORIGINAL), [_value(before, name) for name in METRICS], reference=True)]
    for rival in disclosed.rivals(group):
        shades = (_value(rival.cells[group], name, before).gap for name in METRICS)
        changes = (paired_change(disclosed, rival, group, name) for name in METRICS)
        rows.append(Row(rival.title, [entry._replace(gap=gap) for entry, gap in zip(changes, shades, strict=True)]))
    return Table(METRIC_TITLES, rows)


def method_values(disclosed: DisclosedResults, group: Group) -> Table:
    before = disclosed.original[group]
    cells = {title_of(disclosed, ORIGINAL): before}
    cells |= {rival.title: rival.cells[group] for rival in disclosed.rivals(group)}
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
        rows.append(Row(group_name(target, disclosed.labels), entries))
    blocks = [METRIC_WORDS[metric].title for metric in metrics]
    return Table([title_of(disclosed, method) for _, method in columns], rows, blocks)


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
    return _disparities(disclosed, {title_of(disclosed, method): (disclosed.models[0], method) for method in methods})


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
        rows.append(Row(group_label(group, disclosed.labels), [] if before.withheld else entries))
    columns = [f"{model.title} for {group_label(target, disclosed.labels)}" for target, model in matrix.models.items()]
    caption = f"{METRIC_WORDS[metric].title} by {column_name(matrix.attribute, disclosed.labels)}"
    return Table([title_of(disclosed, ORIGINAL), *columns], rows, caption=caption)


def performance_by_model(disclosed: DisclosedResults, method: str, metric: str) -> Table:
    groups, rows = [EVERYONE, *disclosed.shown_targets], []
    for model in disclosed.models:
        cells = ((disclosed.cell(method, group, model), disclosed.cell(method, group)) for group in groups)
        entries = [_value(cell, metric, first) for cell, first in cells]
        rows.append(Row(model, entries, reference=model == disclosed.models[0]))
    return Table([group_name(group, disclosed.labels) for group in groups], rows)


def difference(change: Sequence[float] | None, digits: int, withheld: bool) -> Entry:
    """With its confidence interval. `withheld` says why there is none."""
    if change is None:
        return WITHHELD if withheld else Entry(UNDEFINED)
    return Entry(signed(change[0], digits), doubt=interval(change, digits))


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
    return by_group(disclosed, PAIRED, entry)._replace(caption=f"“{pair.second}” less “{pair.first}”")
