"""A study from Python."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from equiprog.config.study import Study
from equiprog.config.study_file import checked_study, load_study
from equiprog.data.readers.frames import FRAME, in_polars, parquet_of
from equiprog.data.readers.registry import gather
from equiprog.errors import InputError
from equiprog.pipeline.devices import DeviceChoice
from equiprog.pipeline.local import run_on
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.workspace import Workspace
from equiprog.report.drawing import Chart
from equiprog.report.files import FIGURES, FRAMES, PREDICTIONS
from equiprog.report.notebook import Displayed
from equiprog.store.directory import DirectoryStore


@dataclass(frozen=True, repr=False)
class StudyOutput(Displayed):
    """A finished study, as `run_study` returns it.

    Attributes:
        folder: the results folder, which `export` takes.
        summary: the lines of the report's summary, which can be shared.
        metrics, findings, verdicts, thresholds, alerts, predictions: the tables of the folder's `private/`, as polars
            DataFrames, so with small cells shown. Labels are as in the data.
        figures: the shareable charts as new Matplotlib figures, by the names of their files.

    >>> from tempfile import TemporaryDirectory
    >>> from equiprog import run_study
    >>> from equiprog.demo import simulate_cohort
    >>> study = {"outcome": "died", "groups": ["sex"], "methods": [], "model": "logistic", "explain": False}
    >>> with TemporaryDirectory() as out:
    ...     metrics = run_study(study, out, data=simulate_cohort(500)).metrics
    >>> metrics.filter(metric="roc").select("group", "n").row(0)
    ('all', 500)
    """

    folder: Path
    summary: list[str]

    @property
    def metrics(self) -> pl.DataFrame:
        return self._read(FRAMES["metrics"])

    @property
    def findings(self) -> pl.DataFrame:
        return self._read(FRAMES["findings"])

    @property
    def verdicts(self) -> pl.DataFrame:
        return self._read(FRAMES["verdicts"])

    @property
    def predictions(self) -> pl.DataFrame:
        return self._read(PREDICTIONS)

    @property
    def thresholds(self) -> pl.DataFrame:
        return self._read(FRAMES["thresholds"])

    @property
    def alerts(self) -> pl.DataFrame:
        return self._read(FRAMES["alerts"])

    def _summary_lines(self) -> list[str]:
        return self.summary

    def _main_chart(self) -> bytes:
        path = self.folder / FIGURES / "groups.svg"
        return path.read_bytes() if path.is_file() else b""

    def _charts(self) -> list[Chart]:
        from equiprog.pipeline.stages.report import shareable_charts  # brings the compiled kernels

        with ResultsFolder(self.folder).reading() as folder:
            return shareable_charts(folder.job(), Workspace(DirectoryStore(folder.store)))

    def _read(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.folder / name, glob=False)


def run_study(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    data: Any = None,
    workers: int = 1,
    device: DeviceChoice = "auto",
) -> StudyOutput:
    """Run a study on this machine, reusing whatever `out` already holds of it.

    Args:
        study: a study file, or a mapping with its keys. Bad input raises `equiprog.errors.InputError`.
        out: the results folder.
        data: a pandas or polars DataFrame, which replaces the study's table.
        workers: processes to train in. With several, a script must call this under `if __name__ == "__main__":`.
        device: where networks are trained: "auto", "cpu", "cuda" or "stacked-cpu".

    >>> from tempfile import TemporaryDirectory
    >>> from equiprog import run_study
    >>> from equiprog.demo import simulate_cohort
    >>> study = {"outcome": "died", "groups": ["sex"], "targets": ["sex=female"], "methods": ["group-threshold"]}
    >>> with TemporaryDirectory() as out:
    ...     results = run_study(study | {"model": "logistic", "explain": False}, out, data=simulate_cohort(500))
    ...     results.verdicts.select("method", "target").rows()
    [('group-threshold', 'sex=female')]
    """
    checked, content = study_and_data(study, data)
    return StudyOutput(Path(out), run_on(content, checked, Path(out), workers, device=device))


def study_and_data(study: str | PathLike[str] | Mapping[str, Any], data: Any) -> tuple[Study, Callable[[], bytes]]:
    """From `run_study`'s arguments: the checked study, and what gives the content of its data file."""
    if isinstance(study, Mapping):
        keys = dict(study)
        if hasattr(keys.get("data"), "columns"):
            data = keys.pop("data") if data is None else data
        checked = checked_study(keys if data is None else {"data": FRAME} | keys, "The study")
    else:
        checked = load_study(Path(study))
    if data is None:
        return checked, partial(gather, checked.data)
    if checked.data.format != "table":
        raise InputError(f"A DataFrame is a table, and the study's format is {checked.data.format!r}.")
    checked = checked.model_copy(update={"data": checked.data.with_paths(lambda _: FRAME)})
    if checked.cohort_settings().raw_features:
        checked = checked.model_copy(update={"categorical": (*checked.categorical, *_category_columns(data))})
    return checked, partial(parquet_of, data)


def _category_columns(frame: Any) -> list[str]:
    """The user's own estimator may tell these from text."""
    return in_polars(frame[:0]).select(pl.selectors.categorical() | pl.selectors.enum()).columns
