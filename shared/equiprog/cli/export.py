"""`equiprog export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from equiprog.cli.options import add_trust
from equiprog.spelling import as_typed


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the study's results folder")
    parser.add_argument("--method", help="a method that the study ran (default: the one that it recommends)")
    parser.add_argument(
        "--target",
        type=as_typed,
        action="extend",
        nargs="+",
        default=[],
        help="the targets to correct for (default: those it helps)",
    )
    parser.add_argument("--model", metavar="LABEL", help="which of a grid's models (default: the first)")
    add_trust(parser)
    text = "export your own estimator even if it keeps training rows"
    parser.add_argument("--allow-patient-rows", action="store_true", help=text)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model folder")


def run(options: Namespace) -> None:
    from equiprog.exported.export import export
    from equiprog.exported.folder import CARD
    from equiprog.methods.registry import METHODS
    from equiprog.report.words import group_name

    choice = options.method, options.target, options.model
    manifest = export(
        options.results, options.out, *choice, trusted=options.trust, allow_patient_rows=options.allow_patient_rows
    ).manifest
    routes = manifest.routes
    if options.method is None:
        print(f"The study recommends {manifest.method}, so that is exported. `--method` overrides that.")
    elif METHODS[options.method].targeted and not options.target and all(route.is_original for route in routes):
        print(f"{options.method} helped no target, so this is the original model. `--target` overrides that.")
    for route in routes:
        served = group_name(route.group) + (" else" if route is routes[-1] and len(routes) > 1 else "")
        print(f"{served} gets {route.name}, and is flagged from a risk of {route.threshold}.")
    print(f"Model card: {options.out / CARD}")
