"""The cohort: the labelled rows of a study, compact, with their groups, folds and encoders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from pydantic import BaseModel

from equiprog.arrays import Array, Floats, Integers, Mask, Singles
from equiprog.cohort.encoding import Encoder
from equiprog.cohort.groups import EVERYONE, Group
from equiprog.models.inputs import Inputs
from equiprog.partition import Partition, Training, Validation
from equiprog.store.artifacts import Manifest


class Attribute(BaseModel):
    labels: list[str]
    banded: bool


class LeftOut(BaseModel):
    reason: str
    rows: int


class Dropped(BaseModel):
    column: str
    values: tuple[str, ...]
    rows: int
    identifying: bool  # the values may be ids, which shareable outputs must not repeat


class Attrition(BaseModel):
    """What became of a group's rows that `drop_rows` kept."""

    group: Group
    left_out: int
    incidence: float | None  # of C1 by Kaplan-Meier, where there is follow-up


class CohortManifest(Manifest):
    rows_read: int
    dropped: list[Dropped]
    left_out: list[LeftOut]
    attrition: list[Attrition]
    event_definition: str
    attributes: dict[str, Attribute]
    number_names: list[str]
    levels: dict[str, list[str]]
    unused: dict[str, str]
    folds: int
    rotates: bool


@dataclass(frozen=True)
class Cohort:
    manifest: CohortManifest
    row: Integers  # its place among the input's data rows
    patient: Integers  # into `patient_ids`
    patient_ids: Array  # a JSON list, as bytes
    outcome: Mask
    weight: Floats
    part: Integers
    group_codes: Integers  # attribute × row
    numbers: Singles
    codes: Integers
    encoders: Sequence[Encoder]  # by fold; the repeats of a holdout share one

    def partition(self, fold: int) -> Partition:
        return Partition.of(self.part, fold, self.manifest.folds if self.manifest.rotates else None)

    def training(self, fold: int) -> Training:
        rows = self.partition(fold).training
        return Training(rows, self.outcome[rows], self.weight[rows])

    def validation(self, fold: int) -> Validation:
        rows = self.partition(fold).validation
        return Validation(rows, self.outcome[rows], self.weight[rows])

    def encoder(self, fold: int) -> Encoder:
        return self.encoders[fold % len(self.encoders)]

    def inputs(self, fold: int, rows: Integers | slice = slice(None)) -> Inputs:
        return self.encoder(fold).encode(self.numbers[rows], self.codes[rows])

    def members(self, group: Group) -> Mask:
        mask, names = np.ones(len(self.row), np.bool_), list(self.manifest.attributes)
        for attribute, label in group.conditions:
            mask &= self.group_codes[names.index(attribute)] == self.manifest.attributes[attribute].labels.index(label)
        return mask

    def groups_of(self, attributes: Sequence[str]) -> Iterator[Group]:
        """The combinations of these attributes that some row has."""
        names, labels = (
            list(self.manifest.attributes),
            [self.manifest.attributes[name].labels for name in attributes],
        )
        sizes = [len(choices) for choices in labels]
        combined = np.ravel_multi_index(tuple(self.group_codes[[names.index(name) for name in attributes]]), sizes)
        for codes in zip(*np.unravel_index(np.unique(combined), sizes), strict=True):
            yield Group.of(*((name, own[code]) for name, own, code in zip(attributes, labels, codes, strict=True)))

    def audited_groups(self, targets: Sequence[Group]) -> list[Group]:
        """Everyone, every group, and the whole cross-table of each target that is an intersection."""
        tables = [(name,) for name in self.manifest.attributes] + [target.attributes for target in targets]
        return [
            EVERYONE,
            *(group for attributes in dict.fromkeys(tables) for group in self.groups_of(attributes)),
        ]

    def arrays(self) -> dict[str, Array]:
        own = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return own | {
            f"encoder.{field.name}": np.stack([getattr(encoder, field.name) for encoder in self.encoders])
            for field in fields(Encoder)
        }

    @classmethod
    def from_arrays(cls, manifest: CohortManifest, arrays: dict[str, Array]) -> "Cohort":
        stacked = [arrays.pop(f"encoder.{field.name}") for field in fields(Encoder)]
        return cls(manifest, encoders=[Encoder(*parts) for parts in zip(*stacked, strict=True)], **arrays)
