"""The output of a model that already exists: a risk, points, or flags."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.data.cells.columns import Rows, percents_as_fractions
from equiprog.data.groups import MISSING
from equiprog.data.settings import CohortSettings, ScoreColumn
from equiprog.errors import InputError, is_option, setting

MOST_SPELLINGS = 12  # of yes and no, in one column


def score_values(rows: Rows, score: ScoreColumn) -> Floats:
    """NaN where it is empty. Yes and no are 1 and 0."""
    column, threshold = score.column, score.threshold
    written = rows.table.get_column(column)
    # The first rows rule most columns out, and sooner.
    if written.dtype == pl.String and all(top.n_unique() <= MOST_SPELLINGS for top in (written.head(1000), written)):
        labels = rows.labels(column)
        yes, no, empty = (labels.among(labels.synonyms(value)) for value in ("1", "0", MISSING))
        if (yes | no | empty).all():
            return np.where(empty, np.nan, yes)
    if written.dtype == pl.Float32:
        # By way of its digits, or a score of 0.7 would fall just short of the threshold 0.7.
        rows = Rows(written.cast(pl.String).to_frame(), rows.positions)
    elif not score.points:
        rows = Rows(percents_as_fractions(written).to_frame(), rows.positions)
    return rows.numbers(column, "", [] if threshold is None else [threshold])


def require_scores(rows: Rows, scores: Floats, score: ScoreColumn) -> None:
    """Of the rows that are studied."""
    column, missing, outside = score.column, np.isnan(scores), (scores < 0) | (scores > 1)
    if missing.any():
        raise InputError(
            f"Score column {column!r} is missing in {rows.locate(missing)}. Rows without a score are seldom like the "
            f"others, so none is dropped for you: fill them in, or leave them out with {setting('drop_rows')}, "
            "where an empty cell is `(missing)`."
        )
    if outside.any() and not score.points:
        remedy = f"If they are percentages, divide them by 100; if they are no probabilities, add {setting('points')}."
        if not outside.all() and len(np.unique(scores[outside])) == 1:
            code = f"They all hold one value: if it is a code for unknown, list it in {setting('data.missing')}."
            remedy = f"{code} {remedy}"
        raise InputError(
            f"Score column {column!r} should hold probabilities, but lies outside 0 to 1 in {rows.locate(outside)}. "
            f"{remedy}"
        )


def read_scores(rows: Rows, score: ScoreColumn) -> Floats:
    """Where every row must have one."""
    scores = score_values(rows, score)
    missing = np.isnan(scores)
    # `predict` has no way to drop rows, and does not follow the study's.
    if missing.any() and not is_option("drop_rows"):
        raise InputError(
            f"Score column {score.column!r} is missing in {rows.locate(missing)}. A repair gives no risk without a "
            "score: fill them in, or remove those rows from the table."
        )
    require_scores(rows, scores, score)
    return scores


def flag_columns(scores: Mapping[str, Floats], settings: CohortSettings) -> list[str]:
    """No model gives only risks of 0 and 1, so such a column says who was flagged."""
    risks = (score.column for score in settings.score if not score.points)
    flags = [column for column in risks if ((scores[column] == 0) | (scores[column] == 1)).all()]
    if flags and not settings.is_audit:
        raise InputError(
            f"Score column {flags[0]!r} holds only flags, which can be audited but not repaired. "
            "Write `methods: []`, or name the score behind the flags."
        )
    return flags
