"""`equiprog init`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from equiprog.errors import InputError, advising_options, errors_in
from equiprog.spelling import as_typed

READING_OPTIONS = ("member", "sheet", "encoding", "delimiter", "decimal")
CHOICES = {"delimiter": [",", ";", "\t", "|", " "], "decimal": ["point", "comma"]}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="the table")
    parser.add_argument("--out", type=Path, default=Path("study.yaml"), metavar="STUDY", help="(default: study.yaml)")
    parser.add_argument("--outcome", type=as_typed, metavar="COL", help="the outcome's column (default: a guess)")
    for name in READING_OPTIONS:
        text, choices = f"as the study's `data.{name}`", CHOICES.get(name)
        parser.add_argument(f"--{name}", type=as_typed, choices=choices, metavar="NAME", help=text)


def run(options: Namespace) -> None:
    from equiprog.data.readers.registry import gather
    from equiprog.data.readers.table import read_table
    from equiprog.data.sources import DataSource
    from equiprog.drafting.draft import draft_study

    given = {name: value for name, value in vars(options).items() if name in READING_OPTIONS and value is not None}
    source = DataSource.model_validate({"path": options.data, **given})
    content = gather(source)
    with errors_in(source.title), advising_options({f"data.{name}": f"--{name}" for name in READING_OPTIONS}):
        table = read_table(content, source, [options.outcome] if options.outcome else [])
        draft = draft_study(table, {"path": _path_from(options.out, options.data)} | given, options.outcome)
    try:
        with options.out.open("x", encoding="utf-8") as file:
            file.write(draft)
    except OSError as error:
        raise InputError(f"Cannot write {options.out}: {error.strerror}. Choose another `--out`.") from None
    print(f"Drafted {options.out}. Settle its {draft.count('TODO:')} TODOs, then run `equiprog check` on it.")


def _path_from(study: Path, data: Path) -> str:
    path = os.path.relpath(data.parent.resolve() / data.name, study.parent.resolve())
    # In a study, a leading tilde means the home folder.
    return Path(data.absolute() if data.is_absolute() or path.startswith("~") else path).as_posix()
