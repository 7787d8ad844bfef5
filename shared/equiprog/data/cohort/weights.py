"""Survey weights: how many people of the population each row stands for."""

import re

import numpy as np
import polars as pl

from equiprog.arrays import Floats
from equiprog.data.cells.columns import Rows, as_floats
from equiprog.data.cells.kinds import name_words
from equiprog.data.cohort.attrition import left_out_for
from equiprog.data.cohort.cohort import LeftOut
from equiprog.errors import InputError, setting

LIKE_A_WEIGHT = "looks like a survey weight: name it in `weight`, or in `allow` if it is a feature"
# "weight", "wt" and "birthwt" are body weights, so a name must say more than that.
_KINDS = r"(survey|svy|sampling|sample|samp|design|probability|prob|person|final|fnl|analysis|population|pop|ip|p)"
SURVEY_WEIGHT = re.compile(
    rf"(^| ){_KINDS} ?(weights?|wghts?|wgts?|wts?)( |$)"
    r"|^wt(mec|int|saf|s[a-z]{1,3}|dr[a-z0-9]*|ph)(\dyr?|prp)$|^wt(drd1|dr2d|pf(qx|ex|hx)6)$"  # NHANES
    r"|^wtfa( |$)|^(llcpwt|discwt|trendwt|patwt|perwt(\d\df)?|ipw|iptw)$"  # NHIS, BRFSS, HCUP, NHAMCS, MEPS
)


def looks_like_weight(values: pl.Series) -> bool:
    if not SURVEY_WEIGHT.search(name_words(values.name)):
        return False
    numbers = as_floats(values)
    return numbers.count() > 0 and not (numbers < 0).any()


def read_weights(rows: Rows, column: str) -> Floats:
    """As written. A weight of 0 is how a survey marks those who are not in its sample."""
    weights = rows.numbers(column, "")
    if (missing := np.isnan(weights)).any():
        raise InputError(
            f"Weight column {column!r} is empty in {rows.locate(missing)}. Fill them in or, if those people are not "
            f"in the sample, leave them out with {setting('drop_rows')}, where an empty cell is `(missing)`."
        )
    if (negative := weights < 0).any():
        raise InputError(f"Weight column {column!r} is negative in {rows.locate(negative)}. Correct those cells.")
    if not weights.any():
        raise InputError(f"Weight column {column!r} is 0 in every row. Check {setting('weight')}.")
    return weights


def sampled_rows(rows: Rows, column: str | None) -> tuple[Rows, Floats | None, list[LeftOut]]:
    """Those with a weight above 0, and their weights. The mean is 1, so that the weights' unit changes nothing."""
    if column is None:
        return rows, None, []
    weights = read_weights(rows, column)
    sampled = weights > 0
    left_out = left_out_for(rows, {"The survey weight is 0": ~sampled})
    return rows.keep(sampled), weights[sampled] / weights[sampled].mean(), left_out
