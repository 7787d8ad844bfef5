"""Charts as inline SVG. Their arguments are plain values, so the two reports share each one that they can."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, wraps
from itertools import zip_longest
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
from equiprog.report.words import percent

# From Okabe and Ito's palette. Series also differ in marker, for print in grey.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
GREY, GRID = "#59636e", "#e0e4e9"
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
    intervals: tuple[tuple[float, float] | None, ...] = ()
    mark: str = "diamond"

    def spans(self) -> Floats:
        values = np.array(self.values, np.float64)
        ends = [own or (value, value) for value, own in zip_longest(values, self.intervals)]
        low, high = np.array(ends, np.float64).reshape(-1, 2).T
        return np.array([low, values, high])


def chart(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Markup]:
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


class Scale(NamedTuple):
    """Values from `low` to `high`, laid across the page from `left`. Charts are placed in inches throughout."""

    low: float
    high: float
    left: float
    width: float

    def at(self, values: Any) -> Any:
        return self.left + (np.asarray(values, np.float64) - self.low) / (self.high - self.low) * self.width


def canvas(width: float, top: float, bottom: float, pitch: float = 1) -> tuple[Figure, Axes]:
    """One bare Axes: a layout engine, Matplotlib's own ticks or an Axes for each panel would each double the time."""
    figure = Figure((width, abs(bottom - top) * pitch))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(bottom, top))
    axes.set_axis_off()
    return figure, axes


def _ticks(low: float, high: float, most: int) -> list[float]:
    found = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [round(tick, 12) + 0.0 for tick in found if low - 1e-9 <= tick <= high + 1e-9]


class _Rows:
    """A chart with a row for each label, at heights 0, 1, 2 and so on from the top."""

    def __init__(self, labels: Sequence[str], width: float, head: float, pitch: float = 0.23) -> None:
        labels = ["\n".join(textwrap.wrap(label, LABEL_LENGTH, max_lines=2, placeholder="…")) for label in labels]
        self.pitch = max(pitch, 0.33 * any("\n" in label for label in labels))
        self.top, self.bottom, self.places = -0.5 - head / self.pitch, len(labels) - 0.5, np.arange(len(labels))
        self.figure, self.axes = canvas(width, self.top, self.bottom + 0.25 / self.pitch, self.pitch)
        self.left = 0.2 + 0.072 * max(len(line) for label in labels for line in label.split("\n"))
        for place, label in enumerate(labels):
            self.axes.text(self.left - 0.1, place, label, ha="right", va="center")

    def title(self, text: str, left: float = 0) -> None:
        self.axes.text(left, self.top + 0.07 / self.pitch, text, weight="bold", va="top")

    def rule(self, scales: Sequence[Scale], most: int, pattern: str = "g") -> None:
        ticks = [(float(own.at(tick)), tick) for own in scales for tick in _ticks(own.low, own.high, most)]
        self.axes.vlines([across for across, _ in ticks], -0.5, self.bottom, color=GRID, linewidth=0.8, zorder=0)
        for across, tick in ticks:
            text = f"{tick:{pattern}}".replace("-", "−")
            self.axes.text(across, self.bottom + 0.06 / self.pitch, text, ha="center", va="top", size=8.5, color=GREY)

    def reference(self, across: Any) -> None:
        self.axes.vlines(across, -0.5, self.bottom, color=GREY, linewidth=0.8, linestyle="--", zorder=0.9)

    def marks(self, spans: Floats, places: Any, mark: str, title: str = "") -> None:
        """`spans` holds the whiskers' left ends, the values and the right ends."""
        low, values, high = spans
        if (high > low).any():
            self.axes.hlines(places, low, high, color=MARKS[mark]["color"], linewidth=1)
        self.axes.plot(values, places, linestyle="", label=title, **MARKS[mark])


def _extent(series: Sequence[Series]) -> tuple[float, float]:
    ends = np.concatenate([own.spans().ravel() for own in series])
    ends = ends[~np.isnan(ends)]
    return (float(ends.min()), float(ends.max())) if len(ends) else (0, 1)


@chart
def bars(labels: tuple[str, ...], series: Series, firm: tuple[bool, ...]) -> Figure:
    """Rates against the first row's. Those that are not firm are pale."""
    rows, colour = _Rows(labels, NARROW, head=0.3), MARKS[series.mark]["color"]
    scale = Scale(0, 1, rows.left, NARROW - rows.left - 0.55)
    low, ends, high = scale.at(series.spans().clip(0, 1))
    fills = [(colour if place else GREY, 0.8 if solid else 0.25) for place, solid in enumerate(firm)]
    rows.axes.hlines(rows.places, rows.left, np.nan_to_num(ends, nan=rows.left), fills, linewidth=10.5)
    rows.axes.hlines(rows.places, low, high, color="black", linewidth=1)
    for place, rate in enumerate(series.values):
        rows.axes.text(NARROW - 0.1, place, percent(rate), ha="right", va="center", size=9)
    rows.reference(ends[0])
    rows.rule([scale], 5, ".0%")
    rows.title(series.title)
    return rows.figure


@chart
def dots(title: str, labels: tuple[str, ...], series: tuple[Series, ...], high: float | None, pattern: str) -> Figure:
    """Several series on one scale from zero to `high`, or as far as they reach. Each lies a little below the last."""
    step = 0.11 if any(own.intervals for own in series) else 0.045
    rows = _Rows(labels, NARROW, head=0.55, pitch=step * len(series) + 0.14)
    scale = Scale(0, high or max(_extent(series)[1] * 1.04, 0.05), rows.left, NARROW - rows.left - 0.2)
    rows.axes.hlines(rows.places + 0.5, rows.left, scale.at(scale.high), color=GRID, linewidth=0.8, zorder=0)
    for place, own in enumerate(series):
        places = rows.places + (place - (len(series) - 1) / 2) * step / rows.pitch
        rows.marks(scale.at(own.spans().clip(0, scale.high)), places, own.mark, own.title)
    rows.rule([scale], 5, pattern)
    rows.title(title)
    rows.axes.legend(loc="upper left", bbox_to_anchor=(0, 1 - 0.28 / rows.figure.get_figheight()), ncols=len(series))
    return rows.figure


@chart
def side_by_side(labels: tuple[str, ...], marks: tuple[str, ...], panels: tuple[Series, ...]) -> Figure:
    """A panel for each metric and a row for each method, the original first. All panels span as much."""
    rows, extents, scales = _Rows(labels, WIDE, head=0.45), [_extent([own]) for own in panels], []
    span, step = 1.12 * max(0.25, *(high - low for low, high in extents)), (WIDE - rows.left) / len(panels)
    for place, (own, (low, high)) in enumerate(zip(panels, extents, strict=True)):
        start = min(max((low + high - span) / 2, min(low, 0)), max(high, 1) - span)
        scales.append(Scale(start, start + span, rows.left + place * step, step - 0.25))
        rows.title(textwrap.fill(own.title, 12), scales[-1].left)
    # End, metric, method.
    spans = np.stack([scale.at(own.spans()) for scale, own in zip(scales, panels, strict=True)], axis=1)
    for mark in dict.fromkeys(marks):
        places = rows.places[np.array(marks) == mark]
        rows.marks(spans[:, :, places].reshape(3, -1), np.tile(places, len(panels)), mark)
    stripes = [(place, own.left, own.left + own.width) for own in scales for place in rows.places[1::2]]
    rows.axes.hlines(*np.transpose(stripes), color="#f3f5f7", linewidth=16, zorder=-1)
    rows.reference(spans[1, :, 0])
    rows.rule(scales, 3 if span < 0.3 else 4)
    return rows.figure


@chart
def by_unit_count(units: tuple[int, ...], means: tuple[Series, ...], chosen: tuple[int, ...], fold: str) -> Figure:
    (figure, axes), (low, high) = canvas(WIDE, 2.5, 0), _extent(means)
    low, high = min(low, (low + high) / 2 - 0.05) - 0.01, max(high, (low + high) / 2 + 0.05) + 0.01
    up, across = Scale(low, high, 0.6, 1.5), Scale(-0.5, len(units) - 0.5, 1.4, WIDE - 1.5).at(range(len(units)))
    for own in means:
        axes.plot(across, up.at(own.values), linewidth=1.2, label=own.title, **MARKS[own.mark])
    ticks = _ticks(low, high, 4)
    axes.hlines(up.at(ticks), 1.4, WIDE, color=GRID, linewidth=0.8, zorder=0)
    for tick in ticks:
        axes.text(1.3, up.at(tick), f"{tick:.2f}", ha="right", va="center", size=9, color=GREY)
    for height, title, counts in (0.35, "Units", units), (0.12, f"{fold.capitalize()}s choosing it", chosen):
        axes.text(1.3, height, title, ha="right", size=9, color=GREY)
        for place, count in zip(across, counts, strict=True):
            axes.text(place, height, str(count or ""), ha="center", size=min(9, 320 / len(units)))
    axes.text(0, 2.43, "On the target's validation rows", weight="bold", va="top")
    axes.legend(loc="upper right", ncols=2)
    return figure


def shade(gap: float) -> str:
    """A heat map's cell style for a gap: orange below zero, purple above, full at 0.25."""
    return _shade(round(min(max(gap * 100, -25), 25)))


@cache
def _shade(points: int) -> str:
    colour = to_hex(matplotlib.colormaps["PuOr"](0.5 + 0.42 * points / 25))
    return f"background:{colour}" + (";color:#fff" if points > 15 or points < -20 else "")
