"""`equiprog validate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from equiprog.cli import later_data


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the folder that `export` wrote")
    later_data.add_options(parser, ["--missing-at-random"])


def run(options: Namespace) -> None:
    from equiprog.monitoring.options import ValidateOptions
    from equiprog.monitoring.validate import validate
    from equiprog.pipeline.results_folder import print_summary

    found = validate(options.model, **later_data.arguments(options, ValidateOptions.model_fields))
    print_summary(found.summary, options.out)
