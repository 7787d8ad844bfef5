"""Dates and times, to the microsecond: nanoseconds would overflow on MIMIC's ages of 300 years."""

import polars as pl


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
