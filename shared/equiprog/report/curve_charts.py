"""Calibration and decision curves, a small panel for each group."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from equiprog.arrays import Floats
from equiprog.disclosure.analyses import flag_everyone_curve
from equiprog.disclosure.results import DisclosedResults
from equiprog.report.canvas import GREY, GRID, MARKS, Canvas
from equiprog.report.charts import WIDE, Scale
from equiprog.report.figures import method_marks
from equiprog.report.words import group_name

ACROSS, HEIGHT, MOST_PANELS = 5, 1.75, 40
Points = Sequence[tuple[float, float]]


class Panel(NamedTuple):
    title: str
    width: float  # where its axes end; both start at 0
    height: float
    reference: Points
    lines: Sequence[Points]  # one for each method


def curves(disclosed: DisclosedResults, methods: Sequence[str]) -> list[Markup]:
    """The two charts, or none. As in the disparity, a method with targets is drawn on its targets and on everyone."""
    calibration: list[Panel] = []
    decisions: list[Panel] = []
    for group in disclosed.original:
        cells = (disclosed.cell(method, group) for method in methods)
        by_risk, by_threshold = zip(*(cell.curves if cell else ([], []) for cell in cells), strict=True)
        drawn = [line for bands, line in zip(by_risk, by_threshold, strict=True) if len(bands) > 1]
        if not drawn or len(calibration) == MOST_PANELS:
            continue
        end = _end(max(max(point) for line in by_risk for point in line))
        calibration.append(Panel(group_name(group), end, end, ((0, 0), (end, end)), by_risk))
        rate = drawn[0][0][1]  # the net benefit at a threshold of 0
        end = _end(max(rate, *(risk for line in by_threshold for risk, _ in line)))
        decisions.append(Panel(group_name(group), end, _end(rate), flag_everyone_curve(rate), by_threshold))
    marks = method_marks(disclosed, methods)
    legend = [(disclosed.title(method), marks[method]) for method in methods]
    titles = "Event rate (up) by predicted risk (across)", "Net benefit (up) by threshold (across)"
    charts = zip(titles, (calibration, decisions), strict=True)
    return [_panels(title, legend, panels) for title, panels in charts if panels]


def _end(highest: float) -> float:
    step = 10 ** math.floor(math.log10(highest))
    return float(math.ceil(highest / step) * step)


def _panels(title: str, legend: Sequence[tuple[str, str]], shown: Sequence[Panel]) -> Markup:
    chart = Canvas(WIDE, 0.62 + HEIGHT * math.ceil(len(shown) / ACROSS))
    chart.text(0, 0.13, title, weight="bold")
    # On the left, where a phone shows it without scrolling.
    chart.legend(0, 0.36, legend)
    for place, panel in enumerate(shown):
        left, top = 0.4 + place % ACROSS * WIDE / ACROSS, 0.87 + place // ACROSS * HEIGHT
        right, bottom = left + 1.35, top + HEIGHT - 0.55
        across, up = Scale(0, panel.width, left, right - left), Scale(0, panel.height, bottom, top - bottom)
        chart.text(left - 0.3, top - 0.16, textwrap.fill(panel.title, 28, max_lines=2, placeholder="…"), size=8.5)
        ends = (
            (left - 0.05, top + 0.05, panel.height),
            (left - 0.05, bottom + 0.1, 0),
            (right, bottom + 0.1, panel.width),
        )
        for x, y, value in ends:
            chart.text(x, y, f"{value:g}", "end", size=8, colour=GREY)
        chart.line([left, right, right, left, left], [top, top, bottom, bottom, top], GRID)
        chart.line(*_placed(panel.reference, across, up), GREY, dashed=True)
        for (_, mark), points in zip(legend, panel.lines, strict=True):
            xs, ys = _placed(points, across, up)
            chart.line(xs, ys, MARKS[mark].colour, width=1.1)
            chart.marks(xs, ys, mark, scale=0.5)
    return chart.svg()


def _placed(points: Points, across: Scale, up: Scale) -> tuple[Floats, Floats]:
    """To a hundredth of an inch, which is all that a reader can see, and less than would give a count away."""
    x, y = np.reshape(points, (-1, 2)).T
    return across.at(x).round(2), up.at(y.clip(min=0)).round(2)
