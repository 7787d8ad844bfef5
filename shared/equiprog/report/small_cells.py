"""Which groups a shareable output may show."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from equiprog.cohort.groups import Group


class Counts(NamedTuple):
    """A group's patients of two kinds: with the event and without, or caught and missed."""

    some: int
    others: int


Sum = tuple[Group, list[Group]]  # a group, and finer groups that add up to it


def is_small(count: int, min_cell: int) -> bool:
    return 0 < count < min_cell


def hidden_groups(
    counts: Mapping[Group, Counts], min_cell: int, hidden: Collection[Group] = (), spared: Collection[Group] = ()
) -> frozenset[Group]:
    """Those `hidden` already, each with a small count, and others until no total gives a small count away."""

    def any_small(some: Iterable[int]) -> bool:
        return any(is_small(count, min_cell) for count in some)

    def cover(groups: Iterable[Group]) -> list[Group]:
        # The smallest group is the least loss, unless a count of none makes it no cover.
        shown = [group for group in groups if group not in found]
        return sorted(shown, key=lambda group: (group in spared, not all(counts[group]), sum(counts[group])))[:1]

    found, before = {*hidden, *(group for group, own in counts.items() if any_small(own))}, 0
    sums = _sums(tuple(counts))
    while before < (before := len(found)):
        for whole, parts in sums:
            unseen = [counts[part] for part in parts if part in found]
            exposed = len(unseen) == 1 or any_small(map(sum, zip(*unseen, strict=True)))
            if not unseen if whole in found else exposed:
                found.update(cover(parts) or [whole])
        if before == len(found) and (solved := _solvable(sums, [group for group in counts if group in found])):
            beside = (group for whole, parts in sums if solved in (whole, *parts) for group in (whole, *parts))
            found.update(cover(group for group in beside if group.attribute == solved.attribute) or cover(counts))
    return frozenset(found)


def hidden_sizes(
    counts: Mapping[Group, Counts], min_cell: int, hidden: Collection[Group], spared: Collection[Group]
) -> frozenset[Group]:
    """For events and non-events, where a count of none is hidden too: it would tell every member's outcome."""
    uniform = (group for group, own in counts.items() if min_cell and not all(own))
    return hidden_groups(counts, min_cell, {*hidden, *uniform}, spared)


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
