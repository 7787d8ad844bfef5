"""Settings with their values, for a guard's message: as a study writes them, or as options of a command."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence

import yaml

from equiprog.errors import is_option, setting


def in_yaml(text: str) -> str:
    """In quotation marks, unless a study file reads it the same without them."""
    if re.fullmatch(r"-\d[\d.]*|[\w(]([\w=.()/ -]*[\w)])?", text, re.ASCII) and text != "null":
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")


def _in_brackets(values: Sequence[str]) -> str:
    return f"[{', '.join(map(in_yaml, values))}]"


def given(key: str, value: str | Sequence[str]) -> str:
    """`rows: merge`, or `--rows merge`."""
    if is_option(key):
        return f"`{setting(key).strip('`')} {shlex.join([value] if isinstance(value, str) else value)}`"
    section, _, name = key.rpartition(".")
    written = f"`{name}: {in_yaml(value) if isinstance(value, str) else _in_brackets(value)}`"
    return f"{written} under `{section}`" if section else written


def accepting(*entries: str) -> str:
    return given("accept", entries)


def pairs(values: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{column}={value}" for column, listed in values.items() for value in listed]


def as_missing(values: Mapping[str, Sequence[str]]) -> str:
    """`values` are by column."""
    if is_option("data.missing"):
        return given("data.missing", pairs(values))
    lists = ", ".join(f"{in_yaml(column)}: {_in_brackets(listed)}" for column, listed in values.items())
    return f"`missing: {{{lists}}}` under `data`"
