"""Relative disparity: the highest group value within an attribute, over the lowest."""

from collections.abc import Mapping
from typing import NamedTuple

from equiprog.data.groups import Group

DISPARITY_METRICS = ("recall_c1", "balanced_accuracy", "mcc")
# With fewer test events a group's value is mostly noise, and would be the highest or the lowest for that reason alone.
FEWEST_EVENTS = 20


class Disparity(NamedTuple):
    ratio: float | None
    highest: Group | None = None
    lowest: Group | None = None


def relative_disparity(values: Mapping[Group, float | None]) -> Disparity:
    """Null where any group lacks a value: leaving that group out would flatter one method against the others."""
    defined = {group: value for group, value in values.items() if value is not None}
    if len(defined) < max(len(values), 2):
        return Disparity(None)
    highest, lowest = max(defined, key=defined.__getitem__), min(defined, key=defined.__getitem__)
    return Disparity(defined[highest] / defined[lowest] if defined[lowest] > 0 else None, highest, lowest)
