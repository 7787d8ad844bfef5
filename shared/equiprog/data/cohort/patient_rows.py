"""Several rows that together describe one patient: intervals of follow-up, or a baseline and later visits."""

import json
import re
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.data.cells.columns import Rows, as_floats
from equiprog.data.cells.kinds import name_words
from equiprog.data.cohort.guards import id_columns
from equiprog.data.cohort.remedies import accepting, given
from equiprog.errors import InputError, is_option, listing, setting

START_NAME = re.compile(r"(\b|^t)(start|begin|entry|enter|from)\b|^(t|time) ?[01]$")
# As CDISC's ADaM and R's survival package name it.
ENDPOINT_NAME = re.compile(r"paramcd|etype|end ?point")
FEWEST_PATIENTS, FEWEST_BLANK_IDS = 5, 20


def read_patients(rows: Rows) -> tuple[Integers, Array]:
    """Each row's patient, numbered in order of appearance, and their ids."""
    if (column := rows.patient_column) is None:
        return np.arange(len(rows.positions), dtype=np.int32), np.zeros(0, np.uint8)
    if (ids := rows.text(column)).has_nulls():
        dropping = "" if is_option("patient") else f", or add `drop_rows: {{{column}: [(missing)]}}`"
        raise InputError(
            f"Patient column {column!r} is empty in {rows.locate(ids.is_null().to_numpy())}, so those rows cannot "
            f"be kept with their patient's others. Fill them in{dropping}."
        )
    distinct = ids.unique(maintain_order=True)
    codes = ids.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32)).to_numpy()
    return codes, np.frombuffer(json.dumps(distinct.to_list()).encode(), np.uint8)


def patient_numbers(rows: Rows) -> Integers:
    """From 0. A row without an id is a patient of its own."""
    ids = rows.table.get_column(rows.patient_column or "")
    ranks = ids.hash().rank("dense").to_numpy().astype(np.int64)
    if not ids.has_nulls():
        return ranks - 1
    ranks = np.where(ids.is_null().to_numpy(), -np.arange(len(ids)), ranks)
    return np.unique(ranks, return_inverse=True)[1]


def _first(patient: Integers, among: Mask) -> Integers:
    """By patient, the first of these rows, or the number of rows if there is none."""
    first = np.full(patient.max() + 1, len(patient))
    np.minimum.at(first, patient[among], np.flatnonzero(among))
    return first


def _in_order(patient: Integers, time: Floats | None) -> Integers:
    """By patient, and then by time. Rows without one come first, in the file's order."""
    keys = pl.DataFrame({"patient": patient, "time": 0.0 if time is None else np.nan_to_num(time, nan=-np.inf)})
    # Polars sorts by two keys several times as fast as numpy.
    return keys.select(pl.arg_sort_by("patient", "time", maintain_order=True)).to_series().to_numpy().astype(np.int64)


def start_column(rows: Rows, time_column: str, time: Floats) -> str | None:
    """The column in which a patient's later rows start where the row before them stopped."""
    order: Integers
    if rows.patient_column is None:
        order, columns = np.arange(len(time)), [c for c in rows.table.columns if START_NAME.search(name_words(c))]
        later = order[1:]
    else:
        patient, columns = patient_numbers(rows), rows.table.columns
        order = _in_order(patient, time)
        later = 1 + np.flatnonzero(np.diff(patient[order]) == 0)
    this, before = order[later[:2000]], order[later[:2000] - 1]
    for column in columns:
        if column == time_column:
            continue
        start = as_floats(rows.table.get_column(column).gather(this)).to_numpy()
        # With whole days, the next interval may start a day later.
        step = start - time[before]
        joined = max(
            np.count_nonzero((step == days) & (start <= time[this]) & (time[before] < time[this])) for days in (0, 1)
        )
        continued = len(this) if rows.patient_column else np.count_nonzero(start > 0)
        # Intervals may have gaps between them, where the column's name says what it is.
        if joined >= max(FEWEST_PATIENTS, (0.5 if START_NAME.search(name_words(column)) else 0.9) * continued):
            return column
    return None


def _event_only_in_last_row(patient: Integers, time: Floats, event: Mask) -> bool:
    """Rows that each count from their own day would all have the event, and the latest would have the least time."""
    order = _in_order(patient, time)
    patient, time, event = patient[order], time[order], event[order]
    last = np.append(np.diff(patient) != 0, True)
    events = np.bincount(patient, event)
    followed = np.count_nonzero((np.bincount(patient) > 1) & (events > 0))
    ending = last & event & (events[patient] == 1) & np.append(False, ~last[:-1] & (np.diff(time) > 0))
    return bool(followed >= 12 and np.count_nonzero(ending) >= 0.95 * followed)


def are_intervals(rows: Rows, time_column: str, time: Floats, event: Mask) -> bool:
    if rows.patient_column is not None and rows.table.get_column(rows.patient_column).n_unique() == len(time):
        return False
    if start_column(rows, time_column, time) is not None:
        return True
    timed = ~np.isnan(time)
    if rows.patient_column is None or not timed.any():
        return False
    return _event_only_in_last_row(patient_numbers(rows)[timed], time[timed], event[timed])


def ending_rows(rows: Rows, time_column: str, time: Floats, ended: Mask) -> Mask:
    """Where each of a patient's intervals repeats their final status, only the last one `ended` with it."""
    patient = patient_numbers(rows)
    count, endings = np.bincount(patient), np.bincount(patient, ended)
    several = (count > 1) & (endings > 0)
    repeated = np.count_nonzero(several & (endings == count))
    if repeated < max(FEWEST_PATIENTS, 0.95 * several.sum()) or start_column(rows, time_column, time) is None:
        return ended
    last = np.full(len(count), -np.inf)
    np.fmax.at(last, patient[ended], time[ended])
    return np.asarray(ended & (time == last[patient]))


def _merging(rows: Rows) -> str:
    ids = "" if rows.patient_column else f", and name the patients' ids in {setting('patient')}"
    return f"Add {given('rows', 'merge')} to make one row of each patient's{ids}."


def refuse_intervals(rows: Rows, time_column: str, time: Floats, event: Mask) -> None:
    if are_intervals(rows, time_column, time, event):
        raise InputError(
            f"The rows look like (start, stop] intervals: a patient's next row goes on from the last one's "
            f"{time_column!r}. Each earlier row would count as another patient, lost to follow-up. {_merging(rows)} "
            f"If each row is a prediction whose time counts from its own start, add {accepting('several-rows')}."
        )


def refuse_endpoints(rows: Rows) -> None:
    """Trials' tables of times to event give each patient a row for death, another for progression, and so on."""
    for column in rows.table.columns if rows.patient_column else ():
        if ENDPOINT_NAME.fullmatch(name_words(column)):
            endpoints, patient = rows.labels(column), patient_numbers(rows)
            pairs = np.unique(patient * len(endpoints.names) + endpoints.codes)
            if len(pairs) >= patient.max() + 1 + FEWEST_PATIENTS:
                raise InputError(
                    f"A patient has a row for each endpoint in {column!r}, and those would be counted together. Keep "
                    f"one endpoint, by listing the other values of that column in {setting('drop_rows')}. "
                    f"If each row is a prediction of the same event, add {accepting('several-rows')}."
                )


def refuse_ids_written_once(rows: Rows, groups: Iterable[str]) -> None:
    """A merged cell that is saved as text leaves its other rows blank. Their groups are blank too, or those above."""
    gapped = [cells for cells in rows.table if cells.null_count() >= FEWEST_BLANK_IDS and cells[0] is not None]
    if (ids := next(iter(id_columns(pl.DataFrame(gapped))), None)) is None:
        return
    written = rows.table.get_column(ids).is_not_null().to_numpy()
    for column in groups:
        cells = rows.table.get_column(column)
        heads = cells.filter(written)
        as_above = cells.is_null() | cells.eq_missing(heads.gather(written.cumsum() - 1))
        # In a table that is sorted by the group, any row has the group of the one above.
        if as_above.all() and heads.drop_nulls().rle_id().n_unique() >= max(FEWEST_BLANK_IDS, 2 * heads.n_unique()):
            raise InputError(
                f"Column {ids!r} is empty in {rows.locate(~written)}, and those seem to belong to the patient above "
                f"them, as when merged cells are saved as text. Fill the ids and groups down, and name the column in "
                f"{setting('patient')}. If each row is a patient, give {given('patient', 'none')}."
            )


def refuse_late_entry(rows: Rows, time_column: str, time: Floats) -> None:
    """Before intervals are merged."""
    if (column := start_column(rows, time_column, time)) is None:
        return
    patient = patient_numbers(rows)
    entry = np.full(patient.max() + 1, np.inf)
    np.fmin.at(entry, patient, as_floats(rows.table.get_column(column)).to_numpy())
    late = np.count_nonzero(np.isfinite(entry) & (entry > 1))
    if late > 0.05 * len(entry):
        raise InputError(
            f"The first {column!r} is after time 0 for {late:,} of {len(entry):,} patients, as with delayed "
            "entry or age as the time scale. They would count as followed from 0, which understates risk. In the "
            f"file, subtract each patient's first {column!r} from all their times. "
            f"If all were at risk from 0, add {accepting('late-entry')}."
        )


def on_other_rows(rows: Rows, recorded: Mask, groups: Iterable[str], features: Iterable[str]) -> list[str]:
    """The columns that are blank beside many an outcome, though another of the patient's rows has a value."""
    if rows.patient_column is None or rows.table.get_column(rows.patient_column).n_unique() == len(recorded):
        return []
    patient, found = patient_numbers(rows), []
    earlier = np.arange(len(patient)) < _first(patient, recorded)[patient]
    # A patient's group holds for every row, but a measurement need not be repeated at each visit.
    checks = [(column, np.ones_like(earlier), 0.2) for column in groups]
    if earlier.any():
        checks += [(column, earlier, 0.5) for column in features]
    for column, sources, share in checks:
        if (cells := rows.table.get_column(column)).has_nulls():
            filled = cells.is_not_null().to_numpy()
            lost = recorded & ~filled & (np.bincount(patient, filled & sources) > 0)[patient]
            if np.count_nonzero(lost) >= max(FEWEST_PATIENTS, share * np.count_nonzero(recorded)):
                found.append(column)
    return list(dict.fromkeys(found))


def refuse_split_rows(rows: Rows, recorded: Mask, groups: Iterable[str], features: Iterable[str]) -> None:
    if columns := on_other_rows(rows, recorded, groups, features):
        raise InputError(
            f"Rows with an outcome have no value for {listing(columns)}, though another row of the same patient has, "
            f"as with a baseline row and later visits. {_merging(rows)} If each row is a prediction, fill those cells "
            f"in or, to leave them unknown, add {accepting('several-rows')}."
        )


def merged(
    rows: Rows, recorded: Mask, ended: Mask, time: Floats | None, outcome: Collection[str], lasting: Collection[str]
) -> Rows:
    """One row for each patient, in the place of their baseline row.

    The `outcome` columns come from the first row whose follow-up `ended` in an event, or else the last that is
    `recorded`. Each `lasting` column, such as a group's, takes its first value in any row. The others come from the
    baseline, which is the first row with such a value, so that nothing from a later visit becomes a feature.
    """
    patient = patient_numbers(rows)
    order = _in_order(patient, time)
    patient, recorded, ended, count = patient[order], recorded[order], ended[order], len(order)

    def filled(column: str) -> Mask:
        return rows.table.get_column(column).is_not_null().to_numpy()[order]

    def first_or(among: Mask, otherwise: Integers) -> Integers:
        first = _first(patient, among)
        return np.where(first < count, first, otherwise)

    start = _first(patient, np.ones(count, np.bool_))
    last = count - 1 - _first(patient[::-1], recorded[::-1])
    final = first_or(recorded & ended, np.where(last < 0, start, last))
    start = first_or(np.any([np.zeros_like(ended), *map(filled, lasting)], axis=0), start)
    in_file = np.argsort(order[start])
    columns = []
    for cells in rows.table.iter_columns():
        source = final if cells.name in outcome else start
        if cells.name in lasting:
            source = first_or(filled(cells.name), start)
        columns.append(cells.gather(order[source[in_file]]))
    return Rows(pl.DataFrame(columns), rows.positions[order[start[in_file]]], rows.patient_column)
