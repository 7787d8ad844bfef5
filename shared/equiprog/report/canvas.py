"""Lines, marks and text as inline SVG. Places are in inches from the top left corner, and sizes in points."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike

POINTS = 72
FONT_SIZE = 9.5
# Of a font's size. The browser draws the text, so its width can only be estimated.
LETTER_WIDTH, CAPITAL_WIDTH, CAPITAL_HEIGHT, LINE_HEIGHT = 0.51, 0.7, 0.72, 1.15
TOP, MIDDLE = 0, 0.5  # the level of a text that stands at its place

# From Okabe and Ito's palette. Series also differ in shape, for print in grey.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
GREY, GRID = "#59636e", "#e0e4e9"


class Mark(NamedTuple):
    colour: str
    outline: str  # a path about the mark's centre, with every step relative to the last
    hollow: bool = False


MARKS = {
    "circle": Mark(GREY, "m-3.2 0a3.2 3.2 0 0 0 6.4 0a3.2 3.2 0 0 0-6.4 0z", hollow=True),
    "ring": Mark(GREY, "m-3-3h6v6h-6z", hollow=True),
    "dot": Mark(GREY, "m-2.2 0a2.2 2.2 0 0 0 4.4 0a2.2 2.2 0 0 0-4.4 0z"),
    "diamond": Mark(BLUE, "m0-3.5l3.5 3.5l-3.5 3.5l-3.5-3.5z"),
    "square": Mark(VERMILION, "m-2.5-2.5h5v5h-5z"),
    "triangle": Mark(GREEN, "m0-3l3 6h-6z"),
    "cross": Mark(PURPLE, "m0-1l2-2l1 1l-2 2l2 2l-1 1l-2-2l-2 2l-1-1l2-2l-2-2l1-1z"),
}


def text_width(text: str, size: float = FONT_SIZE) -> float:
    def width(letter: str) -> float:
        return 1 if east_asian_width(letter) in ("W", "F") else CAPITAL_WIDTH if letter.isupper() else LETTER_WIDTH

    return max(sum(map(width, line)) for line in text.split("\n")) * size / POINTS


class Canvas:
    """What is drawn later lies on top. Arrays of places are broadcast, and a place with NaN is left out."""

    def __init__(self, width: float, height: float) -> None:
        self._box = f"0 0 {width * POINTS:.1f} {height * POINTS:.1f}"
        self._elements: list[str] = []

    def svg(self) -> Markup:
        font = f'font-family="Arial, DejaVu Sans, sans-serif" font-size="{FONT_SIZE}"'
        return Markup(f'<svg viewBox="{self._box}" {font}>{"".join(self._elements)}</svg>')

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str = "start",
        level: float = MIDDLE,
        size: float = FONT_SIZE,
        colour: str = "#000",
        weight: str = "normal",
    ) -> None:
        lines = text.split("\n")
        height = CAPITAL_HEIGHT + LINE_HEIGHT * (len(lines) - 1)
        style = f'text-anchor="{anchor}" font-size="{size:.3g}" fill="{colour}" font-weight="{weight}"'
        for place, line in enumerate(lines):
            baseline = y * POINTS + size * (CAPITAL_HEIGHT + LINE_HEIGHT * place - level * height)
            self._elements.append(f'<text x="{x * POINTS:.1f}" y="{baseline:.1f}" {style}>{escape(line)}</text>')

    def across(self, y: ArrayLike, left: ArrayLike, right: ArrayLike, colour: str, width: float = 0.8) -> None:
        self._path((f"M{x} {at}H{end}" for at, x, end in _in_points(y, left, right)), colour, width)

    def down(self, x: ArrayLike, top: ArrayLike, bottom: ArrayLike, colour: str, dashed: bool = False) -> None:
        self._path((f"M{at} {y}V{end}" for at, y, end in _in_points(x, top, bottom)), colour, 0.8, dashed)

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 0.8, dashed: bool = False) -> None:
        steps = (f"{'L' if place else 'M'}{left} {top}" for place, (left, top) in enumerate(_in_points(x, y)))
        self._path(steps, colour, width, dashed)

    def marks(self, x: ArrayLike, y: ArrayLike, name: str, scale: float = 1) -> None:
        mark = MARKS[name]
        if centres := _in_points(np.divide(x, scale), np.divide(y, scale)):
            steps = "".join(f"M{left} {top}{mark.outline}" for left, top in centres)
            style = f'fill="{"#fff" if mark.hollow else mark.colour}" stroke="{mark.colour}"'
            self._elements.append(
                f'<path d="{steps}" {style} stroke-width="{scale**-0.5:.2g}" transform="scale({scale})"/>'
            )

    def legend(self, x: float, y: float, entries: Sequence[tuple[str, str]], anchor: str = "start") -> None:
        """Of titles and their marks, in one line."""
        widths = [0.25 + text_width(title, 9) for title, _ in entries]
        x -= sum(widths) if anchor == "end" else 0
        for (title, mark), width in zip(entries, widths, strict=True):
            self.marks(x + 0.07, y, mark)
            self.text(x + 0.17, y, title, size=9)
            x += width

    def _path(self, steps: Iterable[str], colour: str, width: float, dashed: bool = False) -> None:
        if path := "".join(steps):
            dashes = ' stroke-dasharray="3 1.3"' if dashed else ""
            self._elements.append(f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>')


def _in_points(*coordinates: ArrayLike) -> list[list[float]]:
    places = np.column_stack([axis.ravel() for axis in np.broadcast_arrays(*coordinates)]) * float(POINTS)
    known: list[list[float]] = places[~np.isnan(places).any(axis=1)].round(1).tolist()
    return known
