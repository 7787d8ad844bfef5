"""Figures for each 1,000 of a group's rows. They start from those that may be shown, and so tell nothing more."""

from typing import NamedTuple

from equiprog.data.groups import Group
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.intervals import Estimate


class PerThousand(NamedTuple):
    """None where a figure is withheld or undefined."""

    events: float | None = None
    caught: float | None = None
    false_alarms: float | None = None


class ChangePerThousand(NamedTuple):
    """A method less the original. These are the verdict's own differences and intervals, in another unit."""

    caught: Estimate | None = None
    false_alarms: Estimate | None = None
    over_control: Estimate | None = None  # caught, less the original's with as many flags


def per_thousand(disclosed: DisclosedResults, cell: DisclosedMetrics) -> PerThousand:
    if (events := _events(disclosed, cell.group)) is None:
        return PerThousand()
    sensitivity, specificity = cell.values["recall_c1"], cell.values["recall_c0"]
    caught = None if sensitivity is None else events * sensitivity
    return PerThousand(events, caught, None if specificity is None else (1000 - events) * (1 - specificity))


def change_per_thousand(disclosed: DisclosedResults, method: str, group: Group) -> ChangePerThousand:
    judged, events = disclosed.judged(method, group), _events(disclosed, group)
    if judged is None or events is None:
        return ChangePerThousand()

    def scaled(name: str, rows: float) -> Estimate | None:
        if (difference := judged.differences.get(name)) is None:
            return None
        return Estimate(difference.value * rows, *sorted([difference.low * rows, difference.high * rows]))

    return ChangePerThousand(scaled("recall_c1", events), scaled("recall_c0", events - 1000), scaled("control", events))


def _events(disclosed: DisclosedResults, group: Group) -> float | None:
    """By the rate in the cohort's table, which is weighted."""
    rate = disclosed.composition.cells[group].values["rate"]
    return None if rate is None else 1000 * rate
