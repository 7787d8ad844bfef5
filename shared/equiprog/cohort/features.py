"""Which columns a model reads, and whether as numbers or as categories."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from equiprog.arrays import Integers, Singles
from equiprog.cohort.columns import Rows
from equiprog.readers.table import is_unnamed
from equiprog.study import CohortSettings, Holdout

# Numbers as ledgers and laboratories print them: (0.5), 0.5-, <0.01, 1,200, 90+.
NUMBER_LIKE = r"^[(<>≤≥=~$€£\s]*[+\-−]?[.,]?\d[\d.,\s']*([eE][+-]?\d+)?\s*[+\-%)]?$"
# Diagnosis codes mix numbers with the likes of V57 and E909.
LETTERED_CODE = r"^[A-Za-z]{1,2}\d[\w.]*$"


@dataclass(frozen=True)
class Features:
    numbers: Singles  # row × variable, NaN where missing
    codes: Integers  # row × variable
    number_names: list[str]
    levels: dict[str, list[str]]
    unused: dict[str, str]  # column: why


def reserved_columns(settings: CohortSettings) -> dict[str, str]:
    split = settings.protocol.column if isinstance(settings.protocol, Holdout) else None
    roles = [
        (settings.patient, "patient"),
        (split, "split"),
        (settings.outcome.time, "outcome"),
        (settings.outcome.status_column, "outcome"),
    ]
    return {column: role for column, role in roles if column is not None}


def read_features(rows: Rows, settings: CohortSettings) -> Features:
    reserved = reserved_columns(settings)
    coded = {*settings.categorical, *(group.column for group in settings.groups.values() if not group.bands)}
    numbers, codes, levels, unused = {}, [], {}, {}
    for values in rows.table.iter_columns():
        column = values.name
        if reason := reserved.get(column) or _reason_to_skip(values, settings):
            unused[column] = reason
        elif column in coded or not _is_measured(values):
            labels = rows.labels(column)
            codes.append(labels.codes.astype(np.min_scalar_type(len(labels.names))))
            levels[column] = labels.names
        else:
            numbers[column] = rows.numbers(column, ", or list the column in `categorical`").astype(np.float32)
    count = len(rows.positions)
    return Features(
        np.column_stack(list(numbers.values())) if numbers else np.zeros((count, 0), np.float32),
        np.column_stack(codes) if codes else np.zeros((count, 0), np.uint8),
        list(numbers),
        levels,
        unused,
    )


def _reason_to_skip(values: pl.Series, settings: CohortSettings) -> str | None:
    if values.name in settings.blind_columns:
        return "in `group_blind`"
    if values.name in settings.exclude:
        return "excluded"
    if settings.features is not None and values.name not in settings.features:
        return "not in `features`"
    if values.null_count() == len(values):
        return "empty"
    # Row numbers give the outcome away whenever the file is sorted by it.
    return "no name" if settings.features is None and is_unnamed(values.name) else None


def _is_measured(values: pl.Series) -> bool:
    """Whether it is mostly numbers. One stray word must end in an error, not in a one-hot column per value."""
    if values.dtype.is_numeric():
        return True
    words = values.filter(values.cast(pl.Float64, strict=False).is_null()).drop_nulls()
    if words.is_empty():
        return True
    counts = words.alias("word").value_counts()
    other = counts.filter(~pl.col("word").str.contains(NUMBER_LIKE))
    if not other.is_empty() and other["word"].str.contains(LETTERED_CODE).all():
        return False
    return 2 * int(other["count"].sum()) < values.count()
