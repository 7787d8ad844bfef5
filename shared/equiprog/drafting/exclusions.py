"""The columns that a draft keeps from the model."""

import re

import numpy as np
import polars as pl

from equiprog.data.cells.columns import Rows
from equiprog.data.cells.kinds import Kind, name_words
from equiprog.data.cohort.leaks import Evidence, Suspect, Suspicion
from equiprog.drafting.outcome import Proposal
from equiprog.errors import InputError

HINDSIGHT = re.compile(
    r"discharg|disposition|death|died|expire|\bsurv(?!e)|follow ?up|length ?of ?stay|\b\w?los\b|charges|\bcost|outcome"
    r"|\b(actual|predicted|prognos)"
)


def suggests_hindsight(column: str) -> bool:
    return bool(HINDSIGHT.search(name_words(column)))


def propose_exclusions(rows: Rows, kinds: dict[str, Kind], outcome: Proposal | None) -> dict[str, str]:
    """Of the columns in `kinds`, each with the reason."""
    evidence, reasons = None, {}
    if outcome is not None:
        recorded = np.flatnonzero(outcome.recorded)
        evidence = Evidence.of(recorded, outcome.event[recorded], recorded)
    for column, kind in kinds.items():
        try:
            suspect = _judged(rows, column, kind, evidence)
        except InputError as error:
            reasons[column] = f"TODO: {error}"
            continue
        if suspect and suspect.suspicion == Suspicion.LEAK:
            reasons[column] = f"All but gives the outcome away, {suspect.how}."
        elif outcome and outcome.time and kind == Kind.NUMBER and _move_together(rows, column, outcome.time):
            reasons[column] = "Another measure of the follow-up time."
        elif outcome and column in outcome.rivals:
            reasons[column] = "TODO: looks like another outcome. Remove this line if it is known in time."
        elif suggests_hindsight(column):
            reasons[column] = "TODO: its name suggests hindsight. Remove this line if it is known in time."
        elif suspect and suspect.suspicion:
            reasons[column] = (
                f"TODO: follows the outcome closely, {suspect.how}. Remove this line if it is known in time."
            )
    return reasons


def _move_together(rows: Rows, column: str, time: str) -> bool:
    pair = pl.DataFrame({"a": rows.numbers(column, ""), "b": rows.numbers(time, "")}).drop_nans()
    return bool((pair.select(pl.corr("a", "b")).item() or 0) > 0.95)


def _judged(rows: Rows, column: str, kind: Kind, evidence: Evidence | None) -> Suspect | None:
    if kind == Kind.NUMBER:
        numbers = rows.numbers(column, ", or list the column in `categorical`")
        return evidence.judge_numbers(column, numbers[evidence.rows]) if evidence else None
    labels = rows.labels(column)
    return evidence.judge_labels(column, labels.names, labels.codes[evidence.rows]) if evidence else None
