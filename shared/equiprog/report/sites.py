"""How results vary between the sites that were left out: as a frame, tables, a chart and a sentence."""

from collections.abc import Iterator

import polars as pl

from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.disclosure.sites import DisclosedSites
from equiprog.evaluation.sites import SCALES
from equiprog.report.drawing import Chart
from equiprog.report.figures import MOST_ROWS, TOO_FEW, span
from equiprog.report.html_tables import Entry, Row, Table
from equiprog.report.metric_tables import estimate
from equiprog.report.plots import AxisScale, ForestPanel, Mark, MarkSeries, RowLabel, forest
from equiprog.report.terms import terms_of, title_of
from equiprog.report.words import (
    METRIC_WORDS,
    UNDEFINED,
    capitalised,
    decimal,
    decimal_range,
    group_label,
    whole,
)

POOLED = "(pooled)"
# Of the chart's panels: the axis, and the line of reference.
AXES: dict[str, tuple[AxisScale, float | None]] = {
    "recall_c1": (AxisScale("higher is better", (0, 1), "%"), None),
    "roc": (AxisScale("higher is better", (0.5, 1)), None),
    "observed_expected": (AxisScale("over 1: risk understated", (0.25, 4), log=True, ticks=(0.25, 0.5, 1, 2, 4)), 1),
    "calibration_slope": (AxisScale("under 1: risks too extreme", (0, 2)), 1),
}


def frame(disclosed: DisclosedResults) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = []
    for method, cells, pooled in disclosed.sites:
        for cell in cells:
            for metric in SCALES:
                low, high = cell.intervals.get(metric, (None, None))
                figures = cell.values[metric], low, high, cell.n, cell.events, *cell.bounds.get(metric, (None, None))
                rows.append((method, cell.group.label, metric, *figures, *[None] * 4))
        for metric, (mean, spread, predicted, count) in pooled.items():
            rows.append((method, POOLED, metric, *mean, *[None] * 4, spread, *predicted, count))
    types = {"method site metric": str, "value low high": float, "n events": int}
    types |= {"at_least at_most between_site_sd prediction_low prediction_high": float, "sites": int}
    return pl.DataFrame(rows, {name: kind for names, kind in types.items() for name in names.split()}, orient="row")


def tables(disclosed: DisclosedResults) -> list[Table]:
    """The original's, and the advised method's."""
    advised = disclosed.recommendation and disclosed.recommendation.method
    return [_table(disclosed, sites) for sites in disclosed.sites if sites.method in (disclosed.baseline, advised)]


def _table(disclosed: DisclosedResults, sites: DisclosedSites) -> Table:
    metrics = _defined(sites, list(SCALES))
    rows = []
    if sites.pooled:
        means, ranges, spreads = [Entry("")], [Entry("")], [Entry("")]
        for pooled in map(sites.pooled.get, metrics):
            means.append(
                Entry(decimal(pooled.mean.value), doubt=decimal_range(pooled.mean[1:])) if pooled else Entry(UNDEFINED)
            )
            ranges.append(Entry(decimal_range(pooled.predicted) if pooled else UNDEFINED))
            spreads.append(Entry(decimal(pooled.spread if pooled else None)))
        rows = [Row("Pooled", means, reference=True), Row("A new site", ranges, reference=True)]
        rows.append(Row("Between-site SD", spreads, reference=True))
    for cell in _largest_first(sites):
        entries = [Entry(whole(cell.events)), *(estimate(cell, metric) for metric in metrics)]
        rows.append(Row(group_label(cell.group, disclosed.labels), [] if cell.withheld else entries))
    cases = "Pre-event hours" if disclosed.cohort.manifest.hourly else capitalised(terms_of(disclosed).cases)
    columns = [cases, *(METRIC_WORDS[metric].title for metric in metrics)]
    return Table(columns, rows, caption=title_of(disclosed, sites.method), corner="Site")


def chart(disclosed: DisclosedResults) -> Iterator[Chart]:
    """Of the original, at the largest sites."""
    for sites in disclosed.sites[:1]:
        cells, panels = _largest_first(sites)[:MOST_ROWS], []
        labels = [RowLabel(group_label(cell.group, disclosed.labels)) for cell in cells]
        if sites.pooled:
            labels += [RowLabel("Pooled", bold=True), RowLabel("A new site", bold=True)]
        for metric in _defined(sites, list(AXES)):
            marks = [span(cell, metric) for cell in cells]
            notes = [
                TOO_FEW if not mark and metric in cell.hidden else "" for cell, mark in zip(cells, marks, strict=True)
            ]
            if pooled := sites.pooled.get(metric):
                marks += [Mark(*pooled.mean), Mark(None, *pooled.predicted)]
            marks += [None] * (len(labels) - len(marks))
            axis, reference = AXES[metric]
            reference = reference or (pooled.mean.value if pooled else None)
            panels.append(
                ForestPanel(METRIC_WORDS[metric].title, axis, [MarkSeries("", "only", marks)], reference, notes)
            )
        if panels:
            yield Chart("sites", "Results at each site; the table has the figures", forest, (labels, panels))


def _defined(sites: DisclosedSites, metrics: list[str]) -> list[str]:
    """A score in points has no calibration."""
    return [name for name in metrics if name in sites.pooled or any(span(cell, name) for cell in sites.cells)]


def _largest_first(sites: DisclosedSites) -> list[DisclosedMetrics]:
    """By the counts as shown, since the order of the exact ones would tell of those withheld."""
    return sorted(sites.cells, key=lambda cell: -(cell.events or 0))
