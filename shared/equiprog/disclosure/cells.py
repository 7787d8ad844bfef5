"""A group's figures under one model, less whatever may not be shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from equiprog.data.groups import Group
from equiprog.disclosure.small_cells import SmallCells
from equiprog.evaluation.curves import Band, merged
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import GroupMetrics
from equiprog.evaluation.verdicts import Comparison, Difference, Verdict

ByMetric = dict[str, float | None]
Figure = TypeVar("Figure")

# Thinner bands than this would make a curve of noise, whoever may see it.
THINNEST_BAND = 5


@dataclass(frozen=True)
class Cell:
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
    def blank(cls, raw: GroupMetrics) -> "Cell":
        return cls(raw.group, dict.fromkeys(raw.values), frozenset(raw.values))

    @classmethod
    def of(cls, raw: GroupMetrics, hidden: frozenset[str], hidden_overall: frozenset[str], min_cell: int) -> "Cell":
        def coarse(value: float) -> float:
            # In full, the areas under curves of a few steps could be solved for the counts that are hidden.
            return round(value, 2) if hidden else value

        def shown(figures: ByMetric) -> ByMetric:
            return {name: None if name in hidden or own is None else coarse(own) for name, own in figures.items()}

        return cls(
            raw.group,
            shown(raw.values),
            hidden,
            raw.n,
            raw.events,
            shown(raw.errors),
            {name: (coarse(low), coarse(high)) for name, (low, high) in _without(raw.intervals, hidden).items()},
            _without(raw.gaps, hidden | hidden_overall),
            () if hidden else merged(raw.bands, max(min_cell, THINNEST_BAND)),
            raw.cases[0] >= FEWEST_EVENTS,
        )

    @property
    def withheld(self) -> bool:
        """Its size too, and so every figure."""
        return self.n is None


@dataclass(frozen=True)
class Judged:
    """A `Comparison` as it may be shown. Its words always may."""

    verdict: Verdict
    below_control: bool
    lowers_benefit: bool
    raises_benefit: bool
    events: int | None
    non_events: int | None
    differences: Mapping[str, Difference]
    changes: Mapping[str, Estimate]

    @classmethod
    def of(cls, raw: Comparison, cell: Cell, small: SmallCells) -> "Judged":
        """`cell` is the group under the method, which hides all that it does under the original."""
        hidden = cell.hidden
        if "recall_c1" in hidden or small.is_small(*raw.control_patients):
            hidden |= {"control"}
        changes = shown_changes(raw.changes, cell.hidden)
        words = raw.verdict, raw.falls("control"), raw.falls("net_benefit"), raw.rises("net_benefit")
        non_events = None if cell.withheld else raw.non_events
        return cls(*words, cell.events, non_events, _without(raw.differences, hidden), changes)


def shown_changes(changes: Mapping[str, Estimate], hidden: frozenset[str]) -> dict[str, Estimate]:
    """As coarse as the values that they are changes of."""
    shown = _without(changes, hidden)
    return {name: Estimate(*(round(end, 2) for end in own)) for name, own in shown.items()} if hidden else shown


def _without(figures: Mapping[str, Figure], hidden: frozenset[str]) -> dict[str, Figure]:
    return {name: own for name, own in figures.items() if name not in hidden}
