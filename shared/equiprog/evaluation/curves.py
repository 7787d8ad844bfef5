"""A group's rows in bands of risk, from which its calibration and decision curves are drawn."""

import math
from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Integers
from equiprog.evaluation.intervals import Estimate, Z, wilson
from equiprog.evaluation.metrics import Confusion
from equiprog.evaluation.sample import Sample

MOST_BANDS = 20


class Band(NamedTuple):
    lowest: float  # of its risks
    expected: float  # the events that its risks add up to. Like the next two, it is weighted.
    events: float
    non_events: float
    event_patients: int
    other_patients: int

    @property
    def size(self) -> float:
        return self.events + self.non_events


def risk_bands(sample: Sample) -> list[Band]:
    """Ascending, and as many as ties allow. A holdout's repeats are pooled."""
    risk, events, non_events = sample.ranking.risks
    if not len(risk):
        return []
    # Even in rows alone, the bands would lump together the few high risks, among which thresholds lie.
    rows = events + non_events
    expected = rows * risk
    mass = rows / rows.sum() + np.abs(expected) / (np.abs(expected).sum() or 1)
    steps = np.searchsorted((mass.cumsum() - mass / 2) * (MOST_BANDS / 2), np.arange(MOST_BANDS))
    firsts = np.unique(steps[steps < len(risk)])
    sums = (np.add.reduceat(values, firsts) for values in (expected, events, non_events))
    columns = risk[firsts], *sums, *_patients_by_band(sample, sample.ranking.bounds(firsts))
    return list(map(Band, *(column.tolist() for column in columns)))


def _patients_by_band(sample: Sample, bounds: Integers) -> list[Integers]:
    """With the event, and without. A patient counts in one band only, so that the counts of merged bands add up."""
    found = []
    for counted in sample.outcome.copy(), ~sample.outcome:
        if not sample.one_row_each:
            rows = np.flatnonzero(counted)
            first = np.full(sample.start.max() + 1, len(counted))
            np.minimum.at(first, sample.start[rows], rows)
            counted[rows] = first[sample.start[rows]] == rows
        found.append(np.add.reduceat(counted[sample.ranking.order], bounds[:-1], dtype=np.int64))
    return found


def merged(bands: Sequence[Band], fewest: int) -> list[Band]:
    """Neighbours joined until each band has this many patients with the event, and as many without."""

    def is_small(band: Band) -> bool:
        return min(band.event_patients, band.other_patients) < fewest

    kept: list[Band] = []
    for place, band in enumerate(bands, 1):
        while kept and (is_small(kept[-1]) or (place == len(bands) and is_small(band))):
            lower = kept.pop()
            band = Band(lower.lowest, *map(add, lower[1:], band[1:]))
        kept.append(band)
    return [band for band in kept if not is_small(band)]


def calibration_curve(bands: Sequence[Band]) -> list[tuple[float, float]]:
    """Each band's mean risk and event rate."""
    return [(band.expected / band.size, band.events / band.size) for band in bands]


def decision_curve(bands: Sequence[Band]) -> list[tuple[float, float]]:
    """Each band's lowest risk, and the net benefit of flagging from that risk up."""
    events, non_events, points = [band.events for band in bands], [band.non_events for band in bands], []
    for place, band in enumerate(bands):
        table = Confusion(sum(non_events[:place]), sum(non_events[place:]), sum(events[:place]), sum(events[place:]))
        # The lowest risk of all is one patient's, and flags the same rows as 0 does.
        threshold = band.lowest if place else 0
        points.append((threshold, table.net_benefit(threshold)))
    return [(threshold, benefit) for threshold, benefit in points if benefit is not None]


def calibration_band(bands: Sequence[Band], patients: float) -> list[Estimate]:
    """Each band's event rate, with Wilson's interval. The bands vary as `patients` independent ones would, at best."""
    total = sum(band.size for band in bands)
    size = min(patients, sum(band.event_patients + band.other_patients for band in bands))
    return [wilson(band.events / band.size, size * band.size / total) for band in bands]


def decision_band(bands: Sequence[Band], patients: float) -> list[Estimate]:
    """The net benefit at each point of `decision_curve`, with a normal interval."""
    total = sum(band.size for band in bands)
    size, found = min(patients, sum(band.event_patients + band.other_patients for band in bands)), []
    for place, (threshold, benefit) in enumerate(decision_curve(bands)):
        odds = threshold / (1 - threshold)
        square = sum(band.events + odds**2 * band.non_events for band in bands[place:]) / total
        margin = Z * math.sqrt(max(square - benefit**2, 0) / size)
        found.append(Estimate(benefit, benefit - margin, benefit + margin))
    return found
