"""Groups of patients: by one attribute, by several at once, or by a rule over attributes and features."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from equiprog.arrays import Array, Float32Array, Integers, Mask
from equiprog.data.rules import MISSING as MISSING
from equiprog.data.rules import Condition
from equiprog.spelling import folded

# In place of an attribute, for a group that a rule describes. The rule's text is then its label.
RULE = "(rule)"
MOST_GROUPS = 100  # of an attribute, or of a cross-table
ROUTED = "(routed)"
# In place of a target: every group is scored with its own threshold or calibration. It has metrics, and no predictions.
OWN = "(own)"


def answers_in(label: str) -> list[str]:
    """Those of a question that takes several, as in "White;Black". 1,2 may be a decimal, and A/B is in order."""
    separators = r";#|[;|\n]" if re.search(r"[;|\n\d]", label) else ","
    if separators == "," and label[:1] + label[-1:] in ("[]", "{}"):
        # A list, as JSON, Python and PostgreSQL write it.
        label = re.sub(r"""(^|,)\s*["']|["']\s*(?=,|$)""", r"\1", label[1:-1]) or label
    return [answer.strip() for answer in re.split(separators, label) if answer.strip()] or [label]


def group_key(label: str) -> str:
    """Equal for labels of one group. The order of several answers means nothing."""
    return ";".join(sorted(set(map(folded, answers_in(label)))))


class Group(BaseModel):
    """The rows that meet every (attribute, label) condition; with none, the whole cohort."""

    model_config = ConfigDict(frozen=True)

    conditions: tuple[tuple[str, str], ...] = ()
    rule: tuple[Condition, ...] = Field((), exclude_if=lambda rule: not rule)  # only if it reads a feature

    @classmethod
    def of(cls, *conditions: tuple[str, str]) -> "Group":
        return cls(conditions=conditions)

    @classmethod
    def by_rule(cls, rule: Sequence[Condition]) -> "Group":
        if all(condition.source == "attribute" for condition in rule):
            return cls.of(*((condition.name, condition.value) for condition in rule))
        return cls(conditions=((RULE, " & ".join(condition.text for condition in rule)),), rule=tuple(rule))

    @property
    def as_rule(self) -> tuple[Condition, ...]:
        return self.rule or tuple(Condition(name, "=", label, "attribute") for name, label in self.conditions)

    @property
    def attributes(self) -> tuple[str, ...]:
        """Those that it reads."""
        return tuple(condition.name for condition in self.as_rule if condition.source == "attribute")

    @property
    def features(self) -> tuple[str, ...]:
        """Those that its rule reads."""
        return tuple(dict.fromkeys(condition.name for condition in self.rule if condition.source != "attribute"))

    @property
    def identity(self) -> frozenset[object]:
        """The same for the same conditions in any order."""
        return frozenset(self.rule or self.conditions)

    @property
    def attribute(self) -> str:
        return " & ".join(attribute for attribute, _ in self.conditions) or "all"

    @property
    def label(self) -> str:
        return " & ".join(label for _, label in self.conditions) or "all"

    @property
    def name(self) -> str:
        """As a target is written; empty for the whole cohort."""
        if self.rule:
            return self.label
        return " & ".join(f"{attribute}={label}" for attribute, label in self.conditions)


EVERYONE = Group()


@dataclass(frozen=True)
class FeatureColumns:
    """The features that a rule may read. Taking some rows copies none of them."""

    number_names: Sequence[str] = ()
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    numbers: Float32Array = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # row × variable
    codes: Integers = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    rows: Integers | None = None

    def take(self, rows: Integers) -> "FeatureColumns":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def column(self, name: str) -> Array:
        """A number's values, or a category's codes."""
        rows = slice(None) if self.rows is None else self.rows
        if name in self.levels:
            return self.codes[rows, list(self.levels).index(name)]
        # A user's estimator reads float64, but a rule must pick the same rows for every kind of model.
        return self.numbers[rows, self.number_names.index(name)].astype(np.float32, copy=False)

    def meeting(self, condition: Condition) -> Mask:
        values = self.column(condition.name)
        if condition.source == "number":
            return condition.holds_for(values)
        return np.asarray(values == self.levels[condition.name].index(condition.value))


@dataclass(frozen=True)
class Membership:
    """Each row's group under each attribute, and what else a rule reads."""

    labels: Mapping[str, Sequence[str]]  # by attribute
    codes: Integers  # attribute × row, into its labels
    features: FeatureColumns = field(default_factory=FeatureColumns)

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def take(self, rows: Integers) -> "Membership":
        return Membership(self.labels, self.codes.take(rows, axis=1), self.features.take(rows))

    def members(self, group: Group) -> Mask:
        mask = np.ones(len(self), np.bool_)
        for condition in group.as_rule:
            if condition.source == "attribute":
                mask &= self.codes_of(condition.name) == self.labels[condition.name].index(condition.value)
            else:
                mask &= self.features.meeting(condition)
        return mask

    def groups_of(self, attributes: Sequence[str]) -> Iterator[Group]:
        """The combinations of these attributes that some row has."""
        sizes = [len(self.labels[name]) for name in attributes]
        combined = np.ravel_multi_index([self.codes_of(name) for name in attributes], sizes)
        # With counts NumPy sorts, which is several times as fast as its hashing.
        for codes in zip(*np.unravel_index(np.unique(combined, return_counts=True)[0], sizes), strict=True):
            yield Group.of(*((name, self.labels[name][code]) for name, code in zip(attributes, codes, strict=True)))

    def codes_of(self, attribute: str) -> Integers:
        return np.asarray(self.codes[list(self.labels).index(attribute)])


def by_attribute(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """Without the whole cohort, and without rules, which may overlap and so form no table."""
    tables = defaultdict(list)
    for group in groups:
        if group.conditions and not group.rule:
            tables[group.attribute].append(group)
    return dict(tables)
