"""A validation's figures beside the card's, and what has moved, as one audience may see them."""

from typing import NamedTuple

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.intervals import Estimate
from equiprog.exported.baseline import Baseline
from equiprog.exported.card import COMPARED
from equiprog.monitoring.changes import MEASURES, Aspect, Changes, Shift
from equiprog.monitoring.control_charts import Watched
from equiprog.monitoring.disclosed import Counts


class Compared(NamedTuple):
    group: Group
    metric: str
    card: Estimate | None
    now: Estimate | None
    withheld: bool

    @property
    def change(self) -> Estimate | None:
        return self.now.minus(self.card) if self.now and self.card else None


class DisclosedShift(NamedTuple):
    aspect: Aspect
    measure: str
    before: float
    now: float | None
    up: bool
    worse: bool
    moved: bool
    expected: float | None


class DisclosedShare(NamedTuple):
    aspect: Aspect
    chart: Watched
    up: bool
    counts: Counts


class DisclosedChanges(NamedTuple):
    """Every audience gets the same conclusions."""

    moved: list[Aspect]
    shifts: dict[str, DisclosedShift]
    shares: list[DisclosedShare]
    has_inputs: bool


def compare(disclosed: DisclosedResults, baseline: Baseline | None) -> list[Compared]:
    """For each group of the new patients."""
    cards = {part.group.identity: part.figures for part in (baseline.groups if baseline else ())}
    return [
        Compared(group, name, cards.get(group.identity, {}).get(name), _estimate(cell, name), name in cell.hidden)
        for group, cell in disclosed.original.items()
        for name in COMPARED
    ]


def _estimate(cell: DisclosedMetrics, name: str) -> Estimate | None:
    value = cell.values[name]
    return None if value is None or name not in cell.intervals else Estimate(value, *cell.intervals[name])


def disclose_changes(changes: Changes, disclosed: DisclosedResults) -> DisclosedChanges:
    everyone, rounding = disclosed.original[EVERYONE], disclosed.rounding

    def shown(shift: Shift) -> DisclosedShift:
        now = everyone.values.get(shift.measure, rounding.significant(shift.now) if everyone.n else None)
        expected = round(shift.expected, 2) if shift.expected and now else None
        aspect, up = MEASURES[shift.measure].aspect, shift.now > shift.before
        return DisclosedShift(aspect, shift.measure, shift.before, now, up, shift.worse, shift.moved, expected)

    shares = [
        DisclosedShare(
            share.aspect,
            share.chart,
            share.up,
            Counts.of(share.rows, share.observed, share.expected, share.patients, rounding),
        )
        for share in changes.shares
    ]
    shifts = {name: shown(shift) for name, shift in changes.shifts.items()}
    return DisclosedChanges(changes.moved, shifts, shares, changes.has_inputs)
