"""A chart: Matplotlib's style for it, and its SVG and PNG files. Matplotlib is imported only when one is drawn."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from equiprog.report.files import FIGURES
from equiprog.terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, GREY, RULE = "#1c2630", "#5a6570", "#dfe4e8"
BLUE, ORANGE, GREEN, PURPLE = "#0b5c8a", "#b4500f", "#1d7a5f", "#7b4f9d"
FONT, FONT_SIZE = "DejaVu Sans", 9  # Matplotlib brings this font, so every machine lays a chart out alike
SVG_FONT = f"font-family: '{FONT}', 'Verdana', sans-serif".encode()
FONT_OF_A_TEXT = re.compile(f"; font-family: '{FONT}'(?!,)".encode())
# Inches: half of the page, and all of it.
NARROW, WIDE = 5.4, 9.6
PNG_PIXELS, MOST_PIXELS = 1620, 20_000  # across, and down
STYLE = {
    "font.family": FONT,
    "font.size": FONT_SIZE,
    "text.parse_math": False,  # a group may be called "$10-$20"
    "text.color": INK,
    "text.hinting": "none",  # it is slow, and does not show at 200 dpi
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "lines.markersize": 5,
}
# Matplotlib's settings are global, and a service draws in several threads.
_LOCK = threading.RLock()


@dataclass(frozen=True)
class Chart:
    """`plot(figure, *data)` sizes the figure and draws it. Charts of equal data are equal, and can share a drawing."""

    name: str  # of its files; never a user's text
    description: str  # for a reader who cannot see it
    plot: Callable[..., None]
    data: tuple[Any, ...]

    @property
    def stem(self) -> str:
        """Its name without the number of a sequel: "calibration" of "calibration-2"."""
        return re.sub(r"-\d+$", "", self.name)

    def figure(self) -> "Figure":
        """A new one, for the caller to change or save."""
        with _styled(self.name):
            figure: Figure = _figure_class()()
            self.plot(figure, *self.data)
            _prepare_text(figure)
        return figure

    @cached_property
    def _drawn(self) -> "Figure":
        return self.figure()

    @cached_property
    def svg(self) -> bytes:
        file = io.BytesIO()
        with _styled(self.name):
            self._drawn.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        # Only tags are shortened. A label's own "<" is escaped, so it keeps its text.
        return re.sub(rb"(<[a-z/][^>]*>)(\s*\n\s*(?=<))?", lambda tag: _shortened(tag[1]), file.getvalue())

    @cached_property
    def png(self) -> bytes:
        self.svg  # noqa: B018  # first, since it keeps the characters that the PNG must spell out
        return _png(self._drawn)

    @property
    def inline(self) -> Markup:
        """The SVG as an element of a page. Matplotlib has escaped its text."""
        text = self.svg.decode()
        return Markup(text[text.index("<svg") :])

    @property
    def pixels(self) -> int:
        """Its width on a screen."""
        return round(96 * self._drawn.get_figwidth())


def figure_files(charts: Iterable[Chart], folder: str = "") -> dict[str, bytes]:
    """By name in a results folder. `folder` is empty, or "private/"."""
    files: dict[str, bytes] = {}
    for chart in charts:
        files |= {f"{folder}{FIGURES}/{chart.name}.svg": chart.svg, f"{folder}{FIGURES}/{chart.name}.png": chart.png}
    return files


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """Of its longest line, in inches. A character that the font lacks counts as a square."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties(family=[FONT])))
    font.set_size(size, 72)

    def advance(character: str) -> float:
        return font.load_char(ord(character)).linearHoriAdvance / 65536 if font.get_char_index(ord(character)) else size

    return max(sum(map(advance, line)) for line in printable(text).split("\n")) / 72


@contextmanager
def _styled(name: str) -> Iterator[None]:
    import matplotlib.style

    with _LOCK, matplotlib.style.context(["default", STYLE | {"svg.hashsalt": name}]), warnings.catch_warnings():
        # An SVG holds the characters themselves, and a PNG spells out those that no font has.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


@cache
def _figure_class() -> type:
    from matplotlib.figure import Figure

    class ShownFigure(Figure):
        """A notebook shows a plain Figure only once pyplot is in use."""

        def _repr_png_(self) -> bytes:
            file = io.BytesIO()
            self.savefig(file, format="png", dpi=110)
            return file.getvalue()

    return ShownFigure


def _texts(figure: "Figure") -> list[Any]:
    """Those that may hold a user's words. Tick labels are numbers."""
    found = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for axes in figure.axes:
        found += [*axes.texts, axes.xaxis.label, axes.yaxis.label]
    return found


def _prepare_text(figure: "Figure") -> None:
    """Control characters would break the SVG. A script that the font lacks takes an installed font that has it."""
    for text in _texts(figure):
        text.set_text(printable(text.get_text()).replace("\t", " "))
        if others := sorted({_font_with(character) for character in text.get_text()} - {FONT, None}, key=str):
            text.set_fontfamily([FONT, *others, "sans-serif"])


@cache
def _font_with(character: str) -> str | None:
    from matplotlib.font_manager import fontManager, get_font

    if character.isascii():
        return FONT
    regular = (font for font in fontManager.ttflist if font.style == "normal" and font.weight == 400)
    for font in sorted(regular, key=lambda font: (font.name != FONT, font.name)):
        if not font.name.startswith("Last Resort") and get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None


def _png(figure: "Figure") -> bytes:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    spelt_out = False
    for text in _texts(figure):
        if not all(map(_font_with, text.get_text())):
            text.set_text("".join(one if _font_with(one) else ascii(one)[1:-1] for one in text.get_text()))
            spelt_out = True
    dpi = min(max(PNG_PIXELS / figure.get_figwidth(), 200), MOST_PIXELS / figure.get_figheight())
    canvas: Any = FigureCanvasAgg(figure)
    with _styled(""):
        if spelt_out:  # The longer text may not fit. Saving leaves its pixels in the canvas.
            figure.savefig(io.BytesIO(), format="raw", dpi=dpi, bbox_inches="tight")
        else:
            figure.set_dpi(dpi)
            canvas.draw()
    pixels = canvas.buffer_rgba()
    image = Image.frombytes("RGB", pixels.shape[1::-1], pixels, "raw", "RGBX")
    # With a palette it takes a third of the room.
    image = image.quantize(64, Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > 252 else level for level in image.getpalette() or ()])  # white stays white
    file = io.BytesIO()
    image.save(file, "PNG", dpi=(dpi, dpi))
    return file.getvalue()


def _shortened(tag: bytes) -> bytes:
    """Less what changes nothing that shows: digits beyond a hundredth of a point, ids, and the font of each text."""
    tag = re.sub(rb' id="[\w.]+_\d+"| transform="rotate\(-?0 [^"]*"', b"", tag.replace(b" \n", b" "))
    if tag.startswith(b"<svg"):
        return tag.replace(b"<svg", b'<svg style="' + SVG_FONT + b'"')
    return FONT_OF_A_TEXT.sub(b"", re.sub(rb"(\.\d\d)\d+", rb"\1", tag))
