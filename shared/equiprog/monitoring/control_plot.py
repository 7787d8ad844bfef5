"""Control charts, drawn from plain values."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from equiprog.monitoring.disclosed import CHART_TOP
from equiprog.report.drawing import GREY, ORANGE
from equiprog.report.plots import LOOKS, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LEFT, RIGHT, BELOW, KEY_HEIGHT = 0.85, 0.3, 0.5, 0.19  # inches


class Trace(NamedTuple):
    values: tuple[float | None, ...]  # by period, as a share of the limit; negative for a fall
    look: str = ""  # of `LOOKS`; empty for a thin grey line
    label: str = ""


class ControlPanel(NamedTuple):
    title: str
    traces: tuple[Trace, ...]
    sides: tuple[str, str]  # what it means to rise, and to fall; with no second, it cannot fall


def control_panels(
    figure: "Figure", periods: Sequence[str], every: str, panels: Sequence[ControlPanel], columns: int, width: float
) -> None:
    """A grid of panels, each with a key to its own labelled lines."""
    across, height = width / columns, 1.35 if columns == 1 else 1.15
    width = across * min(columns, len(panels))
    titles = [wrapped(panel.title, int((across - RIGHT) * 11), 2) for panel in panels]
    keys = [sum(bool(trace.label) for trace in panel.traces) for panel in panels]
    heads = [
        0.15 * (title.count("\n") + 2) + KEY_HEIGHT * math.ceil(n / 2) for title, n in zip(titles, keys, strict=True)
    ]
    rows = [max(heads[first : first + columns]) + height + BELOW for first in range(0, len(panels), columns)]
    figure.set_size_inches(width, total := sum(rows))
    for place, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        row, left = place // columns, place % columns * across
        top, bottom = total - sum(rows[:row]), total - sum(rows[: row + 1]) + BELOW
        figure.text((left + 0.05) / width, (top - 0.08) / total, title, weight="bold", va="top")
        axes = figure.add_axes(((left + LEFT) / width, bottom / total, (across - LEFT - RIGHT) / width, height / total))
        _draw(axes, periods, every, panel, ticks=max(int(across / 1.1), 2))
        if keys[place]:
            anchor = (left + 0.05) / width, (bottom + height) / total
            spacing: dict[str, Any] = {"borderpad": 0.2, "labelspacing": 0.3, "columnspacing": 1, "borderaxespad": 0.1}
            handles, labels = axes.get_legend_handles_labels()
            figure.legend(handles, labels, loc=anchor, ncols=2, fontsize=8, **spacing)


def _draw(axes: "Axes", periods: Sequence[str], every: str, panel: ControlPanel, ticks: int) -> None:
    from matplotlib.collections import LineCollection

    rise, fall = panel.sides
    places, plain = np.arange(len(periods)), []
    judged = np.zeros(len(periods), np.bool_)
    for trace in panel.traces:
        values = np.array(trace.values, np.float64).clip(-CHART_TOP, CHART_TOP)
        judged |= ~np.isnan(values)
        if trace.look:
            look: dict[str, Any] = LOOKS[trace.look] | {"markersize": 3, "clip_on": False, "zorder": 3}
            # A line with a leading underscore would be left out of the key.
            axes.plot(places, values, label=f" {wrapped(trace.label, 36, 1)}" if trace.label else None, **look)
        else:
            plain.append(np.column_stack([places, values]))
    axes.add_collection(LineCollection(plain, colors="#8a949e", linewidths=0.7))
    limits = [-1, 1] if fall else [1]
    axes.hlines(limits, -0.5, len(periods) - 0.5, ORANGE, linewidth=1, linestyle=(0, (4, 2)))
    for first, end in np.flatnonzero(np.diff(~judged, prepend=False, append=False)).reshape(-1, 2):
        axes.axvspan(first - 0.5, end - 0.5, facecolor="none", edgecolor="#c3cad1", hatch="///", linewidth=0)
    if not judged[-1:].all():
        axes.text(1, 1, "hatched: not judged", transform=axes.transAxes, size=7, color=GREY, ha="right", va="bottom")
    shown = places[:: math.ceil(len(periods) / ticks)]
    axes.set_xticks(shown, [periods[place] for place in shown])
    axes.set_yticks([*limits, 0], [*(["limit"] * len(limits)), "0"])
    axes.set(xlim=(-0.5, len(periods) - 0.5), ylim=(-CHART_TOP - 0.1 if fall else -0.1, CHART_TOP + 0.1))
    axes.set_xlabel(every.capitalize(), size=8.5, labelpad=2)
    axes.set_ylabel(f"Evidence of\n← {fall} | {rise} →" if fall else f"Evidence of\n{rise} →", size=8, color=GREY)
