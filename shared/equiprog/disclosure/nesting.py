"""Groups that lie inside a group of another attribute, as fine age bands do in coarse ones."""

from collections.abc import Iterable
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
