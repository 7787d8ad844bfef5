"""A group's alerts by patient, as they may be shown."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.alerts import ALERT_METRICS, BY_PATIENT
from equiprog.evaluation.results import GroupMetrics

Figure = TypeVar("Figure")
AS_ROWS = {by_patient: by_row for by_row, by_patient in BY_PATIENT.items()}


def disclosed_alerts(raw: GroupMetrics, rounding: Rounding, everyone: DisclosedMetrics | None) -> DisclosedMetrics:
    """`everyone` is the whole cohort's alerts under the same model, unless these are they."""
    if not rounding.min_cell:
        return replace(DisclosedMetrics.exact(raw), bands=())
    # The patients who were caught or falsely alerted are rounded as any flags are.
    as_rows = {name: _renamed(getattr(raw, name), AS_ROWS) for name in ("values", "intervals", "gaps")}
    cell = DisclosedMetrics.rounded(raw.model_copy(update=as_rows), rounding, everyone, None, 1)
    values, intervals = _renamed(cell.values, BY_PATIENT), _renamed(cell.intervals, BY_PATIENT)
    hidden = {BY_PATIENT[name] for name in BY_PATIENT if name in cell.hidden}
    caught, falsely_alerted = raw.patients.caught, raw.patients.falsely_flagged
    behind = {
        "alerts_per_100_days": [caught + falsely_alerted, cell.n or cell.events or cell.non_events or 0],
        "alert_ppv": [caught, falsely_alerted, cell.rarer],
        "lead_time_hours": [caught, cell.events or 0],
    }
    for name, patients in behind.items():
        if (value := raw.values[name]) is None or rounding.is_small(*patients):
            values[name] = None
            hidden.add(name)
            continue
        figures = (value, *raw.intervals[name])
        values[name], low, high = (_coarse(name, figure, rounding) for figure in figures)
        intervals[name] = low, high
    return replace(
        cell,
        values={name: values[name] for name in ALERT_METRICS},
        hidden=frozenset(hidden),
        intervals=intervals,
        gaps=_renamed(cell.gaps, BY_PATIENT),
        bounds=_renamed(cell.bounds, BY_PATIENT),
        steps={},
        bands=(),
    )


def _coarse(name: str, figure: float, rounding: Rounding) -> float:
    # A median is one patient's own lead time, so it keeps no minutes.
    return rounding.significant(math.floor(figure + 0.5) if name == "lead_time_hours" else figure)


def _renamed(figures: Mapping[str, Figure], names: Mapping[str, str]) -> dict[str, Figure]:
    return {new: figures[old] for old, new in names.items() if old in figures}
