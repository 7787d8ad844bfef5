"""`equiprog audit`."""

import argparse
import json
from functools import partial
from pathlib import Path

from equiprog import __version__
from equiprog.errors import InputError
from equiprog.spelling import as_typed


def add_options(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument, type=as_typed)
    add("data", type=Path, metavar="FILE", help="a table with a row for each prediction")
    add("--outcome", required=True, metavar="COL", help="the column that says what happened")
    for name, text in (
        ("--score", "a model's scores; several are compared in pairs"),
        ("--group", "an attribute: race, age:30,40,50 for bands, or 'race & sex' for a cross-table"),
    ):
        add(name, required=True, nargs="+", action="extend", metavar="COL", help=text)
    for name, value, text in (
        ("--threshold", "T", "the score that flags, for all scores or for each (default: picked by cross-fitting)"),
        ("--positive", "VALUE", "the outcomes that are the event (default: 1, yes or true)"),
        ("--missing", "VALUE", "further spellings of a missing value"),
    ):
        add(name, nargs="+", action="extend", metavar=value, help=text)
    add("--patient", metavar="COL", help="the patients' ids, where one may have several rows, or none")
    for name in "member", "sheet", "encoding":
        add(f"--{name}", metavar="NAME", help=f"as a study's `data.{name}`")
    parser.add_argument("--lower-is-riskier", action="store_true", help="a low score means the event")
    parser.add_argument("--points", action="store_true", help="the scores are no probabilities, so skip calibration")
    add("--min-cell", metavar="N", help="shareable files withhold counts under this (default: 11)")
    add("--out", type=Path, required=True, metavar="DIR", help="the results folder")


def run(options: argparse.Namespace) -> None:
    from equiprog.auditing.audit import audit
    from equiprog.auditing.settings import AuditSettings
    from equiprog.pipeline.results_folder import ResultsFolder, print_summary
    from equiprog.pipeline.run_record import FORMAT_VERSION

    with ResultsFolder(options.out) as folder:
        if (folder.store / "data").is_dir():
            raise InputError(
                f"{options.out} holds a study, whose results an audit would replace. Choose another `--out`."
            )
        found = audit(options.data, **{name: getattr(options, name) for name in AuditSettings.model_fields})
        record = {
            "format_version": FORMAT_VERSION,
            "audit": {"data": as_typed(options.data.name)} | found.settings.model_dump(mode="json"),
            "data_sha256": found.job.checksum,
            "versions": {"equiprog": __version__},
        }
        folder.publish(found.files(), (json.dumps(record, indent=2, ensure_ascii=False) + "\n").encode())
    print_summary(found.summary, options.out)
