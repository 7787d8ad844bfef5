"""The columns that a draft keeps from the model."""

import re

import numpy as np
import polars as pl

from equiprog.data.cells.columns import Rows
from equiprog.data.cells.kinds import Kind, name_words
from equiprog.data.cohort.leaks import LeakCheck, Suspect, Suspicion
from equiprog.drafting.outcome import OutcomeProposal
from equiprog.errors import InputError

UNLESS_KNOWN = "Remove this line if it is known in time."
HINDSIGHT = re.compile(
    r"discharg|disposition|death|died|expire|\bsurv(?!e)|follow ?up|length ?of ?stay|\b\w?los\b|charges|\bcost|outcome"
    r"|\b(actual|predicted|prognos)"
)


def suggests_hindsight(column: str) -> bool:
    return bool(HINDSIGHT.search(name_words(column)))


def propose_exclusions(rows: Rows, kinds: dict[str, Kind], outcome: OutcomeProposal | None) -> dict[str, str]:
    """The columns of `kinds` to exclude, each with the reason."""
    check, reasons = None, {}
    if outcome is not None:
        recorded = np.flatnonzero(outcome.recorded)
        check = LeakCheck.from_rows(recorded, outcome.event[recorded], recorded)
    for column, kind in kinds.items():
        try:
            suspect = _check_column(rows, column, kind, check)
        except InputError as error:
            reasons[column] = f"TODO: {error}"
            continue
        if suspect and suspect.suspicion == Suspicion.LEAK:
            reasons[column] = f"All but gives the outcome away, {suspect.how}."
        elif outcome and outcome.time and kind == Kind.NUMBER and _correlated(rows, column, outcome.time.column):
            reasons[column] = "Another measure of the follow-up time."
        elif outcome and column in outcome.alternatives:
            reasons[column] = f"TODO: looks like another outcome. {UNLESS_KNOWN}"
        elif suggests_hindsight(column):
            reasons[column] = f"TODO: its name suggests hindsight. {UNLESS_KNOWN}"
        elif suspect and suspect.suspicion:
            reasons[column] = f"TODO: follows the outcome closely, {suspect.how}. {UNLESS_KNOWN}"
    return reasons


def _correlated(rows: Rows, column: str, time: str) -> bool:
    pair = pl.DataFrame({"a": rows.numbers(column, ""), "b": rows.numbers(time, "")}).drop_nans()
    return bool((pair.select(pl.corr("a", "b")).item() or 0) > 0.95)


def _check_column(rows: Rows, column: str, kind: Kind, check: LeakCheck | None) -> Suspect | None:
    if kind == Kind.NUMBER:
        numbers = rows.numbers(column, ", or list the column in `categorical`")
        return check.of_numbers(column, numbers[check.rows]) if check else None
    labels = rows.labels(column)
    return check.of_labels(column, labels.names, labels.codes[check.rows]) if check else None
