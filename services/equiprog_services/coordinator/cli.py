"""The `equiprog` command. Each command imports what it needs, so that `--help` starts at once."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from equiprog import __version__
from equiprog.errors import InputError, RunError

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.command(options)
    except (InputError, RunError, OSError) as error:
        print(f"equiprog: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("equiprog: stopped. Finished models are kept, and the same command resumes.", file=sys.stderr)
        return INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="equiprog",
        description="Find the patient groups that a prognosis model fails, and correct for them.",
    )
    parser.add_argument("--version", action="version", version=f"equiprog {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", help="run a study on this machine")
    run.add_argument("study", type=Path, metavar="STUDY", help="the study file (YAML)")
    run.set_defaults(command=_run)
    demo = commands.add_parser("demo", help="run a study on a simulated cohort")
    demo.set_defaults(command=_demo)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for command in run, demo:
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the results folder")
        command.add_argument(
            "--workers",
            type=_count,
            default=cores,
            metavar="N",
            help="processes to train in (default: one a core)",
        )
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1 up")
    return int(text)


def _run(options: argparse.Namespace) -> None:
    from equiprog.study_file import load_study
    from equiprog_services.coordinator.local import run_locally

    summary = run_locally(load_study(options.study), options.out, options.workers, progress=True)
    print(*summary, "", f"Report: {options.out / 'report.html'}", sep="\n")


def _demo(options: argparse.Namespace) -> None:
    from equiprog.demo import write_demo
    from equiprog.report.files import PRIVATE
    from equiprog_services.coordinator.results_folder import ResultsFolder

    with ResultsFolder(options.out):
        options.study = write_demo(options.out / PRIVATE / "simulated")
    _run(options)
