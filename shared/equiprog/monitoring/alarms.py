"""From charts that cross their limits to alarms, and the record that keeps them from one run to the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.groups import Group
from equiprog.data.patients import count_patients
from equiprog.monitoring.control_charts import AlarmKind, ChartSet, Watched
from equiprog.monitoring.cusum import DIRECTIONS, Paths
from equiprog.monitoring.periods import Periods


class Alarm(BaseModel, frozen=True):
    """One change, however long it lasts. Its counts are of the periods from `since` to `period`, and are private."""

    group: Group
    kind: AlarmKind
    input: str
    direction: str
    values: str
    period: str  # in which its chart crossed the limit
    since: str  # when the chart last stood at 0, which is about when the change began
    until: str  # the last period before the chart came back to 0
    rows: int
    observed: int
    expected: float
    patients: tuple[int, int]  # behind the observed rows, and behind the others
    group_patients: int  # in all periods, with the rarer outcome; or in the group, if the alarm needs no outcome

    @property
    def subject(self) -> tuple[Group, AlarmKind, str, str]:
        return _subject(self, self.direction)


class AlarmRecord(BaseModel):
    format_version: Literal[1] = 1
    baseline: str  # its fingerprint
    every: str
    alarms: list[Alarm]


def _subject(chart: Watched | Alarm, direction: str) -> tuple[Group, AlarmKind, str, str]:
    """An input has several charts, and when one of its values becomes commoner, another becomes rarer."""
    return chart.group, chart.kind, chart.input, "" if chart.values else direction


def subjects(charts: ChartSet) -> dict[tuple[Group, AlarmKind, str, str], list[tuple[int, int]]]:
    """What an alarm can be about, with the direction and the place of each of its charts."""
    found = defaultdict(list)
    for place, chart in enumerate(charts.watched):
        for side, direction in enumerate(DIRECTIONS):
            found[_subject(chart, direction)].append((side, place))
    return found


def find_alarms(charts: ChartSet, paths: Paths, periods: Periods, patient: Integers) -> Iterator[Alarm]:
    """A subject raises one alarm, and no other until its charts have come back to 0."""

    def patients(rows: Mask) -> int:
        return count_patients(patient[rows])

    for places in subjects(charts).values():
        values = paths.value[tuple(np.transpose(places))]
        for first, last in _episodes(values):
            side, place = places[int(values[:, first].argmax())]
            chart, since = charts.watched[place], int(paths.start[side, place, first])
            among, counted = chart.rows()
            rarer = min(patients(counted), patients(among & ~counted))
            window = among & (periods.of_row >= since) & (periods.of_row <= first)
            size, observed, expected = (
                sums[place, since : first + 1].sum()
                for sums in (charts.rates.size, charts.rates.observed, charts.rates.expected)
            )
            rows = int(window.sum())
            yield Alarm(
                group=chart.group,
                kind=chart.kind,
                input=chart.input,
                direction=DIRECTIONS[side],
                values=chart.values,
                period=periods.labels[first],
                since=periods.labels[since],
                until=periods.labels[last],
                rows=rows,
                observed=round(rows * observed / size),
                expected=rows * expected / size,
                patients=(patients(window & counted), patients(window & ~counted)),
                group_patients=rarer if chart.kind is AlarmKind.CALIBRATION else patients(among),
            )


def _episodes(values: Floats) -> list[tuple[int, int]]:
    """The first and the last period of each run in which a chart that has crossed its limit is above 0."""
    episodes: list[tuple[int, int]] = []
    raised = np.zeros(len(values), np.bool_)
    for period in range(values.shape[1]) if (values > 1).any() else ():
        goes_on = raised.any()
        raised = (raised & (values[:, period] > 0)) | (values[:, period] > 1)
        if raised.any():
            episodes.append((episodes.pop()[0] if goes_on else period, period))
    return episodes


def with_earlier(found: Sequence[Alarm], earlier: Sequence[Alarm]) -> tuple[list[Alarm], list[Alarm]]:
    """All the earlier alarms, and those of the `found` ones that are new.

    An alarm stays as it was first told, even where corrected or later rows would move it or undo it.
    """
    kept, new = list(earlier), []
    for alarm in found:
        same = [
            place
            for place, old in enumerate(kept)
            if old.subject == alarm.subject and old.since <= alarm.until and alarm.since <= old.until
        ]
        if same:
            kept[same[-1]] = kept[same[-1]].model_copy(update={"until": max(alarm.until, kept[same[-1]].period)})
        else:
            new.append(alarm)
    return kept, new
