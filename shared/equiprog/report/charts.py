"""Charts as inline SVG. Their arguments are plain values, so the two reports share each one that they can."""

import io
import textwrap
import warnings
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec

import matplotlib
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

# From Okabe and Ito's palette. Series also differ in marker, for print in grey.
BLUE, VERMILION, GREY = "#0072b2", "#d55e00", "#59636e"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "equiprog",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "axes.edgecolor": "#b8c0c8",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e7eaee",
    "legend.frameon": False,
    "legend.borderaxespad": 0.1,
    "legend.handletextpad": 0.3,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
WIDTH = 4.6
LABEL_LENGTH = 24

Arguments = ParamSpec("Arguments")


class Pair(NamedTuple):
    label: str
    first: float | None
    second: float | None


def _chart(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Markup]:
    @wraps(draw)
    def as_svg(*arguments: Arguments.args, **named: Arguments.kwargs) -> Markup:
        text = io.StringIO()
        with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
            # The browser draws the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph")
            metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            draw(*arguments, **named).savefig(text, format="svg", metadata=metadata, transparent=True)
        return Markup(text.getvalue()[text.getvalue().index("<svg") :])

    return lru_cache(maxsize=64)(as_svg)  # type: ignore[return-value]


def _panel(figure: Figure, left: float, bottom: float, height: float) -> Axes:
    """Placed in inches: a layout engine would draw each chart twice."""
    width, whole = figure.get_size_inches()
    return figure.add_axes((left / width, bottom / whole, 1 - (left + 0.25) / width, height / whole))


def _rows(labels: list[str], width: float) -> tuple[Figure, Axes]:
    labels = [textwrap.fill(label, LABEL_LENGTH, max_lines=2, placeholder="…") for label in labels]
    height = len(labels) * (0.34 if any("\n" in label for label in labels) else 0.24)
    longest = max(len(line) for label in labels for line in label.split("\n"))
    figure = Figure((width, height + 0.65))
    axes = _panel(figure, 0.2 + 0.078 * longest, 0.3, height)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x")
    return figure, axes


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)


def _values(pairs: tuple[Pair, ...]) -> Any:
    return np.array([pair[1:] for pair in pairs], np.float64).T


@_chart
def rates_by_group(pairs: tuple[Pair, ...], column: int, title: str) -> Figure:
    """One of each pair's rates as a bar, against the first row's."""
    figure, axes = _rows([pair.label for pair in pairs], WIDTH)
    rates = _values(pairs)[column]
    colours = [GREY] + [(BLUE, VERMILION)[column]] * (len(pairs) - 1)
    axes.barh(range(len(pairs)), rates, 0.66, color=colours)
    axes.axvline(rates[0], color=GREY, linewidth=1, linestyle="--", zorder=0.9)
    for place, rate in enumerate(rates):
        if not np.isnan(rate):
            inside = rate > 0.16
            alignment, colour = ("right", "white") if inside else ("left", "black")
            axes.text(
                rate + (-0.015 if inside else 0.015),
                place,
                f"{rate:.0%}",
                ha=alignment,
                va="center_baseline",
                color=colour,
                size=9,
            )
    axes.set_xlim(0, 1)
    axes.set_xticks(np.linspace(0, 1, 5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_title(title, loc="left", size=10, weight="bold", y=1)
    return figure


@_chart
def before_and_after(pairs: tuple[Pair, ...], method: str) -> Figure:
    figure, axes = _rows([pair.label for pair in pairs], WIDTH)
    (before, after), places = _values(pairs), np.arange(len(pairs))
    axes.hlines(places, before, after, color="#b8c0c8", linewidth=3)
    axes.plot(
        before,
        places,
        "o",
        color=GREY,
        markerfacecolor="white",
        markersize=8,
        label="Original",
        clip_on=False,
    )
    axes.plot(after, places, "D", color=BLUE, markersize=5, label=method, clip_on=False)
    axes.set_xlim(np.nanmin([0, *(before - 0.05), *(after - 0.05)]), 1)
    _legend(axes)
    return figure


@_chart
def by_unit_count(units: tuple[int, ...], means: tuple[Pair, ...], chosen: tuple[int, ...], fold: str) -> Figure:
    figure = Figure((WIDTH, 3.55))
    above, below = _panel(figure, 0.65, 1.3, 1.9), _panel(figure, 0.65, 0.48, 0.65)
    (balanced_accuracy, pr_area), places = _values(means), np.arange(len(units))
    above.plot(places, balanced_accuracy, "o-", color=BLUE, markersize=4, label="Balanced accuracy")
    above.plot(places, pr_area, "s--", color=VERMILION, markersize=4, label="PR area")
    above.set_xticks([])
    above.set_ylabel("Validation")
    _legend(above)
    below.bar(places, chosen, 0.6, color=GREY)
    step = -(-len(units) // 16)
    below.set_xticks(places[::step], [str(count) for count in units[::step]], size=9)
    below.set(xlabel="Units (1 is the original model)", ylabel=f"{fold.capitalize()}s")
    for axes, ticks in (above, MaxNLocator(5, steps=[1, 2, 5, 10])), (below, MaxNLocator(2, integer=True)):
        axes.yaxis.set_major_locator(ticks)
        axes.set_xlim(-0.6, len(units) - 0.4)
        axes.grid(axis="y")
    return figure


def shade(gap: float) -> str:
    """A heat map's cell style for a gap to the whole cohort: orange below it, purple above, full at 0.25."""
    position = float(np.clip(gap / 0.25, -1, 1))
    ink = "#fff" if abs(position) > 0.7 else "#111"
    return f"background:{to_hex(matplotlib.colormaps['PuOr'](0.5 + 0.42 * position))};color:{ink}"
