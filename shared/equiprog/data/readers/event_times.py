"""Parsing timestamps, and turning the times in a warehouse's tables into hours since the start of each stay."""

import numpy as np
import polars as pl

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cells.columns import Rows, as_floats
from equiprog.data.sources import Events
from equiprog.errors import InputError

HOURS_IN = {"minutes": 1 / 60, "hours": 1, "days": 24}
YEAR = 365 * 24
ZONE = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"


class EventTimes:
    """A column of times holds timestamps, or else numbers that count from the start of the stay."""

    def __init__(self, source: Events) -> None:
        self._source = source
        self._zoned: set[bool] = set()

    def starts(self, stays: Rows) -> Floats | None:
        column = self._source.start
        if column is None:
            return None
        starts = self._timestamps(stays, column)
        if (vague := np.isnan(starts) | _is_bare_date(stays, column)).any():
            raise InputError(f"{column!r} has no time of day in {stays.locate(vague)}, so the window is unknown.")
        return starts

    def lengths(self, stays: Rows, starts: Floats | None) -> Floats:
        """Up to the earliest of a stay's ends. A bare date counts from its first moment, as the stay may end then."""
        lengths = np.full(stays.table.height, np.inf)
        for column in self._source.end:
            length = self._offsets(stays, column)
            if length is None:
                ends, since = self._timestamps(stays, column), self._require_starts(starts, column)
                # A death on the day of admission is often dated midnight, before the stay began.
                length = np.where(ends == since // 24 * 24, 0, ends - since)
            if (negative := length < 0).any():
                raise InputError(f"{column!r} is before the start of the stay in {stays.locate(negative)}. Correct it.")
            if np.fmin.reduce(length) > YEAR and not np.isnan(length).any():
                raise InputError(
                    f"By {column!r} every stay lasts over a year. Check `data.time_unit`, and that dates were not "
                    "saved as a spreadsheet's day numbers."
                )
            lengths = np.fmin(lengths, length)
        return lengths

    def assign_to_stays(self, events: Rows, stays: Rows, key: str, starts: Floats | None) -> tuple[Integers, Floats]:
        """Each measurement's stay, or -1, and its hour in it."""
        column, listed, ids = self._source.time, stays.text(key), events.text(key)
        stay, hours = np.arange(len(listed), dtype=np.int32), self._offsets(events, column)
        if hours is not None:
            if (repeated := ~listed.is_first_distinct()).any():
                raise InputError(
                    f"The table of stays repeats {key!r} in {stays.locate(repeated.to_numpy())}, so these times "
                    "could count from either stay. Set `data.stay` to a column of stay ids that both tables have."
                )
            return ids.replace_strict(listed, stay, default=-1).to_numpy(), hours
        starts = self._require_starts(starts, column)
        # A result with a date alone is certain to be known only when that day is over.
        times = self._timestamps(events, column) + 24 * _is_bare_date(events, column)
        begun = pl.DataFrame({"id": listed, "time": starts, "stay": stay})
        if (repeated := begun.select("id", "time").is_duplicated()).any():
            raise InputError(f"The table of stays lists a stay twice, in {stays.locate(repeated.to_numpy())}.")
        # A measurement belongs to the last stay that began by then, or else comes before the first.
        begun = begun.with_columns(
            time=pl.when(pl.col("time") > pl.col("time").min().over("id")).then("time").otherwise(-np.inf)
        )
        taken = pl.DataFrame({"id": ids, "time": times}).with_row_index().sort("time")
        joined = taken.join_asof(begun.sort("time"), on="time", by="id", check_sortedness=False)
        stay = np.empty(len(times), np.int32)
        stay[joined["index"].to_numpy()] = joined["stay"].fill_null(-1).to_numpy()
        return stay, times - starts[stay]

    def _offsets(self, rows: Rows, column: str) -> Floats | None:
        written = rows.table[column]
        if 2 * as_floats(written).count() < written.count():
            return None
        return rows.numbers(column, "") * HOURS_IN[self._source.time_unit]

    def _timestamps(self, rows: Rows, column: str) -> Floats:
        """In hours since 1970, and NaN where empty."""
        text = rows.table[column].cast(pl.String)
        try:
            times = timestamps(text, self._source.time_format)
        except pl.exceptions.PolarsError:
            raise InputError("`data.time_format` is no layout of a time. Write it as in '%d/%m/%Y %H:%M'.") from None
        if (unread := (times.is_null() & text.is_not_null()).to_numpy()).any():
            raise InputError(
                f"{column!r} is not a time such as 2150-03-01 14:00 in {rows.locate(unread)}. "
                "Correct it, or give the layout in `data.time_format`, as in '%d/%m/%Y %H:%M'."
            )
        self._zoned |= set(text.str.contains(ZONE).filter(text.str.contains(":", literal=True)).unique())
        if len(self._zoned) > 1:
            raise InputError(
                f"Some times have a time zone and some do not, first seen in {column!r}. Give all or none."
            )
        return np.asarray(times.dt.epoch("ms").to_numpy() / 3_600_000)

    @staticmethod
    def _require_starts(starts: Floats | None, column: str) -> Floats:
        if starts is None:
            raise InputError(f"{column!r} holds timestamps. Set `data.start` to the column that says when stays began.")
        return starts


def _is_bare_date(rows: Rows, column: str) -> Mask:
    text = rows.table[column].cast(pl.String)
    short = text.str.len_chars() <= 10
    return (text.str.contains(r"^[\d./-]{8,10}$") if short.any() else short).fill_null(False).to_numpy()


def timestamps(text: pl.Series, layout: str | None = None) -> pl.Series:
    """Null where a cell is not ISO 8601, or not in the `layout` given. A time with a zone is moved to UTC."""
    text = text.cast(pl.String)
    # Without fractions, polars reads the commonest layout four times as fast.
    layouts = [*filter(None, [layout]), "%Y-%m-%d %H:%M:%S"]
    layouts += [
        f"%Y-%m-%d{between}%H:%M{seconds}{zone}"
        for zone in ("", "%#z", " %#z")
        for between in " T"
        for seconds in (":%S%.f", "")
    ]
    times = pl.Series([None], dtype=pl.Datetime("us")).new_from_index(0, len(text))
    for candidate in *layouts, "%Y-%m-%d":
        if times.count() == text.count():
            break
        parsed = text.str.to_datetime(candidate, time_unit="us", strict=False)
        times = times.fill_null(parsed.dt.replace_time_zone(None))
    return times
