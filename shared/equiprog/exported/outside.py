"""Which new rows lie far outside the training data, and which whole columns do."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers, Mask
from equiprog.data.patients import count_patients
from equiprog.data.series import Series
from equiprog.errors import InputError, listing
from equiprog.exported.new_rows import Layout, NewRows
from equiprog.exported.summaries import InputSummaries, NumberSummary, UsualRange

GAPS = "(gaps)"
ANYTHING = -np.inf, np.inf
# A value is far outside if it passes an end of the usual range by this many times that end's distance from the median.
REACH = 2
# Of a quantity that is always positive, so is one this many times under the low end.
FACTOR_UNDER = 4
# A whole column is outside if over half its values are far outside, or this share is outside the usual range.
NEARLY_ALL = 0.9
FEWEST_PATIENTS = 5
# So is a column whose median is this many times too high or too low, as in other units. A few zeros can hide that
# from the range, and a median needs more patients.
UNIT_FACTOR, FEWEST_FOR_MEDIAN = 8, 20


def far_limits(usual: UsualRange) -> tuple[float, float]:
    # Where most patients have the lowest value, as with a count, the median says nothing of that side.
    least = (usual.high - usual.low) / 4
    low = usual.low - REACH * max(usual.median - usual.low, least)
    high = usual.high + REACH * max(usual.high - usual.median, least)
    return (max(low, usual.low / FACTOR_UNDER) if usual.low >= 0 else low), high


def unit_limits(number: NumberSummary) -> tuple[float, float]:
    """They lie beyond the outer deciles too, so that no skewed column has most of its own values outside them."""
    if not (number.usual and number.edges and number.usual.low >= 0 and number.usual.median > 0):
        return ANYTHING
    median = number.usual.median
    return min(median / UNIT_FACTOR, number.edges[0]), max(median * UNIT_FACTOR, number.edges[-1])


def _as_arrays(limits: list[tuple[float, float]]) -> Float32Array:
    return np.reshape(limits, (-1, 2)).T.astype(np.float32)


class Outside(NamedTuple):
    marks: list[str | None]  # each names the columns in which some row lies far outside; the first is None
    mark: Integers  # by row, into `marks`
    columns: list[str]  # that lie outside as a whole
    notes: list[str]

    def refuse_columns(self) -> None:
        if self.columns:
            raise InputError(
                f"In {listing(self.columns)}, most values lie outside what the model was trained on. "
                "Check the units and the codes against `summaries` and `layout` in the model's model.json. "
                "To score these rows all the same, add `--allow-outside` (in Python, `allow_outside=True`)."
            )


@dataclass(frozen=True)
class TrainingRanges:
    """The summaries as arrays. The variables are the numbers, a score in points, the channels and the categories."""

    names: list[str]
    usual: Float32Array  # low and high, by number or channel; infinite where there is no range
    far: Float32Array
    units: Float32Array
    binary: Integers  # the numbers that had only the two ends of their range
    new_level: Integers  # by category: the code of a level that the model does not name; -1 if many rows had one
    most_gaps: float
    mostly_known: Mask  # by number
    has_points: bool

    @classmethod
    def of(cls, summaries: InputSummaries, layout: Layout) -> "TrainingRanges":
        numbers, channels = [summaries.numbers[name] for name in layout.numbers], [one.name for one in layout.channels]
        names, mostly_known = [*layout.numbers], np.array([number.missing < 0.5 for number in numbers], np.bool_)
        if layout.score and summaries.points:
            names, numbers = [*names, layout.score.column], [*numbers, summaries.points]
        ranges = [*(number.usual for number in numbers), *map(summaries.channels.get, channels)]
        levels, inputs = layout.levels, len(layout.numbers) + len(layout.levels)
        usual = _as_arrays([(one.low, one.high) if one else ANYTHING for one in ranges])
        far = _as_arrays([far_limits(one) if one else ANYTHING for one in ranges])
        binary = np.flatnonzero([number.binary for number in numbers])
        far[:, binary] = usual[:, binary]
        return cls(
            names=[*names, *channels, *levels],
            usual=usual,
            far=far,
            binary=binary,
            units=_as_arrays([*map(unit_limits, numbers), *[ANYTHING] * len(channels)]),
            new_level=np.array([len(levels[name]) if summaries.levels[name][-1] < 0.25 else -1 for name in levels]),
            # Halfway from what training had to nothing but gaps.
            most_gaps=min(max(inputs - 1, 0), (summaries.most_gaps + inputs) / 2),
            mostly_known=mostly_known,
            has_points=len(names) > len(layout.numbers),
        )

    def outside(self, new: NewRows, scores: Floats | None, patient: Integers) -> Outside:
        """`patient` numbers each row's patient, since a few patients cannot show that a whole column is wrong."""
        points = [scores[None]] if self.has_points and scores is not None else []
        means = [_mean_measurements(new.series).T] if new.series else []
        # variable × row, in single precision as the ranges are, so that a value at the end of one is inside it.
        values = np.ascontiguousarray(np.vstack([new.numbers.T, *points, *means], dtype=np.float32))
        labelled = ~np.ascontiguousarray(new.empty_labels.T)
        far = np.vstack([_beyond(values, self.far), np.zeros_like(labelled)])
        known, columns, notes = np.vstack([~np.isnan(values), labelled]), [], []
        if len(patient) >= FEWEST_PATIENTS:
            counts, is_new = _counts(known), np.ascontiguousarray(new.codes.T) == self.new_level[:, None]
            rules = (
                (far.copy(), 0.5, FEWEST_PATIENTS),
                (np.vstack([_beyond(values, self.usual), is_new & labelled]), NEARLY_ALL, FEWEST_PATIENTS),
                (_beyond(values, self.units) & (values != 0), 0.5, FEWEST_FOR_MEDIAN),
            )
            for cells, share, fewest in rules:
                for place in np.flatnonzero(_counts(cells) > share * counts[: len(cells)]):
                    if count_patients(patient[cells[place]]) >= fewest:
                        columns.append(self.names[place])
                        far[place] |= cells[place]
            for place in self.binary:
                # As when 0 and 1 arrive as 1 and 2, where most rows may look usual and mean the opposite.
                lacks_one = not all((values[place] == end).any() for end in self.usual[:, place])
                if lacks_one and count_patients(patient[far[place]]) >= FEWEST_PATIENTS:
                    columns.append(self.names[place])
                    far[place] |= known[place]
            if empty := np.flatnonzero(self.mostly_known & (counts[: len(self.mostly_known)] == 0)).tolist():
                names = listing(self.names[place] for place in empty)
                notes.append(f"No row has a value in {names}, although most training rows did.")
        filled = known.sum(axis=0, dtype=np.int32)
        gaps = filled == 0 if new.series else len(known) - filled > self.most_gaps
        marks, mark = self._marks(np.vstack([far, gaps]))
        if marked := np.count_nonzero(mark):
            notes.append(f"Rows far outside the training data, with unreliable risks: {marked:,}. See `outside`.")
        return Outside(marks, mark, list(dict.fromkeys(columns)), notes)

    def _marks(self, far: Mask) -> tuple[list[str | None], Integers]:
        mark, rows = np.zeros(far.shape[1], np.uint32), np.flatnonzero(far.any(axis=0))
        if not len(rows):
            return [None], mark
        patterns, pattern = np.unique(far[:, rows].T, axis=0, return_inverse=True)
        mark[rows], names = pattern + 1, np.array([*self.names, GAPS], object)
        return [None, *("; ".join(names[named]) for named in patterns)], mark


def _beyond(values: Float32Array, limits: Float32Array) -> Mask:
    return np.asarray((values < limits[0, :, None]) | (values > limits[1, :, None]))


def _counts(cells: Mask) -> Integers:
    """By variable. NumPy counts a whole array many times as fast as along an axis."""
    return np.array([np.count_nonzero(variable) for variable in cells], np.int64)


def _mean_measurements(series: Series) -> Floats:
    """row × channel, over each row's hours. A lone artefact, which bedside monitors often give, moves a mean little."""
    stays = series.stays
    starts, means = stays.bounds[series.stay], np.empty((len(series.stay), len(stays.channels)))
    for place, (values, measured) in enumerate(zip(stays.values.T, stays.measured.T, strict=True)):
        measured = measured & ~np.isnan(values)
        totals, counts = (np.append(0, part.cumsum(dtype="f8")) for part in (np.where(measured, values, 0), measured))
        with np.errstate(invalid="ignore"):
            means[:, place] = np.divide(*(sums[starts + series.hours] - sums[starts] for sums in (totals, counts)))
    return means
