"""An audit: a study with given scores and no methods, run in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from equiprog.auditing.settings import AuditSettings
from equiprog.config.study import Study
from equiprog.data.readers.frames import FRAME, parquet_of, plain_columns
from equiprog.disclosure.cells import DisclosedMetrics
from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.alerts import AlertJudge
from equiprog.files import read_file
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import PreprocessJob, ReportJob, ScoreJob, Step
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.preprocess import read_cohort
from equiprog.pipeline.stages.report import gather, load_results
from equiprog.pipeline.workspace import MemoryWorkspace, Workspace
from equiprog.report import sections, tables
from equiprog.report.drawing import Chart
from equiprog.report.notebook import Displayed
from equiprog.report.render import page, render_files
from equiprog.report.summary import summary_lines
from equiprog.results import StudyResults
from equiprog.settings import MIN_CELL

Values: TypeAlias = str | float | Sequence[str | float]


@dataclass(frozen=True, repr=False)
class Audit(Displayed):
    """Its tables withhold nothing, like those in a results folder's `private/`."""

    settings: AuditSettings
    job: ReportJob
    workspace: Workspace
    pending: list[Step]  # the jobs that wait until a result needs them

    def _finish(self) -> None:
        while self.pending:
            handle(self.pending[0], self.workspace)
            del self.pending[0]

    @cached_property
    def _results(self) -> StudyResults:
        self._finish()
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
        return tables.findings(self.private)

    @property
    def disparity(self) -> pl.DataFrame:
        return tables.disparity(self.private)

    @property
    def comparisons(self) -> pl.DataFrame:
        return tables.comparisons(self.private)

    @property
    def thresholds(self) -> pl.DataFrame:
        return tables.thresholds(self.private)

    @property
    def alerts(self) -> pl.DataFrame:
        """By patient; empty unless the scores are repeated in time."""
        if not (waiting := [job for job in self.pending if isinstance(job, ScoreJob)]):
            return tables.alerts(self.private)
        cohort, study, cells = self.workspace.cohort(self.job.cohort), self.job.study, []
        for job in waiting:
            tested = job.score.evaluate(cohort, job.method, job.rule)[0]
            stays = AlertJudge(cohort, tested, study.alerts, 0).stays(tested.flagged)
            cells += [("", job.method, DisclosedMetrics.exact(stays.metrics(group))) for group in job.groups]
        return tables.alerts_of(study, cells)

    @property
    def summary(self) -> list[str]:
        """It can be shared."""
        return summary_lines(self.shareable)

    def _summary_lines(self) -> list[str]:
        return self.summary

    def _charts(self) -> list[Chart]:
        return list(sections.charts(self.shareable))

    def report(self, private: bool = False) -> str:
        """The page, as HTML."""
        return page(self.private if private else self.shareable, self.job.checksum)

    def files(self) -> dict[str, bytes]:
        """Those of its results folder, by name."""
        return render_files(self.shareable, self.private, gather(self.job, self.workspace)[1], self.job.checksum)


def audit(
    data: Any,
    outcome: str | None = None,
    score: str | Sequence[str] = (),
    group: str | Sequence[str] = (),
    *,
    threshold: float | Sequence[float] | None = None,
    lower_is_riskier: bool = False,
    points: bool = False,
    positive: Values = (),
    time: str | None = None,
    event: str | None = None,
    horizon: float | None = None,
    competing: Values | None = None,
    last_seen: str | float | None = None,
    missing_at_random: bool = False,
    label: str | None = None,
    patient: str | None = None,
    at: str | None = None,
    event_at: str | None = None,
    window: float | None = None,
    snooze: float | None = None,
    weight: str | None = None,
    rename: Mapping[str, Mapping[Any, str]] | None = None,
    drop_rows: Mapping[str, Values] | None = None,
    rows: str | None = None,
    accept: str | Sequence[str] = (),
    search: bool | str | Sequence[str] = True,
    missing: Values | Mapping[str, Values] = (),
    member: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    verbatim: str | Sequence[str] = (),
    value_labels: bool = True,
    min_cell: int = MIN_CELL,
) -> Audit:
    """Judge a model's scores as they are, group by group. Bad input raises `equiprog.errors.InputError`.

    Args:
        data: a pandas or polars DataFrame, or a file's path.
        outcome: its column. `time`, `event` and `horizon` may take its place.
        score: the column of a model's risks, points or flags. Several are compared in pairs.
        group: the attributes, such as "race", "age:40,60" for bands, or "race & sex" for a cross-table.
        threshold: the score that flags, for all scores or for each. By default, cross-fitting picks one.

    The other arguments are the options of `equiprog audit`. `rename`, `drop_rows` and `missing` take mappings by
    column, as in `rename={"race": {1: "White"}}`.

    >>> import equiprog, polars as pl
    >>> scores = pl.DataFrame({"died": [1, 1, 0, 1, 0], "risk": [0.9, 0.1, 0.2, 0.6, 0.7], "sex": list("FFFMM")})
    >>> found = equiprog.audit(scores, outcome="died", score="risk", group="sex", threshold=0.5)
    >>> found.metrics.filter(metric="recall_c1", attribute="sex").select("group", "value").rows()
    [('F', 0.5), ('M', 1.0)]
    """
    settings = AuditSettings.of(**{name: value for name, value in locals().items() if name != "data"})
    if isinstance(data, str | PathLike):
        path, content = Path(data), partial(read_file, Path(data))
    else:
        path, content = FRAME, partial(parquet_of, plain_columns(data))
    return settings.run(path, partial(_run_in_memory, settings, content))


def _run_in_memory(settings: AuditSettings, data: Callable[[], bytes], study: Study) -> Audit:
    """Every job but the report's, whose parts are made when they are asked for."""
    preprocess = PreprocessJob.of(content := data(), study)
    cohort = read_cohort(content, preprocess.settings)
    del content
    plan = plan_study(study, preprocess, cohort)
    found = Audit(settings, plan.report, MemoryWorkspace(cohort), [job for job in plan.steps if job is not plan.report])
    # Alerts take a fraction of the time of the rows' metrics, so those wait. But choosing a threshold can refuse.
    if not (cohort.manifest.hourly and settings.threshold):
        found._finish()
    return found
