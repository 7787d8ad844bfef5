"""Options that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from equiprog.pipeline.devices import CHOICES as DEVICES
from equiprog.spelling import as_typed

if TYPE_CHECKING:
    from equiprog.config.study import Study


def add_study(parser: ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file (YAML)")
    parser.add_argument("--sweep", action="store_true", help="run it on each of the paper's 27 architectures")


def read_study(options: Namespace) -> "Study":
    from equiprog.config.study_file import load_study

    study = load_study(options.study)
    return study.swept() if options.sweep else study


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the results folder")


def add_workers(parser: ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    text = "processes to train in (default: one a core)"
    parser.add_argument("--workers", type=count, default=cores, metavar="N", help=text)


def add_local_run(parser: ArgumentParser) -> None:
    add_out(parser)
    add_workers(parser)
    text = "what trains networks (default: a GPU where it is faster)"
    parser.add_argument("--device", choices=DEVICES, default="auto", help=text)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("give a whole number from 1 up")
    return int(text)


def add_trust(parser: ArgumentParser) -> None:
    text = "the types to trust in a model that holds your own estimator; the error lists them"
    parser.add_argument("--trust", action="extend", nargs="+", default=[], metavar="TYPE", help=text)


def add_listed(section: _ArgumentGroup, options: Iterable[tuple[str, str, str]]) -> None:
    """Each has its name, its value and its help. A value that ends in "..." is a list, and none is a switch."""
    for name, value, text in options:
        if not value:
            section.add_argument(name, action="store_true", help=text)
        elif value.endswith("..."):
            section.add_argument(name, type=as_typed, nargs="+", action="extend", metavar=value[:-3], help=text)
        else:
            section.add_argument(name, type=as_typed, metavar=value, help=text)
