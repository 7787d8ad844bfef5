"""`equiprog audit`."""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path

from equiprog.cli.options import add_listed, add_out
from equiprog.cli.reading_options import add_reading_options
from equiprog.errors import InputError
from equiprog.spelling import as_typed

# By heading, as `add_listed` takes them.
OPTIONS = {
    "the score": (
        ("--threshold", "T...", "the score that flags, for all scores or for each (default: picked by cross-fitting)"),
        ("--lower-is-riskier", "", "a low score means the event"),
        ("--points", "", "the scores are no probabilities, so skip calibration"),
    ),
    "what happened": (
        ("--outcome", "COL", "the column that says whether the event happened"),
        ("--positive", "VALUE...", "the values that are the event (default: 1, yes or true)"),
        ("--label", "TEXT", "the event in a clinician's words, for the report"),
        ("--missing-at-random", "", "a blank outcome says nothing of the event, so leave such rows out"),
    ),
    "follow-up time, in place of --outcome": (
        ("--time", "COL", "the time of the event, or of the last contact"),
        ("--event", "COL", "the status at that time"),
        ("--horizon", "H", "the time by which the score predicts the event, in the same unit"),
        ("--competing", "VALUE...", "the statuses that are a competing event, or [] for none"),
        ("--last-seen", "COL", "for rows with no event and no time: a column, or one time for all"),
    ),
    "repeated scores, judged as alerts": (
        ("--at", "COL", "when each score was issued, in hours or as a timestamp; needs --patient"),
        ("--event-at", "COL", "when the patient's event came; empty for none"),
        ("--window", "HOURS", "an alert catches an event that comes within this (default: 24)"),
        ("--snooze", "HOURS", "no alert fires within this of the last (default: 0)"),
    ),
    "the rows": (
        ("--patient", "COL", "the patients' ids, where one may have several rows, or none"),
        ("--weight", "COL", "survey weights"),
        ("--rename", "COL:OLD=NEW...", "name or merge groups, as in race:1=White"),
        ("--drop-rows", "COL=VALUE...", "leave out the rows that have this value"),
        ("--rows", "HOW", "distinct keeps one of each copy; merge makes one row of each patient's"),
        ("--accept", "WORD...", "go on past the guard whose message gives this word"),
    ),
    "the file": (
        ("--missing", "VALUE...", "further spellings of a missing value; COL=VALUE for one column"),
        ("--verbatim", "COL...", "as a study's `data.verbatim`"),
    ),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument, type=as_typed)
    add("data", type=Path, metavar="FILE", help="a table with a row for each prediction")
    for name, text in (
        ("--score", "a model's scores, or its flags; several are compared in pairs"),
        ("--group", "an attribute: race, age:30,40,50 for bands, or 'race & sex' for a cross-table"),
    ):
        add(name, required=True, nargs="+", action="extend", metavar="COL", help=text)
    add_out(parser)
    search = parser.add_mutually_exclusive_group()
    text = "further columns in which to look for failing groups that nobody named"
    search.add_argument("--search", type=as_typed, nargs="+", action="extend", metavar="COL", help=text)
    search.add_argument("--no-search", dest="search", action="store_const", const=False, help="look for none")
    add("--min-cell", metavar="N", help="shareable files withhold counts under this (default: 11)")
    for heading, options in OPTIONS.items():
        add_listed(parser.add_argument_group(heading), options)
    add_reading_options(parser)


def run(options: argparse.Namespace) -> None:
    from equiprog.auditing.settings import AuditSettings
    from equiprog.files import read_file
    from equiprog.pipeline.local import run_on
    from equiprog.pipeline.results_folder import print_summary

    settings = AuditSettings.of(**{name: getattr(options, name) for name in AuditSettings.model_fields})
    if _holds_a_study(options.out):
        raise InputError(f"{options.out} holds a study, whose results an audit would replace. Choose another `--out`.")
    # The values to drop may be patients' ids. The record's study has those that may be shared.
    given = {"data": as_typed(options.data.name)} | settings.model_dump(mode="json", exclude={"drop_rows"})
    runner = partial(run_on, partial(read_file, options.data), out=options.out, workers=1, progress=True)
    print_summary(settings.run(options.data, partial(runner, noted={"audit": given})), options.out)


def _holds_a_study(out: Path) -> bool:
    from equiprog.pipeline.results_folder import ResultsFolder

    folder = ResultsFolder(out)
    with suppress(InputError):
        return not folder.job().study.is_audit
    # An audit that was interrupted leaves a store too, but with no model in it.
    stored = folder.store / "data"
    return stored.is_dir() and ((out / "report.html").exists() or any(stored.glob("*/cohorts/*/models")))
