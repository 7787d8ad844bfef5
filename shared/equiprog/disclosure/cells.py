"""A group's figures under one model, less whatever may not be shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

from equiprog.data.groups import Group
from equiprog.evaluation.curves import Band, calibration_curve, decision_curve, merged
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import GroupMetrics

ByMetric = dict[str, float | None]
Figure = TypeVar("Figure")

# Thinner bands than this would make a curve of noise, whoever may see it.
THINNEST_BAND = 5


@dataclass(frozen=True)
class DisclosedMetrics:
    """A `GroupMetrics` as it may be shown: one cell of the results."""

    group: Group
    values: ByMetric
    hidden: frozenset[str]  # the metrics that are None because they are withheld
    n: int | None = None
    events: int | None = None
    errors: ByMetric = field(default_factory=dict)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    gaps: Mapping[str, Estimate] = field(default_factory=dict)
    bands: Sequence[Band] = ()
    firm: bool = False  # it has events enough to be compared with other groups

    @classmethod
    def blank(cls, raw: GroupMetrics) -> Self:
        return cls(raw.group, dict.fromkeys(raw.values), frozenset(raw.values))

    @classmethod
    def of(cls, raw: GroupMetrics, hidden: frozenset[str], hidden_overall: frozenset[str], min_cell: int) -> Self:
        def coarse(value: float) -> float:
            # In full, the areas under curves of a few steps could be solved for the counts that are hidden.
            return round(value, 2) if hidden else value

        def shown(figures: ByMetric) -> ByMetric:
            return {name: None if name in hidden or value is None else coarse(value) for name, value in figures.items()}

        return cls(
            raw.group,
            shown(raw.values),
            hidden,
            raw.n,
            raw.events,
            shown(raw.errors),
            {name: (coarse(low), coarse(high)) for name, (low, high) in without(raw.intervals, hidden).items()},
            without(raw.gaps, hidden | hidden_overall),
            () if hidden else merged(raw.bands, max(min_cell, THINNEST_BAND)),
            raw.cases[0] >= FEWEST_EVENTS,
        )

    @property
    def withheld(self) -> bool:
        """Its size too, and so every figure."""
        return self.n is None

    @property
    def curves(self) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
        """The points of its calibration curve, and of its decision curve."""
        return calibration_curve(self.bands), decision_curve(self.bands)


def shown_changes(changes: Mapping[str, Estimate], hidden: frozenset[str]) -> dict[str, Estimate]:
    """As coarse as the values that they are changes of."""
    shown = without(changes, hidden)
    return {name: Estimate(*(round(end, 2) for end in change)) for name, change in shown.items()} if hidden else shown


def without(figures: Mapping[str, Figure], hidden: frozenset[str]) -> dict[str, Figure]:
    return {name: figure for name, figure in figures.items() if name not in hidden}
