"""The groups to correct for: those that the study names, or an automatic choice."""

import re
from collections.abc import Sequence

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, MISSING, Group
from equiprog.data.partition import TEST
from equiprog.errors import InputError, suggestion
from equiprog.spelling import folded

MOST_TARGETS = 6
FEWEST_EVENTS = 30
LARGEST_SHARE = 0.2


def resolve_targets(cohort: Cohort, written: Sequence[str] | None) -> list[Group]:
    if written is None:
        return _automatic(cohort)
    # Intersections of the same attributes share one table, so they take the order first written.
    orders: dict[frozenset[str], list[str]] = {}
    targets = []
    for text in written:
        conditions = _parse(cohort, text)
        order = orders.setdefault(frozenset(conditions), list(conditions))
        target = Group.of(*((attribute, conditions[attribute]) for attribute in order))
        if not cohort.members(target).any():
            raise InputError(f"Target {text!r} matches nobody with a known outcome. Remove it, or widen it.")
        targets.append(target)
    return list(dict.fromkeys(targets))


def routing(cohort: Cohort, targets: Sequence[Group]) -> list[tuple[Group, Group]]:
    """Whom each target's model serves, in order of precedence.

    Nobody can be routed by a blind attribute, so the first such target's model serves all who are left.
    """
    blind = [(EVERYONE, target) for target in targets if not cohort.may_read(target)]
    return [(target, target) for target in targets if cohort.may_read(target)] + blind[:1]


def _parse(cohort: Cohort, text: str) -> dict[str, str]:
    attributes, conditions = cohort.manifest.attributes, {}
    # An ampersand may also be part of a label, as in "race=Asian & Pacific".
    for condition in re.split(r"&(?=[^&=]+=)", text):
        attribute, equals, label = (part.strip() for part in condition.partition("="))
        if not equals or attribute in conditions:
            raise InputError(
                f"Target {text!r} is not of the form 'race=black' or 'race=black & sex=female', "
                "with each attribute once."
            )
        if attribute not in attributes:
            raise InputError(
                f"Target {text!r} names {attribute!r}, which is not in `groups`. {suggestion(attribute, attributes)}"
            )
        labels = {folded(known): known for known in attributes[attribute].labels}
        if folded(label) not in labels:
            raise InputError(
                f"Target {text!r} matches nobody: {attribute!r} has no group {label!r}. "
                f"{suggestion(label, labels.values())}"
            )
        conditions[attribute] = labels[folded(label)]
    return conditions


def _automatic(cohort: Cohort) -> list[Group]:
    """The attributes take turns, and each offers its smallest group that has events enough."""
    # A holdout's test outcomes decide nothing, not even the targets.
    counted = cohort.outcome if cohort.manifest.cross_validated else cohort.outcome & (cohort.part != TEST)
    most_events = LARGEST_SHARE * cohort.cases(counted)
    ranks: dict[Group, tuple[int, int]] = {}
    for name in cohort.manifest.attributes:
        # By size, since the groups with the fewest events would be those that were lucky.
        sizes = {}
        for group in cohort.groups_of([name]):
            members = cohort.members(group)
            if group.label != MISSING and FEWEST_EVENTS <= cohort.cases(counted & members) < most_events:
                sizes[group] = cohort.cases(members)
        ranks |= {group: (turn, sizes[group]) for turn, group in enumerate(sorted(sizes, key=sizes.__getitem__))}
    return sorted(ranks, key=ranks.__getitem__)[:MOST_TARGETS]
