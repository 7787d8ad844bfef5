"""How a result shows itself in a notebook, and at Python's prompt."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from equiprog.report.drawing import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Displayed(ABC):
    """A result that shows its summary and its main chart. A dataclass of it needs `repr=False`."""

    @abstractmethod
    def _summary_lines(self) -> Sequence[str]:
        """Those that can be shared, a title first."""

    @abstractmethod
    def _charts(self) -> Sequence[Chart]:
        """Those that can be shared, the main one first."""

    def _main_chart(self) -> bytes:
        """As SVG; empty if there is none."""
        return b"".join(chart.svg for chart in self._charts()[:1])

    @property
    def figures(self) -> dict[str, "Figure"]:
        """The shareable charts as new Matplotlib figures, by the names of their files."""
        return {chart.name: chart.figure() for chart in self._charts()}

    def __repr__(self) -> str:
        return "\n".join(self._summary_lines())

    def _repr_html_(self) -> str:
        title, *lines = self._summary_lines()
        html = Markup("<p><strong>{}</strong></p>").format(title)
        html += Markup().join(Markup('<p style="margin:.2em 0">{}</p>').format(line) for line in lines)
        if svg := self._main_chart():
            image = Markup('<img src="data:image/svg+xml;base64,{}" alt="The main chart">')
            html += image.format(b64encode(svg).decode())
        # A notebook would set the text between two dollar signs as mathematics.
        return str(Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>').format(html))
