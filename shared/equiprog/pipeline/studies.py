"""A study from Python."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from equiprog.config.study_file import checked_study, load_study
from equiprog.data.readers.frames import FRAME, parquet_of
from equiprog.errors import InputError
from equiprog.pipeline.devices import Choice
from equiprog.pipeline.local import run_locally
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.report.files import PRIVATE

LABELS = ("method", "target", "attribute", "group", "model")


@dataclass(frozen=True)
class Results:
    """Its tables are the private ones, with small cells shown."""

    folder: Path
    summary: list[str]

    @property
    def metrics(self) -> pl.DataFrame:
        return self._table("metrics")

    @property
    def verdicts(self) -> pl.DataFrame:
        return self._table("verdicts")

    @property
    def predictions(self) -> pl.DataFrame:
        return pl.read_parquet(self.folder / PRIVATE / "predictions.parquet", glob=False)

    def _table(self, name: str) -> pl.DataFrame:
        content = (self.folder / PRIVATE / f"{name}.csv").read_bytes()
        header = content.partition(b"\n")[0].decode().split(",")
        labels = {column: pl.String for column in header if column in LABELS}
        return pl.read_csv(content, schema_overrides=labels, infer_schema_length=None)


def run_study(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    data: Any = None,
    workers: int = 1,
    device: Choice = "auto",
) -> Results:
    """Run a study file, or a mapping with its keys. `data`, a pandas or polars DataFrame, replaces the study's."""
    if isinstance(study, Mapping):
        keys = dict(study)
        if hasattr(keys.get("data"), "columns"):
            data = keys.pop("data") if data is None else data
        checked = checked_study(keys if data is None else {"data": FRAME} | keys, "The study")
    else:
        checked = load_study(Path(study))
    with ExitStack() as stack:
        if data is not None:
            if checked.data.format != "table":
                raise InputError(f"A DataFrame is a table, and the study's format is {checked.data.format!r}.")
            content = parquet_of(data)
            with ResultsFolder(Path(out)):
                path = stack.enter_context(TemporaryDirectory(dir=Path(out, PRIVATE))) / FRAME
            path.write_bytes(content)
            checked = checked.model_copy(update={"data": checked.data.with_paths(lambda _: path)})
        return Results(Path(out), run_locally(checked, Path(out), workers, device=device))
