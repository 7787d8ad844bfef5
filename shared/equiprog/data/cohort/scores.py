"""The scores of a model that already exists."""

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.data.cells.columns import Rows
from equiprog.data.settings import ScoreColumn
from equiprog.errors import InputError, setting


def read_scores(rows: Rows, score: ScoreColumn) -> Floats:
    column, threshold = score.column, score.threshold
    written = rows.table.get_column(column)
    if written.dtype == pl.Float32:
        # By way of its digits, or a score of 0.7 would fall just short of the threshold 0.7.
        rows = Rows(written.cast(pl.String).to_frame(), rows.positions)
    scores = rows.numbers(column, "", [] if threshold is None else [threshold])
    missing, outside = np.isnan(scores), (scores < 0) | (scores > 1)
    if missing.any():
        raise InputError(
            f"Score column {column!r} is missing in {rows.locate(missing)}. Rows without a score are seldom like the "
            "others, so none is dropped for you: fill them in, or remove them from the file."
        )
    if outside.any() and not score.points:
        raise InputError(
            f"Score column {column!r} should hold probabilities, but lies outside 0 to 1 in {rows.locate(outside)}. "
            f"If they are percentages, divide them by 100; if they are no probabilities, add {setting('points')}."
        )
    return scores
