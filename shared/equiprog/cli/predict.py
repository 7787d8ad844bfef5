"""`equiprog predict`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from equiprog.cli.options import add_trust
from equiprog.cli.reading_options import READING_OPTIONS, add_files, add_reading_options, read_files, reading_keys
from equiprog.errors import InputError, advising_options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the folder that `export` wrote")
    parser.add_argument("data", type=Path, metavar="DATA", help="new rows, in the format of the study's data")
    add_files(parser)
    text = "score the rows even if a whole column lies far outside the training data"
    parser.add_argument("--allow-outside", action="store_true", help=text)
    add_reading_options(parser)
    add_trust(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="CSV; or .tsv, .csv.gz or .parquet")


def run(options: Namespace) -> None:
    from equiprog.exported.folder import load_model
    from equiprog.exported.predictions_file import check_out, write_predictions
    from equiprog.report.words import counted

    files = read_files(options)
    out: Path = options.out
    if out.is_file() and out.resolve() in {path.resolve() for path in (options.data, *files.values())}:
        raise InputError(f"{out} is the data itself. Name a new file in `--out`.")
    check_out(out)
    model = load_model(options.model, options.trust).reading(**reading_keys(options))
    with advising_options(READING_OPTIONS):
        table, notes = model.predict_file(options.data, files, options.allow_outside)
    write_predictions(table, out)
    for note in notes:
        print(note, file=sys.stderr)
    print(f"{counted(table.height, 'row')}, {table['flagged'].sum():,} flagged: {out}")
