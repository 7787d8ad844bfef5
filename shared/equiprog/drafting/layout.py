"""What a draft proposes where rows are not patients, and where numbers are codes for unknown."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.data.cells.columns import Rows, as_floats, read_numbers
from equiprog.data.cells.kinds import name_words
from equiprog.data.cohort import patient_rows, repeats
from equiprog.data.cohort.choices import with_choices
from equiprog.data.cohort.unknown_codes import likely_codes
from equiprog.data.readers.reading import Reading
from equiprog.drafting.outcome import OutcomeProposal
from equiprog.errors import listing

VISIT_COLUMN = re.compile(r"\b(event name|repeat (instrument|instance))$")


@dataclass(frozen=True)
class RowsProposal:
    setting: str
    why: str
    rows: Rows  # as that setting leaves them
    start: str | None = None  # of intervals


def propose_rows(rows: Rows, outcome: OutcomeProposal, groups: list[str], features: list[str]) -> RowsProposal | None:
    known, event = outcome.recorded, outcome.event
    copies = repeats.count_copies(rows.keep(known), outcome.columns, event[known])
    time = _time(rows, outcome)
    if rows.patient_column is not None:
        why, start = None, None
        distinct = repeats.first_of_each(rows) if copies else np.ones_like(known)
        if outcome.time and time is not None:
            timed = rows.keep(distinct), outcome.time.column, time[distinct]
            if patient_rows.are_intervals(*timed, event[distinct]):
                why = "The rows look like (start, stop] intervals of follow-up."
                start = patient_rows.start_column(*timed)
        if why is None and (columns := patient_rows.on_other_rows(rows, known, groups, features)):
            why = f"The outcome is on other rows than {listing(columns)}."
        if why is None and repeats.count_restated(rows.keep(known), outcome.columns):
            why = "A patient's rows repeat the same measurements and outcome, as after a join."
        if why:
            merged = patient_rows.merged(rows, known, event, time, outcome.columns, groups)
            why += " Each patient becomes one row: the baseline's values, with the outcome at the end."
            return RowsProposal("merge", why, merged, start)
    if copies:
        why = f"{copies:,} rows repeat another in every column, as after a join. One of each is kept."
        return RowsProposal("distinct", why, rows.keep(repeats.first_of_each(rows)))
    return None


def layout_exclusions(layout: RowsProposal, columns: Iterable[str]) -> dict[str, str]:
    """Those that describe a row, and no longer mean anything once a patient's rows are one."""
    if layout.setting != "merge":
        return {}
    reasons = {}
    for column in columns:
        if column == layout.start:
            reasons[column] = "The start of each interval."
        elif VISIT_COLUMN.search(name_words(column)):
            reasons[column] = "It names the visit or the form."
        elif not layout.rows.table.get_column(column).count():
            reasons[column] = "It is recorded only after the baseline row."
    return reasons


def with_choice_columns(rows: Rows, groups: Iterable[str]) -> Rows:
    # Doubtful boxes are settled in the study file, so the draft must be written.
    return replace(rows, table=with_choices(Reading(rows.table), groups, guarded=False).table)


def _time(rows: Rows, outcome: OutcomeProposal) -> Floats | None:
    if outcome.time is None:
        return None
    time = read_numbers(rows.table.get_column(outcome.time.column))[0]
    # The study will refuse an infinite time, and name its rows. A draft does without it.
    return np.where(np.isfinite(time), time, np.nan)


def propose_codes(rows: Rows, numbers: Iterable[str]) -> dict[str, list[str]]:
    return likely_codes({column: read_numbers(rows.table.get_column(column))[0] for column in numbers})


def without_codes(rows: Rows, codes: dict[str, list[str]]) -> Rows:
    table = rows.table.clone()
    for column, listed in codes.items():
        cells = table.get_column(column)
        coded = as_floats(cells).is_in(pl.Series(listed).cast(pl.Float64).implode()).fill_null(False)
        table.replace_column(table.get_column_index(column), cells.set(coded, None))
    return replace(rows, table=table)
