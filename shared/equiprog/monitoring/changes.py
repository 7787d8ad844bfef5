"""What has moved between a model's study and new patients: case mix, calibration, ranking or inputs.

Something has moved if it differs by more than both samples' chance, and by enough to matter. All here is private.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.data.groups import EVERYONE
from equiprog.data.patients import count_patients
from equiprog.evaluation.calibration import expit, logit
from equiprog.evaluation.intervals import ALPHA, Estimate, Z
from equiprog.evaluation.sample import Sample
from equiprog.exported.baseline import Baseline, expected_auc, linear_score
from equiprog.monitoring.control_charts import AlarmKind, ChartSet, Watched


class Aspect(StrEnum):
    CASE_MIX = "case-mix"
    CALIBRATION = "calibration"
    RANKING = "ranking"
    INPUTS = "inputs"


class ShiftTest(NamedTuple):
    aspect: Aspect
    least: float  # the smallest change that matters
    retraining: float  # the standard deviation that training the model once more adds


# On the scale on which each is tested: the logit, the log, the log, and the last two as they are.
MEASURES = {
    "typical_risk": ShiftTest(Aspect.CASE_MIX, 0.2, 0.05),
    "risk_spread": ShiftTest(Aspect.CASE_MIX, 0.1, 0.04),
    "observed_expected": ShiftTest(Aspect.CALIBRATION, 0.1, 0.03),
    "calibration_slope": ShiftTest(Aspect.CALIBRATION, 0.1, 0.05),
    "roc": ShiftTest(Aspect.RANKING, 0.02, 0.005),
}
# A share has moved if its odds have, by this factor, and it by this much.
ODDS_RATIO, LEAST_SHARE = 1.5, 0.03
# The four aspects share the chance of a false statement. Within one, each measure or set of shares has a like part.
LEVELS = {Aspect.CASE_MIX: 3, Aspect.CALIBRATION: 2, Aspect.RANKING: 1, Aspect.INPUTS: 1}


class Shift(NamedTuple):
    """Of one of `MEASURES`."""

    measure: str
    before: float
    now: float
    moved: bool
    expected: float | None = None  # the AUC that the new case mix alone would give

    @property
    def worse(self) -> bool:
        """The two measures of calibration should be 1, which an untouched score's were not even in its study."""
        return self.now < self.before if self.measure == "roc" else abs(self.now - 1) > abs(self.before - 1)


class ShareShift(NamedTuple):
    """Of a group, or of some of an input's values. Only those that have moved are kept."""

    chart: Watched
    up: bool
    rows: int
    observed: int
    expected: float
    patients: tuple[int, int]

    @property
    def aspect(self) -> Aspect:
        return Aspect.CASE_MIX if self.chart.kind is AlarmKind.SHARE else Aspect.INPUTS


class Changes(NamedTuple):
    shifts: Mapping[str, Shift]
    shares: Sequence[ShareShift]
    has_inputs: bool  # any that can be compared

    @property
    def moved(self) -> list[Aspect]:
        found = {MEASURES[name].aspect for name, shift in self.shifts.items() if shift.moved}
        return [aspect for aspect in Aspect if aspect in found | {share.aspect for share in self.shares}]


def _critical(aspect: Aspect, tests: int = 1) -> float:
    return NormalDist().inv_cdf(1 - ALPHA / len(Aspect) / LEVELS[aspect] / tests / 2)


def _has_moved(name: str, change: float, error: float, baseline: Baseline) -> bool:
    test = MEASURES[name]
    error = math.hypot(error, test.retraining if baseline.retrained else 0)
    return bool(abs(change) >= max(test.least, _critical(test.aspect) * error))


def measured_shifts(baseline: Baseline, sample: Sample, now: Mapping[str, Estimate]) -> dict[str, Shift]:
    """`now` has the whole cohort's figures. A measure that either side lacks is left out."""
    shifts = [*_shifts_of_risks(baseline, sample), *_shifts_of_figures(baseline, sample, now)]
    return {shift.measure: shift for shift in shifts}


def _shifts_of_risks(baseline: Baseline, sample: Sample) -> Iterator[Shift]:
    linear, old_spread = linear_score(sample.risk), baseline.score_deviation
    size, old_size = sample.effective_size(np.ones_like(sample.outcome)), baseline.groups[0].patients
    mean = float(np.average(linear, weights=sample.weight))
    variance, fourth = (float(np.average((linear - mean) ** power, weights=sample.weight)) for power in (2, 4))
    error = math.sqrt(variance / size + old_spread**2 / old_size)
    before, now = expit(np.array([baseline.mean_score, mean])).tolist()
    yield Shift("typical_risk", before, now, _has_moved("typical_risk", mean - baseline.mean_score, error, baseline))
    if variance and old_spread:
        spread, error = math.sqrt(variance), math.sqrt(max(fourth / variance**2 - 1, 2) * (1 / size + 1 / old_size)) / 2
        moved = _has_moved("risk_spread", math.log(spread / old_spread), error, baseline)
        yield Shift("risk_spread", old_spread, spread, moved)


def _shifts_of_figures(baseline: Baseline, sample: Sample, now: Mapping[str, Estimate]) -> Iterator[Shift]:
    card = baseline.groups[0].figures
    for name in (name for name in MEASURES if name in card and name in now):
        old, new, expected = card[name], now[name], None
        if name == "observed_expected":
            old, new = (Estimate(*np.log(np.clip(figure, 1e-6, None))) for figure in (old, new))
        change, low, high = new.minus(old)
        # The end of the interval that faces 0, since the intervals are skewed.
        error = (change - low if change > 0 else high - change) / Z
        moved = _has_moved(name, change, error, baseline)
        if name == "roc":
            # Patients who are more alike are harder to rank, through no fault of the model.
            offset = baseline.slope * linear_score(sample.risk)
            expected = old.value + expected_auc(offset, sample.outcome, sample.weight) - baseline.expected_auc
            left = new.value - expected
            moved = (
                _has_moved(name, left, error, baseline) and left * change > 0 and abs(change) >= MEASURES[name].least
            )
        yield Shift(name, card[name].value, now[name].value, moved, expected)


def moved_shares(charts: ChartSet, patient: Integers, aspect: Aspect) -> Iterator[ShareShift]:
    """Of charts with one period. For each input, and for its missing values, the share that has moved furthest."""
    rates = charts.rates
    size, counted = rates.size[:, 0].clip(1e-9), rates.size[:, 0] > 0
    before, now = rates.expected[:, 0] / size, rates.observed[:, 0] / size
    # The arcsine makes a share's variance the same near 0 and 1 as between.
    variance = rates.design_effect[:, 0] / size + rates.baseline_variance[:, 0] * before * (1 - before)
    beyond_chance = np.abs(_angle(now) - _angle(before)) >= _critical(aspect, max(len(size), 1)) * np.sqrt(variance)
    log_odds_ratio = logit(now.clip(0, 1)) - logit(before)
    matters = (np.abs(log_odds_ratio) >= math.log(ODDS_RATIO)) & (np.abs(now - before) >= LEAST_SHARE)
    told = set()
    for place in sorted(np.flatnonzero(counted & beyond_chance & matters), key=lambda at: -abs(now[at] - before[at])):
        chart = charts.watched[place]
        # One group's gain is another's loss, so an attribute is told once.
        subject = chart.group.attribute if chart.group != EVERYONE else (chart.kind, chart.input)
        if subject not in told:
            told.add(subject)
            among, hits = chart.rows()
            rows = int(among.sum())
            patients = count_patients(patient[hits]), count_patients(patient[among & ~hits])
            up = bool(now[place] > before[place])
            yield ShareShift(chart, up, rows, round(rows * now[place]), rows * before[place], patients)


def _angle(shares: Floats) -> Floats:
    return np.asarray(2 * np.arcsin(np.sqrt(shares.clip(0, 1))))
