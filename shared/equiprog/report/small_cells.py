"""Which groups a shareable output may show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import NamedTuple

import numpy as np

from equiprog.cohort.groups import Group

# Below this many times `min_cell`, even rates rounded to two places would pin a group's counts down.
BLURRABLE = 5


class Visibility(Enum):
    SHOWN = "shown"
    BLURRED = "blurred"  # no exact counts and coarse rates, lest a small group be found by subtraction
    WITHHELD = "withheld"


class Counts(NamedTuple):
    events: int
    non_events: int


Sum = tuple[Group, list[Group]]  # a group, and finer groups that add up to it


def visibilities(counts: Mapping[Group, Counts], min_cell: int) -> dict[Group, Visibility]:
    """Withhold each small group, then hide others until no total gives a small count away."""
    seen = {group: Visibility.WITHHELD if min(own) < min_cell else Visibility.SHOWN for group, own in counts.items()}

    def hide_one(groups: Iterable[Group]) -> None:
        # The largest group loses least by it, and is the hardest to work back from its rates.
        cover = max(groups, key=lambda group: min(counts[group]))
        seen[cover] = Visibility.BLURRED if min(counts[cover]) >= BLURRABLE * min_cell else Visibility.WITHHELD

    def shown(groups: Iterable[Group]) -> list[Group]:
        return [group for group in groups if seen[group] is Visibility.SHOWN]

    sums, before = _sums(list(counts)), None
    while before != seen:
        before = dict(seen)
        for whole, parts in sums:
            hidden = [counts[part] for part in parts if seen[part] is not Visibility.SHOWN]
            if seen[whole] is not Visibility.SHOWN:
                exposed = not hidden
            else:
                exposed = len(hidden) == 1 or any(sum(own) < min_cell for own in zip(*hidden, strict=True))
            if exposed:
                hide_one(shown(parts) or [whole])
        if before == seen and (solved := _solvable(sums, seen)):
            beside = (group for whole, parts in sums if solved in (whole, *parts) for group in (whole, *parts))
            hide_one(shown(group for group in beside if group.attribute == solved.attribute) or shown(seen))
    return seen


def _solvable(sums: list[Sum], seen: Mapping[Group, Visibility]) -> Group | None:
    """A hidden group that no one sum gives away but several together do, as can happen in a cross-table."""
    hidden = [group for group in seen if seen[group] is not Visibility.SHOWN]
    places, equations = {group: place for place, group in enumerate(hidden)}, np.zeros((len(sums), len(hidden)))
    for equation, (whole, parts) in zip(equations, sums, strict=True):
        equation[[places[part] for part in parts if part in places]] = 1
        if whole in places:
            equation[places[whole]] = -1
    # The equations fix an unknown if and only if projecting onto their rows leaves its axis whole.
    kept = (np.linalg.pinv(equations, rtol=1e-9).T * equations).sum(axis=0)
    return next((group for group, share in zip(hidden, kept, strict=True) if share > 1 - 1e-9), None)


def _sums(groups: list[Group]) -> list[Sum]:
    """Each group, with each list of finer groups that adds up to it."""
    by_conditions = {frozenset(group.conditions): group for group in groups}
    tables = dict.fromkeys(frozenset(group.attributes) for group in groups)
    sums: dict[tuple[Group, str], list[Group]] = defaultdict(list)
    for part in groups:
        for table in (table for table in tables if table < set(part.attributes)):
            whole = by_conditions[frozenset(condition for condition in part.conditions if condition[0] in table)]
            sums[whole, part.attribute].append(part)
    return [(whole, parts) for (whole, _), parts in sums.items()]
