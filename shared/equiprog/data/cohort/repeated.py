"""Scores that a model issues again and again during a stay: when each was issued, and when the event came."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from equiprog.arrays import Floats, Mask
from equiprog.data.cells.columns import Rows, as_floats
from equiprog.data.cohort.attrition import left_out_for
from equiprog.data.cohort.cohort import LeftOut
from equiprog.data.cohort.outcome import RowOutcomes
from equiprog.data.readers.event_times import ZONE, timestamps
from equiprog.data.settings import Alerts
from equiprog.errors import InputError, setting

SECONDS = 3600  # in an hour
LONGEST_STAY = 100 * 365 * 24  # hours
# A few scores of a patient may share a time. With more, the times are dates, or start anew with each stay.
MOST_TIES = 0.1


@dataclass(frozen=True)
class ScoreTimes:
    """In whole seconds since the patient's first score, so that 0.1 + 0.2 hours are 0.3."""

    at: Floats
    event_at: Floats  # NaN without an event

    def __getitem__(self, rows: Mask) -> "ScoreTimes":
        return self if rows.all() else ScoreTimes(self.at[rows], self.event_at[rows])

    def event_within(self, hours: float) -> Mask:
        return self.event_at - self.at <= round(hours * SECONDS)

    def outcomes(self, alerts: Alerts) -> RowOutcomes:
        """For want of an outcome column, a row has the event if that comes within the window."""
        event, known = self.event_within(alerts.window), np.ones(len(self.at), np.bool_)
        if event.all() or not event.any():
            raise InputError(
                f"The outcome has one class: {'every' if event.any() else 'no'} score has an event in the "
                f"{alerts.window:g} hours after it. Check {setting('alerts.event_at')} and {setting('alerts.window')}."
            )
        return RowOutcomes(known, event, known, None, f"{alerts.event_at!r} comes within {alerts.window:g} hours", [])


def before_events(rows: Rows, alerts: Alerts) -> tuple[Rows, ScoreTimes | None, list[LeftOut]]:
    """The rows that count, with their times. A score at or after the event is no prediction."""
    if alerts.at is None or alerts.event_at is None or rows.patient_column is None:
        return rows, None, []
    (at, clock), (event_at, event_clock) = (_seconds(rows, column) for column in (alerts.at, alerts.event_at))
    if (missing := np.isnan(at)).any():
        raise InputError(f"{alerts.at!r} is empty in {rows.locate(missing)}. Give each score its time.")
    if np.isnan(event_at).all():
        raise InputError(f"{alerts.event_at!r} is empty in every row, so no patient has the event. Fill it in.")
    if clock != event_clock:
        raise InputError(f"{alerts.at!r} holds {clock}, and {alerts.event_at!r} {event_clock}. Write both alike.")
    table = pl.DataFrame({"patient": rows.table[rows.patient_column], "at": at, "event": event_at})
    first, mixed = table.select(
        pl.col("at").min().over("patient"), pl.col("event").ne_missing(pl.col("event").first().over("patient"))
    )
    if mixed.any():
        raise InputError(
            f"{alerts.event_at!r} differs between a patient's rows, in {rows.locate(mixed.to_numpy())}. Write the "
            f"time on every row of the stay and, where patients have several, name the stays in {setting('patient')}."
        )
    times = ScoreTimes(at - first.to_numpy(), event_at - first.to_numpy())
    _check_spacing(rows, table, times, alerts.at)
    late, unscored = times.at >= times.event_at, times.event_at <= 0
    if late.all():
        raise InputError(f"No score comes before its event. Check {alerts.at!r} and {alerts.event_at!r}.")
    reasons = {
        "The score came at or after the event": late & ~unscored,
        "The event came before the patient had a score": unscored,
    }
    return rows.keep(~late), times[~late], left_out_for(rows, reasons)


def _check_spacing(rows: Rows, table: pl.DataFrame, times: ScoreTimes, column: str) -> None:
    if (far := times.at > LONGEST_STAY * SECONDS).any():
        raise InputError(
            f"{column!r} lies over 100 years after the patient's first score in {rows.locate(far)}. "
            "Write it in hours, or as a time such as 2150-03-01 14:00."
        )
    # Every row of some patients tells as much as all rows would.
    some = table.filter(pl.col("patient").is_in(table["patient"].gather_every(1 + len(table) // 2000).implode()))
    if len(some) - some.n_unique(["patient", "at"]) > MOST_TIES * len(some):
        raise InputError(
            f"Many scores of one patient have the same {column!r}. Give the time of day or, if the hours start anew "
            f"with each stay, name the stays in {setting('patient')}."
        )


def _seconds(rows: Rows, column: str) -> tuple[Floats, str]:
    """NaN where it is empty; and how it is written, for a message."""
    written = rows.table[column]
    some = written.drop_nulls().head(1000)
    if 2 * as_floats(some).count() >= len(some):
        return (rows.numbers(column, "") * SECONDS).round(), "hours"
    times = timestamps(written)
    if (unread := (times.is_null() & written.is_not_null()).to_numpy()).any():
        raise InputError(
            f"{column!r} is neither hours nor a time such as 2150-03-01 14:00 in {rows.locate(unread)}. Correct it."
        )
    zoned = written.str.contains(ZONE)
    if zoned.any() and not zoned.all():
        raise InputError(f"Some times in {column!r} have a time zone and some do not. Give all or none.")
    clock = "times with a zone" if zoned.any() else "times" if some.str.contains(":").any() else "dates"
    return times.dt.epoch("s").cast(pl.Float64).to_numpy(), clock
