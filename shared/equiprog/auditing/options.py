"""An audit has no study file, so its errors name options in place of a study's keys."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from equiprog.errors import InputError, advising_options

SECTIONS = {
    "": ("outcome", "score", "patient", "threshold", "points", "weight", "drop_rows", "rename", "accept", "rows"),
    "outcome.": ("positive", "time", "event", "horizon", "competing", "last_seen", "label", "missing_at_random"),
    "alerts.": ("at", "event_at", "window", "snooze"),
    "data.": ("missing", "member", "sheet", "encoding", "delimiter", "decimal", "verbatim"),
}
# By the key of a study, the option that takes its place.
OPTIONS = {section + key: f"--{key.replace('_', '-')}" for section, keys in SECTIONS.items() for key in keys}
OPTIONS |= {
    "groups": "--group",
    "cross_tables": "--group",
    "search": "--search",
    "data.value_labels": "--no-value-labels",
}


def _as_option(key: re.Match[str]) -> str:
    last = key[1].rpartition(".")[2]
    option = OPTIONS.get(key[1]) or next((OPTIONS[name] for name in OPTIONS if name.split(".")[-1] == last), key[1])
    return f"`{option}`"


@contextmanager
def naming_options() -> Iterator[None]:
    try:
        with advising_options(OPTIONS):
            yield
    except InputError as error:
        raise InputError(re.sub(r"`([a-z_]+(\.[^`]+)?)`", _as_option, str(error))) from None
