"""Calibration and decision curves, a small panel for each group."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from equiprog.report import charts
from equiprog.report.charts import GREY, GRID, MARKS, WIDE, Scale
from equiprog.report.figures import method_marks
from equiprog.report.findings import Findings
from equiprog.report.words import group_name
from equiprog.scoring.curves import calibration_curve, decision_curve

ACROSS, HEIGHT, MOST_PANELS = 5, 1.75, 40
Points = tuple[tuple[float, float], ...]


class Panel(NamedTuple):
    title: str
    width: float  # where its axes end; both start at 0
    height: float
    reference: Points
    lines: tuple[Points, ...]  # one for each method


def curves(findings: Findings, methods: Sequence[str]) -> list[Markup]:
    """The two charts, or none. As in the disparity, a method with targets is drawn on its targets and on everyone."""
    calibration: list[Panel] = []
    decisions: list[Panel] = []
    for group in findings.original:
        bands = [cell.bands if (cell := findings.cell(method, group)) else () for method in methods]
        if not (drawn := next((own for own in bands if len(own) > 1), None)) or len(calibration) == MOST_PANELS:
            continue
        lines = tuple(tuple(calibration_curve(own)) for own in bands)
        end = _end(max(max(point) for line in lines for point in line))
        calibration.append(Panel(group_name(group), end, end, ((0, 0), (end, end)), lines))
        lines, rate = tuple(tuple(decision_curve(own)) for own in bands), decision_curve(drawn)[0][1]
        everyone = tuple((risk, (rate - risk) / (1 - risk)) for risk in np.linspace(0, rate, 8).tolist())
        end = _end(max(rate, *(risk for line in lines for risk, _ in line)))
        decisions.append(Panel(group_name(group), end, _end(rate), everyone, lines))
    marks = method_marks(methods)
    legend = tuple((findings.title(method), marks[method]) for method in methods)
    titles = "Event rate (up) by predicted risk (across)", "Net benefit (up) by threshold (across)"
    return [
        panels(title, legend, tuple(own)) for title, own in zip(titles, (calibration, decisions), strict=True) if own
    ]


def _end(highest: float) -> float:
    step = 10 ** math.floor(math.log10(highest))
    return float(math.ceil(highest / step) * step)


@charts.chart
def panels(title: str, legend: tuple[tuple[str, str], ...], shown: tuple[Panel, ...]) -> Figure:
    figure, axes = charts.canvas(WIDE, 0, 0.4 + HEIGHT * math.ceil(len(shown) / ACROSS))
    frames, references, lines = [], [], [[np.full((1, 2), np.nan)] for _ in legend]
    for place, panel in enumerate(shown):
        left, top = 0.4 + place % ACROSS * WIDE / ACROSS, 0.65 + place // ACROSS * HEIGHT
        right, bottom = left + 1.35, top + HEIGHT - 0.55
        across, up = Scale(0, panel.width, left, right - left), Scale(0, panel.height, bottom, top - bottom)
        # To a hundredth of an inch, which is all that a reader can see, and less than would give a count away.
        reference, *placed = (
            np.array([(across.at(x), up.at(max(y, 0))) for x, y in own]).reshape(-1, 2).round(2)
            for own in (panel.reference, *panel.lines)
        )
        references.append(reference)
        for line, own in zip(lines, placed, strict=True):
            line += [own, line[0]]
        frames.append([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])
        axes.text(left - 0.3, top - 0.12, textwrap.shorten(panel.title, 28, placeholder="…"), size=8.5)
        axes.text(left - 0.05, top, f"{panel.height:g}", ha="right", va="top", size=8, color=GREY)
        axes.text(left - 0.05, bottom + 0.14, "0", ha="right", size=8, color=GREY)
        axes.text(right, bottom + 0.14, f"{panel.width:g}", ha="right", size=8, color=GREY)
    axes.add_collection(LineCollection(frames, color=GRID, linewidth=0.8), autolim=False)
    axes.add_collection(LineCollection(references, color=GREY, linewidth=0.8, linestyle="--"), autolim=False)
    for (name, mark), line in zip(legend, lines, strict=True):
        [curve] = axes.plot(*np.concatenate(line).T, linewidth=1.1, label=name, **MARKS[mark])
        curve.set_markersize(2.6)
    axes.text(0, 0.07, title, weight="bold", va="top")
    axes.legend(loc="upper right", ncols=len(legend), markerscale=2)
    return figure
