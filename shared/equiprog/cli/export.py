"""`equiprog export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from equiprog.spelling import as_typed


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the study's results folder")
    parser.add_argument("--method", required=True, help="a method that the study ran")
    parser.add_argument(
        "--target",
        type=as_typed,
        action="extend",
        nargs="+",
        default=[],
        help="the targets to correct for (default: those it helps)",
    )
    parser.add_argument("--model", metavar="LABEL", help="which of a grid's models (default: the first)")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model folder")


def run(options: Namespace) -> None:
    from equiprog.cli import model_commands

    model_commands.export(options)
