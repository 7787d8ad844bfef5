"""`equiprog schema`."""

from argparse import ArgumentParser, Namespace


def add_options(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> None:
    from equiprog.config.schema import study_schema

    print(study_schema(), end="")
