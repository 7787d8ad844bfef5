"""Blank outcomes that are commoner in some rows than in others. Leaving them out would misjudge a score."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.settings import CohortSettings
from equiprog.errors import InputError, setting
from equiprog.streams import random_stream

# The chance of a stop where outcomes are blank at random, over all attributes and scores together.
ALPHA = 0.001
# In a large cohort, a smaller gap between shares can be beyond chance and still move no figure.
LEAST_GAP = 0.02
FEWEST_SCORES = 3


class Imbalance(NamedTuple):
    where: str
    p: float


def refuse_selective_blanks(
    table: Rows, blank: Mask, attributes: Mapping[str, Labels], scores: Mapping[str, Floats], settings: CohortSettings
) -> None:
    """For a given score whose outcome has no follow-up time."""
    if not scores or not blank.any() or settings.outcome.time or settings.outcome.missing_at_random:
        return
    rows = np.arange(len(blank))
    if settings.patient is not None:
        # One row of each patient, since a patient's rows are often blank together.
        rows = random_stream(0, "blanks").permutation(rows)
        rows = rows[table.table[settings.patient].gather(rows).is_first_distinct().to_numpy()]
    tests = [
        *(_by_group(name, blank[rows], labels.codes[rows]) for name, labels in attributes.items()),
        *(test for column, values in scores.items() for test in _by_score(column, blank[rows], values[rows])),
    ]
    if (worst := min(tests, key=lambda test: test.p)).p * len(tests) < ALPHA:
        raise InputError(
            f"The outcome is blank in {blank.mean():.0%} of rows, and that share differs {worst.where}. Leaving "
            "those rows out would misjudge the score. If their follow-up ended early, give "
            f"{setting('outcome.time')}, {setting('outcome.event')} and {setting('outcome.horizon')}. If being "
            f"blank says nothing of the outcome beyond score and group, add {setting('outcome.missing_at_random')}."
        )


def _by_group(attribute: str, blank: Mask, codes: Integers) -> Imbalance:
    """Each group against the rest, by binomial tails, with Bonferroni's bound. No group is named: it may be small."""
    from scipy.special import bdtr, bdtrc

    sizes, blanks = np.bincount(codes), np.bincount(codes, blank).astype(np.int64)
    total, rows, groups = int(blank.sum()), len(blank), np.count_nonzero(sizes)
    gaps = blanks / np.maximum(sizes, 1) - (total - blanks) / np.maximum(rows - sizes, 1)
    tested = (sizes > 0) & (sizes < rows) & (np.abs(gaps) >= LEAST_GAP)
    # Either binomial has a longer tail than the exact hypergeometric one, so the shorter of them is still safe.
    draws = (sizes, total / rows), (total, sizes / rows)
    tails = [np.minimum(bdtr(blanks, count, share), bdtrc(blanks - 1, count, share)) for count, share in draws]
    # With two groups, the two tests are one.
    p = 2 * np.minimum(*tails)[tested].min(initial=1) * (groups if groups > 2 else 1)
    return Imbalance(f"between the groups of {attribute!r}", float(p))


def _by_score(column: str, blank: Mask, scores: Floats) -> Iterator[Imbalance]:
    """Wilcoxon's rank-sum test, which finds a trend. Rows that have no score say nothing of one."""
    blank, scores = blank[~np.isnan(scores)], scores[~np.isnan(scores)]
    if len(scores) < FEWEST_SCORES or blank.all() or not blank.any() or scores.min() == scores.max():
        return
    rank = pl.Series(scores).rank().to_numpy() / len(scores)
    covariance = float(((rank - rank.mean()) * blank).mean())
    # By the fitted line, the gap between the lowest and the highest scores.
    if abs(covariance / rank.var()) * (rank.max() - rank.min()) >= LEAST_GAP:
        z = covariance / (rank.std() * blank.std()) * math.sqrt(len(scores) - 1)
        yield Imbalance(f"between low and high values of {column!r}", math.erfc(abs(z) / math.sqrt(2)))
