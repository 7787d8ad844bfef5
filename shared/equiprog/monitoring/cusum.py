"""Risk-adjusted CUSUM charts of rates, and their control limits.

Each period adds the log likelihood ratio of doubled odds, or of halved odds, against the baseline's (Steiner et al.,
Biostatistics 2000). Arrays are chart × period, with the direction before them where there is one.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from equiprog.arrays import Array, Floats, Integers
from equiprog.evaluation.calibration import expit, logit
from equiprog.streams import random_stream

DIRECTIONS = ("up", "down")
ODDS_RATIOS = np.array([2, 0.5])
LOG_ODDS_RATIOS = np.log(ODDS_RATIOS)[:, None, None]
SIMULATED_RUNS = 6000
# Fewer events than expected matter less than more, so those charts get about a tenth of the false alarms.
HANDICAPS = np.array([0, math.log(10)])
# Very large periods would need no limit at all, and a chart is drawn as a share of its limit.
LOWEST_LIMIT = 3.0


@dataclass(frozen=True)
class Rates:
    """Sums over each period's rows, by their weights. All are 0 where a period is not judged."""

    size: Floats
    observed: Floats
    expected: Floats
    variance: Floats
    log_normaliser: Floats  # of 1 - risk + odds ratio × risk, by direction
    design_effect: Floats  # how much unequal weights and a patient's several rows add to the variance
    baseline_variance: Floats  # chart × 1: of the baseline's own log odds

    @classmethod
    def joined(cls, parts: Iterable["Rates"]) -> "Rates":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts], axis=-2) for field in fields(cls)))

    @classmethod
    def of_shares(cls, size: Floats, observed: Floats, shares: Floats, patients: float, effect: Floats) -> "Rates":
        """Where every row has the same chance: the `shares` of a baseline of this many independent patients."""
        # Jeffreys's half a patient keeps a share off 0 and 1.
        chance = ((shares * patients + 0.5) / (patients + 1))[:, None]
        size, effect = np.broadcast_to(size, observed.shape), np.broadcast_to(effect, observed.shape)
        normaliser = size * np.log1p((ODDS_RATIOS[:, None, None] - 1) * chance)
        spread = chance * (1 - chance)
        return cls(size, observed, size * chance, size * spread, normaliser, effect, 1 / ((patients + 1) * spread))

    @property
    def evidence(self) -> Floats:
        return np.asarray((self.observed * LOG_ODDS_RATIOS - self.log_normaliser) / self.design_effect)

    @property
    def shared_error(self) -> Floats:
        """The variance that the baseline's error adds to a period's count, as a multiple of the count's own."""
        return self.baseline_variance * self.variance / self.design_effect


class _Cusum:
    """The baseline's error is the same in every period, so it builds up over a run of them as chance does not.

    Dividing by `1 + error` turns the sum into the likelihood ratio with that error integrated out.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.total, self.error = np.zeros(shape, np.float32), np.zeros(shape, np.float32)

    def add(self, evidence: Array, error: Array) -> None:
        self.error *= self.total > 0
        self.error += error
        self.total += evidence
        np.maximum(self.total, 0, out=self.total)


def simulated_limits(rates: Rates, false_alarms: float, periods: int, progress: Iterable[int]) -> Floats:
    """By direction and period: the limits that a steady model crosses on some chart with this chance in `periods`.

    Each period's limit is set on simulated outcomes of its own patients, among the runs that have had no alarm yet
    (Zhang and Woodall, Statistics in Medicine 2015). So it follows the volume, and later periods never change it.
    `progress` yields the periods' numbers.
    """
    charts, count = rates.size.shape
    chance = 1 - (1 - false_alarms) ** (1 / periods)
    random = random_stream(0, "control limits")
    offset = np.sqrt(rates.baseline_variance) * random.standard_normal((charts, SIMULATED_RUNS))
    cusum, quiet = _Cusum((2, charts, SIMULATED_RUNS)), np.ones(SIMULATED_RUNS, np.bool_)
    expected, normaliser = rates.expected / rates.design_effect, rates.log_normaliser / rates.design_effect
    # A binomial count with the mean and the variance of the patients' unequal risks.
    typical_risk = 1 - np.divide(rates.variance, rates.expected, out=np.zeros_like(expected), where=expected > 0)
    trials = np.ceil(expected / typical_risk.clip(1e-9))
    logits, error = logit(expected / trials.clip(1)), rates.shared_error
    limits = np.full(count, LOWEST_LIMIT)
    for period in progress:
        at = slice(period, period + 1)
        if not trials[:, at].any():
            limits[period] = limits[max(period - 1, 0)]
            continue
        events = random.binomial(trials[:, at].astype(np.int64), expit(logits[:, at] + offset))
        cusum.add(events * LOG_ODDS_RATIOS - normaliser[:, :, at], error[:, at])
        highest = ((cusum.total / (1 + cusum.error)).max(axis=1) - HANDICAPS[:, None]).max(axis=0)
        limits[period] = max(np.quantile(highest[quiet], 1 - chance, method="weibull"), LOWEST_LIMIT)
        quiet &= highest <= limits[period]
    return np.asarray(limits + HANDICAPS[:, None])


def bounded_limits(rates: Rates, false_alarms: float, periods: int) -> Floats:
    """As `simulated_limits`, but from Ville's inequality, which is cautious and costs nothing for hundreds of charts.

    It holds however often a period is looked at as it fills.
    """
    charts, count = rates.size.shape
    return np.full((2, count), math.log(2 * charts * periods / false_alarms))


@dataclass(frozen=True)
class Paths:
    """By direction, chart and period."""

    value: Floats  # as a share of the limit
    start: Integers  # the first period of the run that the value sums


def run_charts(rates: Rates, limits: Floats, overlap: Floats) -> Paths:
    """`overlap[first, last]` is what patients who return add to the variance of those periods' sum.

    A chart that crosses its limit goes on from the limit, so it soon falls once the change is over.
    """
    evidence, error = rates.evidence, rates.shared_error
    value, starts = np.zeros(evidence.shape), np.zeros(evidence.shape, np.int32)
    cusum, start = _Cusum(evidence.shape[:2]), np.zeros(evidence.shape[:2], np.int32)
    for period in range(evidence.shape[2]):
        start[cusum.total == 0] = period
        cusum.add(evidence[:, :, period], error[:, period])
        limit = limits[:, period, None]
        share = cusum.total / (overlap[start, period] + cusum.error) / limit
        # Without new rows a chart cannot cross, even where the limit has moved.
        share = np.where(rates.size[:, period] > 0, share, share.clip(max=1))
        value[:, :, period], starts[:, :, period], crossed = share, start, share > 1
        np.copyto(cusum.total, limit, where=crossed, casting="same_kind")
        cusum.error[crossed], start[crossed] = 0, period + 1
    return Paths(value, starts)
