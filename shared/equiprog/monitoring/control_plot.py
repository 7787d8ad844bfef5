"""Control charts, drawn from plain values."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from equiprog.arrays import Floats
from equiprog.monitoring.disclosed import CHART_TOP
from equiprog.report.drawing import GREY, NARROW, ORANGE, RULE, WIDE, text_width
from equiprog.report.plots import LOOKS, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Inches.
LEFT, RIGHT, BELOW, KEY_HEIGHT = 0.85, 0.3, 0.5, 0.19
PANEL_HEIGHT, ROW_HEIGHT = 1.35, 0.6
TICK_SPACING = 1.1
# Beyond the top of a chart, as a share of the limit.
MARGIN = 0.1


class Trace(NamedTuple):
    values: tuple[float | None, ...]  # by period, as a share of the limit; negative for a fall
    look: str = ""  # of `LOOKS`; empty for a thin grey line
    label: str = ""


class ControlPanel(NamedTuple):
    title: str
    traces: tuple[Trace, ...]
    sides: tuple[str, str]  # what it means to rise, and to fall; with no second, it cannot fall


def control_panels(figure: "Figure", periods: Sequence[str], every: str, panels: Sequence[ControlPanel]) -> None:
    """One panel under another, each with a key to its own labelled lines."""
    titles = [wrapped(panel.title, int((NARROW - RIGHT) * 11), 2) for panel in panels]
    keys = [sum(bool(trace.label) for trace in panel.traces) for panel in panels]
    heights = [
        0.15 * (title.count("\n") + 2) + KEY_HEIGHT * math.ceil(count / 2) + PANEL_HEIGHT + BELOW
        for title, count in zip(titles, keys, strict=True)
    ]
    figure.set_size_inches(NARROW, total := sum(heights))
    for place, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        top, bottom = total - sum(heights[:place]), total - sum(heights[: place + 1]) + BELOW
        figure.text(0.05 / NARROW, (top - 0.08) / total, title, weight="bold", va="top")
        axes = _time_axes(figure, LEFT, bottom, PANEL_HEIGHT, periods, every)
        _draw(axes, [(panel, 0)])
        rise, fall = panel.sides
        axes.set_yticks([1, 0, -1] if fall else [1, 0], ["limit", "0", "limit"] if fall else ["limit", "0"])
        axes.set_ylim(-MARGIN - (CHART_TOP if fall else 0), CHART_TOP + MARGIN)
        axes.set_ylabel(f"Evidence of\n← {fall} | {rise} →" if fall else f"Evidence of\n{rise} →", size=8, color=GREY)
        if keys[place]:
            anchor = 0.05 / NARROW, (bottom + PANEL_HEIGHT) / total
            spacing: dict[str, Any] = {"borderpad": 0.2, "labelspacing": 0.3, "columnspacing": 1, "borderaxespad": 0.1}
            handles, labels = axes.get_legend_handles_labels()
            figure.legend(handles, labels, loc=anchor, ncols=2, fontsize=8, **spacing)


def control_rows(figure: "Figure", periods: Sequence[str], every: str, panels: Sequence[ControlPanel]) -> None:
    """A row for each panel, over one axis of time."""
    titles = [wrapped(panel.title) for panel in panels]
    height, pitch = ROW_HEIGHT * len(panels), 2 * (CHART_TOP + MARGIN)
    figure.set_size_inches(WIDE, BELOW + height + 0.2)
    left = 0.2 + 1.1 * max(map(text_width, titles))
    axes, levels = _time_axes(figure, left, BELOW, height, periods, every), -pitch * np.arange(len(panels))
    axes.yaxis.set_visible(False)
    axes.set_ylim(levels[-1] - pitch / 2, pitch / 2)
    axes.hlines(levels + pitch / 2, *axes.get_xlim(), RULE, linewidth=0.8)
    _draw(axes, list(zip(panels, levels, strict=True)))
    for title, level in zip(titles, levels, strict=True):
        axes.text(-0.01, level, title, transform=axes.get_yaxis_transform(), weight="bold", ha="right", va="center")


def _time_axes(
    figure: "Figure", left: float, bottom: float, height: float, periods: Sequence[str], every: str
) -> "Axes":
    width, total = figure.get_size_inches()
    axes = figure.add_axes((left / width, bottom / total, (width - left - RIGHT) / width, height / total))
    shown = range(0, len(periods), math.ceil(len(periods) / int(width / TICK_SPACING)))
    axes.set_xticks(shown, [periods[place] for place in shown])
    axes.set_xlim(-0.5, len(periods) - 0.5)
    axes.set_xlabel(every.capitalize(), size=8.5, labelpad=2)
    return axes


def _draw(axes: "Axes", panels: Sequence[tuple[ControlPanel, float]]) -> None:
    """Each panel's lines and limits, about its level."""
    from matplotlib.collections import LineCollection

    plain: list[Floats] = []
    limits: list[float] = []
    for panel, level in panels:
        lines = np.array([trace.values for trace in panel.traces], np.float64).clip(-CHART_TOP, CHART_TOP) + level
        for trace, values in zip(panel.traces, lines, strict=True):
            if trace.look:
                look: dict[str, Any] = LOOKS[trace.look] | {"markersize": 3, "clip_on": False, "zorder": 3}
                # A line with a leading underscore would be left out of the key.
                axes.plot(values, label=f" {wrapped(trace.label, 36, 1)}" if trace.label else None, **look)
            else:
                plain.append(np.column_stack([np.arange(len(values)), values]))
        limits += [level + 1, level - 1] if panel.sides[1] else [level + 1]
        unjudged = np.flatnonzero(np.diff(np.isnan(lines).all(axis=0), prepend=False, append=False)).reshape(-1, 2)
        if spans := [(first - 0.5, end - first) for first, end in unjudged]:
            band = level - CHART_TOP - MARGIN, 2 * (CHART_TOP + MARGIN)
            axes.broken_barh(spans, band, facecolor="none", edgecolor="#c3cad1", hatch="///", linewidth=0)
    axes.add_collection(LineCollection(plain, colors="#8a949e", linewidths=0.7))
    axes.hlines(limits, *axes.get_xlim(), ORANGE, linewidth=1, linestyle=(0, (4, 2)))
    if any(all(trace.values[-1] is None for trace in panel.traces) for panel, _ in panels):
        axes.text(1, 1, "hatched: not judged", transform=axes.transAxes, size=7, color=GREY, ha="right", va="bottom")
