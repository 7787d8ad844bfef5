"""`equiprog init`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from equiprog.cli.reading_options import READING_OPTIONS, add_reading_options, reading_keys
from equiprog.errors import InputError, advising_options, errors_in
from equiprog.spelling import as_typed


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="the table")
    parser.add_argument("--out", type=Path, default=Path("study.yaml"), metavar="STUDY", help="(default: study.yaml)")
    parser.add_argument("--outcome", type=as_typed, metavar="COL", help="the outcome's column (default: a guess)")
    add_reading_options(parser)


def run(options: Namespace) -> None:
    from equiprog.data.readers.registry import gather
    from equiprog.data.sources import DataSource
    from equiprog.drafting.draft import draft_study
    from equiprog.drafting.reading import read_for_draft

    given = reading_keys(options)
    source = DataSource.model_validate({"path": options.data, **given})
    content = gather(source)
    with errors_in(source.title), advising_options(READING_OPTIONS):
        table, doubtful = read_for_draft(content, source, options.outcome)
        data = {"path": _path_from(options.out, options.data)} | {key: str(value) for key, value in given.items()}
        draft = draft_study(table, data, options.outcome, doubtful)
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
