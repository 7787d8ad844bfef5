"""The page that `monitor` writes, its charts and its summary."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from equiprog.data.groups import Group
from equiprog.monitoring import alarm_words
from equiprog.monitoring.control_charts import AlarmKind
from equiprog.monitoring.control_plot import ControlPanel, Trace, control_panels, control_rows
from equiprog.monitoring.disclosed import Counts, DisclosedChart, DisclosedMonitoring
from equiprog.report import words
from equiprog.report.drawing import Chart
from equiprog.report.html_tables import WITHHELD, Entry, Row, Table
from equiprog.report.page import PageHead, PagePart, PageSection, document, fill
from equiprog.report.terms import Terms

NAMED_LOOKS = ("main", "second", "third", "original")
MOST_PANELS, ON_FIRST_SCREEN, IN_TERMINAL, MOST_NOTES = 18, 5, 4, 3


@dataclass(frozen=True)
class MonitorPage:
    disclosed: DisclosedMonitoring
    terms: Terms
    title: str
    footer: str
    private: bool

    @property
    def _facts(self) -> str:
        periods, rows = self.disclosed.periods, self.disclosed.rows
        write = words.about if self.disclosed.min_cell else words.counted
        counted = f"Few {self.terms.rows}" if rows is None else write(rows, self.terms.row)
        span = f"from {periods.labels[0]} to {periods.labels[-1]}" if len(periods) > 1 else f"in {periods.labels[0]}"
        return f"{counted} {span}, scored for the risk of {self.terms.outcome}."

    @property
    def summary(self) -> list[str]:
        disclosed, terms = self.disclosed, self.terms
        return [
            f"{self.title}. {self._facts}",
            alarm_words.headline(disclosed),
            *(f"- {line}" for line in alarm_words.listed(disclosed, terms, IN_TERMINAL)),
            *alarm_words.advice(disclosed, terms),
            *alarm_words.coverage(disclosed, terms)[:MOST_NOTES],
        ]

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """The main one first."""
        of_outcomes = [chart for chart in self.disclosed.charts if chart.kind is AlarmKind.CALIBRATION]
        others = [chart for chart in self.disclosed.charts if chart.kind is not AlarmKind.CALIBRATION]
        overview = [ControlPanel("Flags, scores and inputs", self._overlaid(others, signed=False), ("a change", ""))]
        if of_outcomes:
            title = f"{self.terms.cases.capitalize()} against those expected, in every group"
            overview.insert(0, ControlPanel(title, self._overlaid(of_outcomes, signed=True), ("more", "fewer")))
        drawn = {
            "control-charts": (
                "All control charts, with the alarms named.",
                control_panels,
                overview,
            ),
            "outcomes-by-group": ("Each group's control chart of outcomes.", control_rows, self._apart(of_outcomes)),
            "other-alarms": ("The control chart of each other alarm.", control_rows, self._apart(others, alarmed=True)),
        }
        periods = tuple(self.disclosed.periods.labels), self.disclosed.periods.every
        return {
            name: Chart(name, description, plot, (*periods, tuple(panels)))
            for name, (description, plot, panels) in drawn.items()
            if panels
        }

    def _overlaid(self, charts: Sequence[DisclosedChart], signed: bool) -> tuple[Trace, ...]:
        """The first few alarms are named."""
        order = [(alarm.group, alarm.kind, alarm.input) for alarm in alarm_words.by_priority(self.disclosed)]
        alarmed = [chart for chart in charts if chart.alarmed and chart[:3] in order]
        named = dict(zip(sorted(alarmed, key=lambda chart: order.index(chart[:3])), NAMED_LOOKS, strict=False))
        traces = (
            Trace(
                _signed(chart) if signed else chart.values,
                *((named[chart], self._name(chart)) if chart in named else ()),
            )
            for chart in charts
        )
        return tuple(dict.fromkeys(traces))

    def _apart(self, charts: Sequence[DisclosedChart], alarmed: bool = False) -> list[ControlPanel]:
        """A panel for each subject. Where they are many, those with an alarm are kept."""
        by_subject = defaultdict(list)
        for chart in charts:
            by_subject[chart[:3]].append(chart)
        with_alarm = [sides for sides in by_subject.values() if any(chart.alarmed for chart in sides)]
        rest = [] if alarmed else [sides for sides in by_subject.values() if sides not in with_alarm]
        return [
            ControlPanel(
                self._name(sides[0]) + (" (alarm)" if sides in with_alarm and not alarmed else ""),
                tuple(Trace(_signed(chart), "main" if chart.alarmed else "only") for chart in sides),
                ("more", "fewer") if sides[0].direction else ("a change", ""),
            )
            for sides in [*with_alarm, *rest][:MOST_PANELS]
        ]

    def _name(self, chart: DisclosedChart) -> str:
        if chart.kind is AlarmKind.CALIBRATION:
            return words.group_name(chart.group, self.terms.labels)
        return alarm_words.subject(chart.group, chart.kind, chart.input, self.terms)

    def html(self, brief: bool = False) -> str:
        disclosed, terms = self.disclosed, self.terms
        values = {
            "terms": terms,
            "charts": self.charts,
            "every": disclosed.periods.every,
            "min_cell": disclosed.min_cell,
            "most_panels": MOST_PANELS,
            "headline": alarm_words.headline(disclosed),
            "advice": alarm_words.advice(disclosed, terms),
            "alarm": any(alarm.new or alarm.ongoing for alarm in disclosed.alarms),
            "first_alarms": alarm_words.listed(disclosed, terms, ON_FIRST_SCREEN),
            "coverage": alarm_words.coverage(disclosed, terms),
            "inputs": list(dict.fromkeys(chart.input for chart in disclosed.charts if chart.input)),
            "hatched": disclosed.watches_outcomes and not all(disclosed.judged),
            "groups": len(disclosed.flags) - 1,
        }

        head = PageHead("Monitoring", self.title, self._facts, self.footer, self.private)
        opening = fill("monitor", values | {"part": "summary", "brief": brief})
        if brief:
            return document(head, opening, brief=True)

        def section(part: str, title: str = "", folded: bool = False, **more: object) -> PageSection:
            return PageSection(part, title, fill("monitor", values | more | {"part": part}), folded)

        by_group = [
            section("group", words.group_name(group, terms.labels), folded=True, table=self._by_period(group))._replace(
                anchor=f"group-{place}"
            )
            for place, group in enumerate(disclosed.flags)
        ]
        alarms = [section("alarm-list", table=self._alarms())] if disclosed.alarms else []
        parts = [
            PagePart("alarms", "Alarms", "What has changed, and when?", alarms),
            PagePart(
                "charts",
                "Charts",
                "How near is each group to an alarm?",
                [section("group-charts")] * (len(self.charts) > 1),
            ),
            PagePart("method", "Method", "How sure is an alarm?", [section("limits")]),
            PagePart("periods", "Counts", f"The counts of each {disclosed.periods.every}", by_group),
        ]
        return document(head, opening, parts)

    def _alarms(self) -> Table:
        rows = [
            Row(
                alarm.period,
                [Entry(alarm_words.sentence(alarm, self.terms)), Entry(alarm_words.state(alarm).capitalize())],
            )
            for alarm in reversed(self.disclosed.alarms)
        ]
        return Table(["What changed", "State"], rows, corner="Raised in", prose=True)

    def _by_period(self, group: Group) -> Table:
        labels, cases, rows = self.disclosed.periods.labels, self.terms.cases.capitalize(), []
        events = self.disclosed.events.get(group, [None] * len(labels))
        for label, flags, judged in zip(labels, self.disclosed.flags[group], events, strict=True):
            if flags:
                rate = WITHHELD if flags.rate is None or flags.others is None else Entry(words.percent(flags.rate))
                entries = [_count(flags.rows), rate, *_events(judged)]
                rows.append(Row(label, entries if flags.rows else []))
        corner = self.disclosed.periods.every.capitalize()
        return Table([self.terms.rows.capitalize(), "Flagged", cases, "Expected"], rows, corner=corner)


def _signed(chart: DisclosedChart) -> tuple[float | None, ...]:
    return tuple(value and -value for value in chart.values) if chart.direction == "down" else chart.values


def _count(count: float | None) -> Entry:
    return WITHHELD if count is None else Entry(words.number(count, int(count < 10 and count % 1 > 0)))


def _events(judged: Counts | None) -> list[Entry]:
    return [_count(judged.observed), _count(judged.expected)] if judged else [Entry("not judged"), Entry("")]
