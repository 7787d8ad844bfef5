"""Each row's class, from a column or from follow-up time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.cells.columns import Labels, Rows
from equiprog.data.cells.kinds import is_whole
from equiprog.data.cohort.follow_up import FollowUp
from equiprog.data.cohort.remedies import as_missing, given
from equiprog.data.cohort.status import one_has_two_meanings, read_status, unknown_labels
from equiprog.data.groups import MISSING
from equiprog.data.settings import Outcome
from equiprog.errors import LONGEST_LISTING, InputError, listing, setting


@dataclass(frozen=True)
class RowOutcomes:
    recorded: Mask  # has a status, and a time where one is needed
    event: Mask  # before the horizon, where there is one
    labelled: Mask  # is recorded, and was not last seen before the horizon without an event of any cause
    follow_up: FollowUp | None
    definition: str  # it can be shared
    values: list[str]  # the common ones of the status column, where they are few enough for the definition to list
    rare_values: list[str] = field(default_factory=list)  # the others


@dataclass(frozen=True)
class Statuses:
    """What the status column says of each row, whatever its time."""

    labels: Labels
    known: Mask
    event: Mask
    competing: Mask
    positive: list[str]
    competing_names: list[str]


def read_statuses(rows: Rows, outcome: Outcome) -> Statuses:
    status = read_status(rows, outcome)
    known = [code for code, name in enumerate(status.names) if name != MISSING]
    competing = sorted({code for value in outcome.competing or () for code in status.synonyms(value)} & set(known))
    positive = _positive_codes(status, known, competing, outcome)
    names = ([status.names[code] for code in codes] for codes in (positive, competing))
    return Statuses(status, status.among(known), status.among(positive), status.among(competing), *names)


def _by_rarity(rows: Rows, status: Labels, min_cell: int) -> tuple[list[str], list[str]]:
    """The common values and the rare ones; neither if they are too many to list."""
    names = status.known_names if len(status.known_names) <= LONGEST_LISTING else []
    rare = [name for name in names if rows.patients(status.codes == status.names.index(name)) < min_cell]
    return [name for name in names if name not in rare], rare


def _either(names: Iterable[str]) -> str:
    return " or ".join(map(repr, dict.fromkeys(names)))


def read_outcomes(rows: Rows, outcome: Outcome, survey_weights: Floats | None = None, min_cell: int = 0) -> RowOutcomes:
    statuses = read_statuses(rows, outcome)
    recorded, happened = statuses.known, statuses.event
    # To name a rare value would tell that a few such patients are in the study. What the user typed tells nothing.
    common, rare = _by_rarity(rows, statuses.labels, min_cell)

    def shown(found: list[str], typed: Sequence[str]) -> str:
        return _either(found if set(found) <= set(common) else typed)

    definition = f"{outcome.status_column!r} is {shown(statuses.positive, outcome.positive or ['1'])}"
    if others := [name for name in common if name not in statuses.positive]:
        definition += f" (not {_either(others)}{'' if set(rare) <= set(statuses.positive) else ' or a rarer value'})"
    follow_up, labelled = None, recorded
    if outcome.time is not None and outcome.horizon is not None:
        _check_competing(statuses, outcome)
        follow_up = read_follow_up(rows, outcome, recorded, happened, statuses.competing, survey_weights)
        recorded &= ~np.isnan(follow_up.time)
        happened, labelled = follow_up.event, recorded & ~follow_up.censored
        definition += f" with {outcome.time!r} under {outcome.horizon:g}"
        if outcome.last_seen is not None:
            seen = repr(outcome.last_seen) if outcome.last_seen_column else outcome.last_seen
            definition += f" (other rows without that time were followed until {seen})"
        if statuses.competing_names:
            names = shown(statuses.competing_names, outcome.competing or ())
            definition += f" ({names} is a competing event, which rules that out and is not loss to follow-up)"
        elif outcome.competing:
            definition += " (no competing event is recorded, so any that happened counts as loss to follow-up)"
    if outcome.predict == "survival":
        definition = f"it is not so that {definition}"
    if not happened.any() or happened[labelled].all():
        raise InputError(
            f"The outcome has one class: {'every' if happened.any() else 'no'} row with a known outcome has "
            f"the event. Check {setting('outcome')}{'' if follow_up is None else ', above all the unit of `horizon`'}."
        )
    return RowOutcomes(recorded, happened, labelled, follow_up, definition, common, rare)


def read_follow_up(
    rows: Rows, outcome: Outcome, recorded: Mask, happened: Mask, competed: Mask, survey_weights: Floats | None
) -> FollowUp:
    """The masks are of the status column, whatever the time."""
    assert outcome.horizon is not None
    time = read_times(rows, outcome, happened)
    early = recorded & (time < outcome.horizon)
    return FollowUp(time, early & happened, early & competed, early & ~happened & ~competed, survey_weights)


def read_times(rows: Rows, outcome: Outcome, happened: Mask) -> Floats:
    """An event with no time stays without one: it may have come long after the patient was last seen."""
    time = _times(rows, outcome.time or "", outcome)
    if outcome.last_seen is None:
        return time
    seen = _times(rows, outcome.last_seen, outcome) if outcome.last_seen_column else float(outcome.last_seen)
    return np.where(happened | (time > 0) | np.isnan(seen), time, seen)


def _times(rows: Rows, column: str, outcome: Outcome) -> Floats:
    time = rows.numbers(column, "", [outcome.horizon or 0])
    if (negative := time < 0).any():
        values = np.unique(time[negative])
        # One or two whole numbers are a code, and no patient's own value.
        codes = [f"{value:.0f}" for value in values] if len(values) <= 2 and is_whole(values) else []
        remedy = f"add {as_missing({column: codes})}" if codes else f"list it in {setting('data.missing')}"
        raise InputError(
            f"Follow-up time {column!r} is negative in {rows.locate(negative)}. "
            f"Correct those cells or, if the value stands for unknown, {remedy}."
        )
    return time


def _positive_codes(status: Labels, known: list[int], competing: list[int], outcome: Outcome) -> list[int]:
    column, names, wanted = outcome.status_column, status.known_names, outcome.positive
    if len(known) < (1 if outcome.time else 2):
        raise InputError(
            f"The outcome has {'one class' if known else 'no values'} in column {column!r}. "
            f"A model needs rows with and without the event: check {setting('outcome')}, and any rows left out."
            + (" If a blank means no event, fill in 0 there." if known and MISSING in status.names else "")
        )
    if not wanted:
        if not set(known) <= {*status.synonyms("0"), *status.synonyms("1"), *competing}:
            rest = "; all others count as no event"
            if unknown := unknown_labels(status):
                rest = f", and leave out those that mean unknown with {as_missing({column: unknown})}"
            if outcome.time:
                rest = f", and those that are a competing event in {setting('outcome.competing')} (`[]` for none)"
            raise InputError(
                f"Outcome column {column!r} has {len(names):,} classes{_values(names)}, not just 0 and 1 or "
                f"yes and no. List the values that are the event in {setting('outcome.positive')}{rest}."
            )
        if one_has_two_meanings(column):
            raise InputError(
                f"In a column named {column!r}, 1 is dead in some files and alive in others, such as cancer "
                f"registries'. Look in its code book, and give {given('outcome.positive', ['1'])} or "
                f"{given('outcome.positive', ['0'])}."
            )
        wanted = ("1",)
    for value in wanted:
        if not set(status.find(value)) & set(known):
            raise InputError(f"No row has the positive value {value!r} in column {column!r}. {status.hint(value)}")
    return sorted({code for value in wanted for code in status.synonyms(value)})


def _check_competing(statuses: Statuses, outcome: Outcome) -> None:
    column, key = outcome.status_column, setting("outcome.competing")
    status, positive, competing = statuses.labels, statuses.positive, statuses.competing_names
    if both := [name for name in competing if name in positive]:
        raise InputError(f"{both[0]!r} in column {column!r} is the event, so it cannot compete. Remove it from {key}.")
    censoring = [name for name in status.known_names if name not in (*positive, *competing)]
    if outcome.competing is None and distinct_meanings(status, censoring) > 1:
        raise InputError(
            f"Status column {column!r} has {len(censoring):,} values that are not the event{_values(censoring)}. "
            "Taking a competing event, such as death of another cause, for loss to follow-up overstates risk. "
            f"List those that compete in {key}, or give `[]` if all mean that follow-up ended."
        )
    # An extract may lack a listed value. That is safe only if no value is left that it could be a misspelling of.
    zeros = [status.names[code] for code in status.synonyms("0")]
    if set(censoring) <= set(zeros):
        return
    for value in outcome.competing or ():
        if not any(status.names[code] in competing for code in status.synonyms(value)):
            raise InputError(f"No row has the value {value!r} of {key} in column {column!r}. {status.hint(value)}")


def distinct_meanings(status: Labels, names: list[str]) -> int:
    """0, 0.0 and no are one. Past what a message may list, spellings are not compared: that takes quadratic time."""
    return len(names) if len(names) > LONGEST_LISTING else len({status.synonyms(name)[0] for name in names})


def _values(names: list[str]) -> str:
    """A column with many values may hold ids or measurements, which no message may quote."""
    return f" ({listing(names)})" if len(names) <= LONGEST_LISTING else ""
