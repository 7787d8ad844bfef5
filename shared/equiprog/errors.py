"""Failures that the user can act on."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

LONGEST_LISTING = 12

_options: ContextVar[Mapping[str, str]] = ContextVar("options")


class InputError(Exception):
    """The study or its data is wrong. The message says where, and what to do; it quotes no patient's row."""


class MissingColumn(InputError):
    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


class RunError(Exception):
    """The input is sound, but the work could not be finished."""


class NotApplicable(Exception):
    """A method cannot run on these rows. `reason` follows "because"; `counts` may be small cells, so it is private."""

    def __init__(self, reason: str, counts: str = "") -> None:
        super().__init__(reason)
        self.reason, self.counts = reason, counts


@contextmanager
def advising_options(options: Mapping[str, str]) -> Iterator[None]:
    """For a command that has no study file: within this, errors name its options in place of these keys."""
    token = _options.set(options)
    try:
        yield
    finally:
        _options.reset(token)


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Puts `place`, such as a file's name, before the message of an InputError."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise error from None


def is_option(key: str) -> bool:
    return key in _options.get({})


def setting(key: str) -> str:
    """A study's key, as the user would give it."""
    options = _options.get({})
    return f"`{options.get(key) or options.get(key.partition('.')[0], key)}`"


def listing(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in names]
    rest = len(quoted) - LONGEST_LISTING
    return ", ".join(quoted[:LONGEST_LISTING]) + (f" and {rest} more" if rest > 0 else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known name or, when none is near, the names there are."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values())}."


def column_hint(name: str, present: Collection[str], expected: Iterable[str]) -> str:
    """For an absent column. Where none that is `expected` is there, the first line may be a patient's row."""
    if {column.casefold() for column in present}.isdisjoint(column.casefold() for column in expected):
        return "Check that the first line holds the column names."
    return suggestion(name, present)
