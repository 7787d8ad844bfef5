"""Groups of patients, by one attribute or by several at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from equiprog.arrays import Integers, Mask

MISSING = "(missing)"
ROUTED = "(routed)"
# In place of a target: every group is scored with its own threshold or calibration. It has metrics, and no predictions.
OWN = "(own)"


class Group(BaseModel):
    """The rows that meet every (attribute, label) condition; with none, the whole cohort."""

    model_config = ConfigDict(frozen=True)

    conditions: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, *conditions: tuple[str, str]) -> "Group":
        return cls(conditions=conditions)

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(attribute for attribute, _ in self.conditions)

    @property
    def attribute(self) -> str:
        return " & ".join(self.attributes) or "all"

    @property
    def label(self) -> str:
        return " & ".join(label for _, label in self.conditions) or "all"

    @property
    def name(self) -> str:
        """As a target is written; empty for the whole cohort."""
        return " & ".join(f"{attribute}={label}" for attribute, label in self.conditions)


EVERYONE = Group()


@dataclass(frozen=True)
class Membership:
    """Each row's group under each attribute."""

    labels: Mapping[str, Sequence[str]]  # by attribute
    codes: Integers  # attribute × row, into its labels

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def take(self, rows: Integers) -> "Membership":
        return Membership(self.labels, self.codes.take(rows, axis=1))

    def members(self, group: Group) -> Mask:
        mask = np.ones(len(self), np.bool_)
        for attribute, label in group.conditions:
            mask &= self._codes_of(attribute) == self.labels[attribute].index(label)
        return mask

    def groups_of(self, attributes: Sequence[str]) -> Iterator[Group]:
        """The combinations of these attributes that some row has."""
        sizes = [len(self.labels[name]) for name in attributes]
        combined = np.ravel_multi_index([self._codes_of(name) for name in attributes], sizes)
        # With counts NumPy sorts, which is several times as fast as its hashing.
        for codes in zip(*np.unravel_index(np.unique(combined, return_counts=True)[0], sizes), strict=True):
            yield Group.of(*((name, self.labels[name][code]) for name, code in zip(attributes, codes, strict=True)))

    def _codes_of(self, attribute: str) -> Integers:
        return np.asarray(self.codes[list(self.labels).index(attribute)])


def by_attribute(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """Without the whole cohort."""
    tables = defaultdict(list)
    for group in groups:
        if group.conditions:
            tables[group.attribute].append(group)
    return dict(tables)
