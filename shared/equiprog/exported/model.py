"""A trained model with all that it needs to score new rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.groups import Group
from equiprog.data.inputs.encoding import Encoder
from equiprog.data.inputs.scaling import Scaling
from equiprog.data.inputs.sequences import ModelInputs, Sequences
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import CohortSettings
from equiprog.errors import InputError
from equiprog.evaluation.calibration import Calibrator
from equiprog.evaluation.selection import Decision
from equiprog.exported.new_rows import Layout, NewRows
from equiprog.exported.sources import read_frame, read_new
from equiprog.methods.crossfit.mixture import Mixture
from equiprog.models.base import Predictor

# Isotonic calibration gives risks of exactly 0 and 1, which no data can support.
LEAST_RISK, MOST_RISK = 0.001, 0.999


class Route(BaseModel, frozen=True):
    """A row takes the first route whose group it is in. The last is everyone's."""

    group: Group
    name: str
    threshold: float


class ModelManifest(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    equiprog: str
    method: str
    settings: CohortSettings
    layout: Layout
    kinds: list[str]  # of each predictor
    routes: list[Route]
    mixture: Mixture | None = None  # if there is one it joins all predictors; if not, each route has its own


class Predicted(NamedTuple):
    table: pl.DataFrame
    notes: list[str]  # on what was not as in training


@dataclass(frozen=True)
class Model:
    manifest: ModelManifest
    encoder: Encoder
    scaling: Scaling | None
    predictors: Sequence[Predictor]
    calibrators: Sequence[Calibrator]

    def predict(self, data: Any, **files: str | PathLike[str]) -> Any:
        """Each row's risk, flag and model, from a DataFrame or a path. A pandas frame gets one back, with its index.

        `files` are a format's other paths, such as `stays`. What was not as in training is a warning.
        """
        if isinstance(data, str | PathLike):
            table, notes = self.predict_file(Path(data), {key: Path(path) for key, path in files.items()})
        else:
            table, notes = self.predict_rows(read_frame(data, self.manifest.settings, self.manifest.layout))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return table if isinstance(data, str | PathLike | pl.DataFrame) else table.to_pandas().set_axis(data.index)

    def predict_file(self, path: Path, files: dict[str, Path]) -> Predicted:
        try:
            return self.predict_rows(read_new(path, files, self.manifest.settings, self.manifest.layout))
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from None

    def predict_rows(self, reading: Reading) -> Predicted:
        new, patient = NewRows.read(reading, self.manifest.layout), self.manifest.settings.patient
        route = np.argmax([new.members(own.group) for own in self.manifest.routes], axis=0)
        risks, flagged = self._decide(new, route)
        columns: dict[str, Any] = {"row": new.rows.positions}
        if patient is not None and patient in reading.table.columns:
            columns["patient"] = new.rows.text(patient)
        if new.series and new.series.hourly:
            columns["hour"] = new.series.hours
        names = pl.Series([own.name for own in self.manifest.routes]).gather(route)
        columns |= {"risk": risks.clip(LEAST_RISK, MOST_RISK), "flagged": flagged, "model": names}
        levels = zip(new.layout.levels, new.codes.T, self.encoder.first_level, strict=True)
        counts = {
            f"Rows with a category of {column!r} that training lacked": int(
                (~self.encoder.seen[first:].take(codes)).sum()
            )
            for column, codes, first in levels
        }
        notes = [f"{what}: {count:,}." for what, count in (counts | new.notes).items() if count]
        return Predicted(pl.DataFrame(columns), notes)

    def _decide(self, new: NewRows, route: Integers) -> tuple[Floats, Mask]:
        if mixture := self.manifest.mixture:
            from equiprog.methods.crossfit.ensemble import Ensemble  # brings SciPy

            kinds = len(mixture.weights)
            parts = [self.predictors[first : first + kinds] for first in range(0, len(self.predictors), kinds)]
            return Ensemble(parts, mixture)(self._inputs(new, np.arange(len(route))), new.members)
        risks, flagged = np.empty(len(route)), np.empty(len(route), np.bool_)
        for own in np.flatnonzero(np.bincount(route)).tolist():
            rows = np.flatnonzero(route == own)
            decision = Decision(self.calibrators[own], self.manifest.routes[own].threshold)
            risks[rows], flagged[rows] = decision(self.predictors[own].scores(self._inputs(new, rows)))
        return risks, flagged

    def _inputs(self, new: NewRows, rows: Integers) -> ModelInputs:
        table = self.encoder.encode(new.numbers.take(rows, axis=0), new.codes.take(rows, axis=0))
        return Sequences(new.series.take(rows), self.scaling, table) if new.series and self.scaling else table
