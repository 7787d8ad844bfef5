"""The conditions that rules are made of. A column is cut into bins, and a condition is a run of its bins."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from equiprog.arrays import Array, Float32Array, Floats, Integers, Mask
from equiprog.data.groups import Membership
from equiprog.data.rules import MISSING, Condition, written_number

FEWEST_PATIENTS = 30  # in a rule
MOST_LEVELS = 50  # of a category: its commonest
# Between each two of these quantiles lies one cut point: about the deciles, and more in the tails.
WINDOWS = (0.01, 0.035, 0.07, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.93, 0.965, 0.99)
FEWEST_IN_WINDOW = 20

Rule = tuple[int, ...]  # its conditions' places, ascending


class Column(NamedTuple):
    bins: Array  # by row, as uint8
    conditions: list[tuple[Condition, int, int]]  # with its first bin, and the one after its last


def cut_points(ordered: Float32Array, fewest: int) -> list[float]:
    """`ordered` has one value for each patient.

    A cut point is the roundest number in a window of at least `fewest` patients' values, so it tells of none of them.
    """
    if len(ordered) < 3 * fewest:
        return []
    ends = [fewest - 1]
    for share in WINDOWS:
        if ends[-1] + fewest <= (end := min(int(share * len(ordered)), len(ordered) - fewest)):
            ends.append(end)
    cuts = [_roundest(*window) for window in pairwise(Decimal(written_number(ordered[end])) for end in ends)]
    # Cuts that part the patients alike are one cut.
    by_place = {int(np.searchsorted(ordered, np.float32(cut))): cut for cut in reversed(cuts)}
    return sorted(cut for below, cut in by_place.items() if below >= fewest)


def _roundest(low: Decimal, high: Decimal) -> float:
    """Above `low` and at most `high`, on the coarsest grid of 1, 0.5, 0.1 and so on; nearest the middle."""
    if low == high:
        return float(high)
    step, factors = Decimal(10) ** (max(abs(low), abs(high)).adjusted() + 1), [2, 5]
    while (first := math.floor(low / step) + 1) > (last := math.floor(high / step)):
        step /= factors[0]
        factors.reverse()
    return float(min(max(round((low + high) / 2 / step), first), last) * step)


def number_column(name: str, values: Float32Array, one_each: Integers | slice, fewest: int, equals: bool) -> Column:
    """`one_each` picks a row of each patient. Without `equals`, `name=` would be read as an attribute."""
    ordered = np.sort(values[one_each])
    known = int(np.searchsorted(ordered, np.float32("nan")))
    cuts, bins = cut_points(ordered[:known], fewest), np.zeros(len(values), np.uint8)
    for cut in cuts:
        bins += values >= np.float32(cut)
    end = len(cuts) + 1
    bins[np.isnan(values)] = end
    conditions = [(Condition(name, ">=", written_number(cut), "number"), i + 1, end) for i, cut in enumerate(cuts)]
    conditions += [(Condition(name, "<", written_number(cut), "number"), 0, i + 1) for i, cut in enumerate(cuts)]
    if equals and cuts == [1] and np.isin(values[bins < end], (0, 1)).all():
        conditions = [(Condition(name, "=", str(value), "number"), value, value + 1) for value in (0, 1)]
    if equals and fewest <= len(ordered) - known < len(ordered):
        conditions.append((Condition(name, "=", MISSING, "number"), end, end + 1))
    return Column(bins, conditions)


def level_column(
    name: str, codes: Integers, labels: Sequence[str], counts: Integers, source: Literal["attribute", "category"]
) -> Column:
    """`counts` has each level's patients, or 0 if it is not to be named. The other levels share the last bin."""
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))])
    bins = np.full(len(labels), len(kept), np.uint8)
    bins[kept] = np.arange(len(kept))
    conditions = [(Condition(name, "=", labels[code], source), i, i + 1) for i, code in enumerate(kept)]
    return Column(bins[codes], conditions if codes.min() < codes.max() else [])


def searched_columns(
    rows: Membership, patient: Integers, attributes: Collection[str], features: Collection[str], min_cell: int
) -> Iterator[Column]:
    """Of these attributes and features, those that offer a condition."""
    order = np.argsort(patient, kind="stable")
    firsts = order[np.diff(patient[order], prepend=-1) > 0]
    one_each = slice(None) if len(firsts) == len(patient) else firsts

    def of_levels(
        name: str, codes: Integers, labels: Sequence[str], source: Literal["attribute", "category"]
    ) -> Column:
        counts = np.bincount(codes[one_each], minlength=len(labels))
        return level_column(name, codes, labels, counts * (counts >= max(FEWEST_PATIENTS, min_cell)), source)

    named = zip(rows.labels.items(), rows.codes, strict=True)
    columns = [of_levels(name, codes, labels, "attribute") for (name, labels), codes in named if name in attributes]
    for name in features:
        values = np.ascontiguousarray(rows.features.column(name))
        if name not in rows.features.levels:
            fewest = max(FEWEST_IN_WINDOW, min_cell)
            columns.append(number_column(name, values, one_each, fewest, equals=name not in rows.labels))
        elif name not in rows.labels:
            columns.append(of_levels(name, values, rows.features.levels[name], "category"))
    return (column for column in columns if column.conditions)


@dataclass(frozen=True)
class ConditionTable:
    """The conditions of some columns, column by column. Bins are numbered through all the columns."""

    columns: Sequence[Column]
    searched: int  # how many columns there were, if only the most promising are here

    @cached_property
    def conditions(self) -> list[Condition]:
        return [condition for column in self.columns for condition, _, _ in column.conditions]

    @cached_property
    def first_condition(self) -> Integers:
        """By column, and one more for the end."""
        return np.cumsum([0, *(len(column.conditions) for column in self.columns)])

    @cached_property
    def first_bin(self) -> Integers:
        # A column has one bin beyond those of its conditions, for missing numbers or rare levels.
        return np.cumsum([0, *(max(end for _, _, end in column.conditions) + 1 for column in self.columns)])

    @cached_property
    def column_of(self) -> Integers:
        return np.repeat(np.arange(len(self.columns)), np.diff(self.first_condition))

    @cached_property
    def runs(self) -> Integers:
        """Condition × (first bin, end)."""
        runs = np.array([run for column in self.columns for _, *run in column.conditions])
        return np.asarray(runs + self.first_bin[self.column_of, None])

    @cached_property
    def costs(self) -> Floats:
        """Minus the log of each condition's share of the error rate. Columns share it alike, as do a column's own."""
        return np.asarray(np.log(self.searched * np.diff(self.first_condition)[self.column_of]))

    @cached_property
    def families(self) -> Integers:
        """Conditions that differ only in their cut point are one family."""
        keys = [(name, operator, value if operator == "=" else "") for name, operator, value, _ in self.conditions]
        numbers: dict[tuple[str, str, str], int] = {}
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    @cached_property
    def bins(self) -> Array:
        """Row × column."""
        return np.ascontiguousarray(np.stack([column.bins for column in self.columns]).T)

    def members(self, rule: Rule) -> Mask:
        members = np.ones(len(self.columns[0].bins), np.bool_)
        for place in rule:
            column = self.column_of[place]
            first, end = (self.runs[place] - self.first_bin[column]).tolist()
            # A bin before the first wraps round to a large number.
            members &= self.columns[column].bins - np.uint8(first) < end - first
        return members

    def cost(self, rule: Rule) -> float:
        """Minus the log of its share of the error rate, within all rules of its length."""
        return float(self.costs[list(rule)].sum()) - math.log(math.factorial(len(rule)))
