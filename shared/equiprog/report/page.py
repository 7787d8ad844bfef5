"""The frame that every page shares: its templates, its navigation and its style."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from equiprog import __version__
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.report import html_tables, words
from equiprog.report.files import FIGURES


class PageSection(NamedTuple):
    anchor: str
    title: str
    body: Markup
    folded: bool = False  # it opens on a click, and is printed in full


class PagePart(NamedTuple):
    """One of the reader's questions."""

    anchor: str
    label: str  # a word or two, for the bar at the top
    title: str
    sections: Sequence[PageSection]


class PageHead(NamedTuple):
    kind: str  # such as "Subgroup audit"
    title: str
    facts: str  # one line on the patients
    footer: str  # where the page comes from; it follows "Made with equiprog 1.2.3"
    private: bool = False


def fill(template: str, values: Mapping[str, Any]) -> Markup:
    """A template of report/templates, by its name without `.html`. It has the macros of parts.html as `parts`."""
    return Markup(_environment().get_template(f"{template}.html").render(values))


def document(head: PageHead, summary: Markup, parts: Sequence[PagePart] = (), brief: bool = False) -> str:
    """The whole page. A `brief` is the summary alone, set to print on one sheet."""
    shown = [part for part in parts if part.sections]
    return str(fill("frame", {"head": head, "summary": summary, "contents": shown, "brief": brief}))


def _with_code(text: str) -> Markup:
    """What a sentence has in backticks, such as a key of the study, is set as code."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return escape(text)
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if at % 2 else piece for at, piece in enumerate(pieces)
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("equiprog.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = (
        words.percent,
        words.risk,
        words.whole,
        words.counted,
        words.joined,
        words.column_name,
        words.group_label,
        words.group_name,
        words.group_names,
        words.capitalised,
    )
    environment.filters |= {write.__name__: write for write in formats} | {"with_code": _with_code}
    environment.globals |= {"version": __version__, "fewest_events": FEWEST_EVENTS, "shades": html_tables.LEGEND}
    environment.globals["figures_folder"] = FIGURES
    environment.globals["parts"] = environment.get_template("parts.html").module
    return environment
