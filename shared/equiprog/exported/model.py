"""A trained model with all that it needs to score new rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.cohort.scores import read_scores
from equiprog.data.groups import Group
from equiprog.data.inputs.encoding import Encoder, Scaling
from equiprog.data.inputs.raw import RawInputs
from equiprog.data.inputs.scored import ScoredInputs
from equiprog.data.inputs.sequences import ModelInputs, Sequences
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import CohortSettings
from equiprog.errors import InputError, suggestion
from equiprog.evaluation.fitted import RoutedModel
from equiprog.exported.baseline import Baseline
from equiprog.exported.new_rows import HOW_SAVED, UNSEEN, Layout, NewRows, read_frame, read_new
from equiprog.exported.one_patient import PatientReader
from equiprog.exported.outside import Outside, TrainingRanges
from equiprog.exported.summaries import InputSummaries
from equiprog.methods.base import ORIGINAL
from equiprog.methods.crossfit.mixture import Mixture
from equiprog.methods.repairs.boosting import Boosting
from equiprog.models.formula import Formula

FORMAT_VERSION: Final = 2
# No data can support a risk of exactly 0 or 1.
LEAST_RISK, MOST_RISK = 0.001, 0.999


class Route(BaseModel, frozen=True):
    """A row takes the first route whose group it is in. The last is everyone's."""

    group: Group
    name: str
    threshold: float
    formula: Formula | None = None  # from a given score

    @property
    def is_original(self) -> bool:
        return self.name == ORIGINAL


class ModelManifest(BaseModel, frozen=True):
    format_version: Literal[1, 2] = FORMAT_VERSION
    equiprog: str
    method: str
    settings: CohortSettings
    layout: Layout
    kinds: list[str]  # of each predictor
    routes: list[Route]
    mixture: Mixture | None = None  # if there is one it joins all predictors; if not, each route has its own
    boosting: Boosting | None = None  # likewise, for the trees that correct a given score
    summaries: InputSummaries | None = None  # of the training inputs; 0.1.0 kept none
    baseline: Baseline | None = None  # likewise
    # Of the user's own estimator, for its reader. `load_model` does not take their word.
    types_to_trust: list[str] = []
    patient_rows: list[str] = []  # the attributes that hold some


class Predicted(NamedTuple):
    table: pl.DataFrame
    notes: list[str]  # on what was not as in training


class _Scored(NamedTuple):
    risk: Floats
    flagged: Mask
    route: Integers
    outside: Outside | None  # none from a folder that has no summaries
    notes: list[str]


@dataclass(frozen=True)
class Model:
    manifest: ModelManifest
    encoder: Encoder
    scaling: Scaling | None
    fitted: RoutedModel
    data_keys: dict[str, Any] = field(default_factory=dict)

    def reading(self, **data_keys: Any) -> "Model":
        """The same model, for data that was saved in another way than the study's: `reading(decimal="comma")`.

        The keys are those of a study's `data`: decimal, delimiter, encoding, member, sheet and value_labels.
        """
        known = HOW_SAVED & dict(self.manifest.settings.data).keys()
        for key in data_keys:
            if key not in known:
                hint = suggestion(key, known) if known else "Leave it out."
                raise InputError(
                    f"Data in the format {self.manifest.settings.data.format!r} has no key {key!r}. {hint}"
                )
        return replace(self, data_keys=self.data_keys | data_keys)

    def predict(self, data: Any, *, allow_outside: bool = False, **files: str | PathLike[str]) -> Any:
        """Each row's risk, flag and model, from a DataFrame or a path. A pandas frame gets one back, with its index.

        A dict is one patient, and gets a dict.
        A whole column that lies far outside the training data is refused, unless `allow_outside`.
        `files` are a format's other paths, such as `stays`. What was not as in training is a warning.
        """
        result: Any
        if isinstance(data, Mapping):
            result, notes = self._predict_one(data)
        elif isinstance(data, str | PathLike):
            paths = {key: Path(path) for key, path in files.items()}
            result, notes = self.predict_file(Path(data), paths, allow_outside)
        else:
            table, notes = self.predict_rows(self._read_frame(data), allow_outside)
            result = table if isinstance(data, pl.DataFrame) else table.to_pandas().set_axis(data.index)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return result

    def predict_file(self, path: Path, files: dict[str, Path], allow_outside: bool = False) -> Predicted:
        try:
            reading = read_new(path, files, self.manifest.settings, self.manifest.layout, self.data_keys)
            return self.predict_rows(reading, allow_outside)
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from None

    def predict_rows(self, reading: Reading, allow_outside: bool = False) -> Predicted:
        new, patient = NewRows.read(reading, self.manifest.layout), self.manifest.settings.patient
        scores = read_scores(new.rows, new.layout.score) if new.layout.score else None
        scored = self._scored(new, scores, _patients(new, patient), allow_outside)
        columns: dict[str, Any] = {"row": new.rows.positions}
        if patient is not None and patient in reading.table.columns:
            columns["patient"] = new.rows.text(patient)
        if new.series and new.series.hourly:
            columns["hour"] = new.series.hours
        names = pl.Series([route.name for route in self.manifest.routes]).gather(scored.route)
        columns |= {"risk": scored.risk, "flagged": scored.flagged, "model": names}
        if scored.outside is not None:
            columns["outside"] = pl.Series(scored.outside.marks, dtype=pl.String).gather(scored.outside.mark)
        return Predicted(pl.DataFrame(columns), scored.notes)

    def _predict_one(self, patient: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        scored = self._scored(*self._patient_reader.read(patient), np.zeros(1, np.int32), allow_outside=True)
        name = self.manifest.routes[scored.route[0]].name
        result: dict[str, Any] = {"risk": float(scored.risk[0]), "flagged": bool(scored.flagged[0]), "model": name}
        if scored.outside:
            result["outside"] = scored.outside.marks[scored.outside.mark[0]]
        return result, scored.notes

    def _read_frame(self, frame: Any) -> Reading:
        return read_frame(frame, self.manifest.settings, self.manifest.layout, self.data_keys)

    @cached_property
    def _patient_reader(self) -> PatientReader:
        return PatientReader(self.manifest.layout, self.manifest.settings, self._read_frame)

    @cached_property
    def _ranges(self) -> TrainingRanges | None:
        summaries = self.manifest.summaries
        return TrainingRanges.of(summaries, self.manifest.layout) if summaries else None

    def _scored(self, new: NewRows, scores: Floats | None, patients: Integers, allow_outside: bool) -> _Scored:
        """`scores` are those of the existing model that it repairs, if it does."""
        outside = self._ranges.outside(new, scores, patients) if self._ranges else None
        if outside and not allow_outside:
            outside.refuse_columns()
        raw = RawInputs.of(new.layout.raw_columns, new.numbers, new.codes)
        inputs: ModelInputs = self.encoder.encode(new.numbers, new.codes, raw)
        if new.series and self.scaling:
            inputs = Sequences(new.series, self.scaling, inputs.table)
        _, risks, flagged = self.fitted.predict(inputs if scores is None else ScoredInputs(scores, inputs), new.groups)
        # An untouched score must stay so, and a formula must give what its card says.
        risks = risks.clip(LEAST_RISK, MOST_RISK) if scores is None else risks
        notes = self._notes(new) + (outside.notes if outside else [])
        return _Scored(risks, flagged, self.fitted.route(new.groups), outside, notes)

    def _notes(self, new: NewRows) -> list[str]:
        seen = self.encoder.seen.take(np.ascontiguousarray(new.codes.T) + self.encoder.first_level[:, None])
        unseen = zip(new.layout.levels, (~seen).sum(axis=1), strict=True)
        ungrouped = zip(new.layout.attributes, (new.groups.codes == UNSEEN).sum(axis=1), strict=True)
        counts = {f"Rows with a category of {column!r} that training lacked": rows for column, rows in unseen if rows}
        counts |= {f"Rows in a new group of {name!r}": rows for name, rows in ungrouped if rows}
        min_cell = self.manifest.settings.min_cell
        or_rare = f" A label of under {min_cell} training patients counts as new." if min_cell > 1 else ""
        notes = [f"{what}: {count:,}.{or_rare}" for what, count in (counts | new.unknown).items() if count]
        return notes + [f"{what}: {count:,}." for what, count in new.notes.items() if count]


def _patients(new: NewRows, column: str | None) -> Integers:
    """A number for each row's patient, as far as the data tells them apart."""
    if column in new.rows.table.columns and not (ids := new.rows.table.get_column(column)).has_nulls():
        return ids.rank("dense").to_numpy()
    return new.series.stay if new.series else np.arange(len(new.numbers))
