"""Each row's week, month or quarter."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl

from equiprog import limits
from equiprog.arrays import Integers, Mask
from equiprog.data.cells.columns import Rows
from equiprog.errors import InputError

Every: TypeAlias = Literal["week", "month", "quarter"]
PERIODS = limits.Limit(1100, "periods", "Look for mistyped dates, or choose a longer `--every`.")
# A date, or a year and a month, with or without a time of day. The day is the one written, in any time zone.
ISO_DATE = r"^(\d{4}-\d\d(?:-\d\d)?)(?:[ T].*)?$"
PLAIN_DATE = r"^\d{4}-\d\d-\d\d$"
RECENT_DATES = 10
# So few of the rows, beyond a gap of this many days and of three usual ones, are taken for mistyped.
STRAY_SHARE, STRAY_DAYS = 0.01, 31


class Calendar(NamedTuple):
    interval: str  # as polars writes it
    label: str
    in_two_years: int


CALENDARS = {
    "week": Calendar("1w", "%G-W%V", 105),
    "month": Calendar("1mo", "%Y-%m", 24),
    "quarter": Calendar("1q", "%Y-Q%q", 8),
}


@dataclass(frozen=True)
class Periods:
    """From that of the first row to that of the last, the empty ones too."""

    every: str
    of_row: Integers
    labels: list[str]  # they sort in order of time
    ends: list[date]  # the day after each
    last_day: date
    last_is_whole: bool

    @classmethod
    def of(cls, days: pl.Series, every: str) -> Self:
        calendar, distinct = CALENDARS[every], days.unique().sort()
        first, last = distinct[[0, -1]].dt.truncate(calendar.interval)
        starts = pl.date_range(first, last, calendar.interval, eager=True)
        PERIODS.require(len(starts), f"Column {days.name!r}")
        ends = starts.dt.offset_by(calendar.interval).to_list()
        of_row = np.searchsorted(starts.to_physical().to_numpy(), days.to_physical().to_numpy(), side="right") - 1
        # Where a clinic shuts at weekends, or rows are dated by their month, none is of a period's last day.
        gaps = np.diff(distinct.tail(RECENT_DATES).to_physical().to_numpy())
        whole = distinct[-1] + timedelta(int(gaps.max(initial=1))) >= ends[-1]
        return cls(every, of_row, starts.dt.strftime(calendar.label).to_list(), ends, distinct[-1], whole)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def in_two_years(self) -> int:
        return CALENDARS[self.every].in_two_years

    def ended(self, wait: int) -> Mask:
        """The periods whose last day is at least `wait` days before the file's."""
        today = self.ends[-1] if self.last_is_whole and not wait else self.last_day + timedelta(1)
        return np.array([(today - end).days >= wait for end in self.ends])


def read_days(rows: Rows, column: str, date_format: str | None) -> pl.Series:
    """Whether 03/04 is in March or April is never guessed."""
    text = rows.text(column)
    if text.has_nulls():
        raise InputError(
            f"Date column {column!r} is empty in {rows.locate(text.is_null().to_numpy())}. Fill those cells in."
        )
    if date_format is None and not text.str.contains(PLAIN_DATE).all():
        text = text.str.extract(ISO_DATE).str.replace(r"^.{7}$", "${0}-01")
    try:
        days = text.str.to_date(date_format or "%Y-%m-%d", strict=False)
    except pl.exceptions.PolarsError:
        raise InputError(f"`--date-format` is no format of a date: {date_format!r}. Write it like %d/%m/%Y.") from None
    if (unread := ~days.dt.year().is_between(1000, 9000).fill_null(False)).any():
        form = f"in the format {date_format!r}" if date_format else "written like 2025-03-31"
        raise InputError(
            f"Date column {column!r} holds no date {form} in {rows.locate(unread.to_numpy())}. "
            "Correct those cells, or say how dates are written, as in `--date-format %d/%m/%Y`."
        )
    if (stray := _stray(days.to_physical().to_numpy())).any():
        raise InputError(
            f"Date column {column!r} has dates far from all the others in {rows.locate(stray)}. The latest date is "
            "taken for today, so a mistyped one would judge outcomes too early. Correct or remove those rows."
        )
    return days


def _stray(days: Integers) -> Mask:
    """A few rows that an unusual gap parts from the first or the last of the others."""
    distinct, counts = np.unique(days, return_counts=True)
    gaps, share_before = np.diff(distinct), counts.cumsum()[:-1] / len(days)
    unusual = gaps > max(STRAY_DAYS, 3 * np.median(gaps) if len(gaps) else 0)
    early, late = (
        distinct[:-1][unusual & (share_before < STRAY_SHARE)],
        distinct[1:][unusual & (share_before > 1 - STRAY_SHARE)],
    )
    return np.asarray((days <= early.max(initial=distinct[0] - 1)) | (days >= late.min(initial=distinct[-1] + 1)))
