"""Rows that are copies of others, as after a join, told apart from rows that agree by chance."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from equiprog.arrays import Array, Integers, Mask
from equiprog.data.cells.columns import Rows, as_floats, parse_numbers
from equiprog.data.cells.kinds import Kind, is_whole, kind_of, name_words
from equiprog.data.cohort.guards import PERSON_ID, RECORD_ID, id_columns
from equiprog.data.cohort.remedies import accepting, given
from equiprog.data.readers.names import is_unnamed
from equiprog.errors import InputError, setting

FEWEST_COPIES, LEAST_SHARE = 5, 0.01
MOST_GRADES = 20  # a column of numbers with more values is a measurement
FEWEST_MEASUREMENTS, FEWEST_DISTINCT = 3, 30
COLUMNS_AT_ONCE = 8
LINE_NAME = re.compile(r"line|seq( ?num)?")  # it numbers a patient's diagnoses, in Clarity and in MIMIC
OLD_ROW_NUMBERS = "index", "level_0", "X", "...1"  # as pandas and R name them


def _is_row_number(values: pl.Series) -> bool:
    """It may have been added after the join. A column that is named like an id is believed."""
    if is_unnamed(values.name):
        return True
    # Old row numbers, which a later sort or filter has put out of step.
    if values.name in OLD_ROW_NUMBERS:
        numbers = as_floats(values)
        return not numbers.has_nulls() and is_whole(numbers.to_numpy()) and numbers.n_unique() == len(numbers)
    first = as_floats(values.head(3)).to_list()
    if first not in ([0, 1, 2], [1, 2, 3]) or any(p.search(name_words(values.name)) for p in (PERSON_ID, RECORD_ID)):
        return False
    return np.array_equal(as_floats(values).to_numpy(), first[0] + np.arange(len(values)))


def compared_columns(rows: Rows) -> list[pl.Series]:
    return [
        cells for cells in rows.table.iter_columns() if cells.name == rows.patient_column or not _is_row_number(cells)
    ]


def _frame(columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([cells.alias(str(place)) for place, cells in enumerate(columns)])


def _hashes(columns: list[pl.Series]) -> Array:
    return _frame(columns).hash_rows().to_numpy()


def _count_copies(hashes: Array) -> int:
    return len(hashes) - pl.Series(hashes).n_unique()


def first_of_each(rows: Rows) -> Mask:
    return _frame(compared_columns(rows)).select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()


def _has_copies(columns: list[pl.Series]) -> bool:
    """A few columns at a time, since most tables' rows differ in the first few."""
    count = len(columns[0])
    rows, hashes = np.arange(count), np.zeros(count, np.uint64)
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        some = [cells if len(rows) == count else cells.gather(rows) for cells in columns[start:][:COLUMNS_AT_ONCE]]
        hashes = _hashes([pl.Series(hashes), *some])
        repeated = pl.Series(hashes).is_duplicated().to_numpy()
        rows, hashes = rows[repeated], hashes[repeated]
        if _count_copies(hashes) < max(FEWEST_COPIES, LEAST_SHARE * count):
            return False
    return True


@dataclass(frozen=True)
class _EqualRows:
    """The sets of rows that agree in some columns."""

    first: Integers  # each set's first row
    size: Integers
    events: Array

    @classmethod
    def of(cls, columns: list[pl.Series], event: Mask) -> "_EqualRows":
        _, first, place, size = np.unique(_hashes(columns), return_index=True, return_inverse=True, return_counts=True)
        return cls(first, size, np.bincount(place, event))


def _states_outcome(cells: pl.Series, event: Mask) -> bool:
    """As a discharge status or a date of death does: its commonest value marks one class."""
    hashes = cells.hash()
    usual = (hashes == hashes.mode().min()).to_numpy()
    together = [int((usual & side).sum()) / max(1, int(side.sum())) for side in (event, ~event)]
    return max(together) >= 0.5 and min(together) <= 0.01


def _log_combinations(columns: list[pl.Series]) -> float:
    return float(np.log([cells.n_unique() for cells in columns]).sum())


def _by_chance(columns: list[pl.Series]) -> int:
    """The copies that there would be if the columns were independent."""
    return _count_copies(_hashes([cells.shuffle(seed) for seed, cells in enumerate(columns)]))


def _are_unusual(cells: pl.Series) -> Mask:
    """A risk is not, however rare its value: it may be worked out from the other columns."""
    _, place, counts = np.unique(cells.hash().to_numpy(), return_inverse=True, return_counts=True)
    is_risk = as_floats(cells).is_between(0, 1).all() and as_floats(cells).count() > 0
    return (counts[place] <= 3) & (not is_risk)


def _beyond_chance(columns: list[pl.Series], event: Mask) -> bool:
    """Different patients who agree in all else often differ in their outcome. Copies never do."""
    # With so few combinations, chance alone makes copies of half of the rows.
    if _log_combinations(columns) < np.log(len(event) / 2):
        return False
    columns = [cells for cells in columns if not _states_outcome(cells, event)]
    if not columns:
        return False
    rare = event if event.mean() <= 0.5 else ~event
    equal = _EqualRows.of(columns, rare)
    several = equal.size > 1
    size, events, share = equal.size[several], equal.events[several], rare.mean()
    mixed, all_rare = np.count_nonzero((events > 0) & (events < size)), np.count_nonzero(events == size)
    copies = int(size.sum()) - len(size)
    if copies < FEWEST_COPIES or copies <= 3 * _by_chance(columns):
        return False
    if all_rare >= 6 + 5 * mixed:
        return True
    if mixed:
        return False
    # With few events, it takes many sets, or sets with several values that hardly anybody else has.
    unshared = sum(_are_unusual(cells.gather(equal.first))[several].mean() for cells in columns)
    expected = (1 - share**size - (1 - share) ** size).sum()
    return bool(expected >= 15 or (len(size) >= FEWEST_COPIES and unshared >= FEWEST_MEASUREMENTS))


def _all_multiplied(columns: list[pl.Series], size: Integers) -> bool:
    """Every row is there twice, say, or four or six times where patients agree by chance."""
    times = np.gcd.reduce(size)
    evenly = times > 1 and len(size) >= FEWEST_DISTINCT and np.mean(size == times) >= 0.5
    # A full table of designed cells is even too, but its cells are all of one size, or are large.
    as_if_sampled = times <= 3 and size.max() > times
    return bool(evenly and (as_if_sampled or _log_combinations(columns) > np.log(2 * len(size))))


def _is_key(cells: pl.Series) -> bool:
    return bool(RECORD_ID.search(name_words(cells.name))) or kind_of(cells) == Kind.DATE


def _is_measurement(cells: pl.Series) -> bool:
    first = parse_numbers(cells.head(1000))
    return first.dtype.is_numeric() and first.n_unique() > MOST_GRADES


def _within_patients(rows: Rows, columns: list[pl.Series], size: Integers) -> bool:
    """A patient's predictions may look alike, unless no measurement ever changes, or each has its own date or id."""
    ids = rows.table.get_column(rows.patient_column or "")
    others, copies = [cells for cells in columns if cells.name != ids.name], len(ids) - len(size)
    if len(size) >= FEWEST_DISTINCT and np.gcd.reduce(size) > 1:
        return True
    if len(size) == ids.n_unique() and any(cells.n_unique() > MOST_GRADES for cells in others):
        return True
    keys = list(filter(_is_key, others))
    allowed = copies + 0.05 * (len(ids) - ids.n_unique() - copies)
    return any(_count_copies(_hashes([ids, cells])) <= allowed for cells in keys)


def count_copies(rows: Rows, outcome_columns: list[str], event: Mask) -> int:
    """The rows that repeat an earlier one in every column, if that is no chance, and otherwise 0."""
    columns = compared_columns(rows)
    if rows.patient_column is not None:
        columns.sort(key=lambda cells: cells.name != rows.patient_column)
    if not columns or (len(columns) > COLUMNS_AT_ONCE and not _has_copies(columns)):
        return 0
    size = pl.Series(_hashes(columns)).unique_counts().to_numpy()
    copies = len(event) - len(size)
    if copies < max(FEWEST_COPIES, LEAST_SHARE * len(event)):
        return 0
    if rows.patient_column is not None:
        return copies if _within_patients(rows, columns, size) else 0
    others = [cells for cells in columns if cells.name not in outcome_columns]
    return copies if _all_multiplied(columns, size) or _beyond_chance(others, event) else 0


def count_near_copies(rows: Rows, outcome_columns: list[str], event: Mask) -> int:
    """The rows that repeat an earlier one's measurements, as when each of a patient's diagnoses has a row."""
    others = [cells for cells in compared_columns(rows) if cells.name not in outcome_columns]
    measurements = list(filter(_is_measurement, others))
    if len(measurements) < FEWEST_MEASUREMENTS or not _has_copies(measurements):
        return 0
    measured = np.sum([cells.is_not_null().to_numpy() for cells in measurements], axis=0) >= FEWEST_MEASUREMENTS
    measurements = [cells.filter(measured) for cells in measurements]
    copies = _count_copies(_hashes(measurements))
    return copies if copies >= 0.1 * len(event) and _beyond_chance(measurements, event[measured]) else 0


def count_restated(rows: Rows, outcome_columns: list[str], scores: Collection[str] = ()) -> int:
    """The patients' further rows, if they add only a label each, such as a diagnosis, and otherwise 0."""
    if rows.patient_column is None:
        return 0
    ids = rows.table.get_column(rows.patient_column)
    further = len(ids) - ids.n_unique()
    if further < max(FEWEST_COPIES, 0.1 * len(ids)):
        return 0

    def is_constant(cells: pl.Series) -> bool:
        return _count_copies(_hashes([ids, cells])) == further

    def tells_predictions_apart(cells: pl.Series) -> bool:
        is_number = parse_numbers(cells.head(1000)).dtype.is_numeric()
        return not LINE_NAME.fullmatch(name_words(cells.name)) and (is_number or _is_key(cells))

    if not all(is_constant(rows.table.get_column(column)) for column in (*outcome_columns, *scores)):
        return 0
    columns = compared_columns(rows)
    others = [cells for cells in columns if cells.name not in (ids.name, *outcome_columns)]
    if not all(map(is_constant, filter(tells_predictions_apart, others))):
        return 0
    # A state that is noted every hour seldom changes, while a join lists each label once.
    listed_once = 2 * _count_copies(_hashes(columns)) < further
    return further if listed_once and sum(map(_is_measurement, others)) >= FEWEST_MEASUREMENTS else 0


def refuse_repeats(rows: Rows, outcome_columns: list[str], event: Mask, scores: Collection[str]) -> None:
    count, remedy = len(event), f"If each row is truly a case of its own, add {accepting('repeated-rows')}."
    # First, since to keep one of each copy would still leave a row for each diagnosis.
    if further := count_restated(rows, outcome_columns, scores):
        raise InputError(
            f"{further:,} of {count:,} rows repeat all the measurements and the outcome of their patient's first row, "
            "as when a join gives each diagnosis a row. Patients with more rows would count for more. "
            f"Add {given('rows', 'merge')} to make one row of each patient's. {remedy}"
        )
    if copies := count_copies(rows, outcome_columns, event):
        raise InputError(
            f"{copies:,} of {count:,} rows repeat another in every column, as after a join, which is more than "
            "chance explains. Counts would be too high, and a model could be tested on rows that it was trained on. "
            f"Add {given('rows', 'distinct')} to keep one of each. {remedy}"
        )
    copies = 0 if rows.patient_column else count_near_copies(rows, outcome_columns, event)
    # A column of ids that repeat has a guard of its own, which names it.
    if copies and not any(rows.table.get_column(column).is_duplicated().any() for column in id_columns(rows.table)):
        raise InputError(
            f"{copies:,} of {count:,} rows repeat all the measurements and the outcome of another, as when a join "
            "gives each drug a row. A model could be tested on patients that it was trained on. Name the "
            f"patients' ids in {setting('patient')}, with {given('rows', 'merge')} for one row each. {remedy}"
        )
