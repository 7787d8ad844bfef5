"""Charts of plain values, laid out in inches."""

import math
import textwrap
from collections.abc import Sequence
from itertools import count, zip_longest
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from equiprog.arrays import Floats
from equiprog.report.canvas import GREY, GRID, MARKS, TOP, Canvas, text_width
from equiprog.report.words import percent

# The page holds two narrow charts or one wide one.
NARROW, WIDE = 4.6, 9.5
LABEL_LENGTH = 26


class ChartSeries(NamedTuple):
    """A value for each of a chart's rows."""

    title: str
    values: Sequence[float | None]
    intervals: Sequence[tuple[float, float] | None] = ()
    mark: str = "diamond"

    def spans(self) -> Floats:
        """The whiskers' left ends, the values, and the right ends."""
        values = np.array(self.values, np.float64)
        ends = [interval or (value, value) for value, interval in zip_longest(values, self.intervals)]
        low, high = np.array(ends, np.float64).reshape(-1, 2).T
        return np.array([low, values, high])


class Scale(NamedTuple):
    """Values from `low` to `high`, laid along the page from `start`."""

    low: float
    high: float
    start: float
    length: float

    def at(self, values: ArrayLike | Sequence[float | None]) -> Floats:
        return self.start + (np.asarray(values, np.float64) - self.low) / (self.high - self.low) * self.length

    def ticks(self, most: int) -> list[float]:
        """Round values, at the finest step that cuts the scale into `most` parts at most."""
        least = (self.high - self.low) / most
        steps = (digit * 10.0**power for power in count(math.floor(math.log10(least))) for digit in (1, 2, 5))
        step = next(step for step in steps if step > least - 1e-12)
        places = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [round(place * step, 12) for place in places]


class _RowChart(Canvas):
    """It has a row for each label, below a head for titles."""

    def __init__(self, labels: Sequence[str], width: float, head: float, pitch: float = 0.23) -> None:
        labels = [textwrap.fill(label, LABEL_LENGTH, max_lines=2, placeholder="…") for label in labels]
        self.pitch = max(pitch, 0.33) if any("\n" in label for label in labels) else pitch
        self.top, self.bottom = head, head + self.pitch * len(labels)
        self.left = 0.25 + max(map(text_width, labels))
        self.rows = head + self.pitch * (np.arange(len(labels)) + 0.5)
        super().__init__(width, self.bottom + 0.25)
        for row, label in zip(self.rows, labels, strict=True):
            self.text(self.left - 0.1, row, label, "end")

    def title(self, text: str, left: float = 0) -> None:
        self.text(left, 0.08, text, level=TOP, weight="bold")

    def rule(self, scale: Scale, most: int, pattern: str = "g") -> None:
        ticks = scale.ticks(most)
        self.down(scale.at(ticks), self.top, self.bottom, GRID)
        for place, tick in zip(scale.at(ticks), ticks, strict=True):
            self.text(place, self.bottom + 0.08, f"{tick:{pattern}}".replace("-", "−"), "middle", TOP, 8.5, GREY)

    def reference(self, place: float) -> None:
        self.down(place, self.top, self.bottom, GREY, dashed=True)

    def estimates(self, spans: Floats, rows: ArrayLike, mark: str) -> None:
        low, values, high = spans
        self.across(rows, np.where(high > low, low, np.nan), high, MARKS[mark].colour, width=1)
        self.marks(values, rows, mark)


def _extent(series: Sequence[ChartSeries]) -> tuple[float, float]:
    ends = np.concatenate([plotted.spans().ravel() for plotted in series])
    ends = ends[~np.isnan(ends)]
    return (float(ends.min()), float(ends.max())) if len(ends) else (0, 1)


def bars(labels: Sequence[str], series: ChartSeries, firm: Sequence[bool]) -> Markup:
    """Rates against the first row's. Those that are not firm are pale."""
    chart = _RowChart(labels, NARROW, head=0.3)
    scale = Scale(0, 1, chart.left, NARROW - chart.left - 0.55)
    low, ends, high = scale.at(series.spans().clip(0, 1))
    chart.title(series.title)
    chart.rule(scale, 5, ".0%")
    chart.reference(ends[0])
    for place, (row, rate, solid) in enumerate(zip(chart.rows, series.values, firm, strict=True)):
        colour, opacity = MARKS[series.mark].colour if place else GREY, "cc" if solid else "40"
        chart.across(row, chart.left, ends[place], colour + opacity, width=10.5)
        chart.text(NARROW - 0.1, row, percent(rate), "end", size=9)
    chart.across(chart.rows, low, high, "#000", width=1)
    return chart.svg()


def dots(title: str, labels: Sequence[str], series: Sequence[ChartSeries], high: float | None, pattern: str) -> Markup:
    """Several series on one scale from zero to `high`, or as far as they reach. Each lies a little below the last."""
    step = 0.11 if any(plotted.intervals for plotted in series) else 0.045
    chart = _RowChart(labels, NARROW, head=0.55, pitch=step * len(series) + 0.14)
    scale = Scale(0, high or max(_extent(series)[1] * 1.04, 0.05), chart.left, NARROW - chart.left - 0.2)
    chart.title(title)
    chart.legend(0, 0.37, [(plotted.title, plotted.mark) for plotted in series])
    chart.rule(scale, 5, pattern)
    chart.across(chart.rows + chart.pitch / 2, chart.left, scale.at(scale.high), GRID)
    for place, plotted in enumerate(series):
        rows = chart.rows + (place - (len(series) - 1) / 2) * step
        chart.estimates(scale.at(plotted.spans().clip(0, scale.high)), rows, plotted.mark)
    return chart.svg()


def side_by_side(labels: Sequence[str], marks: Sequence[str], panels: Sequence[ChartSeries]) -> Markup:
    """A panel for each metric and a row for each method, the original first. All panels span as much."""
    chart, extents = _RowChart(labels, WIDE, head=0.45), [_extent([plotted]) for plotted in panels]
    span, step = 1.12 * max(0.25, *(high - low for low, high in extents)), (WIDE - chart.left) / len(panels)
    spans = []
    for place, (plotted, (low, high)) in enumerate(zip(panels, extents, strict=True)):
        least = min(max((low + high - span) / 2, min(low, 0)), max(high, 1) - span)
        scale = Scale(least, least + span, chart.left + place * step, step - 0.25)
        spans.append(scale.at(plotted.spans()))
        chart.title(textwrap.fill(plotted.title, 12), scale.start)
        chart.across(chart.rows[1::2], scale.start, scale.start + scale.length, "#f3f5f7", width=16)
        chart.rule(scale, 3 if span < 0.3 else 4)
        chart.reference(spans[-1][1, 0])
    for by_panel, row, mark in zip(np.transpose(spans), chart.rows, marks, strict=True):
        chart.estimates(by_panel, row, mark)
    return chart.svg()


def by_unit_count(units: Sequence[int], means: Sequence[ChartSeries], chosen: Sequence[int], fold: str) -> Markup:
    chart, (low, high) = Canvas(WIDE, 2.5), _extent(means)
    low, high = min(low, (low + high) / 2 - 0.05) - 0.01, max(high, (low + high) / 2 + 0.05) + 0.01
    up, places = Scale(low, high, 1.9, -1.5), Scale(-0.5, len(units) - 0.5, 1.4, WIDE - 1.5).at(range(len(units)))
    chart.text(0, 0.13, "On the target's validation rows", weight="bold")
    chart.legend(WIDE, 0.13, [(plotted.title, plotted.mark) for plotted in means], "end")
    for tick in up.ticks(4):
        chart.across(up.at(tick), 1.4, WIDE, GRID)
        chart.text(1.3, float(up.at(tick)), f"{tick:.2f}", "end", size=9, colour=GREY)
    for plotted in means:
        chart.line(places, up.at(plotted.values), MARKS[plotted.mark].colour, width=1.2)
        chart.marks(places, up.at(plotted.values), plotted.mark)
    for row, title, counts in (2.1, "Units", units), (2.33, f"{fold.capitalize()}s choosing it", chosen):
        chart.text(1.3, row, title, "end", size=9, colour=GREY)
        for place, number in zip(places, counts, strict=True):
            chart.text(place, row, str(number or ""), "middle", size=min(9, 320 / len(units)))
    return chart.svg()
