"""Repeated scores, judged as the alerts that they raise: by patient, and not by row."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.repeated import SECONDS
from equiprog.data.groups import Group, Membership
from equiprog.data.settings import Alerts
from equiprog.evaluation.bootstrap import bootstrap_sum, patient_starts
from equiprog.evaluation.curves import Band
from equiprog.evaluation.intervals import ALPHA, Estimate, bootstrap_se, rate_estimate, wilson
from equiprog.evaluation.metrics import ratio
from equiprog.evaluation.results import Evaluation, GroupMetrics, Predictions, patients_by_cell
from equiprog.evaluation.sample import Sample, effective_size

# With a stay as a row, these are its sensitivity and specificity.
BY_PATIENT = {"recall_c1": "patient_sensitivity", "recall_c0": "patient_specificity"}
ALERT_METRICS = (*BY_PATIENT.values(), "alerts_per_100_days", "alert_ppv", "lead_time_hours")
DAY = 24 * SECONDS


class StayAlerts(NamedTuple):
    """By stay."""

    alerts: Floats
    timely: Floats  # the alerts in the window before its event
    lead_hours: Floats  # from the first of those to the event; NaN without one


class Timeline:
    """Scores in order of stay and time. Times are whole seconds, and no score is at or after its stay's event."""

    def __init__(self, stay: Integers, at: Floats, event_at: Floats) -> None:
        # One integer orders by both, and leaves room for any snooze between two stays.
        self._span = int(at.max()) + 1
        key = np.multiply(stay, 2 * self._span, dtype=np.int64)
        np.add(key, at, key, dtype=np.int64, casting="unsafe")
        self._order: Integers | slice = slice(None) if (key[1:] >= key[:-1]).all() else np.argsort(key)
        self._key, stay = key[self._order], stay[self._order]
        self._ends = np.append(np.flatnonzero(stay[1:] != stay[:-1]), len(stay) - 1)
        self.last_rows = self._ends if isinstance(self._order, slice) else self._order[self._ends]
        self._last_to_event = event_at[self.last_rows] - at[self.last_rows]
        self.has_event = ~np.isnan(self._last_to_event)

    @cached_property
    def days(self) -> Floats:
        """Under watch, by stay. A score stands until the next one, and the last for the usual interval."""
        gaps = np.empty_like(self._key)
        np.subtract(self._key[1:], self._key[:-1], gaps[:-1])
        gaps[self._ends] = 0
        some = gaps[:: 1 + len(gaps) // 100_000]
        usual = int(np.median(some[some > 0])) if some.any() else SECONDS
        # So long a gap is time away from the hospital.
        gaps[gaps > max(DAY, 2 * usual)] = usual
        watched = np.add.reduceat(gaps, np.append(0, self._ends[:-1] + 1))
        return np.asarray((watched + np.fmin(usual, self._last_to_event)) / DAY)

    def alerts(self, flagged: Mask, window: float, snooze: float) -> StayAlerts:
        """`window` and `snooze` are hours."""
        places, stays = np.flatnonzero(flagged[self._order]), len(self._ends)
        key, stay = self._key[places], np.searchsorted(self._ends, places)
        fired = _fired(key, stay, int(np.clip(round(snooze * SECONDS), 1, self._span)))
        key, stay = key[fired], stay[fired]
        ahead = self._last_to_event[stay] + (self._key[self._ends[stay]] - key)
        timely, lead = ahead <= round(window * SECONDS), np.full(stays, np.nan)
        np.fmax.at(lead, stay[timely], ahead[timely])
        alerts, in_time = (np.bincount(of, minlength=stays).astype(np.float64) for of in (stay, stay[timely]))
        return StayAlerts(alerts, in_time, lead / SECONDS)


def _fired(key: Integers, stay: Integers, snooze: int) -> Mask:
    """Which flags are alerts. All stays move together, each from one alert to its first flag after the snooze."""
    if (np.diff(key) >= snooze).all():
        return np.ones(len(key), np.bool_)
    following, stay = np.searchsorted(key, key + snooze), np.append(stay, -1)
    fired, places = np.zeros(len(key), np.bool_), np.flatnonzero(np.diff(stay[:-1], prepend=-1))
    while len(places):
        fired[places] = True
        after = following[places]
        places = after[stay[after] == stay[places]]
    return fired


@dataclass(frozen=True)
class AlertedStays:
    """The test stays under one model. Each belongs to the groups of its last score."""

    sample: Sample  # a stay is flagged if its event was caught or, without one, if it had any alert
    groups: Membership
    found: StayAlerts
    days: Floats

    def added_to(self, evaluation: Evaluation) -> Evaluation:
        metrics = [cell.model_copy(update={"alerts": self.metrics(cell.group)}) for cell in evaluation.metrics]
        return evaluation.model_copy(update={"metrics": metrics})

    def metrics(self, group: Group) -> GroupMetrics:
        members = self.groups.members(group)
        sample, found = self.sample.take(members), StayAlerts(*(column[members] for column in self.found))
        start, weight, table, whole = sample.start, sample.weight, sample.confusion, self.sample.confusion
        alerts, timely, days = (bootstrap_sum(start, weight * values) for values in (*found[:2], self.days[members]))
        caught, rest = ~np.isnan(found.lead_hours), whole.without(table)
        values = {
            "alerts_per_100_days": _frequency(100 * ratio(alerts, days), start, weight * self.days[members]),
            "alert_ppv": rate_estimate(ratio(timely, alerts), lambda: effective_size(start, weight * found.alerts)),
            "lead_time_hours": _median(found.lead_hours[caught], start[caught], weight[caught]),
        }
        gaps = {}
        for name, rate, other, rows in (
            ("patient_sensitivity", table.recall(), rest.recall(), self.sample.outcome),
            ("patient_specificity", table.specificity(), rest.specificity(), ~self.sample.outcome),
        ):
            value = values[name] = self._rate(rate, rows & members)
            if value and (others := self._rate(other, rows & ~members)):
                gaps[name] = value.minus(others)
        counted, patients = sample.repeats()[0], patients_by_cell(sample)
        non_events, events = np.bincount(counted.outcome, counted.weight, 2).tolist()
        return GroupMetrics(
            group=group,
            n=len(counted.outcome),
            events=counted.outcome.sum(),
            values={name: value.value if (value := values[name]) else None for name in ALERT_METRICS},
            intervals={name: (value.low, value.high) for name, value in values.items() if value},
            gaps=gaps,
            patients=patients,
            bands=[Band(0, 0, events, non_events, *patients[:2])],  # for the weights behind rounded counts
            hourly=True,
        )

    def _rate(self, replicates: Floats, rows: Mask) -> Estimate | None:
        return rate_estimate(replicates, lambda: self.sample.effective_size(rows))


def _frequency(replicates: Floats, patient: Integers, days: Floats) -> Estimate | None:
    """Alerts in 100 days. The interval is Poisson's, for the count of independent alerts that would vary as much."""
    from scipy.special import gammaincinv

    if not math.isfinite(value := float(replicates[0])):
        return None
    count = (value / error) ** 2 if (error := bootstrap_se(replicates)) > 1e-9 * value else 0
    count = count or (effective_size(patient, days) if value else 0)
    # With no alert, one stands for its share of the time watched.
    each = value / count if count else 100 * float(np.average(days / days.mean(), weights=days)) / days.sum()
    low = float(gammaincinv(count, ALPHA / 2)) if count else 0
    return Estimate(value, each * low, each * float(gammaincinv(count + 1, 1 - ALPHA / 2)))


def _median(values: Floats, patient: Integers, weight: Floats) -> Estimate | None:
    """Woodruff's interval: the quantiles at the ends of the interval of a share of one half."""
    if not len(values):
        return None
    order, half = np.argsort(values), wilson(0.5, effective_size(patient, weight))
    shares = weight[order].cumsum() / weight.sum()
    places = np.searchsorted(shares, [half.low, 0.5 - 1e-12, 0.5 + 1e-12, half.high])
    low, lower_middle, upper_middle, high = values[order][places].tolist()
    return Estimate((lower_middle + upper_middle) / 2, low, high)


class AlertJudge:
    """For the predictions of a cohort with repeated scores. Every method predicts the same rows, in one order."""

    def __init__(self, cohort: Cohort, tested: Predictions, settings: Alerts, label_hours: int) -> None:
        stay, at, event_at = _times(cohort, label_hours)
        rows, fold = tested.row, tested.fold
        self._counted: Mask | slice = slice(None)
        # An audit tests each row in order, and has no late ones. That spares copies of its long columns.
        if cohort.series or cohort.manifest.folds > 1 or len(rows) < len(stay):
            self._counted = ~(at[rows] >= event_at[rows])
            rows, fold = rows[self._counted], fold[self._counted]
            # A holdout tests each stay once in every repeat.
            stay, at, event_at = fold * (stay.max() + np.int64(1)) + stay[rows], at[rows], event_at[rows]
        self._timeline = Timeline(stay, at, event_at)
        self._cohort, self._settings = cohort, settings
        self._rows, self._fold = rows[self._timeline.last_rows], fold[self._timeline.last_rows]

    def stays(self, flagged: Mask) -> AlertedStays:
        cohort, rows, timeline, protocol = self._cohort, self._rows, self._timeline, self._cohort.manifest
        found = timeline.alerts(flagged[self._counted], self._settings.window, self._settings.snooze)
        flags = np.where(timeline.has_event, found.timely, found.alerts) > 0
        start, risk = patient_starts(int(cohort.patient.max()) + 1)[cohort.patient[rows]], flags.astype(np.float64)
        columns = start, timeline.has_event, cohort.weight[rows], self._fold, risk, risk, flags
        sample = Sample(*columns, protocol.folds, protocol.cross_validated, None)
        return AlertedStays(sample, cohort.membership.take(rows), found, timeline.days)


def _times(cohort: Cohort, label_hours: int) -> tuple[Integers, Floats, Floats]:
    """Each row's stay, its time, and the time of the stay's event."""
    if cohort.at is not None and cohort.event_at is not None:
        return cohort.patient, cohort.at, cohort.event_at
    assert cohort.series
    stay, hours, stays = cohort.series.stay, cohort.series.hours.astype(np.float64), cohort.series.stay.max() + 1
    first, first_label, last = np.full((3, stays), np.nan)
    np.fmin.at(first, stay, hours)
    np.fmax.at(last, stay, hours)
    np.fmin.at(first_label, stay[cohort.outcome], hours[cohort.outcome])
    # Where the first row already has the label, it may have begun earlier. The event is then no later than the end.
    event_at = np.where(first_label > first, first_label + label_hours, np.minimum(first_label + label_hours, last + 1))
    return stay, hours * SECONDS, event_at[stay] * SECONDS
