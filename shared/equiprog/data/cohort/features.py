"""The columns that a model reads."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from equiprog import limits
from equiprog.arrays import Array, Integers
from equiprog.data.cells.columns import Rows, as_floats, parse_numbers
from equiprog.data.cells.kinds import Kind, kind_of
from equiprog.data.cells.pressures import whole_column
from equiprog.data.cohort.weights import LIKE_A_WEIGHT, looks_like_weight
from equiprog.data.inputs.raw import RawColumn, raw_columns
from equiprog.data.readers.names import REPEATED, is_unnamed
from equiprog.data.settings import CohortSettings, PreprocessSettings, reserved_columns
from equiprog.errors import InputError
from equiprog.spelling import folded


@dataclass(frozen=True)
class Features:
    numbers: Array  # row × variable, NaN where missing
    codes: Integers  # row × variable
    number_names: list[str]
    levels: dict[str, list[str]]
    unused: dict[str, str]  # column: why
    raw_columns: tuple[RawColumn, ...] = ()


def read_features(rows: Rows, settings: CohortSettings) -> Features:
    reserved = reserved_columns(settings)
    coded = {*settings.categorical, *(group.column for group in settings.groups.values() if not group.bands)}
    numbers, codes, levels, unused = {}, [], {}, {}
    raw = isinstance(settings, PreprocessSettings) and settings.raw_features
    precision = np.float64 if raw else np.float32
    # By name, since a feature's place decides its random initial weights.
    for values in sorted(rows.table.iter_columns(), key=lambda cells: (folded(cells.name), cells.name)):
        column = values.name
        if reason := reserved.get(column) or _reason_to_skip(values, settings):
            unused[column] = reason
            continue
        read = parse_numbers(values)
        kind = _chosen_kind(read, column in coded, settings)
        if kind == Kind.CATEGORY:
            limits.LEVELS.require(values.n_unique(), f"Column {column!r}")
            labels = rows.labels(column)
            codes.append(labels.codes.astype(np.min_scalar_type(len(labels.names))))
            levels[column] = labels.names
        elif kind == Kind.NUMBER:
            numbers[column] = rows.numbers_in(read, ", or list the column in `categorical`").astype(precision)
        else:
            unused[column] = kind.value
    count, order = len(rows.positions), settings.features or rows.table.columns
    return Features(
        np.column_stack(list(numbers.values())) if numbers else np.zeros((count, 0), np.float32),
        np.column_stack(codes) if codes else np.zeros((count, 0), np.uint8),
        list(numbers),
        levels,
        unused,
        raw_columns(order, list(numbers), levels, settings.categorical) if raw else (),
    )


def _chosen_kind(values: pl.Series, coded: bool, settings: CohortSettings) -> Kind:
    """What the study says of a column outweighs what it looks like, but nothing makes a date a feature."""
    kind, asked = kind_of(values), values.name in (*(settings.features or ()), *settings.allow)
    if kind == Kind.DATE and asked:
        raise InputError(
            f"Column {values.name!r} holds dates or times, which cannot be features. "
            "Work out a number from them, such as an age, or take it out of `features` and `allow`."
        )
    if coded and kind != Kind.DATE:
        return Kind.CATEGORY
    if any(group.bands and group.column == values.name for group in settings.groups.values()):
        return Kind.NUMBER
    if asked and kind in (Kind.IDENTIFIER, Kind.TEXT):
        return Kind.NUMBER if as_floats(values).count() == values.count() else Kind.CATEGORY
    return kind


def _reason_to_skip(values: pl.Series, settings: CohortSettings) -> str | None:
    if any(values.name == score.column for score in settings.score):
        return "the score"
    # What a study says of a blood pressure holds for its two numbers.
    whole = whole_column(values.name)
    names = {values.name, whole}
    if not names.isdisjoint(settings.blind_columns):
        return "in `group_blind`"
    if not names.isdisjoint(settings.exclude):
        return "excluded"
    if whole != values.name and whole in settings.categorical:
        return "part of a category"
    if settings.features is not None and names.isdisjoint(settings.features):
        return "not in `features`"
    if values.null_count() == len(values):
        return "empty"
    if settings.features is None and values.name not in settings.allow and looks_like_weight(values):
        return LIKE_A_WEIGHT
    # Row numbers give the outcome away whenever the file is sorted by it.
    if settings.features is None and is_unnamed(values.name):
        return "no name of its own" if REPEATED.match(values.name) else "no name"
    return None
