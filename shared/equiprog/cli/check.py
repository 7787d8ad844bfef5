"""`equiprog check`."""

import textwrap
from argparse import ArgumentParser, Namespace

from equiprog.cli.options import add_study, add_workers, read_study
from equiprog.terminal import printable


def add_options(parser: ArgumentParser) -> None:
    add_study(parser)
    add_workers(parser)


def run(options: Namespace) -> None:
    from equiprog.cli.check_summary import summarise

    for title, lines in summarise(read_study(options), options.workers).items():
        print(title)
        for line in lines:
            print(textwrap.fill(printable(line), 120, initial_indent="  ", subsequent_indent="    "))
