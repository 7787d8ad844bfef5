"""`equiprog monitor`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from equiprog.cli import later_data
from equiprog.spelling import as_typed


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("baseline", type=Path, metavar="BASELINE", help="an audit's results folder, or a model folder")
    add("--date", type=as_typed, required=True, metavar="COL", help="when each row was scored")
    add("--every", choices=["week", "month", "quarter"], help="the period (default: month)")
    add("--wait", metavar="DAYS", help="how long an outcome takes to be known (default: until few are empty)")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, if dates are not like 2025-03-31")
    later_data.add_options(parser)


def run(options: Namespace) -> None:
    from equiprog.monitoring.monitor import monitor
    from equiprog.monitoring.options import MonitorOptions
    from equiprog.pipeline.results_folder import print_summary

    found = monitor(options.baseline, **later_data.arguments(options, MonitorOptions.model_fields))
    print_summary(found.summary, options.out)
