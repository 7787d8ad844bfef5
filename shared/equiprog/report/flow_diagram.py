"""The participant flow diagram: a box for each step, and those who left beside the arrow to the next."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from equiprog.report.drawing import GREY, INK
from equiprog.report.plots import wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH, BOX_WIDTH, LINE = 7.4, 4.6, 0.16  # inches


class FlowStep(NamedTuple):
    title: str
    sizes: str
    left_out: Sequence[str] = ()  # before the next step


def flow_diagram(figure: "Figure", steps: Sequence[FlowStep]) -> None:
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    arrow: dict[str, Any] = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0}
    middle, top = 0.05 + BOX_WIDTH / 2, 0.05

    def box(left: float, upper: float, width: float, title: str, text: str, colour: str) -> float:
        height = 0.36 + LINE * (text.count("\n") + 1)
        axes.bar(left, height, width, upper, align="edge", facecolor="white", edgecolor=colour)
        axes.text(left + 0.12, upper + 0.1, title, va="top", weight="bold")
        axes.text(left + 0.12, upper + 0.29, text, va="top", linespacing=1.28)
        return height

    for place, step in enumerate(steps, 1):
        top += box(0.05, top, BOX_WIDTH, step.title, wrapped(step.sizes, 68), INK)
        if place < len(steps):
            gap, left = 0.4, middle + 0.5
            if step.left_out:
                reasons = "\n".join(wrapped(reason, 64, 4) for reason in step.left_out)
                gap = 0.4 + box(left, top + 0.2, WIDTH - left - 0.05, "Left out", reasons, GREY)
                axes.annotate("", (left, top + gap / 2), (middle, top + gap / 2), arrowprops=arrow)
            axes.annotate("", (middle, top + gap), (middle, top), arrowprops=arrow)
            top += gap
    figure.set_size_inches(WIDTH, top + 0.05)
    axes.set(xlim=(0, WIDTH), ylim=(top + 0.05, 0))
