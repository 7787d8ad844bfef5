"""The `equiprog` command. Each command imports what it needs when it runs, so that `--help` starts at once."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from equiprog import __version__
from equiprog.cli import audit, check, demo, export, init, monitor, predict, run, schema, services, validate
from equiprog.errors import InputError, RunError
from equiprog.terminal import PrintableStream, printable

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 100_000

# Each module has `add_options(parser)` and `run(options)`.
COMMANDS: dict[str, tuple[Any, str]] = {
    "init": (init, "draft a commented study file for a table"),
    "check": (check, "show what a study would train, and for how long"),
    "schema": (schema, "print the study file's JSON Schema"),
    "run": (run, "run a study on this machine"),
    "demo": (demo, "audit and repair the score of a simulated cohort"),
    "audit": (audit, "audit any model's scores, group by group"),
    "submit": (services, "send a study to the services, and print its id"),
    "status": (services, "show how one submitted study stands, or all"),
    "fetch": (services, "write a submitted study's results folder"),
    "cancel": (services, "stop a submitted study, and keep its finished models"),
    "delete": (services, "remove a submitted study and its patient data"),
    "workers": (services, "list the services that are running"),
    "serve": (services, "run one service"),
    "export": (export, "train a study's method once more, and write a model folder"),
    "predict": (predict, "give each new row's risk and flag"),
    "validate": (validate, "test an exported model on new patients, beside its card"),
    "monitor": (monitor, "watch a model in use, period by period, and raise alarms"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    # What imports make lasts to the end. Searching it for cycles, then and at exit, is much of a short command.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A group's name may not exist in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    try:
        with redirect_stdout(sys.stdout and PrintableStream(sys.stdout)):
            options.command(options)
    except (InputError, RunError, OSError) as error:
        print(printable(f"equiprog: {error}"), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        print("equiprog: stopped.", *interrupt.args, file=sys.stderr)
        return INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    description = "Find the patient groups that a prognosis model fails, and correct for them."
    parser = argparse.ArgumentParser(prog="equiprog", description=description)
    parser.add_argument("--version", action="version", version=f"equiprog {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", dest="name")
    for name, (module, summary) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary)
        subparser.set_defaults(name=name, command=module.run)
        module.add_options(subparser)
    return parser
