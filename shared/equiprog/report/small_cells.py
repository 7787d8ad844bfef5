"""Which groups a shareable output may show."""

from collections import defaultdict
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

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


def visibilities(counts: Mapping[Group, Counts], min_cell: int) -> dict[Group, Visibility]:
    """Withhold each small group, then hide others until no total gives a small count away."""
    seen = {group: Visibility.WITHHELD if min(own) < min_cell else Visibility.SHOWN for group, own in counts.items()}
    sums = _sums(list(counts))
    settled = False
    while not settled:
        settled = True
        for whole, parts in sums:
            hidden = [part for part in parts if seen[part] is not Visibility.SHOWN]
            shown = [part for part in parts if seen[part] is Visibility.SHOWN]
            if seen[whole] is not Visibility.SHOWN:
                exposed = not hidden
            elif len(hidden) > 1:
                exposed = min(map(sum, zip(*(counts[part] for part in hidden), strict=True))) < min_cell
            else:
                exposed = bool(hidden)
            if exposed:
                # The largest group loses least by it, and is the hardest to work back from its rates.
                cover = max(shown, key=lambda part: min(counts[part]), default=whole)
                large = min(counts[cover]) >= BLURRABLE * min_cell
                seen[cover], settled = Visibility.BLURRED if large else Visibility.WITHHELD, False
    return seen


def _sums(groups: list[Group]) -> list[tuple[Group, list[Group]]]:
    """Each group, with each list of finer groups that adds up to it."""
    by_conditions = {frozenset(group.conditions): group for group in groups}
    tables = dict.fromkeys(frozenset(group.attributes) for group in groups)
    sums: dict[tuple[Group, str], list[Group]] = defaultdict(list)
    for part in groups:
        for table in (table for table in tables if table < set(part.attributes)):
            whole = by_conditions[frozenset(condition for condition in part.conditions if condition[0] in table)]
            sums[whole, part.attribute].append(part)
    return [(whole, parts) for (whole, _), parts in sums.items()]
