"""What a model folder keeps of its training inputs, to compare new patients with. No figure is one patient's."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import MISSING
from equiprog.disclosure.rounding import Rounding

# This many patients lie at or beyond each end of a range, whatever `min_cell` allows.
FEWEST_AT_END = 11
# A range of fewer patients than this many times those at one end says too little of what is usual.
ENDS_IN_RANGE = 10
DECILES = np.arange(1, 10) / 10


class UsualRange(NamedTuple):
    """Rounded, and without the most extreme patients at each end."""

    low: float
    median: float
    high: float


class NumberSummary(BaseModel, frozen=True):
    """The shares are of all rows, so with `missing` they add up to about 1."""

    missing: float
    edges: list[float]  # rounded deciles. A value's bin is `np.searchsorted(edges, value, side="right")`
    shares: list[float]  # of each bin
    usual: UsualRange | None  # none where few patients have a value, or nearly all have the same
    binary: bool = False  # every value is one of the two ends of `usual`


class InputSummaries(BaseModel, frozen=True):
    rows: int
    numbers: dict[str, NumberSummary]
    levels: dict[str, list[float]]  # the share of each level that the model names, and then of all others
    channels: dict[str, UsualRange] = {}  # of the series' numbers
    points: NumberSummary | None = None  # of a given score that is no probability
    most_gaps: int  # in a row, but for the most extreme patients


def summarise(cohort: Cohort, rounding: Rounding) -> InputSummaries:
    """`rounding` is the study's own, though `cohort` may have lost some features since."""
    summariser, manifest, encoder = Summariser(cohort, rounding), cohort.manifest, cohort.encoder(0)
    score, levels, gaps = manifest.score, {}, np.isnan(cohort.numbers).sum(axis=1)
    for (column, names), codes, first in zip(manifest.levels.items(), cohort.codes.T, encoder.first_level, strict=True):
        named = encoder.seen[first : first + len(names)]
        places = np.where(named, named.cumsum() - 1, named.sum())
        levels[column] = summariser.shares(places[codes], int(named.sum()) + 1)
        if MISSING in names:
            gaps += codes == names.index(MISSING)
    return InputSummaries(
        rows=summariser.rounded_rows(np.ones(len(gaps), np.bool_)),
        numbers=dict(zip(manifest.number_names, map(summariser.number, cohort.numbers.T), strict=True)),
        levels=levels,
        channels=summariser.channels(),
        points=summariser.number(cohort.scores[score.column]) if score and score.points else None,
        most_gaps=int(summariser.top(gaps, cohort.patient) or 0),
    )


class Summariser:
    """Of columns that have a value for each of the cohort's rows. Shares follow the rows' weights."""

    def __init__(self, cohort: Cohort, rounding: Rounding) -> None:
        self._cohort, self._rounding = cohort, rounding
        self._at_end = max(rounding.min_cell, FEWEST_AT_END)

    def number(self, values: Array) -> NumberSummary:
        """Missing is NaN."""
        values, patient = values.astype(np.float64), self._cohort.patient
        known, usual = ~np.isnan(values), self._usual(values, patient)
        edges = self._edges(values, known)
        bins = np.where(known, np.searchsorted(edges, values, side="right"), len(edges) + 1)
        *shares, missing = self.shares(bins, len(edges) + 2)
        binary = usual is not None and bool(np.isin(values[known], [usual.low, usual.high]).all())
        return NumberSummary(missing=missing, edges=edges, shares=shares, usual=usual, binary=binary)

    def shares(self, codes: Integers, count: int) -> list[float]:
        """From rounded counts; 0 for a code of under `min_cell` patients."""
        weight = self._cohort.weight
        rows, weights = np.bincount(codes, minlength=count), np.bincount(codes, weight, count)
        rounded = np.array([self.rounded_rows(codes == code) for code in range(count)]) * weights / rows.clip(1)
        return [self._rounding.significant(share, 3) for share in rounded / max(rounded.sum(), weight.min())]

    def rounded_rows(self, rows: Mask) -> int:
        return self._rounding.count(int(np.count_nonzero(rows)), self._cohort.patients(rows)) or 0

    def channels(self) -> dict[str, UsualRange]:
        if (series := self._cohort.series) is None:
            return {}
        stays, ranges = series.stays, {}
        patient_of_stay = np.zeros(len(stays.bounds) - 1, self._cohort.patient.dtype)
        patient_of_stay[series.stay] = self._cohort.patient
        patient = patient_of_stay.repeat(np.diff(stays.bounds))
        for channel, values, measured in zip(stays.channels, stays.values.T, stays.measured.T, strict=True):
            if not channel.levels and (usual := self._usual(values[measured].astype(np.float64), patient[measured])):
                ranges[channel.name] = usual
        return ranges

    def top(self, values: Array, patient: Integers, fewest: int = 0) -> float | None:
        """The highest value that enough patients reach; none if under `fewest` patients have a value."""
        by_patient = np.full(int(patient.max(initial=0)) + 1, np.nan)
        np.fmax.at(by_patient, patient, values.astype(np.float64, copy=False))
        known = by_patient[~np.isnan(by_patient)]
        if len(known) < max(fewest, self._at_end):
            return None
        return float(np.partition(known, -self._at_end)[-self._at_end])

    def _usual(self, values: Floats, patient: Integers) -> UsualRange | None:
        high, negated_low = (self.top(side, patient, ENDS_IN_RANGE * self._at_end) for side in (values, -values))
        if high is None or negated_low is None or high <= -negated_low:
            return None
        low, median, width = -negated_low, float(np.nanmedian(values)), high + negated_low
        return UsualRange(_rounded(low, width, -1), _rounded(median, width), _rounded(high, width, 1))

    def _edges(self, values: Floats, known: Mask) -> list[float]:
        """Every bin has enough patients. A value that many share, such as 0, ends its bin."""
        present = np.sort(values[known])
        if not len(present) or present[0] == present[-1]:
            return []
        deciles = np.quantile(present, DECILES, method="lower")
        following = present[np.searchsorted(present, deciles, side="right").clip(max=len(present) - 1)]
        width = (deciles[-1] - deciles[0]) or float(np.median(np.abs(present[present != deciles[0]] - deciles[0])))
        edges: list[float] = []
        for decile, above in zip(deciles.tolist(), following.tolist(), strict=True):
            # Between two values, so that the precision in which a number was read does not decide its bin.
            edge = _rounded((decile + above) / 2, width / 10)
            below = (values < edge) & (values >= (edges[-1] if edges else -np.inf))
            if min(self._cohort.patients(below), self._cohort.patients(values >= edge)) >= self._at_end:
                edges.append(edge)
        return edges


def _rounded(value: float, width: float, direction: int = 0) -> float:
    """To two digits of `width`, or of the value if that is smaller. `direction` is -1 for down and 1 for up."""
    if not value:
        return 0.0
    digits = 1 - math.floor(math.log10(min(abs(value), width)))
    # Single precision may have moved a round number a little.
    steps = round(value * 10.0**digits, 3)
    whole = math.ceil(steps) if direction > 0 else math.floor(steps) if direction < 0 else round(steps)
    return float(f"{whole}e{-digits}")
