"""The tables that `monitor` writes."""

from typing import Any

import polars as pl

from equiprog.data.groups import Group
from equiprog.disclosure.composition import WITHHELD
from equiprog.monitoring.disclosed import Counts, DisclosedMonitoring


def _name(group: Group | None) -> str:
    return WITHHELD if group is None else group.name or group.label


def _frame(rows: list[tuple[Any, ...]], texts: str, /, **others: Any) -> pl.DataFrame:
    return pl.DataFrame(rows, dict.fromkeys(texts.split(), pl.String) | others, orient="row")


def alarms(disclosed: DisclosedMonitoring) -> pl.DataFrame:
    rows = [
        (
            *(_name(alarm.group), alarm.kind.value, alarm.period, alarm.since, alarm.direction),
            *(alarm.input or None, alarm.values or None),
            *(alarm.counts.rows, alarm.counts.observed, alarm.counts.expected, alarm.new, alarm.ongoing),
        )
        for alarm in disclosed.alarms
    ]
    counts = {"rows": pl.Int64, "observed": pl.Int64, "expected": pl.Float64}
    return _frame(rows, "group kind period since direction input values", **counts, new=pl.Boolean, ongoing=pl.Boolean)


def periods(disclosed: DisclosedMonitoring) -> pl.DataFrame:
    rows, labels = [], disclosed.periods.labels
    for group, flags in disclosed.flags.items():
        events = disclosed.events.get(group, [None] * len(labels))
        for label, flagged, judged in zip(labels, flags, events, strict=True):
            if flagged:
                known = judged or Counts()
                counts = flagged.rows, flagged.observed, known.rows, known.observed
                rows.append((_name(group), label, *counts, known.expected, judged is not None))
    counted = dict.fromkeys(("rows", "flagged", "rows_judged", "events"), pl.Int64)
    return _frame(rows, "group period", **counted, expected=pl.Float64, judged=pl.Boolean)


def charts(disclosed: DisclosedMonitoring) -> pl.DataFrame:
    rows = [
        (_name(chart.group), chart.kind.value, chart.input or None, chart.direction or None, label, round(value, 3))
        for chart in disclosed.charts
        for label, value in zip(disclosed.periods.labels, chart.values, strict=True)
        if value is not None
    ]
    return _frame(rows, "group kind input direction period", share_of_limit=pl.Float64)


FILES = {"alarms.csv": alarms, "periods.csv": periods, "charts.csv": charts}
