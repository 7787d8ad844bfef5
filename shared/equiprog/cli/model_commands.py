"""`equiprog export` and `equiprog predict`."""

import sys
from argparse import Namespace
from pathlib import Path

import polars as pl

from equiprog.errors import InputError
from equiprog.exported.folder import CARD, load_model
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.report.words import counted, group_name

FORMULA = r"^(?:[=@\t\r]|[+-].*[^\d.])"


def export(options: Namespace) -> None:
    from equiprog.exported.export import export

    routes = export(options.results, options.method, options.out, options.target, options.model).manifest.routes
    if METHODS[options.method].targeted and not options.target and {own.name for own in routes} == {ORIGINAL}:
        print(f"{options.method} helped no target, so this is the original model. `--target` overrides that.")
    *first, last = routes
    for route in first:
        print(f"{group_name(route.group)} gets {route.name}.")
    print(f"{group_name(last.group)}{' else' if first else ''} gets {last.name}.")
    print(f"Model card: {options.out / CARD}")


def predict(options: Namespace) -> None:
    files = {}
    for text in options.files:
        key, equals, path = text.partition("=")
        if not equals:
            raise InputError(f"`--with {text}` is not of the form KEY=FILE, as in stays=stays.csv.")
        files[key] = Path(path)
    out: Path = options.out
    if out.is_dir() or out.resolve() in {path.resolve() for path in (options.data, *files.values())}:
        raise InputError(f"{out} is a folder or the data itself. Name a new file in `--out`.")
    table, notes = load_model(options.model).predict_file(options.data, files)
    out.parent.mkdir(parents=True, exist_ok=True)
    if out.suffix.lower() in (".parquet", ".pq"):
        table.write_parquet(out)
    else:
        # A spreadsheet would run an id such as "=1+1"; after an apostrophe it stays text.
        risky = [own for own in table if own.dtype == pl.String and own.str.contains(FORMULA).any()]
        table.with_columns(own.str.replace(FORMULA, "'$0") for own in risky).write_csv(out)
    for note in notes:
        print(note, file=sys.stderr)
    print(f"{counted(table.height, 'row')}, {table['flagged'].sum():,} flagged: {out}")
