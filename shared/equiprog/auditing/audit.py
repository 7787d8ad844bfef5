"""An audit: a study with given scores and no methods, run in memory."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from equiprog.auditing.settings import OPTIONS, AuditSettings
from equiprog.data.readers.frames import parquet_of, plain_columns
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.table import read_table
from equiprog.data.sources import DataSource
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import advising_options
from equiprog.files import read_file
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import PreprocessJob, ReportJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.preprocess import sound_cohort
from equiprog.pipeline.stages.report import gather, load_results
from equiprog.pipeline.workspace import MemoryWorkspace, Workspace
from equiprog.report import finding_words, tables
from equiprog.report.render import page, render_files
from equiprog.report.summary import summary_lines
from equiprog.results import StudyResults


@dataclass(frozen=True)
class Audit:
    """Its tables withhold nothing, like those in a results folder's `private/`."""

    settings: AuditSettings
    job: ReportJob
    workspace: Workspace = field(repr=False)

    @cached_property
    def _results(self) -> StudyResults:
        return load_results(self.job, self.workspace)

    @cached_property
    def shareable(self) -> DisclosedResults:
        return DisclosedResults(self._results, shareable=True)

    @cached_property
    def private(self) -> DisclosedResults:
        return DisclosedResults(self._results, shareable=False)

    @property
    def metrics(self) -> pl.DataFrame:
        return tables.metrics(self.private)

    @property
    def findings(self) -> pl.DataFrame:
        return finding_words.frame(self.private)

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
        return page(self.private if private else self.shareable, self.job.checksum)

    def files(self) -> dict[str, bytes]:
        """Those of its results folder, by name."""
        return render_files(self.shareable, self.private, gather(self.job, self.workspace)[1], self.job.checksum)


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

    >>> import equiprog, polars as pl
    >>> scores = pl.DataFrame({"died": [1, 1, 0, 1, 0], "risk": [0.9, 0.1, 0.2, 0.6, 0.7], "sex": list("FFFMM")})
    >>> found = equiprog.audit(scores, outcome="died", score="risk", group="sex", threshold=0.5)
    >>> found.metrics.filter(metric="recall_c1", attribute="sex").select("group", "value").rows()
    [('F', 0.5), ('M', 1.0)]
    """
    columns = {"outcome": outcome, "score": score, "group": group, "patient": patient}
    scale = {"threshold": threshold, "lower_is_riskier": lower_is_riskier, "points": points}
    reading: dict[str, Any] = {"missing": missing, "member": member, "sheet": sheet, "encoding": encoding}
    settings = AuditSettings.of(**columns, **scale, **reading, positive=positive, min_cell=min_cell)
    path = Path(data) if isinstance(data, str | PathLike) else Path("data.parquet")
    content = read_file(path) if isinstance(data, str | PathLike) else parquet_of(plain_columns(data))
    checksum, source = hashlib.sha256(content).hexdigest(), settings.model_dump(include=set(reading))
    with advising_options(OPTIONS):
        table = read_table(content, DataSource(path=path, **source), settings.columns)
        del content
        study = settings.study(path, table.columns)
        cohort, _ = sound_cohort(Reading(table), study)
        del table
        plan = plan_study(study, PreprocessJob(checksum=checksum, settings=study.cohort_settings()), cohort)
        workspace = MemoryWorkspace(cohort)
        for job in plan.steps:
            if job is not plan.report:
                handle(job, workspace)
    return Audit(settings, plan.report, workspace)
