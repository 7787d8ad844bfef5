"""The report page, and the files that go with it."""

from equiprog.disclosure.results import DisclosedResults
from equiprog.report import finding_words, summary, tables, verdict_words
from equiprog.report.files import PRIVATE
from equiprog.report.page import PageHead, PagePart, PageSection, document, fill
from equiprog.report.sections import sections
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
        opening = fill("summary", common | {"paragraphs": summary.by_score(disclosed)})
    else:
        values = {"by_target": verdict_words.by_target(disclosed), "findings": finding_words.paragraphs(disclosed)}
        opening = fill("summary", common | summary.paragraphs(disclosed) | values)
    filled = [
        PageSection(name, title, fill(name, common | values)) for name, (title, values) in sections(disclosed).items()
    ]
    source = f"from {disclosed.study.data.title} (SHA-256 {checksum[:16]}…), seed {disclosed.study.seed}."
    head = PageHead(
        "Subgroup report", disclosed.study.name, disclosed.study.description, source, not disclosed.shareable
    )
    return document(head, opening, [PagePart("evidence", "Evidence", "The evidence", filled)])
