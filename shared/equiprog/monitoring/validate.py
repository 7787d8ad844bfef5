"""`validate`: an audit of an exported model's predictions for new patients, set beside its card."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from equiprog.arrays import Mask
from equiprog.config.study import Study
from equiprog.config.study_file import checked_study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.status import A_DATE
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import Outcome
from equiprog.disclosure.results import DisclosedResults
from equiprog.errors import InputError, advising_options, errors_in
from equiprog.evaluation.intervals import Estimate
from equiprog.evaluation.results import GivenScore, Predictions
from equiprog.evaluation.threshold_rule import ThresholdRule
from equiprog.exported.folder import load_model
from equiprog.exported.model import Model
from equiprog.exported.new_rows import NewRows
from equiprog.models.given_score import ScoreSettings
from equiprog.monitoring import validation_tables
from equiprog.monitoring.changes import Aspect, Changes, measured_shifts, moved_shares
from equiprog.monitoring.control_charts import ChartSet, InputCharts, share_chart
from equiprog.monitoring.dependence import WeightedRows
from equiprog.monitoring.later_data import LaterData, title_of
from equiprog.monitoring.options import ValidateOptions
from equiprog.monitoring.output import publish, results_folder
from equiprog.monitoring.reference import Reference
from equiprog.monitoring.validation_page import ValidationReport
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import PreprocessJob, ReportJob, ScoreJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.progress import Progress
from equiprog.pipeline.stages.preprocess import sound_cohort
from equiprog.pipeline.stages.report import gather
from equiprog.pipeline.workspace import MemoryWorkspace
from equiprog.report import tables
from equiprog.report.drawing import Chart
from equiprog.report.files import PRIVATE
from equiprog.report.notebook import Displayed
from equiprog.report.render import render_files
from equiprog.report.terms import MODELS_RISK
from equiprog.results import StudyResults
from equiprog.settings import MIN_CELL
from equiprog.spreadsheets import to_csv


@dataclass(frozen=True, repr=False)
class ValidationOutput(Displayed):
    """What `validate` found. Its tables withhold nothing, like those in the folder's `private/`."""

    _model: Model
    _results: StudyResults
    _predictions: bytes
    _changes: Changes | None
    _notes: Sequence[str]
    _checksum: str

    @property
    def moved(self) -> list[str] | None:
        """Of case-mix, calibration, ranking and inputs. None for a model of 0.1.0, which kept nothing to compare."""
        return self._changes and [aspect.value for aspect in self._changes.moved]

    @property
    def changes(self) -> pl.DataFrame:
        return validation_tables.changes(self._private.changes)

    @property
    def comparison(self) -> pl.DataFrame:
        """Each figure beside the card's."""
        return validation_tables.comparison(self._private.compared)

    @property
    def metrics(self) -> pl.DataFrame:
        return tables.metrics(self._disclosed[False])

    @property
    def findings(self) -> pl.DataFrame:
        return tables.findings(self._disclosed[False])

    @property
    def summary(self) -> list[str]:
        """It can be shared."""
        return self._shareable.lines

    def report(self, private: bool = False) -> str:
        """The page, as HTML."""
        return (self._private if private else self._shareable).page

    def files(self) -> dict[str, bytes]:
        """Those of its results folder, by name."""
        audiences = self._disclosed[True], self._disclosed[False]
        files = render_files(*audiences, self._predictions, self._checksum, self._report)
        for folder, report in ("", self._shareable), (f"{PRIVATE}/", self._private):
            files[f"{folder}validation.csv"] = to_csv(validation_tables.comparison(report.compared))
            files[f"{folder}changes.csv"] = to_csv(validation_tables.changes(report.changes))
        return files

    @cached_property
    def _disclosed(self) -> dict[bool, DisclosedResults]:
        """By whether it can be shared."""
        return {shareable: DisclosedResults(self._results, shareable) for shareable in (True, False)}

    @cached_property
    def _shareable(self) -> ValidationReport:
        return self._report(self._disclosed[True], self._checksum)

    @cached_property
    def _private(self) -> ValidationReport:
        return self._report(self._disclosed[False], self._checksum)

    def _report(self, disclosed: DisclosedResults, checksum: str, shared: Iterable[Chart] = ()) -> ValidationReport:
        manifest = self._model.manifest
        return ValidationReport(
            disclosed, checksum, shared, manifest=manifest, changes=self._changes, notes=self._notes
        )

    def _summary_lines(self) -> Sequence[str]:
        return self.summary

    def _charts(self) -> Sequence[Chart]:
        return list(self._shareable.charts.values())


def validate(
    model: str | PathLike[str] | Model,
    data: Any,
    out: str | PathLike[str] | None = None,
    *,
    files: Mapping[str, str | PathLike[str]] = {},
    trusted: Sequence[str] = (),
    progress: bool = True,
    **options: Any,
) -> ValidationOutput:
    """Test an exported model on new patients with outcomes. Bad input raises `equiprog.errors.InputError`.

    Args:
        model: a model folder, or a model. It carries the outcome, the groups and the thresholds.
        data: a pandas or polars DataFrame, or a path.
        out: a results folder to write.
        files: a format's other paths, such as `stays`.
        trusted: as for `load_model`.
        progress: whether long work shows a bar.
        options: the other options of `equiprog validate`, such as `pending=["in hospital"]`.

    >>> import equiprog, polars as pl
    >>> from equiprog.demo import simulate_cohort
    >>> study = {"outcome": "died", "groups": ["sex"], "model": "logistic", "methods": [], "explain": False}
    >>> _ = equiprog.run_study(study, "results", data=simulate_cohort(2000))
    >>> later = simulate_cohort(2000, seed=1).with_columns(pl.col("marker_20") + 1)
    >>> equiprog.validate(equiprog.export("results", "model"), later).moved
    ['inputs']
    """
    asked = ValidateOptions.of(**options)
    model = model if isinstance(model, Model) else load_model(model, trusted)
    manifest, title = model.manifest, title_of(data)
    needed = dict.fromkeys(manifest.settings.outcome.columns, "holds the model's outcome")
    with results_folder(out, "validate") as folder:
        with advising_options(asked.by_study_key()), errors_in(title):
            later = LaterData.read(data, files, asked, manifest.settings, manifest.layout, manifest.baseline, needed)
            # A column that has changed its unit is one of the things to find.
            predicted = model.predict_rows(later.reading, allow_outside=True).table
            study = _as_audit(later, model, asked, title)
            cohort = sound_cohort(_with_risks(later.reading, predicted), study.cohort_settings())[0]
            flagged = predicted["flagged"].to_numpy()[np.searchsorted(predicted["row"].to_numpy(), cohort.row)]
            results, predictions = gather(*_audit(study, cohort, flagged, later.checksum, progress))
        if manifest.baseline:  # Only now, since a study refuses a label of a column that its data lacks.
            results = replace(results, study=results.study.model_copy(update={"labels": manifest.baseline.labels}))
        changes = _changes(model, later, results) if manifest.baseline and manifest.summaries else None
        validation = ValidationOutput(model, results, predictions, changes, later.notes, later.checksum)
        if folder:
            fields = {"moved": validation.moved, "validate": {"data": title} | asked.shareable}
            publish(folder, validation.files(), later.checksum, fields)
    return validation


def _with_risks(reading: Reading, predicted: pl.DataFrame) -> Reading:
    """A row that was not scored, since its stay had ended, has none."""
    risks = np.full(reading.table.height, np.nan)
    risks[np.searchsorted(reading.rows().positions, predicted["row"].to_numpy())] = predicted["risk"].to_numpy()
    return replace(reading, table=reading.table.with_columns(pl.Series(MODELS_RISK, risks, nan_to_null=True)))


def _as_audit(later: LaterData, model: Model, asked: ValidateOptions, title: str) -> Study:
    settings, manifest = later.settings, model.manifest
    if not settings.groups:
        wanted = " or ".join(repr(grouping.column) for grouping in manifest.settings.groups.values())
        raise InputError(f"The model is judged by groups, and this data has none of their columns. Add {wanted}.")
    groups = (part.group for part in (manifest.baseline.groups if manifest.baseline else ()))
    tables = dict.fromkeys(group.attributes for group in groups if group.attributes[1:] and not group.rule)
    outcome = _outcome(later).model_copy(update={"missing_at_random": True} if asked.missing_at_random else {})
    inputs = [*manifest.layout.numbers, *manifest.layout.levels]
    keys = settings.model_dump(include={"patient", "independent_rows", "weight", "seed"})
    keys |= {
        "name": title,
        "data": title
        if settings.data.format == "table"
        else settings.data.with_paths(lambda _: Path(title)).model_dump(),
        "outcome": outcome.model_dump(),
        "alerts": settings.alerts,
        "groups": settings.groups,
        "cross_tables": [table for table in tables if set(table) <= set(settings.groups)],
        "score": {"column": MODELS_RISK, "threshold": manifest.routes[-1].threshold, "label": "validated"},
        "methods": (),
        "features": inputs,
        "allow": inputs,  # the study has settled that they are known in time
        "categorical": list(manifest.layout.levels),
        "accept": [*settings.accept, *asked.accept],
    }
    # A folder of 0.1.0 states no `min_cell`.
    keys["min_cell"] = settings.min_cell if manifest.baseline else MIN_CELL
    return checked_study(keys, "The options")


def _outcome(later: LaterData) -> Outcome:
    """Without the values that none of these patients has, as long as some patient has the event."""
    outcome = later.settings.outcome
    if outcome.positive == (A_DATE,):
        return outcome
    status = later.reading.rows().labels(outcome.status_column)
    positive = tuple(filter(status.find, outcome.positive)) or outcome.positive
    competing = tuple(filter(status.synonyms, outcome.competing or ())) if outcome.time else None
    return outcome.model_copy(update={"positive": positive, "competing": competing})


class _RoutedScore(ScoreSettings):
    """A model's own flags, since each of its routes has a threshold."""

    flagged: Any = Field(exclude=True)

    def evaluate(self, cohort: Cohort, label: str, rule: ThresholdRule) -> tuple[Predictions, GivenScore]:
        predictions, given = super().evaluate(cohort, label, rule)
        return replace(predictions, flagged=self.flagged[predictions.row]), given


def _audit(
    study: Study, cohort: Cohort, flagged: Mask, checksum: str, progress: bool
) -> tuple[ReportJob, MemoryWorkspace]:
    """Every job but the report's."""
    plan = plan_study(study, PreprocessJob(checksum=checksum, settings=study.cohort_settings()), cohort)
    workspace, steps = MemoryWorkspace(cohort), [job for job in plan.steps if job is not plan.report]
    with closing(Progress(0, progress)) as bar:
        for done, job in enumerate(steps):
            bar.show({"evaluate": len(steps) - done}, done / len(steps))
            if isinstance(job, ScoreJob):
                job = job.model_copy(update={"score": _RoutedScore(**dict(job.score), flagged=flagged)})
            handle(job, workspace)
    return plan.report, workspace


def _changes(model: Model, later: LaterData, results: StudyResults) -> Changes:
    reference, cohort = Reference.of_model(model, "The model"), results.cohort
    evaluation, baseline = results.evaluations[0], reference.baseline
    everyone = evaluation.metrics[0]
    now = {name: Estimate(everyone.values[name] or 0, *ends) for name, ends in everyone.intervals.items()}
    sample = results.baselines[0].sample(cohort, evaluation.threshold_probability)

    new = NewRows.read(later.reading, reference.layout_for(later.reading.table.columns))
    rows = np.searchsorted(new.rows.positions, cohort.row)
    weighted = WeightedRows(np.zeros(len(rows), np.intp), 1, cohort.patient, cohort.weight, 1)
    of_groups = [
        share_chart(part, members[rows], weighted, reference) for part, members in reference.groups_in(new)[1:]
    ]
    of_inputs = list(
        InputCharts(weighted, baseline.patients, results.study.min_cell).of_inputs(new, reference.summaries, rows)
    )
    shares = [
        share
        for aspect, charts in ((Aspect.CASE_MIX, of_groups), (Aspect.INPUTS, of_inputs))
        if charts
        for share in moved_shares(ChartSet.joined(charts), cohort.patient, aspect)
    ]
    return Changes(measured_shifts(baseline, sample, now), shares, bool(of_inputs))
