"""Whether a table's rows, outcomes and numbers mean what a study takes them to. The guards run from here."""

from collections.abc import Mapping

import numpy as np

from equiprog.arrays import Array, Floats
from equiprog.data.cells.columns import Rows
from equiprog.data.cohort import losses, patient_rows, repeats, status, unknown_codes
from equiprog.data.cohort.choices import checkboxes
from equiprog.data.cohort.cohort import LeftOut
from equiprog.data.cohort.features import Features
from equiprog.data.cohort.outcome import Statuses, read_statuses, read_times
from equiprog.data.settings import CohortSettings, reserved_columns
from equiprog.errors import InputError
from equiprog.spelling import folded

COPY, MERGED = "A copy of an earlier row", "Merged with the patient's other rows"


def combined(rows: Rows, settings: CohortSettings) -> tuple[Rows, list[LeftOut]]:
    """As the study's `rows` asks."""
    if settings.rows is None:
        return rows, []
    if settings.rows == "distinct":
        fewer, reason = rows.keep(repeats.first_of_each(rows)), COPY
    else:
        fewer, reason = _merged(rows, settings), MERGED
    gone = ~np.isin(rows.positions, fewer.positions, assume_unique=True)
    return fewer, [LeftOut(reason=reason, rows=gone.sum(), patients=rows.patients(gone))] if gone.any() else []


def _merged(rows: Rows, settings: CohortSettings) -> Rows:
    outcome = settings.outcome
    statuses, time = _statuses(rows, settings)
    ended = statuses.event | statuses.competing
    if outcome.time and time is not None:
        if "late-entry" not in settings.accept:
            patient_rows.refuse_late_entry(rows, outcome.time, time)
        ended = patient_rows.ending_rows(rows, outcome.time, time, ended)
    lasting = [*(grouping.column for grouping in settings.groups.values()), *filter(None, [settings.weight])]
    if time is None:
        lasting += [score.column for score in settings.score]
    recorded = statuses.known if time is None else statuses.known & ~np.isnan(time)
    return patient_rows.merged(rows, recorded, ended, time, outcome.columns, lasting)


def _statuses(rows: Rows, settings: CohortSettings) -> tuple[Statuses, Floats | None]:
    outcome = settings.outcome
    statuses = read_statuses(rows, outcome)
    time = read_times(rows, outcome, statuses.event) if outcome.time else None
    status.refuse_reversed(outcome.status_column, statuses.labels, statuses.event, time, settings.accepts)
    if outcome.positive == (status.A_DATE,):
        status.refuse_doubtful_dates(rows, outcome.status_column, settings.accepts)
    elif time is None:
        status.refuse_other_deaths(outcome.status_column, statuses.labels, statuses.positive, settings.accepts)
        status.refuse_unknown(outcome.status_column, statuses.labels, statuses.positive, settings.accepts)
    return statuses, time


def refuse_misread_rows(rows: Rows, undropped: Rows, settings: CohortSettings, has_series: bool) -> None:
    """Before any row is left out for its outcome. `undropped` are the rows before `drop_rows`."""
    outcome, accepted = settings.outcome, settings.accept
    statuses, time = _statuses(rows, settings)
    # The hours of a series tell its rows apart, and the clinical formats' readers know what a row is.
    as_given = settings.data.format == "table" and not has_series and settings.rows != "merge"
    if as_given and not settings.independent_rows:
        groups = [grouping.column for grouping in settings.groups.values()]
        if settings.patient is None:
            patient_rows.refuse_ids_written_once(undropped, groups)
        if "repeated-rows" not in accepted:
            known, scores = rows.keep(statuses.known), [score.column for score in settings.score]
            repeats.refuse_repeats(known, outcome.columns, statuses.event[statuses.known], scores)
        if "several-rows" not in accepted:
            if outcome.time and time is not None:
                patient_rows.refuse_endpoints(rows)
                patient_rows.refuse_intervals(rows, outcome.time, time, statuses.event)
            patient_rows.refuse_split_rows(rows, statuses.known, groups, _predictors(rows, settings))
    if "left-out" not in accepted:
        losses.refuse_blank_survivors(outcome.status_column, statuses.known, statuses.event)
        if time is not None:
            losses.refuse_untimed(rows, outcome, statuses.known, statuses.event, time)
        # Rows that are dropped for the outcome's own value are dropped on purpose.
        if settings.drop_rows and outcome.status_column not in settings.drop_rows:
            losses.refuse_one_sided_drop(undropped, rows, outcome, statuses.positive)
    _refuse_one_box(rows, settings)


def _predictors(rows: Rows, settings: CohortSettings) -> list[str]:
    unread = {*reserved_columns(settings), *settings.exclude}
    features = () if settings.is_audit else rows.table.columns if settings.features is None else settings.features
    return [*(score.column for score in settings.score), *(column for column in features if column not in unread)]


def _refuse_one_box(rows: Rows, settings: CohortSettings) -> None:
    for field, options in checkboxes(rows.table.columns).items():
        for name, grouping in settings.groups.items():
            if grouping.column in options and folded(name) == folded(field):
                raise InputError(
                    f"`groups.{name}` names {grouping.column!r}, which is one of {len(options)} checkboxes, so "
                    f"it would compare that option with everyone else. For all options, give the column {field!r}. "
                    "For this one alone, give the attribute another name."
                )


def refuse_codes(rows: Rows, settings: CohortSettings, features: Features, scores: Mapping[str, Floats]) -> None:
    """In all the numbers that the study reads. The readers of the clinical formats know their own codes."""
    if settings.data.format not in ("table", "events"):
        return
    columns: dict[str, Array] = dict(zip(features.number_names, features.numbers.T, strict=True))
    banded = [grouping.column for grouping in settings.groups.values() if grouping.bands]
    for column in (*banded, settings.outcome.time, settings.outcome.last_seen_column):
        if column is not None:
            columns[column] = rows.numbers(column, "")
    points = {score.column: scores[score.column] for score in settings.score if score.points}
    unknown_codes.refuse_codes(columns | points, settings.accepts, points)
