"""The report, its brief, and the files that go with them."""

from collections.abc import Callable, Iterable
from functools import cached_property

from markupsafe import Markup

from equiprog.data.groups import EVERYONE
from equiprog.disclosure.results import DisclosedResults
from equiprog.report import checklist, figures, sections, sites, summary, tables
from equiprog.report.drawing import Chart, figure_files
from equiprog.report.files import PRIVATE
from equiprog.report.page import PageHead, PagePart, PageSection, document, fill
from equiprog.report.plots import curve_panels, forest
from equiprog.report.terms import terms_of
from equiprog.spreadsheets import to_csv

EXACT_CHARTS = ("groups", "changes")


class Report:
    """For one audience. The private one takes a `shared` chart wherever its own would show nothing more."""

    def __init__(self, disclosed: DisclosedResults, checksum: str, shared: Iterable[Chart] = ()) -> None:
        self._disclosed, self._checksum = disclosed, checksum
        self.charts = {chart.name: chart for chart in sections.charts(disclosed)}
        self._shared = {chart.name: chart for chart in shared if _shows_as_much(chart, self.charts.get(chart.name))}

    @property
    def own_charts(self) -> list[Chart]:
        return [chart for name, chart in self.charts.items() if name not in self._shared]

    @property
    def page(self) -> str:
        return document(self._head, self._summary(brief=False), self._parts)

    @property
    def _parts(self) -> list[PagePart]:
        outline = sections.outline(self._disclosed)
        titles = {plan.template: plan.title for plans in outline.values() for plan in plans}
        common = self._common | {"checklist": checklist.answers(titles, trains=not self._disclosed.scores)}

        def section(plan: sections.SectionPlan) -> PageSection:
            body = fill(plan.template, common | plan.values(self._disclosed))
            return PageSection(plan.template, plan.title, body, plan.folded)

        return [PagePart(*names, list(map(section, plans))) for names, plans in outline.items()]

    @property
    def brief(self) -> str:
        return document(self._head, self._summary(brief=True), brief=True)

    def _summary(self, brief: bool) -> Markup:
        disclosed = self._disclosed
        left_off = max(len(disclosed.original) - figures.MOST_ROWS, 0)
        values = {"summary": summary.summarise(disclosed), "dotted": figures.has_bounds(self.charts.get("groups"))}
        return fill("summary", self._common | values | {"brief": brief, "left_off": left_off})

    @property
    def _head(self) -> PageHead:
        disclosed, study = self._disclosed, self._disclosed.study
        seed = "" if disclosed.scores else f", seed {study.seed}"
        source = f"from {study.data.title} (SHA-256 {self._checksum[:16]}…){seed}. {study.description}".strip()
        kind = "Subgroup audit" if disclosed.scores else "Subgroup report"
        facts = summary.facts(disclosed)
        if disclosed.corrections and not disclosed.given:
            facts += " “The original model” is the plain one that this study fitted."
        return PageHead(kind, summary.title(disclosed), facts, source, not disclosed.shareable)

    @cached_property
    def _common(self) -> sections.Values:
        """What every template has."""
        disclosed = self._disclosed
        return {
            "study": disclosed.study,
            "labels": disclosed.labels,
            "cohort": disclosed.cohort.manifest,
            "terms": terms_of(disclosed),
            "timed": bool(disclosed.original[EVERYONE].alerts) or disclosed.cohort.manifest.hourly,
            "charts": self.charts | self._shared,
            "shared_charts": self._shared.keys(),
            "targets": disclosed.targets,
            "audit": bool(disclosed.scores),
            "given": bool(disclosed.given),
            "featured": disclosed.featured and disclosed.title(disclosed.featured),
            "corrections": len(disclosed.corrections),
            "fold": disclosed.fold_word,
            "shareable": disclosed.shareable,
            "min_cell": disclosed.min_cell,
            "withheld_under": disclosed.min_cell or None,
        }


def _shows_as_much(shared: Chart, private: Chart | None) -> bool:
    """Rounding hardly moves a mark, and drawing takes most of a report's time. So only one more mark or curve counts.

    But a chart that stands beside the summary's figures must agree with them to the digit.
    """
    if private is None or shared.name in EXACT_CHARTS or shared.plot not in (forest, curve_panels):
        return shared == private
    return _outline(shared) == _outline(private)


def _outline(chart: Chart) -> list[object]:
    """Which marks or curves it has."""
    if chart.plot is curve_panels:
        return [(panel.title, len(panel.curves)) for panel in chart.data[0]]
    rows, panels = chart.data[:2]
    marks = (mark for panel in panels for series in panel.series for mark in series.marks)
    return [*rows, *(mark and mark.value is not None for mark in marks)]


def page(disclosed: DisclosedResults, checksum: str) -> str:
    return Report(disclosed, checksum).page


def render_files(
    shareable: DisclosedResults,
    private: DisclosedResults,
    predictions: bytes,
    checksum: str,
    report_of: Callable[[DisclosedResults, str, Iterable[Chart]], Report] = Report,
) -> dict[str, bytes]:
    """The results folder's files by name, for a study or an audit."""
    writers = {"metrics": tables.metrics, "findings": tables.findings, "disparity": tables.disparity}
    writers |= {"thresholds": tables.thresholds, "predictors": tables.predictors}
    private_writers = {"curves": tables.curves}
    if not private.scores:
        writers |= {"selection": tables.selection, "verdicts": tables.verdicts}
        private_writers["candidates"] = tables.candidates
    if private.explanations:
        writers["importance"] = tables.importance
    if private.sites:
        writers["sites"] = sites.frame
    if private.pairs:
        writers["comparisons"] = tables.comparisons
    if private.original[EVERYONE].alerts:
        writers["alerts"] = tables.alerts
    files = {f"{PRIVATE}/predictions.parquet": predictions}
    drawn: Iterable[Chart] = ()
    for folder, disclosed, frames in ("", shareable, writers), (f"{PRIVATE}/", private, writers | private_writers):
        report = report_of(disclosed, checksum, drawn)
        drawn = report.own_charts
        files |= {f"{folder}report.html": report.page.encode(), f"{folder}brief.html": report.brief.encode()}
        files |= figure_files(drawn, folder)
        files |= {f"{folder}{name}.csv": to_csv(frame(disclosed)) for name, frame in frames.items()}
    return files
