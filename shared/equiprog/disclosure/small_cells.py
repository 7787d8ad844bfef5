"""Which groups a shareable output may show."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group, by_attribute


class NestedGroups(NamedTuple):
    whole: Group
    parts: list[Group]  # those of one other attribute that have no row outside it
    filled: bool  # it has no row outside them


def nests(cohort: Cohort, groups: Iterable[Group]) -> list[NestedGroups]:
    """Found from the rows, so it does not matter whether the attributes come from one column."""
    tables = list(by_attribute(groups).values())
    places = np.zeros((len(tables), len(cohort.row)), np.int32)
    for place, table in zip(places, tables, strict=True):
        for code, group in enumerate(table):
            place += np.int32(code) * cohort.members(group)
    found = []
    for (first, down), (second, across) in combinations(zip(tables, places, strict=True), 2):
        names, other_names = set(first[0].attributes), set(second[0].attributes)
        # A cross-table's sums are known from its groups' names.
        if not (names < other_names or other_names < names):
            shared = np.zeros((len(first), len(second)), np.bool_)
            shared[down, across] = True
            found += _within(first, second, shared) + _within(second, first, shared.T)
    return found


def _within(wholes: list[Group], parts: list[Group], shared: Mask) -> list[NestedGroups]:
    """`shared` says, by whole and part, whether some row is in both."""
    inside = shared & (shared.sum(axis=0) == 1)
    return [
        NestedGroups(whole, [parts[place] for place in np.flatnonzero(within)], bool((within == touched).all()))
        for whole, within, touched in zip(wholes, inside, shared, strict=True)
        if within.any()
    ]


class Counts(NamedTuple):
    """A group's patients of two kinds: with the event and without, or caught and missed."""

    some: int
    others: int


Sum = tuple[Group, list[Group]]  # a group, and finer groups that add up to it


@dataclass(frozen=True)
class SmallCells:
    min_cell: int
    spared: Collection[Group] = ()  # the last to be hidden as cover for another group
    nests: Sequence[NestedGroups] = ()

    def is_small(self, *counts: int) -> bool:
        return any(0 < count < self.min_cell for count in counts)

    def hidden(self, counts: Mapping[Group, Counts], already: Collection[Group] = ()) -> frozenset[Group]:
        """Those hidden `already`, each with a small count, and others until no total gives a small count away."""

        def cover(groups: Iterable[Group]) -> list[Group]:
            # The smallest group is the least loss, unless a count of none makes it no cover.
            shown = [group for group in groups if group not in found]
            return sorted(shown, key=lambda name: (name in self.spared, not all(cells[name]), sum(cells[name])))[:1]

        nested, rests = self._nested_sums(counts)
        # The nested sums go first: a cover within the same coarse group serves for the whole cohort's sum too.
        sums, cells = nested + _sums(tuple(counts)), {**counts, **rests}
        found, before = {*already, *(group for group, cell in cells.items() if self.is_small(*cell))}, 0
        while before < len(found):
            before = len(found)
            for whole, parts in sums:
                unseen = [cells[part] for part in parts if part in found]
                exposed = len(unseen) == 1 or self.is_small(*map(sum, zip(*unseen, strict=True)))
                if not unseen if whole in found else exposed:
                    found.update(cover(parts) or [whole])
            if before == len(found) and (solved := _solvable(sums, [group for group in cells if group in found])):
                beside = [group for whole, parts in sums if solved in (whole, *parts) for group in (whole, *parts)]
                alike = (group for group in beside if group.attribute == solved.attribute)
                found.update(cover(alike) or cover(counts))
        return frozenset(found - rests.keys())

    def hidden_sizes(self, counts: Mapping[Group, Counts], already: Collection[Group] = ()) -> frozenset[Group]:
        """For events and non-events, where a count of none is hidden too: it would tell every member's outcome."""
        uniform = (group for group, cell in counts.items() if self.min_cell and not all(cell))
        return self.hidden(counts, {*already, *uniform})

    def _nested_sums(self, counts: Mapping[Group, Counts]) -> tuple[list[Sum], dict[Group, Counts]]:
        """Where a group less those inside it leaves a small count, that rest is one more group to keep hidden."""
        sums: list[Sum] = []
        rests: dict[Group, Counts] = {}
        for whole, parts, filled in (nest for nest in self.nests if counts.keys() >= {nest.whole, *nest.parts}):
            rest = Counts(*np.subtract(counts[whole], np.sum([counts[part] for part in parts], axis=0)).tolist())
            if filled:
                sums.append((whole, parts))
            elif self.is_small(*rest):
                name = Group.of(("", str(len(rests))))
                rests[name] = rest
                sums.append((whole, [*parts, name]))
        return sums, rests


def _solvable(sums: list[Sum], hidden: list[Group]) -> Group | None:
    """A hidden group that no one sum gives away but several together do, as can happen in a cross-table."""
    places, equations = {group: place for place, group in enumerate(hidden)}, np.zeros((len(sums), len(hidden)))
    for equation, (whole, parts) in zip(equations, sums, strict=True):
        equation[[places[part] for part in parts if part in places]] = 1
        if whole in places:
            equation[places[whole]] = -1
    # The equations fix an unknown if and only if projecting onto their rows leaves its axis whole.
    kept = (np.linalg.pinv(equations, rtol=1e-9).T * equations).sum(axis=0)
    return next((group for group, share in zip(hidden, kept, strict=True) if share > 1 - 1e-9), None)


@lru_cache(maxsize=1)
def _sums(groups: tuple[Group, ...]) -> list[Sum]:
    """Each group, with each list of finer groups that adds up to it."""
    by_conditions = {frozenset(group.conditions): group for group in groups}
    tables = dict.fromkeys(frozenset(group.attributes) for group in groups)
    sums: dict[tuple[Group, str], list[Group]] = defaultdict(list)
    for part in groups:
        for table in (table for table in tables if table < set(part.attributes)):
            whole = by_conditions[frozenset(condition for condition in part.conditions if condition[0] in table)]
            sums[whole, part.attribute].append(part)
    return [(whole, parts) for (whole, _), parts in sums.items()]
