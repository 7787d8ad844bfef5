"""The option of the commands that open a model."""

from argparse import ArgumentParser


def add_trust(parser: ArgumentParser) -> None:
    text = "the types to trust in a model that holds your own estimator; the error lists them"
    parser.add_argument("--trust", action="extend", nargs="+", default=[], metavar="TYPE", help=text)
