"""Groups of patients, by one attribute or by several at once."""

from collections import defaultdict
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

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


def by_attribute(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """Without the whole cohort."""
    tables = defaultdict(list)
    for group in groups:
        if group.conditions:
            tables[group.attribute].append(group)
    return dict(tables)
