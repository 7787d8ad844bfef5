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
    from equiprog.exported.export import export
    from equiprog.exported.folder import CARD
    from equiprog.methods.registry import METHODS
    from equiprog.report.words import group_name

    routes = export(options.results, options.out, options.method, options.target, options.model).manifest.routes
    if METHODS[options.method].targeted and not options.target and all(route.is_original for route in routes):
        print(f"{options.method} helped no target, so this is the original model. `--target` overrides that.")
    *first, last = routes
    for route in first:
        print(f"{group_name(route.group)} gets {route.name}.")
    print(f"{group_name(last.group)}{' else' if first else ''} gets {last.name}.")
    print(f"Model card: {options.out / CARD}")
