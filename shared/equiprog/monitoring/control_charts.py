"""What is watched: each chart is of one rate, such as a group's events or an input's share of high values."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Array, Floats, Integers, Mask
from equiprog.data.groups import EVERYONE, MISSING, Group
from equiprog.evaluation.calibration import expit
from equiprog.exported.baseline import GroupBaseline, linear_score
from equiprog.exported.new_rows import NewRows
from equiprog.exported.summaries import InputSummaries, NumberSummary
from equiprog.monitoring.cusum import ODDS_RATIOS, Rates
from equiprog.monitoring.dependence import WeightedRows
from equiprog.monitoring.reference import Reference

# An exported model was trained once more, so in a group its log odds and its flags differ a little from those tested.
RETRAINING_DEVIATION = 0.1


class AlarmKind(StrEnum):
    CALIBRATION = "calibration"
    FLAG_RATE = "flag-rate"
    SHARE = "share"
    SCORE = "score"
    INPUT = "input"
    MISSING = "missing"


class Watched(NamedTuple):
    group: Group
    kind: AlarmKind
    input: str
    values: str  # those of the input that are counted, such as "1.5 or more"
    rows: Callable[[], tuple[Mask, Mask]]  # those that the rate is among, and those that it counts


class ChartSet(NamedTuple):
    watched: list[Watched]
    rates: Rates

    @classmethod
    def joined(cls, parts: Iterable["ChartSet"]) -> "ChartSet":
        parts = list(parts)
        return cls([chart for part in parts for chart in part.watched], Rates.joined(part.rates for part in parts))


@dataclass(frozen=True)
class InputCharts:
    """Of all the rows together, which need no outcome."""

    weighted: WeightedRows
    patients: float  # of the baseline
    min_cell: int

    def of_inputs(self, new: NewRows, summaries: InputSummaries, rows: Integers | slice) -> Iterator[ChartSet]:
        for name, values in zip(new.layout.numbers, new.numbers.T, strict=True):
            numbers, summary = values[rows], summaries.numbers[name]
            yield self.of_numbers(AlarmKind.INPUT, name, numbers, summary)
            yield self.of_gaps(name, numbers, summary.missing)
        for (name, levels), codes, empty in zip(
            new.layout.levels.items(), new.codes.T, new.empty_labels.T, strict=True
        ):
            named = [
                (AlarmKind.MISSING, name, "") if level == MISSING else (AlarmKind.INPUT, name, level)
                for level in levels
            ]
            named.append((AlarmKind.INPUT, name, "rare or new"))
            codes, shares = codes[rows], summaries.levels[name]
            if MISSING not in levels:
                codes = np.where(empty[rows], len(named), codes)
                named, shares = [*named, (AlarmKind.MISSING, name, "")], [*shares, 0]
            yield self._of_codes(named, codes, shares)

    def of_gaps(self, name: str, values: Array, missing: float) -> ChartSet:
        return self._of_codes([(AlarmKind.MISSING, name, "")], ~np.isnan(values), [missing])

    def of_numbers(self, kind: AlarmKind, name: str, values: Array, summary: NumberSummary) -> ChartSet:
        """Among the rows that have a value, the share at or above each of the baseline's deciles."""
        # With so few edges, comparing with each is faster than a binary search.
        exact = values.astype(np.float64)
        bins = np.isnan(exact) * np.uint8(len(summary.edges) + 1)
        for edge in summary.edges:
            bins += exact >= edge
        from_edge = self._sums(bins, len(summary.edges) + 2)[-2::-1].cumsum(axis=0)[::-1]
        shares = np.cumsum(summary.shares[::-1])[::-1] / max(sum(summary.shares), 1e-9)

        def chart(edge: float) -> Watched:
            text = f"{edge:g} or more"
            return Watched(EVERYONE, kind, name, text, lambda: (~np.isnan(values), values.astype(np.float64) >= edge))

        rates = self._rates(from_edge[0], from_edge[1:], shares[1:], self.patients * (1 - summary.missing))
        return ChartSet(list(map(chart, summary.edges)), rates)

    def _of_codes(self, named: list[tuple[AlarmKind, str, str]], codes: Array, shares: list[float]) -> ChartSet:
        def chart(code: int) -> Watched:
            return Watched(EVERYONE, *named[code], lambda: (np.ones(len(codes), np.bool_), codes == code))

        sums = self._sums(codes, len(named) + 1)
        rates = self._rates(sums.sum(axis=0), sums[:-1], np.array(shares), self.patients)
        return ChartSet(list(map(chart, range(len(named)))), rates)

    def _sums(self, codes: Array, count: int) -> Floats:
        periods = self.weighted.periods
        cells = codes.astype(np.intp) * periods + self.weighted.period
        return np.bincount(cells, self.weighted.weight, count * periods).astype(float).reshape(count, periods)

    def _rates(self, size: Floats, observed: Floats, shares: Floats, patients: float) -> Rates:
        # A summary gives a share of few patients as 0.
        least = min(self.min_cell / 2 / max(patients, 1), 0.5)
        return Rates.of_shares(size, observed, shares.clip(least, 1 - least), patients, self.weighted.design_effects)


def flag_chart(part: GroupBaseline, members: Mask, flagged: Mask, weighted: WeightedRows, of: Reference) -> ChartSet:
    rows = np.flatnonzero(members)
    size, flags = weighted.sums(rows, flagged[rows])
    rates = Rates.of_shares(size, flags[None], np.array([part.flag_rate]), part.patients, weighted.design_effect(rows))
    watched = Watched(part.group, AlarmKind.FLAG_RATE, "", "", lambda: (members, members & flagged))
    return with_retraining(ChartSet([watched], rates), of)


def share_chart(part: GroupBaseline, members: Mask, weighted: WeightedRows, of: Reference) -> ChartSet:
    """Of the group among all rows. It falls to nothing if the group's label is written anew."""
    [size] = weighted.sums(np.flatnonzero(members))
    share, patients = min(part.share, 1), of.baseline.groups[0].patients
    rates = Rates.of_shares(weighted.sizes, size[None], np.array([share]), patients, weighted.design_effects)
    return ChartSet([Watched(part.group, AlarmKind.SHARE, "", "", lambda: (np.ones_like(members), members))], rates)


def calibration_chart(
    part: GroupBaseline, judged: Mask, event: Mask, scores: Floats, weighted: WeightedRows, of: Reference
) -> ChartSet:
    """Each of the group's `judged` rows has the risk that its score meant in that group at baseline."""
    assert part.intercept
    rows = np.flatnonzero(judged)
    risk = expit(part.intercept.value + of.baseline.slope * linear_score(scores[rows], of.points))
    normalisers = (np.log1p((ratio - 1) * risk) for ratio in ODDS_RATIOS)
    sums = np.array(weighted.sums(rows, event[rows], risk, risk * (1 - risk), *normalisers))[:, None]
    (size, observed, expected, variance), normaliser = sums[:4], sums[4:]
    effect, error = weighted.design_effect(rows)[None], np.array([[part.intercept.variance]])
    watched = Watched(part.group, AlarmKind.CALIBRATION, "", "", lambda: (judged, judged & event))
    return with_retraining(
        ChartSet([watched], Rates(size, observed, expected, variance, normaliser, effect, error)), of
    )


def with_retraining(charts: ChartSet, reference: Reference) -> ChartSet:
    variance = charts.rates.baseline_variance + (RETRAINING_DEVIATION**2 if reference.baseline.retrained else 0)
    return charts._replace(rates=replace(charts.rates, baseline_variance=variance))
