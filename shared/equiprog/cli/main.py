"""The `equiprog` command. Each command imports what it needs, so that `--help` starts at once."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from equiprog import __version__
from equiprog.cli import export, predict
from equiprog.cli.audit import add_audit_options
from equiprog.errors import InputError, RunError
from equiprog.pipeline.devices import CHOICES as DEVICES
from equiprog.spelling import as_typed

if TYPE_CHECKING:
    from equiprog.config.study import Study

INTERRUPTED = 130
OBJECTS_BETWEEN_COLLECTIONS = 100_000
READING_OPTIONS = ("member", "sheet", "encoding")
SERVICES = ("coordinator", "preprocess", "train", "evaluate", "explain")


def main(arguments: Sequence[str] | None = None) -> int:
    # What imports make lasts to the end. Searching it for cycles, then and at exit, is much of a short command.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A group's name may not exist in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.command(options)
    except (InputError, RunError, OSError) as error:
        print(f"equiprog: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        print("equiprog: stopped.", *interrupt.args, file=sys.stderr)
        return INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="equiprog",
        description="Find the patient groups that a prognosis model fails, and correct for them.",
    )
    parser.add_argument("--version", action="version", version=f"equiprog {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="name")
    init = commands.add_parser("init", help="draft a commented study file for a table")
    init.set_defaults(command=_init)
    init.add_argument("data", type=Path, metavar="DATA", help="the table")
    init.add_argument("--out", type=Path, default=Path("study.yaml"), metavar="STUDY", help="(default: study.yaml)")
    init.add_argument("--outcome", type=as_typed, metavar="COL", help="the outcome's column (default: a guess)")
    for option in READING_OPTIONS:
        init.add_argument(f"--{option}", type=as_typed, metavar="NAME", help=f"as the study's `data.{option}`")
    check = commands.add_parser("check", help="show what a study would train, and for how long")
    check.set_defaults(command=_check)
    commands.add_parser("schema", help="print the study file's JSON Schema").set_defaults(command=_schema)
    run = commands.add_parser("run", help="run a study on this machine")
    run.set_defaults(command=_run)
    demo = commands.add_parser("demo", help="run a study on a simulated cohort")
    demo.set_defaults(command=_demo)
    add_audit_options(commands.add_parser("audit", help="audit any model's scores, group by group"))
    submit = commands.add_parser("submit", help="send a study to the services, and print its id")
    status = commands.add_parser("status", help="show how one submitted study stands, or all")
    fetch = commands.add_parser("fetch", help="write a submitted study's results folder")
    cancel = commands.add_parser("cancel", help="stop a submitted study, and keep its finished models")
    delete = commands.add_parser("delete", help="remove a submitted study and its patient data")
    workers = commands.add_parser("workers", help="list the services that are running")
    serve = commands.add_parser("serve", help="run one service")
    for command in submit, status, fetch, cancel, delete, workers, serve:
        command.set_defaults(command=_use_services)

    for command in check, run, submit:
        command.add_argument("study", type=Path, metavar="STUDY", help="the study file (YAML)")
        command.add_argument("--sweep", action="store_true", help="run it on each of the paper's 27 architectures")
    for command in fetch, cancel, delete:
        command.add_argument("id", metavar="ID", help="the id that `submit` printed")
    status.add_argument("id", nargs="?", metavar="ID", help="the id that `submit` printed (default: every study)")
    for command in run, demo, fetch:
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the results folder")
    submit.add_argument("--wait", action="store_true", help="show its progress until it ends")
    submit.add_argument("--out", type=Path, metavar="DIR", help="wait, and then write the results folder")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for command in check, run, demo:
        command.add_argument(
            "--workers", type=_count, default=cores, metavar="N", help="processes to train in (default: one a core)"
        )
    for command in run, demo:
        command.add_argument(
            "--device", choices=DEVICES, default="auto", help="what trains networks (default: a GPU where it is faster)"
        )
    for command in status, workers:
        command.add_argument("--json", action="store_true", help="print JSON")
    serve.add_argument("service", choices=SERVICES)
    for name, module, summary in (
        ("export", export, "train a study's method once more, and write a model folder"),
        ("predict", predict, "give each new row's risk and flag"),
    ):
        command = commands.add_parser(name, help=summary)
        module.add_options(command)
        command.set_defaults(command=module.run)
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1 up")
    return int(text)


def _study(options: argparse.Namespace) -> "Study":
    from equiprog.config.study_file import load_study

    study = load_study(options.study)
    return study.swept() if options.sweep else study


def _init(options: argparse.Namespace) -> None:
    from equiprog.cli.first_steps import init

    init(options.data, options.out, options.outcome, {key: getattr(options, key) for key in READING_OPTIONS})


def _check(options: argparse.Namespace) -> None:
    from equiprog.cli.first_steps import check

    check(_study(options), options.workers)


def _schema(options: argparse.Namespace) -> None:
    from equiprog.config.schema import study_schema

    print(study_schema(), end="")


def _run(options: argparse.Namespace) -> None:
    from equiprog.pipeline.local import run_locally
    from equiprog.pipeline.results_folder import print_summary

    try:
        summary = run_locally(_study(options), options.out, options.workers, progress=True, device=options.device)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Finished models are kept, and the same command resumes.") from None
    print_summary(summary, options.out)


def _demo(options: argparse.Namespace) -> None:
    from equiprog.demo import write_demo
    from equiprog.pipeline.results_folder import ResultsFolder
    from equiprog.report.files import PRIVATE

    with ResultsFolder(options.out):
        options.study, options.sweep = write_demo(options.out / PRIVATE / "simulated"), False
    _run(options)


def _use_services(options: argparse.Namespace) -> None:
    if not all(map(find_spec, ("celery", "minio", "redis"))):
        raise RunError(
            f"`{options.name}` needs the `services` extra. In the project's folder: pip install '.[services]'"
        )
    from equiprog_services.coordinator import service_commands

    if options.name == "submit":
        service_commands.submit(_study(options), options.wait, options.out)
    else:
        getattr(service_commands, options.name)(options)
