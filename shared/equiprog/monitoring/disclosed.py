"""What monitoring found, as one audience may see it. Pages and files read only this."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.patients import count_patients
from equiprog.disclosure.rounding import Rounding
from equiprog.monitoring.alarms import Alarm, subjects
from equiprog.monitoring.control_charts import AlarmKind
from equiprog.monitoring.watching import OF_GROUPS, Monitored, Run

# A shareable chart moves in steps of this share of its limit, which take several patients each.
CHART_STEP = 0.25
CHART_TOP = 2.0


class Counts(NamedTuple):
    """None is withheld."""

    rows: int | None = None
    observed: int | None = None
    others: int | None = None
    expected: float | None = None

    @classmethod
    def of(cls, rows: int, observed: int, expected: float, patients: Sequence[int], rounding: Rounding) -> Self:
        """`patients` stand behind the observed rows, and behind the others."""
        counted, others = map(rounding.size, (observed, rows - observed), patients)
        shown = rounding.size(rows, max(patients)) if counted is None or others is None else counted + others
        if shown is None:
            return cls()
        return cls(shown, counted, others, rounding.significant(expected * shown / max(rows, 1), 2))

    @property
    def rate(self) -> float | None:
        return None if self.observed is None or not self.rows else min(self.observed / self.rows, 1)

    @property
    def expected_rate(self) -> float | None:
        return None if self.expected is None or not self.rows else min(self.expected / self.rows, 1)


class DisclosedAlarm(NamedTuple):
    group: Group | None  # None where so few patients stand behind it that its name would tell their results
    kind: AlarmKind
    input: str
    direction: str
    values: str
    period: str
    since: str
    counts: Counts
    new: bool
    ongoing: bool


class DisclosedChart(NamedTuple):
    """Of an input, the highest of its charts."""

    group: Group
    kind: AlarmKind
    input: str
    direction: str  # empty for an input
    values: tuple[float | None, ...]  # by period, as a share of the limit; none where it is not judged
    alarmed: bool


class DisclosedMonitoring:
    def __init__(self, found: Monitored, earlier: Sequence[Alarm], new: Sequence[Alarm], min_cell: int) -> None:
        """A `min_cell` of 0 shows everything exactly."""
        self._found, self._rounding = found, Rounding(min_cell, found.secret)
        self.min_cell, self.periods, self.notes = min_cell, found.periods, found.notes
        self.repeated = found.repeated
        told = [*((alarm, False) for alarm in earlier), *((alarm, True) for alarm in new)]
        told.sort(key=lambda pair: (pair[0].period, list(AlarmKind).index(pair[0].kind)))
        self.alarms = [self._alarm(alarm, is_new) for alarm, is_new in told]
        self._alarmed = {alarm.subject for alarm, _ in told}
        self.rows = self._rounding.count(len(found.patient), int(found.patient.max()) + 1)
        self.watches_outcomes = found.with_outcomes is not None

    def _alarm(self, alarm: Alarm, new: bool) -> DisclosedAlarm:
        named = alarm.group == EVERYONE or not self._rounding.is_small(alarm.group_patients - bool(self.min_cell))
        counts = Counts.of(alarm.rows, alarm.observed, alarm.expected, alarm.patients, self._rounding)
        return DisclosedAlarm(
            alarm.group if named else None,
            *(alarm.kind, alarm.input, alarm.direction, alarm.values, alarm.period, alarm.since),
            counts if named else Counts(),
            new,
            ongoing=alarm.until >= self.periods.labels[-1],
        )

    def _by_period(self, run: Run, kind: AlarmKind) -> Iterator[tuple[Group, list[Counts], Mask]]:
        """Each group's counts, and the periods in which it has any."""
        rates = run.charts.rates
        for place, chart in enumerate(run.charts.watched):
            if chart.kind is kind:
                rows, patients = self._found.counts[chart]
                scale = rows / np.maximum(rates.size[place], 1e-12)
                observed, expected = np.rint(scale * rates.observed[place]).astype(int), scale * rates.expected[place]
                cells = zip(rows.tolist(), observed.tolist(), expected.tolist(), patients.tolist(), strict=True)
                yield chart.group, [Counts.of(*cell, self._rounding) for cell in cells], rows > 0

    @staticmethod
    def _any_rows(run: Run) -> Mask:
        return np.asarray(run.charts.rates.size.any(axis=0))

    @cached_property
    def flags(self) -> dict[Group, list[Counts | None]]:
        """By period; none where it has no rows. Where counts are withheld, no rows look like a few."""
        run = self._found.without_outcomes
        return {
            group: _where(self._any_rows(run) if self.min_cell else filled, counts)
            for group, counts, filled in self._by_period(run, AlarmKind.FLAG_RATE)
        }

    @cached_property
    def events(self) -> dict[Group, list[Counts | None]]:
        """By period; none where its outcomes are not judged."""
        found, run = {}, self._found.with_outcomes
        for group, counts, filled in self._by_period(run, AlarmKind.CALIBRATION) if run else ():
            few = np.array([flags is not None and flags.rows is None for flags in self.flags[group]])
            found[group] = _where(np.where(few, self.judged, filled), counts)
        return found

    @cached_property
    def judged(self) -> list[bool]:
        """By period: whether everyone's outcomes are."""
        run = self._found.with_outcomes
        return (run.charts.rates.size[0] > 0).tolist() if run else [False] * len(self.periods)

    @cached_property
    def waiting(self) -> list[str]:
        """The periods that have rows, and whose outcomes are not judged."""
        filled = self._any_rows(self._found.without_outcomes)
        return [label for label, has, done in zip(self.periods.labels, filled, self.judged, strict=True) if has > done]

    @cached_property
    def charts(self) -> list[DisclosedChart]:
        return [chart for run in self._found.runs for chart in self._charts(run)]

    def _charts(self, run: Run) -> Iterator[DisclosedChart]:
        judged = self._any_rows(run)
        for subject, places in subjects(run.charts).items():
            exact = run.paths.value[tuple(np.transpose(places))].max(axis=0)
            values = self._in_steps(exact, run, *places[0]) if self.min_cell else exact
            if values is not None:
                shown = tuple(value if has else None for value, has in zip(values.tolist(), judged, strict=True))
                yield DisclosedChart(*subject, shown, subject in self._alarmed)

    def _in_steps(self, values: Floats, run: Run, side: int, place: int) -> Floats | None:
        """Rounded down, so on the same side of the limit. None where all of it rests on few patients."""
        chart, patient, of_row = run.charts.watched[place], self._found.patient, self.periods.of_row
        values = np.minimum(np.floor(values / CHART_STEP) * CHART_STEP, CHART_TOP)
        if chart.kind not in OF_GROUPS:
            return values

        @cache
        def sides() -> list[tuple[Integers, Integers]]:
            among, counted = chart.rows()
            classes = [counted, among & ~counted] if chart.kind is AlarmKind.CALIBRATION else [among]
            return [(patient[rows], of_row[rows]) for rows in classes]

        def few(first: int, last: int) -> bool:
            # One period with enough patients settles it, and no row need be read.
            if not self._rounding.is_small(*self._found.counts[chart].patients[first : last + 1].max(axis=0) - 1):
                return False
            within = (who[(when >= first) & (when <= last)] for who, when in sides())
            return self._rounding.is_small(*(count_patients(who) - 1 for who in within))

        if few(0, len(values)):
            return None
        # A rise that one or two deaths make would tell of them.
        for period in np.flatnonzero((values > 0) & (values < 1)).tolist():
            values[period] *= not few(run.paths.start[side, place, period], period)
        return values


def _where(told: Mask, counts: Sequence[Counts]) -> list[Counts | None]:
    return [cell if shown else None for shown, cell in zip(told, counts, strict=True)]
