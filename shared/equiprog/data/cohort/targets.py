"""The groups to correct for: those that the study names, or an automatic choice."""

import math
from collections.abc import Sequence

from equiprog.arrays import LARGEST_NUMBER
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, MISSING, Group, group_key
from equiprog.data.partition import TEST
from equiprog.data.rules import Condition, Operator, split_rule, written_number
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
        target = Group.by_rule(_parse(cohort, text))
        if not target.rule:
            labels = dict(target.conditions)
            order = orders.setdefault(frozenset(labels), list(labels))
            target = Group.of(*((attribute, labels[attribute]) for attribute in order))
        if not cohort.members(target).any():
            raise InputError(f"Target {text!r} matches nobody with a known outcome. Remove it, or widen it.")
        targets.append(target)
    distinct: dict[frozenset[object], Group] = {}
    for target in targets:
        distinct.setdefault(target.identity, target)
    return list(distinct.values())


def routing(cohort: Cohort, targets: Sequence[Group]) -> list[tuple[Group, Group]]:
    """Whom each target's model serves, in order of precedence.

    Nobody can be routed by a blind attribute, so the first such target's model serves all who are left.
    """
    blind = [(EVERYONE, target) for target in targets if not cohort.may_read(target)]
    return [(target, target) for target in targets if cohort.may_read(target)] + blind[:1]


def _parse(cohort: Cohort, text: str) -> list[Condition]:
    manifest = cohort.manifest
    names = [*manifest.attributes, *manifest.levels, *manifest.number_names]
    conditions: list[Condition] = []
    for name, operator, value in split_rule(text, [*names, *manifest.unused]):
        if operator is None or any((name, operator) == earlier[:2] for earlier in conditions):
            raise InputError(
                f"Target {text!r} is not of the form 'race=black' or 'race=black & age>=80', with each attribute once."
            )
        if name not in names:
            reason = f"It is left out: {manifest.unused[name]}." if name in manifest.unused else suggestion(name, names)
            raise InputError(f"Target {text!r} names {name!r}, which is not in `groups` and is no feature. {reason}")
        conditions.append(_condition(cohort, text, name, operator, value))
    return conditions


def _condition(cohort: Cohort, text: str, name: str, operator: Operator, value: str) -> Condition:
    """A banded attribute often has its column's name. With `=` that name is the attribute, and otherwise the number."""
    manifest = cohort.manifest
    is_attribute = name in manifest.attributes
    if name in manifest.number_names and not (is_attribute and operator == "="):
        return Condition(name, operator, _number(text, name, operator, value), "number")
    known = manifest.attributes[name].labels if is_attribute else manifest.levels[name]
    if operator != "=":
        raise InputError(
            f"Target {text!r} compares {name!r} with {operator}, but no feature of that name is a number. "
            f"Write `{name}=` and one of its groups."
        )
    key = group_key if is_attribute else folded
    labels = {key(label): label for label in known}
    if key(value) not in labels:
        # A feature's levels may be rare values, which a message must not repeat.
        hint = suggestion(value, labels.values()) if is_attribute else "Write it as the data has it."
        raise InputError(f"Target {text!r} matches nobody: {name!r} has no group {value!r}. {hint}")
    return Condition(name, "=", labels[key(value)], "attribute" if is_attribute else "category")


def _number(text: str, name: str, operator: Operator, value: str) -> str:
    if (operator, folded(value)) == ("=", MISSING):
        return MISSING
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not abs(number) < LARGEST_NUMBER:
        raise InputError(f"Target {text!r} compares {name!r} with {value!r}, which is no number. Write one, as in 1.5.")
    return written_number(number)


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
