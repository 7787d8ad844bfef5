"""The silent mistakes that stop a study before it trains: a leaked outcome, and a patient in two folds."""

import re

import numpy as np
import polars as pl

from equiprog.data.cells.kinds import Kind, is_whole, kind_of, name_words
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.leaks import Suspect, Suspicion, suspects
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import CohortSettings
from equiprog.errors import InputError, is_option, listing, setting

_NUMBERED = r" ?(id|nbr|no|nr|num|number|key|code|identifier)"
_PERSON = r"((?<!in)(?<!out)patient|subject|person|participant)"
PERSON_ID = re.compile(
    rf"(({_PERSON}|subj|\b(pat|pt|member|bene|nhs|medical record)){_NUMBERED}|{_PERSON} ?(hash|uu?id)"
    rf"|\b(mrn|ssn|seqn|empi|(unique)?pid)|^(id ?)?{_PERSON})( (hash|hashed|anon|deid))?$"
)
# A row's own id, a stay's, or a name: if it repeats, a patient may. But a named `patient` outweighs it.
RECORD_ID = re.compile(
    rf"((stay|visit|encounter|admission|hadm|case|record|study|sample|patient){_NUMBERED}|patient ?name|^e?id)$"
)
ID_SHAPE = re.compile(r"(?=.*\d)\S{5,}")
FEWEST_PATIENTS, FEWEST_RECORDS = 5, 20


def refuse_unsound(cohort: Cohort, reading: Reading, settings: CohortSettings) -> list[Suspect]:
    """Returns the features that are doubtful, but not so much as to stop the study."""
    faults, doubts = [], [suspect for suspect in suspects(cohort) if suspect.column not in settings.allow]
    if leaks := [f"{doubt.column!r} ({doubt.how})" for doubt in doubts if doubt.suspicion == Suspicion.LEAK]:
        remedy = "List each in `exclude` or, if it is truly known when the prediction is made, in `allow`."
        if is_option("search"):
            remedy = f"A rule on it would tell nothing of the score. Leave it out of {setting('search')}."
        faults.append(f"The outcome is all but given away by {', '.join(leaks)}. {remedy}")
    # An audit has no `allow`, so there a named patient column settles it.
    settled = settings.independent_rows or (settings.is_audit and settings.patient)
    if not settled and (ids := split_ids(reading, cohort, settings)):
        where = "repeats" if settings.patient is None else f"has one value under several of {settings.patient!r}"
        remedy = "write `patient: none` if rows are independent" if settings.patient is None else "list it in `allow`"
        if is_option("patient"):
            remedy = "give `--patient none` if rows are independent"
        harm = (
            "the intervals would be too narrow"
            if settings.is_audit
            else "a patient could be both trained and tested on"
        )
        others = f" (so too {listing(ids[1:])})" if ids[1:] else ""
        faults.append(
            f"Column {ids[0]!r} looks like a patient id and {where}, so {harm}{others}. "
            f"Name the patients' column in {setting('patient')}, or {remedy}."
        )
    if faults:
        raise InputError(" ".join(faults))
    return doubts


def id_columns(table: pl.DataFrame) -> list[str]:
    """The columns that may tell patients apart, the likeliest first."""
    ranks = {}
    for values in table.iter_columns():
        name = name_words(values.name)
        named = [bool(pattern.search(name)) for pattern in (PERSON_ID, RECORD_ID)]
        if _could_be_ids(values) if any(named) else _has_shape_of_ids(values):
            ranks[values.name] = [not matches for matches in named], values.n_unique()
    return sorted(ranks, key=ranks.__getitem__)


def split_ids(reading: Reading, cohort: Cohort, settings: CohortSettings) -> list[str]:
    """The columns of ids in which one value belongs to several of the cohort's patients."""
    table = reading.table
    rows = cohort.row if reading.positions is None else np.searchsorted(reading.positions, cohort.row)
    columns = [column for column in table.columns if column not in (settings.patient, *settings.allow)]
    if settings.patient is not None:
        columns = [column for column in columns if PERSON_ID.search(name_words(column))]
    split = []
    for column in id_columns(pl.DataFrame([table.get_column(column) for column in columns])):
        pairs = (
            pl.DataFrame({"id": table.get_column(column).gather(rows), "patient": cohort.patient}).drop_nulls().unique()
        )
        if pairs["id"].is_duplicated().any():
            split.append(column)
    return split


def _could_be_ids(values: pl.Series) -> bool:
    filled = values.drop_nulls()
    fewest: float = FEWEST_PATIENTS
    if not PERSON_ID.search(name_words(values.name)):
        # A "visit number" may only count each patient's visits, and a "study id" name one of a few trials.
        fewest = max(fewest, min(FEWEST_RECORDS, len(filled) / 2), len(filled) / 100)
    return filled.n_unique() >= fewest and is_whole(filled.cast(pl.String).cast(pl.Float64, strict=False).to_numpy())


def _has_shape_of_ids(values: pl.Series) -> bool:
    """Text of one length, with digits, that is mostly different from row to row."""
    if values.dtype != pl.String:
        return False
    # A few cells mostly settle it.
    for count in 10, 1000:
        top = list(filter(None, values.head(count).to_list()))
        if not all(len(cell) == len(top[0]) and ID_SHAPE.fullmatch(cell) for cell in top):
            return False
    return bool(top) and kind_of(values) == Kind.IDENTIFIER
