"""`equiprog predict`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the folder that `export` wrote")
    parser.add_argument("data", type=Path, metavar="DATA", help="new rows, in the format of the study's data")
    parser.add_argument(
        "--with", dest="files", action="append", default=[], metavar="KEY=FILE", help="a format's other file"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="CSV, or Parquet by its ending")


def run(options: Namespace) -> None:
    from equiprog.cli import model_commands

    model_commands.predict(options)
