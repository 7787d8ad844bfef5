"""A table as the pages show it, with finished text in each cell. `parts.table` sets it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from equiprog.report.words import signed

# ColorBrewer's PuOr, by Cynthia Brewer: from orange to purple, which colour-blind readers can tell apart.
COLOURS = "7f3b08 b35806 e08214 fdb863 fee0b6 f7f7f7 d8daeb b2abd2 8073ac 542788 2d004b"


class Entry(NamedTuple):
    text: str
    gap: float | None = None
    doubt: str = ""  # in small type: an interval, or a standard error
    boxed: bool = False  # a target under its own model, or a finding

    @property
    def style(self) -> str:
        """Orange below zero, purple above, full at 0.25."""
        return "" if self.gap is None else _shade(round(min(max(self.gap * 100, -25), 25)))


WITHHELD = Entry("†")
FINDING_SHADES = [Entry("a failure", -0.12, boxed=True), Entry("explained by case mix", -0.05)]
LEGEND = [Entry(signed(gap), gap) for gap in (-0.2, -0.1, 0, 0.1, 0.2)]


class Row(NamedTuple):
    label: str
    entries: Sequence[Entry]  # none where the row is withheld
    heading: str = ""
    reference: bool = False


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Row]
    blocks: Sequence[str] = ()  # headings that share the columns equally
    caption: str = ""
    corner: str = ""  # the heading of the labels
    prose: bool = False  # its entries are words, which wrap


@cache
def _shade(points: int) -> str:
    channels = np.frombuffer(bytes.fromhex(COLOURS), np.uint8).reshape(-1, 3).T
    colour = bytes(round(np.interp(points, np.linspace(-30, 30, len(channel)), channel)) for channel in channels)
    # Whichever has the more contrast, by relative luminance.
    dark = np.dot((np.array(list(colour)) / 255) ** 2.2, [0.2126, 0.7152, 0.0722]) < 0.18
    return f"background:#{colour.hex()};color:#{'fff' if dark else '000'}"
