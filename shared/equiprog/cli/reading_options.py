"""The options that say how one file was saved, for the commands that have no study file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from equiprog.errors import InputError
from equiprog.spelling import as_typed

CHOICES = {
    "member": None,
    "sheet": None,
    "encoding": None,
    "delimiter": [",", ";", "\t", "|", " "],
    "decimal": ["point", "comma"],
}
# By the key of a study, the option that takes its place.
READING_OPTIONS = {f"data.{name}": f"--{name}" for name in CHOICES} | {"data.value_labels": "--no-value-labels"}


def add_reading_options(parser: ArgumentParser) -> None:
    for name, choices in CHOICES.items():
        text = f"as a study's `data.{name}`"
        parser.add_argument(f"--{name}", type=as_typed, choices=choices, metavar="NAME", help=text)
    text = "keep the codes of Stata's and SPSS's value labels"
    parser.add_argument("--no-value-labels", dest="value_labels", action="store_false", default=None, help=text)


def reading_keys(options: Namespace) -> dict[str, Any]:
    """Those that were given, as keys of a study's `data`."""
    return {name: value for name in (*CHOICES, "value_labels") if (value := getattr(options, name)) is not None}


def add_files(parser: ArgumentParser) -> None:
    text = "a format's other file"
    parser.add_argument("--with", dest="files", action="append", default=[], metavar="KEY=FILE", help=text)


def read_files(options: Namespace) -> dict[str, Path]:
    files = {}
    for text in options.files:
        key, equals, path = text.partition("=")
        if not equals:
            raise InputError(f"`--with {text}` is not of the form KEY=FILE, as in stays=stays.csv.")
        files[key] = Path(path)
    return files
