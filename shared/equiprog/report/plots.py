"""The kinds of chart, drawn from plain values. Each function sizes the figure that it is given, in inches."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from equiprog.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RULE, WIDE, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LABEL_LENGTH = 26
# Each differs in its marker and its line too, so that a chart reads without colour.
LOOKS: dict[str, dict[str, Any]] = {
    "main": {"color": BLUE, "marker": "D", "markersize": 4.5, "linestyle": "-", "linewidth": 1.8},
    "only": {"color": INK, "marker": "o", "markersize": 4.5, "linestyle": "-", "linewidth": 1.6},
    "original": {"color": INK, "marker": "o", "markerfacecolor": "white", "linestyle": "--", "linewidth": 1.1},
    "second": {"color": GREEN, "marker": "s", "markersize": 4.5, "linestyle": "-.", "linewidth": 1.1},
    "third": {"color": PURPLE, "marker": "^", "linestyle": ":", "linewidth": 1.3},
    "fourth": {"color": ORANGE, "marker": "X", "linestyle": (0, (5, 1, 1, 1, 1, 1)), "linewidth": 1.1},
    "hollow": {"color": GREY, "marker": "s", "markerfacecolor": "white", "linestyle": (0, (1, 3)), "linewidth": 1.1},
}
OTHER_LOOKS = ("second", "third", "fourth", "hollow")
BLANK = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}  # behind a text that lines would cross
MARKED: dict[str, Any] = {"facecolor": "#fdeedd", "edgecolor": ORANGE, "linewidth": 0.8}


class AxisScale(NamedTuple):
    label: str
    limits: tuple[float, float] | None = None  # None fits the data
    pattern: str = "g"  # of a tick
    log: bool = False
    ticks: Sequence[float] = ()  # none picks round ones


class Mark(NamedTuple):
    """An estimate with its interval. With no value, the ends are a bound."""

    value: float | None
    low: float | None = None
    high: float | None = None


class MarkSeries(NamedTuple):
    label: str
    look: str
    marks: Sequence[Mark | None]  # one for each row


class RowLabel(NamedTuple):
    text: str
    heading: str = ""  # a run of rows shares one
    bold: bool = False


class ForestPanel(NamedTuple):
    title: str
    scale: AxisScale
    series: Sequence[MarkSeries]
    reference: float | None = None  # a dashed line
    notes: Sequence[str] = ()  # by row, in place of its marks
    boxed: Sequence[int] = ()  # the rows with a finding
    one_line: bool = False  # no series is set below another


class Curve(NamedTuple):
    label: str
    look: str  # of `LOOKS`, or "reference" for a thin grey line
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()  # its confidence band
    high: Sequence[float] = ()


class CurvePanel(NamedTuple):
    title: str
    across: AxisScale
    up: AxisScale
    curves: Sequence[Curve]
    note: str = ""  # in place of the curves
    upright: tuple[float, str] | None = None  # a vertical line, and its label


def forest(
    figure: "Figure", rows: Sequence[RowLabel], panels: Sequence[ForestPanel], width: float = WIDE, box: str = ""
) -> None:
    """A row for each label in every panel, with intervals. `box` says in the legend what a boxed row is."""
    labels = [wrapped(row.text) for row in rows]
    series = max(1 if panel.one_line else len(panel.series) for panel in panels)
    pitch = (0.2, 0.23, 0.38)[series - 1] if series <= 3 else 0.06 * series + 0.16
    places, headings, depth = [], [], 0.0
    for place, (row, label) in enumerate(zip(rows, labels, strict=True)):
        if row.heading and (not place or row.heading != rows[place - 1].heading):
            heading = _fitted(row.heading, width - 0.3)
            more = 0.15 * heading.count("\n")
            headings.append((depth + 0.12 + more / 2, heading))
            depth += 0.21 + more
        height = max(pitch, 0.16 * (label.count("\n") + 1))
        places.append(depth + height / 2)
        depth += height
    keys = {(one.label, one.look): None for panel in panels for one in panel.series if one.label}
    boxes = box if any(panel.boxed for panel in panels) else ""
    # A long heading runs on across the panels.
    left = 0.3 + 1.1 * max(map(text_width, [*labels, *(text for _, text in headings if len(text) <= LABEL_LENGTH)]))
    across = (width - left) / len(panels)
    titles = [_fitted(panel.title, across - 0.15, bold=True) for panel in panels]
    axis_labels = [_fitted(panel.scale.label, across - 0.05) for panel in panels]
    top = _legend_height(keys, boxes, width) + 0.12 + 0.155 * max(title.count("\n") + 1 for title in titles)
    bottom = 0.33 + 0.15 * max(label.count("\n") + 1 for label in axis_labels)
    figure.set_size_inches(width, top + depth + bottom)
    _legend(figure, keys, boxes, lines=False)
    for down, row, label in zip(places, rows, labels, strict=True):
        _text(figure, 0.17 if row.heading else 0.05, top + down, label, weight="bold" if row.bold else None)
    for down, text in headings:
        _text(figure, 0.05, top + down, text, color=GREY, style="italic", bbox=BLANK)
    for column, panel in enumerate(panels):
        axes = _axes(figure, left + column * across, top, across - (0.4 if len(panels) < 4 else 0.3), depth)
        _text(figure, left + column * across, top - 0.07, titles[column], weight="bold", va="bottom")
        _forest_panel(axes, panel._replace(scale=panel.scale._replace(label=axis_labels[column])), places, pitch)
        axes.set_ylim(depth, 0)


def _forest_panel(axes: "Axes", panel: ForestPanel, places: Sequence[float], pitch: float) -> None:
    figures = [end for one in panel.series for mark in one.marks if mark for end in mark if end is not None]
    least, most = _scale(axes, "x", panel.scale, figures if panel.reference is None else [*figures, panel.reference])
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.hlines(places, least, most, RULE, linewidth=0.6, zorder=0)
    for row in panel.boxed:
        axes.axhspan(
            places[row] - pitch / 2 + 0.012, places[row] + pitch / 2 - 0.012, zorder=0.5, clip_on=False, **MARKED
        )
    if panel.reference is not None:
        axes.axvline(panel.reference, color=GREY, linewidth=0.8, linestyle=(0, (3, 2)))
    step = 0 if panel.one_line else 0.085 if len(panel.series) <= 3 else 0.06
    for number, one in enumerate(panel.series):
        look: dict[str, Any] = LOOKS[one.look] | {"linestyle": "none", "clip_on": False}
        y = np.array(places) + (number - (len(panel.series) - 1) / 2) * step
        value, low, high = np.array([mark or (None,) * 3 for mark in one.marks], np.float64).T
        bound = np.isnan(value) & ~np.isnan(low)
        for chosen, line in (~np.isnan(value + low), "solid"), (bound, "dotted"):
            if chosen.any():
                ends = low[chosen].clip(least, most), high[chosen].clip(least, most)
                axes.hlines(y[chosen], *ends, look["color"], linewidth=1.1, linestyle=line)
        # An arrowhead shows that an interval or an estimate goes on beyond the axis.
        for beyond, end, arrow in (np.fmin(low, value) < least, least, 4), (np.fmax(high, value) > most, most, 5):
            if beyond.any():
                axes.plot(np.full(beyond.sum(), end), y[beyond], color=look["color"], marker=arrow, linestyle="none")
        inside = (value >= least) & (value <= most)
        axes.plot(value[inside], y[inside], **look)
    for place, note in zip(places, panel.notes, strict=False):
        if note:
            style: dict[str, Any] = {"size": 7.5, "color": GREY, "style": "italic", "va": "center", "bbox": BLANK}
            axes.text(0.02, place, note, transform=axes.get_yaxis_transform(), **style)


def curve_panels(
    figure: "Figure", panels: Sequence[CurvePanel], columns: int = 4, width: float = WIDE, height: float = 1.7
) -> None:
    """A grid of panels, each `height` inches high, with one legend."""
    columns = min(columns, len(panels))
    keys = {(curve.label, curve.look): None for panel in panels for curve in panel.curves if curve.label}
    across = width / columns
    titles = [wrapped(panel.title, int(across * 11)) for panel in panels]
    head = 0.15 + 0.15 * max(title.count("\n") + 1 for title in titles)
    top, down = _legend_height(keys, "", width), head + height + 0.5
    figure.set_size_inches(width, top + down * math.ceil(len(panels) / columns))
    _legend(figure, keys, "", lines=True)
    for place, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        left, upper = 0.66 + place % columns * across, top + head + place // columns * down
        _text(figure, left, upper - 0.07, title, weight="bold", va="bottom")
        if panel.note:
            _text(figure, left, upper + 0.2, _fitted(panel.note, across - 0.8), color=GREY, style="italic", va="top")
        else:
            _curve_panel(_axes(figure, left, upper, across - 0.85, height), panel)


def _curve_panel(axes: "Axes", panel: CurvePanel) -> None:
    _scale(axes, "x", panel.across, [x for curve in panel.curves for x in curve.x])
    _scale(axes, "y", panel.up, [y for curve in panel.curves for y in (*curve.y, *curve.low, *curve.high)])
    for curve in panel.curves:
        look = _line_look(curve.look)
        if len(curve.low):
            axes.fill_between(curve.x, curve.low, curve.high, color=look["color"], alpha=0.14, linewidth=0)
        axes.plot(curve.x, curve.y, zorder=3 + (curve.look == "main"), **look)
    if panel.upright:
        place, label = panel.upright
        axes.axvline(place, color=GREY, linewidth=0.8)
        side = "right" if place > sum(axes.get_xlim()) / 2 else "left"
        style: dict[str, Any] = {"size": 8, "color": GREY, "ha": side, "va": "top"}
        axes.text(place, 0.99, f" {label} ", transform=axes.get_xaxis_transform(), **style)


def _line_look(name: str) -> dict[str, Any]:
    return {"color": "#8a949e", "linewidth": 0.8} if name == "reference" else LOOKS[name] | {"markersize": 3}


def wrapped(text: str, length: int = LABEL_LENGTH, lines: int = 3) -> str:
    return textwrap.fill(text, length, max_lines=lines, placeholder="…")


def _fitted(text: str, inches: float, bold: bool = False) -> str:
    """Each of its lines, wrapped to the width."""
    length = max(int(inches * (12.5 if bold else 14.5)), 8)
    return "\n".join(wrapped(line, length) for line in text.split("\n"))


def _text(figure: "Figure", left: float, down: float, text: str, **style: Any) -> None:
    width, height = figure.get_size_inches()
    style.setdefault("va", "center")
    figure.text(left / width, 1 - down / height, text, **style)


def _axes(figure: "Figure", left: float, top: float, across: float, down: float) -> "Axes":
    width, height = figure.get_size_inches()
    return figure.add_axes((left / width, 1 - (top + down) / height, across / width, down / height))


def _scale(axes: "Axes", name: str, scale: AxisScale, figures: Sequence[float]) -> tuple[float, float]:
    from matplotlib.ticker import MaxNLocator

    axis = axes.xaxis if name == "x" else axes.yaxis
    least, most = scale.limits or (min(figures, default=0), max(figures, default=1))
    if scale.limits is None:
        margin = 0.06 * (most - least) or 0.05
        least, most = least - margin, most + margin
    if scale.log:
        axes.set(**{f"{name}scale": "log"})
        axes.minorticks_off()
    width, height = (pixels / axes.figure.dpi for pixels in axes.bbox.size)
    inches = width if name == "x" else height
    steps = [1, 2, 2.5, 5, 10] if inches > 1.1 else [1, 2, 5, 10]
    rounded = MaxNLocator(min(max(int(inches / 0.4), 2), 6), steps=steps).tick_values(least, most)
    ticks = [tick for tick in scale.ticks or rounded if least - 1e-9 <= tick <= most + 1e-9]
    if name == "x" and not scale.ticks and len(ticks) > max(inches / 0.28, 3):  # their labels would touch
        ticks = ticks[::2]
    labels = [_tick(tick, scale.pattern) for tick in ticks]
    axis.set_ticks(ticks, labels)
    axis.set_label_text(scale.label, size=8.5)
    # Left to itself, Matplotlib would measure every tick again at each drawing.
    if name == "x":
        axis.set_label_coords(0.5, -0.27 / height)
    else:
        axis.set_label_coords(-(0.14 + text_width("\n".join(labels), 8)) / width, 0.5)
    (axes.set_xlim if name == "x" else axes.set_ylim)(least, most)
    return least, most


def _tick(value: float, pattern: str) -> str:
    text = f"{round(100 * value, 6) + 0:g}%" if pattern == "%" else f"{round(value, 9) + 0:{pattern}}"
    return text.replace("-", "−")


def _legend_columns(keys: Sequence[str], width: float) -> int:
    widths = [text_width(label) + 0.62 for label in keys]
    return len(keys) if sum(widths) <= width else max(int(width / max(widths)), 1)


def _legend_height(keys: dict[tuple[str, str], None], box: str, width: float) -> float:
    labels = [*(wrapped(label, 60, 1) for label, _ in keys), *filter(None, [box])]
    return 0.06 + 0.2 * math.ceil(len(labels) / _legend_columns(labels, width)) if labels else 0


def _legend(figure: "Figure", keys: dict[tuple[str, str], None], box: str, lines: bool) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    looks = [_line_look(look) if lines else LOOKS[look] | {"linestyle": "none"} for _, look in keys]
    handles = [*(Line2D([], [], **look) for look in looks), *([Patch(**MARKED)] if box else [])]
    labels = [*(wrapped(label, 60, 1) for label, _ in keys), *filter(None, [box])]
    if labels:
        columns = _legend_columns(labels, figure.get_figwidth())
        spacing: dict[str, Any] = {"borderaxespad": 0.1, "handletextpad": 0.5, "columnspacing": 1.4}
        figure.legend(handles, labels, loc="upper left", ncols=columns, handlelength=2.4 if lines else 1.2, **spacing)
