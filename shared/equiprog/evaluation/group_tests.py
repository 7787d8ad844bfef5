"""One-sided tests of a group against the rest of the cohort, one for each way in which a model can fail it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats
from equiprog.auc import auc_from_counts
from equiprog.evaluation.calibration import calibration_line
from equiprog.evaluation.intervals import Estimate, Z, wilson
from equiprog.evaluation.risk_table import CohortTable, Quantity, RiskTable

# A slope's test is not exact, and needs this many events and as many non-events.
FEWEST_FOR_SLOPE = 20
# The variance of a row's rank, as a share of a coin's with the same mean. It is a third at an AUC of 0.5.
LEAST_RANK_VARIANCE = 0.25


class Contrast(NamedTuple):
    metric: str
    rest: Estimate | None  # None for the whole cohort
    direction: int  # 1 if the group's value was tested for being too high, and -1 for too low
    p: float  # not yet corrected for the number of tests
    predicted: float | None = None  # the group less the rest, if the risks were right in both


def contrasts(cohort: CohortTable, group: RiskTable, rest: RiskTable | None) -> Iterator[Contrast]:
    """Each that the rows allow. The whole cohort has no rest, and so only its calibration is tested."""
    if rest:
        yield from _shares(cohort, group, rest)
    if cohort.probabilities:
        yield from _observed_expected(cohort, group, rest)
        yield from _slope(cohort, group, rest)


def fisher(rate: float, size: float, other_rate: float, other_size: float) -> float:
    """Fisher's exact test that the first rate is the lower, with the sizes rounded to whole patients."""
    size, other_size = max(round(size), 1), max(round(other_size), 1)
    count, other_count = round(rate * size), round(other_rate * other_size)
    if count * other_size >= other_count * size:
        return 1
    # SciPy's own is in scipy.stats, which takes longer to import than a small audit takes to run.
    total = count + other_count
    counts = np.arange(max(0, total - other_size, count - 20 * math.isqrt(size)), count + 1)
    ways = _log_choose(size, counts) + _log_choose(other_size, total - counts)
    return float(np.exp(ways - _log_choose(size + other_size, np.array(total))).sum())


def _log_choose(size: int, counts: np.ndarray) -> Floats:
    from scipy.special import betaln  # slow to import

    return np.asarray(-betaln(counts + 1, size - counts + 1) - math.log(size + 1))


def binomial_tail(rate: float, expected: float, size: float, direction: int) -> float:
    """The exact chance of a rate so high, or with a direction of -1 so low. The size need not be whole."""
    from scipy.special import betainc  # slow to import

    if direction < 0:
        rate, expected = 1 - rate, 1 - expected
    return float(betainc(rate * size, (1 - rate) * size + 1, expected)) if rate > expected else 1


def _share(metric: str, weight: Floats) -> float | None:
    """Sensitivity, specificity or AUC. Each is the share of some rows, or pairs, that the model gets right."""
    if metric == "roc":
        return auc_from_counts(weight[1].sum(axis=0), weight[0].sum(axis=0))
    kind = int(metric == "recall_c1")
    rows = weight[kind].sum()
    return float(weight[kind, kind].sum() / rows) if rows else None


def _share_size(cohort: CohortTable, metric: str, table: RiskTable) -> float:
    if metric != "roc":
        return cohort.effective_size(table, Quantity.EVENT_FLAG if metric == "recall_c1" else Quantity.NON_EVENT_FLAG)
    auc, variance = _share("roc", cohort.whole.weight) or 0, 0.0
    for quantity in Quantity.EVENT_RANK, Quantity.NON_EVENT_RANK:
        ranks, rows = cohort.residuals[quantity]
        spread = np.average(ranks**2, weights=cohort.whole.weight * rows) / max(auc * (1 - auc), 1e-12)
        variance += max(float(spread), LEAST_RANK_VARIANCE) / cohort.effective_size(table, quantity)
    return 1 / variance


def _shares(cohort: CohortTable, group: RiskTable, rest: RiskTable) -> Iterator[Contrast]:
    if_right = [cohort.predicted(table, cohort.recalibrated) for table in (group, rest)]
    for metric in "recall_c1", "recall_c0", "roc":
        value, other, predicted, other_predicted = map(partial(_share, metric), (group.weight, rest.weight, *if_right))
        if value is None or other is None or predicted is None or other_predicted is None:
            continue
        size, other_size = (_share_size(cohort, metric, table) for table in (group, rest))
        gap = predicted - other_predicted if cohort.probabilities else None
        yield Contrast(metric, wilson(other, other_size), -1, fisher(value, size, other, other_size), gap)


def _observed_expected(cohort: CohortTable, group: RiskTable, rest: RiskTable | None) -> Iterator[Contrast]:
    """The group must differ from 1 and from the rest, or a sound group would be blamed for the rest's fault."""
    if min(group.expected, rest.expected if rest else 1) <= 1e-9:
        return
    rows, events, size = group.weight.sum(), group.weight[1].sum(), cohort.effective_size(group, Quantity.OUTCOME)
    direction = 1 if events > group.expected else -1
    p = binomial_tail(events / rows, group.expected / rows, size, direction)
    if rest is None:
        yield Contrast("observed_expected", None, direction, p)
        return
    other_rows, other_events = rest.weight.sum(), rest.weight[1].sum()
    other_size, total = cohort.effective_size(rest, Quantity.OUTCOME), events + other_events
    # Given all the events, the group's share of them is binomial. Where they are rare, that is exact for two rates.
    share = group.expected / (group.expected + rest.expected)
    rate, other_rate = min(total * share / rows, 0.99), min(total * (1 - share) / other_rows, 0.99)
    variance = (1 - share) ** 2 * rows**2 * rate * (1 - rate) / size
    variance += share**2 * other_rows**2 * other_rate * (1 - other_rate) / other_size
    p = max(p, binomial_tail(events / total, share, share * (1 - share) * total**2 / variance, direction))
    ends = (float(end * other_rows / rest.expected) for end in wilson(other_events / other_rows, other_size))
    yield Contrast("observed_expected", Estimate(*ends), direction, p)


def _slope(cohort: CohortTable, group: RiskTable, rest: RiskTable | None) -> Iterator[Contrast]:
    """Wald's test, against a slope of 1 and against the rest's."""
    fits = []
    for table in filter(None, (group, rest)):
        sizes = (cohort.effective_size(table, quantity) for quantity in (Quantity.EVENT_FLAG, Quantity.NON_EVENT_FLAG))
        line = calibration_line(cohort.tally(table.weight)) if round(min(sizes)) >= FEWEST_FOR_SLOPE else None
        if line is None:
            return
        fits.append((line.slope, math.sqrt(cohort.design_effect(table) / line.information)))
    # Risks under 0.001 count as that, so the slope of perfect risks is not quite 1.
    perfect = calibration_line(cohort.tally(cohort.predicted(group, cohort.risks)))
    (slope, error), other = fits[0], None
    direction = 1 if slope > 1 else -1
    z = direction * (slope - (perfect.slope if perfect else 1)) / error
    if rest:
        other_slope, other_error = fits[1]
        z = min(z, direction * (slope - other_slope) / math.hypot(error, other_error))
        other = Estimate(other_slope, other_slope - Z * other_error, other_slope + Z * other_error)
    yield Contrast("calibration_slope", other, direction, math.erfc(z / math.sqrt(2)) / 2)
