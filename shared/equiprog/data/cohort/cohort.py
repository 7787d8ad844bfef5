"""The cohort: the labelled rows of a study, compact, with their groups, folds and encoders."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from equiprog.arrays import Array, Float32Array, Floats, Integers, Mask
from equiprog.data.groups import EVERYONE, FeatureColumns, Group, Membership
from equiprog.data.inputs.encoding import Encoder, Scaling
from equiprog.data.inputs.rarity import PatientCounter
from equiprog.data.inputs.raw import RawColumn, RawInputs
from equiprog.data.inputs.sequences import ModelInputs, Sequences, summary_channels
from equiprog.data.partition import Partition, Training, Validation
from equiprog.data.patients import count_patients
from equiprog.data.series import Channel, Series, Stays
from equiprog.data.settings import ScoreColumn
from equiprog.errors import InputError
from equiprog.store.artifacts import Manifest

MOST_FLATTENED_CELLS = 500_000_000
MOST_SUMMARY_CELLS = 250_000_000


class Attribute(BaseModel):
    labels: list[str]
    blind: bool = False  # nothing may read it at prediction time
    inputs: list[str] = []  # the features that state it
    pooled: int = 0  # the small groups that are now one, `OTHER`
    rare_renames: list[str] | None = None  # the keys of `rename` that an export must not name; 0.1.0 did not count


class LeftOut(BaseModel):
    reason: str
    rows: int
    patients: int | None = None  # whose rows they are, where that is known


class Dropped(BaseModel):
    column: str
    values: tuple[str, ...]
    rows: int
    patients: int | None = None
    identifying: bool  # the values may be ids, or are rare, which shareable outputs must not repeat


class Recoded(BaseModel):
    """A label of the source, and the group that its reader made of it."""

    column: str
    label: str
    group: str
    patients: int


class Attrition(BaseModel):
    """What became of a group's rows that `drop_rows` kept."""

    group: Group
    left_out: int
    patients: int | None = None  # whose rows those are
    incidence: float | None  # of C1 by Aalen-Johansen, where there is follow-up


class CohortManifest(Manifest):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    rows_read: int
    dropped: list[Dropped]
    left_out: list[LeftOut]
    ignored: dict[str, int] = {}  # what the reader skipped within rows that stay: how often
    recoded: list[Recoded] = []
    attrition: list[Attrition]
    event_definition: str
    outcome_values: list[str] = []  # those that the definition lists, to know a new one in later patients
    rare_outcome_values: list[str] = []  # private: those of under `min_cell` patients
    competing_events: bool = False  # some row has one before the horizon
    attributes: dict[str, Attribute]
    number_names: list[str]
    levels: dict[str, list[str]]
    raw_columns: tuple[RawColumn, ...] = ()  # with any, the numbers are in double precision
    doubtful_codes: dict[str, tuple[str, ...]] = {}  # by column: listed as missing, but may be true of a new patient
    unused: dict[str, str]
    unused_weights: list[str] = []  # columns that look like survey weights, in a study that has no `weight`
    folds: int
    cross_validated: bool = Field(alias="rotates")  # k-fold cross-validation, and not a holdout
    sites: list[str] = []  # where each fold leaves some out
    channels: tuple[Channel, ...] = ()  # of the series, if there is one
    hourly: bool = False  # a stay has many rows, and is judged by its alerts
    pooled_under: int = 0  # no model has a term for a level or a group of fewer training patients
    score: ScoreColumn | None = None  # the existing model's, which is then the original
    flag_columns: list[str] = []  # the scores that only say who was flagged


@dataclass(frozen=True)
class Cohort:
    manifest: CohortManifest
    row: Integers  # its place among the input's data rows
    patient: Integers  # into `patient_ids`
    patient_ids: Array  # a JSON list, as bytes; empty where each row is a patient
    outcome: Mask
    weight: Floats  # the survey weight, with a mean of 1, times the censoring weight
    part: Integers
    group_codes: Integers  # attribute × row
    numbers: Float32Array
    codes: Integers
    encoders: Sequence[Encoder] = ()  # by fold, as stored; without them, they are fitted on first use
    series: Series | None = None
    scalings: Sequence[Scaling] = ()  # of the series, by fold
    scores: Mapping[str, Floats] = field(default_factory=dict)  # of models that already exist, by column
    at: Floats | None = None  # of repeated scores, as in `ScoreTimes`
    event_at: Floats | None = None
    site: Integers | None = None  # into the manifest's `sites`
    validating: Mask | None = None  # with sites: the rows that validate, in each fold that does not test them

    def with_series(self, series: Series) -> "Cohort":
        """`series` has a row for each row of the table that this cohort was built from."""
        kept = series.of_rows(self.row)
        part_of_stay = np.empty(len(kept.stays.bounds) - 1, self.part.dtype)
        part_of_stay[kept.stay] = self.part
        if (part_of_stay[kept.stay] != self.part).any():
            raise InputError("The hours of a stay fall in different folds. Let `patient` name the patients' column.")
        return replace(self, series=kept).with_stays(kept.stays)

    def with_stays(self, stays: Stays) -> "Cohort":
        """The same stays and hours as its series has, in these channels."""
        assert self.series
        series = replace(self.series, stays=stays)
        scalings = [Scaling.fit(series, self._encoded_by(fold), self._patients) for fold in range(self._splits)]
        manifest = self.manifest.model_copy(update={"channels": stays.channels, "hourly": series.hourly})
        return replace(self, manifest=manifest, series=series, scalings=scalings)

    def partition(self, fold: int) -> Partition:
        if self.validating is not None and self.manifest.cross_validated:
            return Partition.by_site(self.part, fold, self.patient, self.validating)
        return Partition.of_fold(self.part, fold, self._splits if self.manifest.cross_validated else None)

    def training(self, fold: int) -> Training:
        rows = self.partition(fold).training
        return Training(rows, self.outcome[rows], self.weight[rows])

    def validation(self, fold: int) -> Validation:
        rows = self.partition(fold).validation
        return Validation(rows, self.outcome[rows], self.weight[rows])

    @property
    def _splits(self) -> int:
        """The repeats of a holdout share one."""
        return self.manifest.folds if self.manifest.cross_validated else 1

    @cached_property
    def _patients(self) -> PatientCounter:
        return PatientCounter(self.patient, self.manifest.pooled_under)

    @cached_property
    def _encoders(self) -> Sequence[Encoder]:
        level_counts = [len(names) for names in self.manifest.levels.values()]
        rows = map(self._encoded_by, range(self._splits))
        return self.encoders or [Encoder.fit(self.numbers, self.codes, level_counts, by, self._patients) for by in rows]

    def _encoded_by(self, fold: int) -> Integers:
        """The training rows. An audit has none, and fits no model that its test rows could flatter."""
        training = self.partition(fold).training
        return training if len(training) else self.partition(fold).test

    def encoder(self, fold: int) -> Encoder:
        return self._encoders[fold % self._splits]

    def inputs(self, fold: int, rows: Integers | slice = slice(None)) -> ModelInputs:
        raw = RawInputs.of(self.manifest.raw_columns, self.numbers, self.codes)
        if isinstance(rows, slice):
            numbers, codes = self.numbers[rows], self.codes[rows]
        else:  # for whole rows, `take` is several times as fast as indexing
            numbers, codes = self.numbers.take(rows, 0), self.codes.take(rows, 0)
        table = self.encoder(fold).encode(numbers, codes, raw and raw.take(rows))
        if self.series is None:
            return table
        return Sequences(self.series.take(rows), self.scalings[fold % self._splits], table)

    @property
    def why_no_distances(self) -> str | None:
        """To follow "because", where a method that needs nearest neighbours is not applicable."""
        if self.manifest.hourly:
            return "it needs distances between rows, and the rows of an hourly task differ in length"
        if self.series and len(self.series.stays.values) * len(self.scalings[0].factor) > MOST_FLATTENED_CELLS:
            return f"it needs distances between stays, and these have over {MOST_FLATTENED_CELLS:,} cells in all"
        return None

    @property
    def why_no_summaries(self) -> str | None:
        """Likewise, where a model for tables cannot read the series."""
        if len(self.row) * len(summary_channels(self.manifest.channels)) > MOST_SUMMARY_CELLS:
            return f"it reads summaries of the series, and these would have over {MOST_SUMMARY_CELLS:,} cells"
        return None

    @cached_property
    def membership(self) -> Membership:
        labels = {name: attribute.labels for name, attribute in self.manifest.attributes.items()}
        features = FeatureColumns(self.manifest.number_names, self.manifest.levels, self.numbers, self.codes)
        return Membership(labels, self.group_codes, features)

    def members(self, group: Group) -> Mask:
        return self.membership.members(group)

    def cases(self, rows: Mask) -> int:
        """How many these rows are; but on an hourly task, where one stay has many, how many patients they are of."""
        return self.patients(rows) if self.manifest.hourly else int(np.count_nonzero(rows))

    def patients(self, rows: Mask) -> int:
        return int(np.count_nonzero(rows)) if self.one_row_each else count_patients(self.patient[rows])

    @cached_property
    def one_row_each(self) -> bool:
        return bool((self.patient[1:] > self.patient[:-1]).all() or np.bincount(self.patient).max() == 1)

    def is_rare(self, group: Group, training: Integers) -> bool:
        """Whether it has too few patients among these rows for a model to name it."""
        members = np.zeros_like(self.outcome)
        members[training] = self.members(group)[training]
        return group != EVERYONE and self.patients(members) < self.manifest.pooled_under

    def may_read(self, group: Group) -> bool:
        """Whether a prediction may depend on membership of this group."""
        return not any(self.manifest.attributes[name].blind for name in group.attributes)

    def groups_of(self, attributes: Sequence[str]) -> Iterator[Group]:
        return self.membership.groups_of(attributes)

    def audited_groups(self, targets: Sequence[Group], crossed: Sequence[tuple[str, ...]] = ()) -> list[Group]:
        """Everyone, every group, the whole cross-table of each target that is an intersection, and each rule."""
        intersections = (target.attributes for target in targets if not target.rule)
        tables = [*((name,) for name in self.manifest.attributes), *intersections, *crossed]
        return [
            EVERYONE,
            *(group for attributes in dict.fromkeys(tables) for group in self.groups_of(attributes)),
            *(target for target in targets if target.rule),
        ]

    def arrays(self) -> dict[str, Array]:
        arrays = _array_fields(self) | {f"score.{column}": values for column, values in self.scores.items()}
        if self.series is not None:
            arrays |= _array_fields(self.series, "series.") | _array_fields(self.series.stays, "stays.")
            arrays |= {
                f"scaling.{name}": np.stack([getattr(fit, name) for fit in self.scalings]) for name in Scaling._fields
            }
        return arrays | {
            f"encoder.{member.name}": np.stack([getattr(encoder, member.name) for encoder in self._encoders])
            for member in fields(Encoder)
        }

    @classmethod
    def from_arrays(cls, manifest: CohortManifest, arrays: dict[str, Array]) -> "Cohort":
        names = [f"encoder.{member.name}" for member in fields(Encoder)]
        stacked = [arrays.pop(name) for name in names if name in arrays]
        encoders = [Encoder(*parts) for parts in zip(*stacked, strict=True)]
        series, scalings = None, []
        if manifest.channels:
            stays = Stays(
                manifest.channels, *(arrays.pop(f"stays.{name}") for name in ("bounds", "values", "measured"))
            )
            series = Series(stays, arrays.pop("series.stay"), arrays.pop("series.hours"), manifest.hourly)
            stacked = [arrays.pop(f"scaling.{name}") for name in Scaling._fields]
            scalings = [Scaling(*parts) for parts in zip(*stacked, strict=True)]
        scores = {name.removeprefix("score."): arrays.pop(name) for name in sorted(arrays) if name.startswith("score.")}
        return cls(manifest, encoders=encoders, series=series, scalings=scalings, scores=scores, **arrays)


def _array_fields(holder: object, prefix: str = "") -> dict[str, Array]:
    return {prefix + name: value for name, value in vars(holder).items() if isinstance(value, np.ndarray)}
