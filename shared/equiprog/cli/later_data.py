"""What `validate` and `monitor` have in common."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from equiprog.cli import audit
from equiprog.cli.options import add_listed, add_out, add_trust
from equiprog.cli.reading_options import add_files, add_reading_options, read_files

PENDING = "--pending", "VALUE...", "the outcomes that mean “not known yet”, besides an empty cell"
OF_THE_ROWS = "--missing", "--drop-rows", "--rows", "--accept"


def add_options(parser: ArgumentParser, also: Iterable[str] = ()) -> None:
    """`also` are further options of `audit`."""
    parser.add_argument("data", type=Path, metavar="DATA", help="later patients, in the format of the first ones")
    add_out(parser)
    add_files(parser)
    add_reading_options(parser)
    add_trust(parser)
    shared = [option for options in audit.OPTIONS.values() for option in options if option[0] in (*OF_THE_ROWS, *also)]
    add_listed(parser.add_argument_group("the data, beyond what is known of it already"), [PENDING, *shared])


def arguments(options: Namespace, fields: Iterable[str]) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in fields}
    return given | {"data": options.data, "out": options.out, "files": read_files(options), "trusted": options.trust}
