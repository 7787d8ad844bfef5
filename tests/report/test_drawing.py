"""Charts as figures and as files."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

from equiprog.report.drawing import NARROW, Chart, figure_files
from equiprog.report.plots import LOOKS, AxisScale, ForestPanel, Mark, MarkSeries, RowLabel, forest

AWKWARD = [r"$x$ and $\bad$", '</text><img src="x">', "a\x07b 0.123456", "\U00013000 ñ", "_hidden"]
MARKS = Mark(0.6, 0.5, 0.7), Mark(None, 0.8, 1), None


def chart(labels=("Everyone", "a", "b"), marks=MARKS):
    series = [MarkSeries(labels[-1], "only", marks)]
    panel = ForestPanel("Deaths caught", AxisScale("Sensitivity", (0, 1), "%"), series, notes=["", "", "too few"])
    return Chart("groups", "A chart", forest, (list(map(RowLabel, labels)), [panel], NARROW))


def test_marks_intervals_and_bounds_lie_at_their_values_and_a_withheld_row_stays():
    figure = chart().figure()
    [axes] = figure.axes
    guides, intervals, bounds = (np.array(lines.get_segments()) for lines in axes.collections)
    rows = guides[:, 0, 1]
    assert intervals.tolist() == [[[0.5, rows[0]], [0.7, rows[0]]]]
    assert bounds.tolist() == [[[0.8, rows[1]], [1, rows[1]]]]
    assert axes.lines[-1].get_xydata().tolist() == [[0.6, rows[0]]]
    assert [(text.get_text(), text.get_position()[1]) for text in axes.texts] == [("too few", rows[2])]
    for label, row in zip(figure.texts, rows, strict=False):
        assert label.get_window_extent().intervaly.mean() == pytest.approx(axes.transData.transform((0, row))[1], abs=2)


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_whatever_the_font_and_the_users_settings():
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        files = figure_files([chart(AWKWARD, [Mark(0.5)] * 5)])
        assert matplotlib.rcParams["text.usetex"]
    drawn = [text.text for text in ElementTree.fromstring(files["figures/groups.svg"]).iterfind(".//{*}text")]
    assert {label.replace("\x07", r"\x07") for label in AWKWARD} <= set(drawn)
    assert drawn.count("_hidden") == 2  # Matplotlib's own legend would leave it out
    picture = Image.open(io.BytesIO(files["figures/groups.png"]))
    assert picture.info["dpi"][0] == pytest.approx(300, abs=1)
    assert picture.convert("RGB").getpixel((0, picture.height - 1)) == (255, 255, 255)


def test_labels_that_no_font_has_can_be_told_apart_in_the_png():
    first, second = (chart(("Everyone", "a", label)).png for label in ("\U000f0001", "\U000f0002"))
    assert first != second


def test_the_same_chart_gives_the_same_files():
    assert figure_files([chart()]) == figure_files([chart()])


def test_series_differ_without_colour():
    lines = [(look["marker"], look.get("markerfacecolor")) for look in LOOKS.values()]
    assert len(set(lines)) == len(LOOKS)
