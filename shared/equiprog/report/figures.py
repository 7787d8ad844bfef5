"""The charts that answer the reader's questions. Those of the paper's analyses are in analysis_figures.py."""

import math
from collections.abc import Iterator, Sequence

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure import analyses
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.per_thousand import change_per_thousand
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.findings import FindingKind
from equiprog.methods.registry import METHODS
from equiprog.report import finding_words, threshold_tables, verdict_words
from equiprog.report.drawing import NARROW, WIDE, Chart
from equiprog.report.flow_diagram import FlowStep, flow_diagram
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
from equiprog.report.words import (
    Labels,
    about,
    capitalised,
    counted,
    group_heading,
    group_label,
    group_name,
    joined,
    whole,
)

MOST_ROWS, MOST_SERIES = 30, 4
PANELS_ACROSS, PANELS_IN_A_CHART, MOST_PANELS = 3, 6, 12
TOO_FEW, RATIO = "too few to show", "observed_expected"


def span(cell: DisclosedMetrics | None, metric: str, flipped: bool = False) -> Mark | None:
    """`flipped` turns specificity into the false-alarm rate."""
    if cell is None or (cell.values[metric] is None and metric not in cell.bounds):
        return None
    value, (low, high) = cell.values[metric], cell.bounds.get(metric) or cell.intervals.get(metric) or (None, None)
    if flipped:
        value, low, high = (None if end is None else 1 - end for end in (value, high, low))
    return Mark(value, low, high)


def looks(disclosed: DisclosedResults) -> dict[str, str]:
    """By method, for the charts of the original and of what is advised. The advised one is the boldest."""
    if len(disclosed.scores) > 1:
        return dict(zip(disclosed.applicable[:MOST_SERIES], ("original", "main", *OTHER_LOOKS), strict=False))
    if disclosed.recommendation:
        return {disclosed.baseline: "original", disclosed.recommendation.method: "main"}
    return {disclosed.baseline: "only"}


def _label(disclosed: DisclosedResults, method: str) -> str:
    advised = disclosed.recommendation and disclosed.recommendation.method == method
    return title_of(disclosed, method) + (" (advised)" if advised else "")


def _served(disclosed: DisclosedResults, method: str, group: Group, risks: bool = False) -> DisclosedMetrics | None:
    """None where the advised method is not used on the group, or where its export will have other `risks`."""
    chosen = disclosed.recommendation
    if chosen and method == chosen.method and METHODS[method].targeted:
        unused = disclosed.judgements[disclosed.models[0], method].separable and group not in chosen.targets
        if unused or (risks and not METHODS[method].post_processes):
            return None
    return disclosed.cell(method, group)


def by_priority(disclosed: DisclosedResults) -> list[Group]:
    """Everyone, the failed groups, the targets, and then the others from the largest."""
    failed = finding_words.failed_groups(disclosed)
    cells, targets = disclosed.original, disclosed.targets
    return sorted(cells, key=lambda at: (at != EVERYONE, at not in failed, at not in targets, -(cells[at].events or 0)))


def row_labels(groups: Sequence[Group], labels: Labels, bold: Sequence[Group] = ()) -> list[RowLabel]:
    return [
        RowLabel(group_label(group, labels) or "Everyone", group_heading(group, labels), group in bold)
        for group in groups
    ]


def groups_chart(disclosed: DisclosedResults) -> Iterator[Chart]:
    """The first screen's: every group's sensitivity and calibration. Without risks, false alarms take its place.

    It shows the failures that the summary names, so it may have a row for a searched group, and a panel for ranking.
    """
    shown, drawn = set(by_priority(disclosed)[:MOST_ROWS]), looks(disclosed)
    groups, terms = [group for group in disclosed.original if group in shown], terms_of(disclosed, by_patient=True)
    views = disclosed.by_score()
    failed = [finding for view in views for finding in view.findings.found if not finding.explained]
    by_patient = bool(disclosed.original[EVERYONE].alerts)

    def panel(title: str, scale: AxisScale, metric: str, kind: FindingKind) -> ForestPanel:
        risks, alarms = kind is FindingKind.CALIBRATION, kind is FindingKind.FALSE_ALARMS
        series: list[MarkSeries] = []
        hidden: list[bool] = []
        for method, look in drawn.items():
            cells = [_served(disclosed, method, group, risks) for group in groups]
            cells = [cell and cell.alerts for cell in cells] if metric.startswith("patient_") else cells
            series.append(MarkSeries(_label(disclosed, method), look, [span(cell, metric, alarms) for cell in cells]))
            hidden = hidden or [bool(cell and metric in cell.hidden) for cell in cells]
        empty = [not any(marks) for marks in zip(*(one.marks for one in series), strict=True)]
        notes = [
            (TOO_FEW if secret else "undefined") if none else "" for none, secret in zip(empty, hidden, strict=True)
        ]
        boxed = [groups.index(found.group) for found in failed if found.metric == metric and found.group in shown]
        overall = series[0].marks[0]
        return ForestPanel(title, scale, series, 1 if risks else overall and overall.value, notes, boxed)

    caught, spared = ("patient_sensitivity", "patient_specificity") if by_patient else ("recall_c1", "recall_c0")
    axis = AxisScale("Sensitivity\nbetter →", (0, 1), "%")
    panels = {caught: panel(f"{capitalised(terms.cases)} caught", axis, caught, FindingKind.SENSITIVITY)}
    if any(cell and cell.values[RATIO] for cell in (disclosed.cell(name, EVERYONE) for name in drawn)):
        axis = AxisScale("Observed ÷ predicted\nover 1: risk understated")
        panels[RATIO] = panel("Is the risk right?", axis, RATIO, FindingKind.CALIBRATION)
    else:
        axis = AxisScale("False-alarm rate\n← better", (0, 1), "%")
        panels[spared] = panel("False alarms", axis, spared, FindingKind.FALSE_ALARMS)
    if any(found.kind is FindingKind.RANKING and found.group in shown for found in failed):
        panels["roc"] = panel("Ranking", AxisScale("AUC\nbetter →"), "roc", FindingKind.RANKING)
    rows = row_labels(groups, disclosed.labels, [finding.group for finding in failed if finding.group])
    searched = finding_words.searched_failures(disclosed)[:1] if len(views) == 1 else []
    for group, found in searched:
        if found.value and found.metric in panels:
            rows.append(RowLabel("this group", f"found by a search: {group_name(group, disclosed.labels)}", bold=True))
            mark = Mark(*found.value)
            panels = {name: _with_row(one, mark if name == found.metric else None) for name, one in panels.items()}
    if ratio := panels.get(RATIO):
        panels[RATIO] = ratio._replace(scale=ratio_scale(ratio.scale.label, ratio.series))
    if not disclosed.original[EVERYONE].withheld:
        described = f"By group: {joined(one.title.lower() for one in panels.values())}; the tables have the figures"
        box = f"Failed by {terms.model}" if len(views) == 1 else "Failed by a score"
        yield Chart("groups", described, forest, (rows, list(panels.values()), NARROW, box))


def _with_row(panel: ForestPanel, failure: Mark | None) -> ForestPanel:
    """One more, in which only the first series may have a mark."""
    series = [one._replace(marks=[*one.marks, None if at else failure]) for at, one in enumerate(panel.series)]
    return panel._replace(series=series, boxed=[*panel.boxed, len(panel.notes)] if failure else panel.boxed)


def has_bounds(chart: Chart | None) -> bool:
    """Whether a chart of rows has a dotted line in place of a mark."""
    panels: Sequence[ForestPanel] = chart.data[1] if chart else ()
    return any(mark and mark.value is None for panel in panels for series in panel.series for mark in series.marks)


def ratio_scale(label: str, series: Sequence[MarkSeries]) -> AxisScale:
    """Even on both sides of 1, and wide enough for the estimates."""
    values = [mark.value for one in series for mark in one.marks if mark and mark.value]
    reach = max((max(value, 1 / value) for value in values), default=1)
    end = next((end for end in (2, 2.5, 4) if 1.1 * reach <= end), 10)
    return AxisScale(label, (1 / end, end), log=True, ticks=(1 / end, 1, end))


def changes_chart(disclosed: DisclosedResults) -> Iterator[Chart]:
    """The leading method's gains and costs, in each group that it was judged on."""
    if not (method := verdict_words.leading_method(disclosed)) or disclosed.original[EVERYONE].withheld:
        return
    judged = {EVERYONE, *(target.group for target in disclosed.judgements[disclosed.models[0], method].targets)}
    shown = [group for group in by_priority(disclosed) if group in judged][:MOST_ROWS]
    groups, terms = [group for group in disclosed.original if group in shown], terms_of(disclosed)
    changes, panels = [change_per_thousand(disclosed, method, group) for group in groups], []
    for place, title, better in (0, f"{terms.cases} caught", "right"), (1, "false alarms", "left"):
        marks = [estimate and Mark(*estimate) for estimate in (change[place] for change in changes)]
        axis = AxisScale(f"Per 1,000 {terms.rows} of the group ({better} is better)")
        series = [MarkSeries(f"{title_of(disclosed, method)}, less {terms.model}", "main", marks)]
        panels.append(ForestPanel(f"Change in {title}", axis, series, 0, ["" if mark else TOO_FEW for mark in marks]))
    yield Chart(
        "changes",
        "The gain and the cost by group; the table has the figures",
        forest,
        (row_labels(groups, disclosed.labels), panels),
    )


def thresholds_chart(disclosed: DisclosedResults) -> Iterator[Chart]:
    """For everyone and the first of the groups, under the original."""
    stops = threshold_tables.stops(disclosed, disclosed.baseline)
    given, terms, panels = disclosed.given, terms_of(disclosed), []
    as_score = given and (given.points or given.lower_is_riskier)
    across = AxisScale("Threshold, on the score's scale") if as_score else AxisScale("Threshold of risk", pattern="%")
    in_use = next(((stop.threshold, "in use") for stop in stops if stop.in_use), None)
    groups = [group for group in by_priority(disclosed) if disclosed.original[group].firm][:3]
    for title, axis, metric in (
        (f"{capitalised(terms.cases)} caught", "Sensitivity", "recall_c1"),
        ("False alarms", "False-alarm rate", "recall_c0"),
    ):
        curves = []
        for group, look in zip(groups, ("only", *OTHER_LOOKS), strict=False):
            spans = ((stop.threshold, span(stop.cells[group], metric, metric == "recall_c0")) for stop in stops)
            if points := [(at, *found) for at, found in spans if found and None not in found]:
                curves.append(Curve(group_name(group, disclosed.labels), look, *zip(*points, strict=True)))
        panels.append(CurvePanel(title, across, AxisScale(axis, (0, 1), "%"), curves, upright=in_use))
    if all(panel.curves for panel in panels):
        described = "Sensitivity and false alarms by threshold; the tables have the figures"
        yield Chart("thresholds", described, curve_panels, (panels, 2, WIDE, 2.3))


def curve_groups(disclosed: DisclosedResults) -> list[Group]:
    """Those whose calibration curve is drawn. The first few get a decision curve too."""
    methods = looks(disclosed)

    def has_curve(group: Group) -> bool:
        return any(_has_curve(_served(disclosed, method, group, risks=True)) for method in methods)

    return list(filter(has_curve, by_priority(disclosed)))[:MOST_PANELS]


def _has_curve(cell: DisclosedMetrics | None) -> bool:
    return bool(cell and cell.values["brier"] is not None and len(cell.bands) > 1)


def curve_charts(disclosed: DisclosedResults) -> Iterator[Chart]:
    """Calibration and decision curves, a few groups to a chart so that each fits a slide."""
    terms, calibration, decisions = terms_of(disclosed), [], []
    for group in curve_groups(disclosed):
        by_risk: list[Curve] = []
        by_threshold: list[Curve] = []
        for method, look in looks(disclosed).items():
            if (cell := _served(disclosed, method, group, risks=True)) and _has_curve(cell):
                for lines, points, band in zip(
                    (by_risk, by_threshold), cell.curves, analyses.curve_bands(cell), strict=True
                ):
                    rounded = (
                        [round(figure, 4) for figure in (x, *ends)] for (x, _), ends in zip(points, band, strict=True)
                    )
                    lines.append(Curve(_label(disclosed, method), look, *zip(*rounded, strict=True)))
        end = _end(max(max(*curve.x, *curve.y) for curve in by_risk))
        axes = AxisScale("Predicted risk", (0, end), "%"), AxisScale("Observed rate", (0, end), "%")
        calibration.append(
            CurvePanel(
                group_name(group, disclosed.labels),
                *axes,
                [Curve("Perfect", "reference", (0, end), (0, end)), *by_risk],
            )
        )
        rate = by_threshold[0].y[0]  # the net benefit at a threshold of 0
        everyone = Curve("Flag everyone", "reference", *zip(*analyses.flag_everyone_curve(rate), strict=True))
        end = _end(max(rate, *(curve.x[-1] for curve in by_threshold)))
        axes = AxisScale("Threshold of risk", (0, end), "%"), AxisScale("Net benefit", (0, _end(1.1 * rate)))
        decisions.append(CurvePanel(group_name(group, disclosed.labels), *axes, [everyone, *by_threshold]))
    for name, described, panels, height in (
        ("calibration", f"The observed rate of {terms.outcome} by predicted risk", calibration, 2.25),
        ("decision-curves", "Net benefit by threshold", decisions[:PANELS_IN_A_CHART], 1.8),
    ):
        for start in range(0, len(panels), PANELS_IN_A_CHART):
            some = panels[start : start + PANELS_IN_A_CHART]
            width = WIDE * min(len(some), PANELS_ACROSS) / PANELS_ACROSS
            data = some, PANELS_ACROSS, max(width, 4), height
            yield Chart(numbered(name, start // PANELS_IN_A_CHART), f"{described}, in each group", curve_panels, data)


def numbered(name: str, place: int) -> str:
    return f"{name}-{place + 1}" if place else name


def _end(highest: float) -> float:
    step = 10 ** math.floor(math.log10(max(highest, 1e-4)))
    return float(min(max(math.ceil(highest / step), 1) * step, 1))


def flow_chart(disclosed: DisclosedResults) -> Iterator[Chart]:
    composition, terms, manifest = disclosed.composition, terms_of(disclosed), disclosed.cohort.manifest
    total = about if disclosed.min_cell else counted

    def sizes(cell: DisclosedMetrics) -> str:
        if cell.n is None or cell.events is None:
            return "Too few to show"
        return f"{total(cell.n, terms.row)}: {whole(cell.events)} with the outcome, {whole(cell.non_events)} without"

    few = f"under {disclosed.min_cell} patients"
    left_out = [f"{reason}: {few if rows is None else whole(rows)}" for reason, rows in composition.left_out]
    read = "Too few to show" if composition.rows_read is None else total(composition.rows_read, terms.row)
    steps = [
        FlowStep("In the data", read, left_out or ["Nobody"]),
        FlowStep("In the study", sizes(composition.cells[EVERYONE])),
    ]
    if not disclosed.scores:
        how = (
            f"Tested once each, in {manifest.folds}-fold cross-validation"
            if manifest.cross_validated
            else "Held out and tested"
        )
        aside = [] if manifest.cross_validated else ["The others: used for training and validation"]
        steps[-1:] = steps[-1]._replace(left_out=aside), FlowStep(how, sizes(disclosed.original[EVERYONE]))
    described = "; ".join(
        f"{step.title}: {step.sizes}" + "".join(f"; left out: {why}" for why in step.left_out) for step in steps
    )
    yield Chart("flow", described, flow_diagram, (steps,))
