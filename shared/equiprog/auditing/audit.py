"""An audit from start to finish: the same reader, scoring and report as a study's, with nothing trained."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from equiprog.auditing.flagging import flag
from equiprog.auditing.pairs import compare_scores
from equiprog.auditing.reading import read_audited
from equiprog.auditing.settings import AuditSettings
from equiprog.data.groups import EVERYONE
from equiprog.data.readers.frames import parquet_of, plain_columns
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import InputError
from equiprog.evaluation.chance import chance_by_attribute
from equiprog.evaluation.results import Evaluation, Predictions, score_groups
from equiprog.files import read_file
from equiprog.report import tables
from equiprog.report.render import page, render_files
from equiprog.report.summary import summary_lines
from equiprog.results import GivenScore, StudyResults

AUDITED = "audited"
# The readers' advice is in a study file's terms.
REWORDED = {
    r"`outcome\.positive`": "`--positive`",
    r"`data\.(missing|member|sheet|encoding)`": r"`--\1`",
    r"`outcome`( and `drop_rows`)?": "`--outcome`",
    r", or add `drop_rows.*": ".",
    r"Give a number `bands`.*": "Cut a number into bands, as in `--group age:40,60,80`.",
    r"remove `bands`": "give it no bands",
}


@dataclass(frozen=True)
class Audit:
    """Its tables withhold nothing, like those in a results folder's `private/`."""

    settings: AuditSettings
    checksum: str
    outcomes: StudyResults
    predictions: list[Predictions]  # of each evaluation

    @cached_property
    def shareable(self) -> DisclosedResults:
        return DisclosedResults(self.outcomes, shareable=True)

    @cached_property
    def private(self) -> DisclosedResults:
        return DisclosedResults(self.outcomes, shareable=False)

    @property
    def metrics(self) -> pl.DataFrame:
        return tables.metrics(self.private)

    @property
    def disparity(self) -> pl.DataFrame:
        return tables.disparity(self.private)

    @property
    def comparisons(self) -> pl.DataFrame:
        return tables.comparisons(self.private)

    @property
    def summary(self) -> list[str]:
        """It can be shared."""
        return summary_lines(self.shareable)

    def report(self, private: bool = False) -> str:
        """The page, as HTML."""
        return page(self.private if private else self.shareable, self.checksum)

    def files(self) -> dict[str, bytes]:
        """Those of its results folder, by name."""
        file = tables.PredictionsFile(self.outcomes.cohort, self.predictions[0])
        for evaluation, predictions in zip(self.outcomes.evaluations, self.predictions, strict=True):
            file.add(evaluation, predictions)
        return render_files(self.shareable, self.private, file.finish(), self.checksum)


def audit(
    data: Any,
    outcome: str,
    score: str | Sequence[str],
    group: str | Sequence[str],
    *,
    threshold: float | Sequence[float] | None = None,
    patient: str | None = None,
    positive: str | int | Sequence[str | int] = (),
    missing: str | float | Sequence[str | float] = (),
    member: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    lower_is_riskier: bool = False,
    points: bool = False,
    min_cell: int = 11,
) -> Audit:
    """Judge a model's scores as they are, group by group. `data` is a pandas or polars DataFrame, or a file's path.

    The arguments are the options of `equiprog audit`. Bad input raises `equiprog.errors.InputError`.
    """
    columns = {"outcome": outcome, "score": score, "group": group, "patient": patient}
    scale = {"threshold": threshold, "lower_is_riskier": lower_is_riskier, "points": points}
    reading: dict[str, Any] = {"missing": missing, "member": member, "sheet": sheet, "encoding": encoding}
    settings = AuditSettings.of(**columns, **scale, **reading, positive=positive, min_cell=min_cell)
    path = Path(data) if isinstance(data, str | PathLike) else Path("data.parquet")
    content = read_file(path) if isinstance(data, str | PathLike) else parquet_of(plain_columns(data))
    checksum = hashlib.sha256(content).hexdigest()
    try:
        table = read_table(
            content, DataSource(path=path, **settings.model_dump(include=set(reading))), settings.columns
        )
        del content
        study, crossed = settings.resolve(path, table.columns)
        cohort, scores = read_audited(table, study, settings)
        del table
    except InputError as error:
        message = str(error)
        for pattern, wording in REWORDED.items():
            message = re.sub(pattern, wording, message)
        raise InputError(message) from None
    names = dict.fromkeys([*((name,) for name in study.groups), *crossed])
    groups = [EVERYONE, *(own for attributes in names for own in cohort.groups_of(attributes))]
    flaggings = {
        column if len(scores) > 1 else AUDITED: flag(cohort, scores[column], own, settings)
        for column, own in settings.thresholds.items()
    }
    # One trade-off for all, so that their net benefits compare.
    threshold_probability, evaluations, chance = next(iter(flaggings.values())).threshold_probability, [], {}
    samples = {method: own.predictions.sample(cohort, threshold_probability) for method, own in flaggings.items()}
    for method, own in flaggings.items():
        metrics = score_groups(cohort, own.predictions, groups, threshold_probability)
        evaluations.append(Evaluation(method=method, target="", metrics=metrics))
        chance["", method] = chance_by_attribute(samples[method], {own: cohort.members(own) for own in groups})
    given = [
        GivenScore(method, column, flagging.thresholds, not settings.threshold, points, lower_is_riskier)
        for column, (method, flagging) in zip(settings.score, flaggings.items(), strict=True)
    ]
    pairs = compare_scores(cohort, samples, groups)
    outcomes = StudyResults(study, cohort, [], evaluations, chance=chance, scores=given, pairs=pairs)
    return Audit(settings, checksum, outcomes, [flagging.predictions for flagging in flaggings.values()])
