"""The report page, and the files that go with it."""

from functools import cache

import jinja2
from markupsafe import Markup

from equiprog import __version__
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.report import finding_words, heat_maps, summary, tables, verdict_words, words
from equiprog.report.files import PRIVATE
from equiprog.report.sections import Values, sections
from equiprog.spreadsheets import to_csv


def render_files(
    shareable: DisclosedResults, private: DisclosedResults, predictions: bytes, checksum: str
) -> dict[str, bytes]:
    """The results folder's files by name, for a study or an audit."""
    writers = {"metrics": tables.metrics, "findings": finding_words.frame, "disparity": tables.disparity}
    private_writers = {"curves": tables.curves}
    if not private.scores:
        writers |= {"selection": tables.selection, "verdicts": tables.verdicts}
        private_writers["candidates"] = tables.candidates
    if private.explanations:
        writers["importance"] = tables.importance
    if private.pairs:
        writers["comparisons"] = tables.comparisons
    files = {f"{PRIVATE}/predictions.parquet": predictions}
    for folder, disclosed, frames in ("", shareable, writers), (f"{PRIVATE}/", private, writers | private_writers):
        files[f"{folder}report.html"] = page(disclosed, checksum).encode()
        files |= {f"{folder}{name}.csv": to_csv(frame(disclosed)) for name, frame in frames.items()}
    return files


def page(disclosed: DisclosedResults, checksum: str) -> str:
    def fill(name: str, values: Values) -> Markup:
        return Markup(_environment().get_template(f"{name}.html").render(common | values))

    common = {
        "study": disclosed.study,
        "cohort": disclosed.cohort.manifest,
        "targets": disclosed.targets,
        "audit": bool(disclosed.scores),
        "featured": bool(disclosed.featured),
        "corrections": len(disclosed.corrections),
        "fold": disclosed.fold_word,
        "shareable": disclosed.shareable,
        "min_cell": disclosed.min_cell,
        "withheld_under": disclosed.min_cell or None,
    }
    if disclosed.scores:
        opening = fill("summary", {"paragraphs": summary.by_score(disclosed)})
    else:
        values = {"by_target": verdict_words.by_target(disclosed), "findings": finding_words.paragraphs(disclosed)}
        opening = fill("summary", summary.paragraphs(disclosed) | values)
    filled = {name: (title, fill(name, values)) for name, (title, values) in sections(disclosed).items()}
    return str(fill("report", {"summary": opening, "sections": filled, "checksum": checksum}))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("equiprog.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = words.percent, words.whole, words.counted, words.joined, words.group_name
    environment.filters |= {write.__name__: write for write in formats}
    environment.globals |= {"version": __version__, "fewest_events": FEWEST_EVENTS, "shades": heat_maps.LEGEND}
    environment.globals["parts"] = environment.get_template("parts.html").module
    return environment
