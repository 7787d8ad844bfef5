"""Charts as inline SVG. Their arguments are plain values, so the two reports share each one that they can."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec

import matplotlib
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from equiprog.arrays import Floats

# From Okabe and Ito's palette. Series also differ in marker, for print in grey.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
GREY, RULE, GRID = "#59636e", "#b8c0c8", "#e7eaee"
MARKS: dict[str, dict[str, Any]] = {
    "circle": {"marker": "o", "color": GREY, "markerfacecolor": "white", "markersize": 6.5},
    "ring": {"marker": "s", "color": GREY, "markerfacecolor": "white", "markersize": 6},
    "dot": {"marker": "o", "color": GREY, "markersize": 4.5},
    "diamond": {"marker": "D", "color": BLUE, "markersize": 5},
    "square": {"marker": "s", "color": VERMILION, "markersize": 5},
    "triangle": {"marker": "^", "color": GREEN, "markersize": 6},
    "cross": {"marker": "X", "color": PURPLE, "markersize": 6},
}
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "DejaVu Sans"],
    "font.size": 9.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.borderaxespad": 0,
    "legend.borderpad": 0.1,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.2,
    "legend.labelspacing": 0.3,
}
# In inches: the page holds two narrow charts or one wide one.
NARROW, WIDE = 4.6, 9.5
LABEL_LENGTH = 26

Arguments = ParamSpec("Arguments")
Values = tuple[float | None, ...]


class Series(NamedTuple):
    """A value for each of a chart's rows."""

    title: str
    values: Values
    errors: Values | None = None
    mark: str = "diamond"

    def spans(self) -> tuple[Floats, Floats, Floats]:
        values = np.array(self.values, np.float64)
        errors = np.nan_to_num(np.array(self.errors or 0, np.float64))
        return values - errors, values, values + errors


def _chart(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Markup]:
    @wraps(draw)
    def as_svg(*arguments: Arguments.args, **named: Arguments.kwargs) -> Markup:
        text = io.StringIO()
        # The salt keeps ids the same between runs, and apart between the charts of one page.
        salt = {"svg.hashsalt": repr((arguments, named))}
        with matplotlib.style.context(["default", STYLE | salt]), warnings.catch_warnings():
            # The browser draws the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph")
            metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            draw(*arguments, **named).savefig(text, format="svg", metadata=metadata, transparent=True)
        svg = text.getvalue()[text.getvalue().index("<svg") :]
        return Markup(re.sub(r'(?<=<g) id="\w+"|(?<=>)\n *', "", svg))

    return lru_cache(maxsize=256)(as_svg)  # type: ignore[return-value]


def _panel(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Placed in inches and without axes of its own: a layout engine and Matplotlib's ticks treble the time."""
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.set_axis_off()
    return axes


def _ticks(low: float, high: float, most: int) -> list[float]:
    found = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [round(tick, 12) + 0.0 for tick in found if low - 1e-9 <= tick <= high + 1e-9]


def _scale(axes: Axes, low: float, high: float, most: int, pattern: str = "g") -> None:
    ticks, (bottom, top) = _ticks(low, high, most), axes.get_ylim()
    axes.set_xlim(low, high)
    axes.vlines(ticks, bottom, top, color=GRID, linewidth=0.8, zorder=0, clip_on=False)
    axes.axhline(bottom, color=RULE, linewidth=0.8, clip_on=False)
    for tick in ticks:
        axes.text(tick, bottom + 0.2, f"{tick:{pattern}}".replace("-", "−"), ha="center", va="top", size=9, color=GREY)


def _rows(
    labels: Sequence[str], titles: Sequence[str], width: float, pitch: float = 0.23, head: float = 0.3
) -> tuple[Figure, list[Axes]]:
    """A panel for each title, with a row for each label."""
    labels = ["\n".join(textwrap.wrap(label, LABEL_LENGTH, max_lines=2, placeholder="…")) for label in labels]
    height = len(labels) * max(pitch, 0.33 * any("\n" in label for label in labels))
    left = 0.2 + 0.072 * max(len(line) for label in labels for line in label.split("\n"))
    figure, step = Figure((width, height + 0.3 + head)), (width - left) / len(titles)
    panels = [_panel(figure, left + place * step, 0.3, step - 0.22, height) for place in range(len(titles))]
    for place, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        axes.set_ylim(len(labels) - 0.5, -0.5)
        start = (left + place * step) / width if len(titles) > 1 else 0
        figure.text(start, 1 - 0.07 / figure.get_figheight(), title, weight="bold", va="top")
    for place, label in enumerate(labels):
        at = ((left - 0.1) / width, (0.3 + height * (1 - (place + 0.5) / len(labels))) / figure.get_figheight())
        figure.text(*at, label, ha="right", va="center")
    return figure, panels


def _marks(axes: Axes, series: Series, places: Floats) -> None:
    (low, values, high), mark = series.spans(), MARKS[series.mark]
    if series.errors:
        axes.hlines(places, low, high, color=mark["color"], linewidth=1)
    axes.plot(values, places, linestyle="", label=series.title, clip_on=False, **mark)


def _extent(series: Sequence[Series]) -> tuple[float, float]:
    ends = np.concatenate([np.concatenate(own.spans()) for own in series])
    ends = ends[~np.isnan(ends)]
    return (float(ends.min()), float(ends.max())) if len(ends) else (0, 1)


@_chart
def bars(labels: tuple[str, ...], series: Series, firm: tuple[bool, ...]) -> Figure:
    """Rates against the first row's. Those that are not firm are pale."""
    figure, [axes] = _rows(labels, [series.title], NARROW)
    (low, rates, high), places = series.spans(), np.arange(len(labels))
    colour = MARKS[series.mark]["color"]
    fills = [(colour if place else GREY, 0.8 if solid else 0.25) for place, solid in enumerate(firm)]
    axes.hlines(places, 0, np.nan_to_num(rates), fills, linewidth=10.5)
    axes.hlines(places, low, np.minimum(high, 1), color="black", linewidth=1)
    axes.axvline(rates[0], color=GREY, linewidth=1, linestyle="--", zorder=0.9)
    for place, rate in enumerate(rates):
        axes.text(1.13, place, "–" if np.isnan(rate) else f"{rate:.0%}", ha="right", va="center", size=9)
    _scale(axes, 0, 1, 5, ".0%")
    axes.set_xlim(0, 1.1)
    return figure


@_chart
def dots(title: str, labels: tuple[str, ...], series: tuple[Series, ...], rates: bool) -> Figure:
    """Several series on one scale from zero, which rates carry on to 1."""
    whiskered = any(own.errors for own in series)
    columns = len(series) if sum(len(own.title) + 5 for own in series) < 72 else -(-len(series) // 2)
    head = 0.55 if columns == len(series) else 0.73
    figure, [axes] = _rows(labels, [title], NARROW, 0.12 * len(series) + 0.16 if whiskered else 0.23, head)
    places = np.arange(len(labels), dtype=np.float64)
    high = 1 if rates else _extent(series)[1] * 1.04 or 1
    axes.hlines(places[1:] - 0.5 if whiskered else places, 0, high, color=GRID, linewidth=0.8, zorder=0)
    for place, own in enumerate(series):
        _marks(axes, own, places + whiskered * (place - (len(series) - 1) / 2) / (len(series) + 1.3))
    _scale(axes, 0, high, 5)
    figure.legend(loc="upper left", bbox_to_anchor=(0, 1 - 0.28 / figure.get_figheight()), ncols=columns)
    return figure


@_chart
def side_by_side(labels: tuple[str, ...], panels: tuple[Series, ...], lead: int) -> Figure:
    """A panel for each metric and a row for each method, the original first. All panels span as much."""
    figure, all_axes = _rows(labels, [own.title for own in panels], WIDE, head=0.45)
    extents, places = [_extent([own]) for own in panels], np.arange(len(labels), dtype=np.float64)
    span = 1.12 * max(0.25, *(high - low for low, high in extents))
    marks = np.array(["circle", *("diamond" if place == lead else "dot" for place in range(1, len(labels)))])
    for axes, own, (low, high) in zip(all_axes, panels, extents, strict=True):
        start = min(max((low + high - span) / 2, min(low, 0)), max(high, 1) - span)
        for mark in dict.fromkeys(marks):
            values = tuple(value if used == mark else None for value, used in zip(own.values, marks, strict=True))
            _marks(axes, own._replace(values=values, mark=mark), places)
        axes.hlines(places[1::2], start, start + span, color="#f3f5f7", linewidth=16, zorder=-1)
        if own.values[0] is not None:
            axes.axvline(own.values[0], color=GREY, linewidth=0.8, linestyle="--", zorder=0.9)
        _scale(axes, start, start + span, 3 if span < 0.3 else 4)
    return figure


@_chart
def by_unit_count(units: tuple[int, ...], means: tuple[Series, ...], chosen: tuple[int, ...], fold: str) -> Figure:
    figure, places = Figure((WIDE, 2.5)), np.arange(len(units))
    axes, (low, high) = _panel(figure, 1.35, 0.6, WIDE - 1.6, 1.5), _extent(means)
    low, high = min(low, (low + high) / 2 - 0.05) - 0.01, max(high, (low + high) / 2 + 0.05) + 0.01
    axes.set(xlim=(-0.5, len(units) - 0.5), ylim=(low, high))
    for own in means:
        axes.plot(places, own.spans()[1], linewidth=1.2, label=own.title, **MARKS[own.mark])
    for tick in _ticks(low, high, 4):
        axes.axhline(tick, color=GRID, linewidth=0.8, zorder=0)
        axes.text(-0.5, tick, f"{tick:.2f} ", ha="right", va="center", size=9, color=GREY)
    for height, title, texts in (-0.15, "Units", units), (-0.3, f"{fold.capitalize()}s choosing it", chosen):
        axes.text(-0.5, height, title, transform=axes.get_xaxis_transform(), ha="right", size=9, color=GREY)
        for place, text in enumerate(texts):
            axes.text(place, height, str(text or ""), transform=axes.get_xaxis_transform(), ha="center", size=9)
    figure.text(0, 0.97, "On the target's validation rows", weight="bold", va="top")
    figure.legend(loc="upper right", ncols=2)
    return figure


def shade(gap: float) -> str:
    """A heat map's cell style for a gap: orange below zero, purple above, full at 0.25."""
    return _shade(round(min(max(gap * 100, -25), 25)))


@cache
def _shade(points: int) -> str:
    colour = to_hex(matplotlib.colormaps["PuOr"](0.5 + 0.42 * points / 25))
    return f"background:{colour}" + (";color:#fff" if points > 15 or points < -22 else "")
