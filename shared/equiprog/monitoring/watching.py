"""Later rows against the baseline, period by period: every chart, and the alarms that they raise. All is private."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cohort.patient_rows import read_patients
from equiprog.data.cohort.repeated import before_events
from equiprog.data.cohort.weights import sampled_rows
from equiprog.data.patients import patients_by_code
from equiprog.errors import listing
from equiprog.exported.baseline import GroupBaseline
from equiprog.exported.new_rows import Layout, NewRows
from equiprog.monitoring.alarms import Alarm, find_alarms
from equiprog.monitoring.control_charts import (
    AlarmKind,
    ChartSet,
    InputCharts,
    Watched,
    calibration_chart,
    flag_chart,
    share_chart,
    with_retraining,
)
from equiprog.monitoring.cusum import Paths, bounded_limits, run_charts, simulated_limits
from equiprog.monitoring.dependence import WeightedRows
from equiprog.monitoring.later_data import LaterData, keeping
from equiprog.monitoring.options import MonitorOptions
from equiprog.monitoring.outcomes import LaterOutcomes
from equiprog.monitoring.periods import Periods, read_days
from equiprog.monitoring.reference import Reference

# The chances of any false alarm in two years. Together they leave room under 5% for what the simulation simplifies.
OF_OUTCOMES, OF_THE_REST = 0.035, 0.005

# Wraps a loop that may be long, given what it does.
Progress = Callable[[Iterable[Any], str], Iterable[Any]]
Groups = Sequence[tuple[GroupBaseline, Mask]]  # with their members; everyone first

ROWS_IN_SECRET = 200
# The charts that may rest on few patients.
OF_GROUPS = AlarmKind.CALIBRATION, AlarmKind.FLAG_RATE


class Run(NamedTuple):
    charts: ChartSet
    paths: Paths


class PeriodCounts(NamedTuple):
    rows: Integers
    patients: Integers  # period × 2: behind the rows that a chart counts, and behind its others


@dataclass(frozen=True)
class Monitored:
    periods: Periods
    patient: Integers
    without_outcomes: Run
    with_outcomes: Run | None  # none where no group can be judged at all
    alarms: list[Alarm]
    notes: list[str]  # on what is not watched; they name columns, and no patient's values
    secret: bytes  # for rounding. It is made of the first period, so a longer file rounds alike

    @property
    def runs(self) -> list[Run]:
        return list(filter(None, [self.with_outcomes, self.without_outcomes]))

    @cached_property
    def repeated(self) -> bool:
        return int(self.patient.max()) + 1 < len(self.patient)

    @cached_property
    def counts(self) -> dict[Watched, PeriodCounts]:
        """Of the groups' charts of outcomes and flags. Both audiences read them."""
        charts = (chart for run in self.runs for chart in run.charts.watched)
        return {chart: self._count(chart) for chart in charts if chart.kind in OF_GROUPS}

    def _count(self, chart: Watched) -> PeriodCounts:
        among, counted = chart.rows()
        rows, size = np.flatnonzero(among), 2 * len(self.periods)
        cells = 2 * self.periods.of_row[rows] + ~counted[rows]
        by_row = np.bincount(cells, minlength=size)
        by_patient = patients_by_code(self.patient[rows], cells, size) if self.repeated else by_row
        return PeriodCounts(by_row.reshape(-1, 2).sum(axis=1), by_patient.reshape(-1, 2))


def watch(reference: Reference, later: LaterData, asked: MonitorOptions, progress: Progress) -> Monitored:
    settings, baseline = later.settings, reference.baseline
    rows = sampled_rows(later.reading.rows(settings.patient), settings.weight)[0]
    times = None
    if settings.alerts.event_at in rows.table.columns and rows.table[settings.alerts.event_at or ""].count():
        rows, times, _ = before_events(rows, settings.alerts)
    reading = keeping(later.reading, rows)
    new = NewRows.read(reading, reference.layout_for(reading.table.columns))
    rows = replace(new.rows, patient_column=settings.patient)
    periods = Periods.of(read_days(rows, asked.date, asked.date_format), asked.every)
    (scores, flagged), patient = reference.scored(reading, new), read_patients(rows)[0]
    weight = rows.numbers(settings.weight, "") if settings.weight else np.ones(len(patient))
    weighted = WeightedRows(periods.of_row, len(periods), patient, _mean_of_one(weight, periods), 1)
    groups, notes = reference.groups_in(new), [*later.notes, *_unwatched_inputs(reference, new.layout)]
    without_outcomes = _without_outcomes(reference, new, groups, scores, flagged, weighted, periods, progress)

    with_outcomes = None
    if absent := [column for column in settings.outcome.columns if column not in rows.table.columns]:
        notes.append(f"Outcomes are not watched, since this data lacks {listing(absent)}.")
    elif not any(part.intercept for part, _ in groups):
        notes.append("Outcomes are not watched, since the baseline has too few events to compare with.")
    elif settings.outcome.status_column != settings.alerts.event_at:
        strata = new.groups.codes + 1  # a new group has the code -1
        outcomes = LaterOutcomes.read(rows, settings.outcome, periods, strata, asked.wait, baseline.unknown)
        with_outcomes = _with_outcomes(reference, groups, scores, outcomes, weighted, periods, progress)
    elif times:
        outcomes = LaterOutcomes.within_window(times, settings.alerts, periods, asked.wait)
        with_outcomes = _with_outcomes(reference, groups, scores, outcomes, weighted, periods, progress)
    else:
        notes.append(f"Outcomes are not watched, since {settings.alerts.event_at!r} is empty in every row.")

    runs = filter(None, [with_outcomes, without_outcomes])
    alarms = [alarm for run in runs for alarm in find_alarms(*run, periods, patient)]
    # Of the first periods, so that a longer file is rounded alike; and of enough scores that none can be guessed.
    early = periods.of_row <= np.searchsorted(np.bincount(periods.of_row).cumsum(), ROWS_IN_SECRET)
    secret = hashlib.blake2b(np.sort(scores[early]).tobytes()).digest()
    return Monitored(periods, patient, without_outcomes, with_outcomes, alarms, notes, secret)


def _without_outcomes(
    reference: Reference,
    new: NewRows,
    groups: Groups,
    scores: Floats,
    flagged: Mask,
    weighted: WeightedRows,
    periods: Periods,
    progress: Progress,
) -> Run:
    inputs, scored = InputCharts(weighted, reference.baseline.patients, reference.settings.min_cell), ~np.isnan(scores)
    charts = ChartSet.joined(
        [
            *(flag_chart(part, members & scored, flagged, weighted, reference) for part, members in groups),
            *(share_chart(part, members, weighted, reference) for part, members in groups[1:]),
            with_retraining(inputs.of_numbers(AlarmKind.SCORE, "", scores, reference.baseline.scores), reference),
            *([inputs.of_gaps(reference.score_column, scores, 0)] if reference.score_column else []),
            *progress(inputs.of_inputs(new, reference.summaries, slice(None)), "Charting the inputs"),
        ]
    )
    limits = bounded_limits(charts.rates, OF_THE_REST, periods.in_two_years)
    return Run(charts, run_charts(charts.rates, limits, weighted.overlap()))


def _with_outcomes(
    reference: Reference,
    groups: Groups,
    scores: Floats,
    outcomes: LaterOutcomes,
    weighted: WeightedRows,
    periods: Periods,
    progress: Progress,
) -> Run:
    def settled(members: Mask) -> Mask:
        by_period = outcomes.settled(members)
        return members if by_period.all() else members & by_period[periods.of_row]

    counted = outcomes.known & ~np.isnan(scores)
    weight = _mean_of_one(weighted.weight * outcomes.weight * counted, periods)
    weighted = replace(weighted, weight=weight, correlation=reference.baseline.correlation)
    charts = ChartSet.joined(
        calibration_chart(part, counted & settled(members), outcomes.event, scores, weighted, reference)
        for part, members in groups
        if part.intercept
    )
    steps = progress(range(len(periods)), "Simulating the limits")
    limits = simulated_limits(charts.rates, OF_OUTCOMES, periods.in_two_years, steps)
    return Run(charts, run_charts(charts.rates, limits, weighted.overlap()))


def _unwatched_inputs(reference: Reference, found: Layout) -> list[str]:
    inputs = [*reference.layout.numbers, *reference.layout.levels]
    if absent := [column for column in inputs if column not in found.columns]:
        return [f"Not watched, since this data lacks them: {listing(absent)}."]
    if reference.score_column and not inputs:
        return ["No input is watched. To watch some, name them in the audit's `--search`."]
    return []


def _mean_of_one(weight: Floats, periods: Periods) -> Floats:
    """Within each period, over the rows that count, so that later periods change nothing."""
    total, rows = np.bincount(periods.of_row, weight), np.bincount(periods.of_row, weight > 0)
    return np.asarray(weight * np.divide(rows, total, out=np.zeros_like(total), where=total > 0)[periods.of_row])
