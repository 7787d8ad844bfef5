"""A validation's report: an audit's, with what has moved on its first screen, and each figure beside the card's."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from markupsafe import Markup

from equiprog.data.groups import Group
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.intervals import Estimate
from equiprog.exported.card import COMPARED
from equiprog.exported.model import ModelManifest
from equiprog.monitoring import change_words
from equiprog.monitoring.changes import Changes
from equiprog.monitoring.compared import Compared, compare, disclose_changes
from equiprog.report import caveats, figures, finding_words, plots, summary, words
from equiprog.report.drawing import NARROW, WIDE, Chart
from equiprog.report.html_tables import WITHHELD, Entry, Row, Table
from equiprog.report.page import PageHead, PagePart, PageSection, fill
from equiprog.report.plots import AxisScale, ForestPanel, Mark, MarkSeries
from equiprog.report.render import Report
from equiprog.report.terms import terms_of


class ValidationReport(Report):
    def __init__(
        self,
        disclosed: DisclosedResults,
        checksum: str,
        shared: Iterable[Chart] = (),
        *,
        manifest: ModelManifest,
        changes: Changes | None,
        notes: Sequence[str],
    ) -> None:
        super().__init__(disclosed, checksum, shared)
        self._manifest, self._notes, self._terms = manifest, notes, terms_of(disclosed)
        self.compared, self.changes = (
            compare(disclosed, manifest.baseline),
            changes and disclose_changes(changes, disclosed),
        )
        self.charts = {chart.name: chart for chart in self._beside_card()} | self.charts

    @property
    def lines(self) -> list[str]:
        """For the terminal."""
        (headline, advice, _), moved = self._advice, self._statements(most=1)
        failures = [f"  {statement._replace(sentences=statement.sentences[:1])}" for statement in self._failures]
        lines = [self._head.title, self._head.facts, f"Advice: {' '.join([headline, *advice])}"]
        lines += [f"  {title}: {text}" for title, text in moved]
        notes = [" ".join(self._notes)] if self._notes else []
        return [*[*lines, "Whom does the model fail here?", *failures][: summary.TERMINAL_LINES - len(notes)], *notes]

    @property
    def _head(self) -> PageHead:
        return super()._head._replace(kind="Validation", title="Validation on new patients")

    @property
    def _advice(self) -> tuple[str, list[str], bool]:
        cohort, findings = self._disclosed.cohort, self._disclosed.findings.found
        enough = min(cohort.cases(cohort.outcome), cohort.cases(~cohort.outcome)) >= change_words.ENOUGH_EVENTS
        failed = {finding.group for finding in findings if not finding.explained}
        return change_words.advice(self.changes, terms_of(self._disclosed, by_patient=True), enough, failed)

    def _statements(self, most: int) -> list[tuple[str, str]]:
        found = change_words.statements(self.changes, self._terms, most) if self.changes else {}
        return [(change_words.TITLES[aspect], text) for aspect, text in found.items()]

    @cached_property
    def _failures(self) -> list[finding_words.Statement]:
        return summary.failures(self._disclosed, summary.MOST_FAILURES).statements

    def _summary(self, brief: bool) -> Markup:
        values = {
            "part": "summary",
            "advice": self._advice,
            "statements": self._statements(change_words.MOST_SHARES),
            "performance": summary.performance(self._disclosed),
            "failures": self._failures,
            "notes": [*caveats.of_the_figures(self._disclosed), *self._notes],
            "routes": self._manifest.routes,
            "dotted": figures.has_bounds(self.charts.get("beside-card") or self.charts.get("groups")),
            "brief": brief,
        }
        return fill("validation", self._common | values)

    @property
    def _parts(self) -> list[PagePart]:
        if self.changes is None:
            return super()._parts
        in_full = self._statements(len(self.changes.shares))
        more = [] if in_full == self._statements(change_words.MOST_SHARES) else in_full
        values = {"part": "card", "table": self._table(), "statements": more}
        section = PageSection("beside-card", "", fill("validation", self._common | values))
        return [PagePart("card", "Card", "How does it compare with the model's card?", [section]), *super()._parts]

    def _by_group(self) -> dict[Group, dict[str, Compared]]:
        found: dict[Group, dict[str, Compared]] = {}
        for one in self.compared:
            found.setdefault(one.group, {})[one.metric] = one
        return found

    def _table(self) -> Table:
        rows = []
        for group, compared in self._by_group().items():
            name = words.group_name(group, self._disclosed.labels)
            here = [WITHHELD if one.withheld else _entry(one.now) for one in compared.values()]
            rows.append(Row("These patients", here, name))
            if any(one.card for one in compared.values()):
                rows.append(Row("On the card", [_entry(one.card) for one in compared.values()], name))
        return Table([words.METRIC_WORDS[name].title for name in COMPARED], rows)

    def _beside_card(self) -> list[Chart]:
        """Of the groups that the first screen of an audit would show."""
        by_group, cells = self._by_group(), self._disclosed.original
        first = figures.by_priority(self._disclosed)[: figures.MOST_ROWS]
        groups = [group for group in by_group if group in first and not cells[group].withheld]
        if self.changes is None or not groups:
            return []

        def panel(metric: str, title: str, label: str) -> ForestPanel:
            cards = [by_group[group][metric].card for group in groups]
            series = (
                MarkSeries("In its study (the model card)", "original", [card and Mark(*card) for card in cards]),
                MarkSeries("These patients", "main", [figures.span(cells[group], metric) for group in groups]),
            )
            empty = (not (card or mark) for card, mark in zip(*(one.marks for one in series), strict=True))
            hidden = (metric in cells[group].hidden for group in groups)
            notes = [figures.TOO_FEW if all(both) else "" for both in zip(empty, hidden, strict=True)]
            if metric == "observed_expected":
                return ForestPanel(title, figures.ratio_scale(label, series), series, 1, notes)
            ends = (0, 1) if metric == "recall_c1" else None
            return ForestPanel(title, AxisScale(label, ends, "g" if metric == "roc" else "%"), series, None, notes)

        main = (
            panel("recall_c1", f"{words.capitalised(self._terms.cases)} caught", "Sensitivity\nbetter →"),
            panel("observed_expected", "Is the risk right?", "Observed ÷ predicted\nover 1: risk understated"),
        )
        more = (
            panel("roc", "Ranking", "AUC"),
            panel("precision_c1", "Flags that were right", "PPV"),
            panel("flag_rate", f"{words.capitalised(self._terms.rows)} flagged", "Flag rate"),
        )
        rows, where = figures.row_labels(groups, self._disclosed.labels), "by group, in these patients and on the card"
        return [
            Chart("beside-card", f"Sensitivity and calibration {where}", plots.forest, (rows, main, NARROW)),
            Chart("beside-card-more", f"AUC, PPV and flag rate {where}", plots.forest, (rows, more, WIDE)),
        ]


def _entry(estimate: Estimate | None) -> Entry:
    if estimate is None:
        return Entry(words.UNDEFINED)
    return Entry(
        words.decimal(estimate.value), doubt=f"{words.decimal(estimate.low)} to {words.decimal(estimate.high)}"
    )
