"""Which columns a study reads, so that a doubt about any other stops nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from equiprog.data.cells.pressures import whole_column
from equiprog.data.settings import CohortSettings, PreprocessSettings, named_columns


@dataclass(frozen=True)
class ColumnUse:
    named: tuple[str, ...] = ()  # all that the study names, for whatever reason
    reads_others: bool = True  # as features
    unread: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()  # read, but never as numbers
    drafting: bool = False  # there is no study yet in which to settle a doubt

    @classmethod
    def only(cls, columns: Iterable[str]) -> "ColumnUse":
        """With none, every column is read."""
        named = tuple(filter(None, columns))
        return cls(named, reads_others=not named)

    @classmethod
    def of(cls, settings: CohortSettings) -> "ColumnUse":
        named = named_columns(settings)
        if isinstance(settings, PreprocessSettings):
            named += [(column, "search") for column in settings.rule_columns]
        read = {column for column, key in named if key not in ("exclude", "data.missing", "data.verbatim")}
        banded = {group.column for group in settings.groups.values() if group.bands}
        labels = {group.column for group in settings.groups.values()} | {settings.patient or "", *settings.categorical}
        labels -= banded | {score.column for score in settings.score}
        columns = dict.fromkeys(column for column, _ in named if column)
        columns |= dict.fromkeys(map(whole_column, columns))
        return cls(tuple(columns), settings.features is None, frozenset(settings.exclude) - read, frozenset(labels))

    def reads(self, column: str) -> bool:
        return column not in self.unread and (self.reads_others or column in self.named)

    def may_be_number(self, column: str) -> bool:
        return self.reads(column) and column not in self.labels
