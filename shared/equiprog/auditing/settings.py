"""An audit's options, and the study that they stand for."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, FiniteFloat, StrictBool, ValidationError, field_validator, model_validator

from equiprog.auditing.options import SECTIONS, naming_options
from equiprog.config.study import Study
from equiprog.data.settings import ScoreColumn
from equiprog.data.sources import EVERY_COLUMN, DecimalMark, Delimiter
from equiprog.errors import InputError, MissingColumn, suggestion
from equiprog.settings import MIN_CELL, Settings, Several
from equiprog.spelling import as_typed

BANDED = re.compile(r"(.+):([-+.,\d\s]+)")
# COLUMN=VALUE, which <=5 is not; and COLUMN:OLD=NEW.
PAIR, RENAME = re.compile(r"(.*?[^<>=!])=(.*)"), re.compile(r"(.+?):(.*?[^<>=!])=(.*)")

Result = TypeVar("Result")


def _by_column(given: Any) -> Any:
    if isinstance(given, dict):
        return given
    values = defaultdict(list)
    for entry in [given] if isinstance(given, str | int | float) else given:
        pair = PAIR.fullmatch(entry) if isinstance(entry, str) else None
        values[pair[1] if pair else EVERY_COLUMN].append(pair[2] if pair else entry)
    return values


ByColumn = Annotated[dict[str, Several[str]], BeforeValidator(_by_column)]


class TableOptions(Settings):
    """Of the commands that read a table without a study file."""

    missing: ByColumn = {}
    drop_rows: ByColumn = {}
    rows: Literal["distinct", "merge"] | None = None
    member: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: Delimiter | None = None
    decimal: DecimalMark | None = None
    value_labels: bool | None = None

    @model_validator(mode="after")
    def _drop_by_column(self) -> Self:
        if EVERY_COLUMN in self.drop_rows:
            raise ValueError("Write `--drop-rows` as COLUMN=VALUE, as in ward=hospice.")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise _refusal(error, str(next(iter(error.errors()[0]["loc"]), ""))) from None


class AuditSettings(TableOptions):
    outcome: str | None = None
    score: Annotated[Several[str], Field(min_length=1)]
    group: Annotated[Several[str], Field(min_length=1)]
    threshold: Several[FiniteFloat] = ()  # one for all scores, or one for each
    lower_is_riskier: bool = False
    points: bool = False
    positive: Several[str] = ()
    time: str | None = None
    event: str | None = None
    horizon: FiniteFloat | None = None
    competing: Several[str] | None = None
    last_seen: str | None = None
    missing_at_random: bool = False
    label: str | None = None
    patient: str | None = None
    at: str | None = None
    event_at: str | None = None
    window: FiniteFloat | None = None
    snooze: FiniteFloat | None = None
    weight: str | None = None
    rename: dict[str, dict[str, str]] = {}  # by column
    accept: Several[str] = ()
    search: StrictBool | Several[str] = True
    verbatim: Several[str] = ()
    min_cell: Annotated[int, Field(ge=0)] = MIN_CELL

    @field_validator("rename", mode="before")
    @classmethod
    def _read_renames(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        renames: dict[str, dict[str, str]] = defaultdict(dict)
        for entry in [given] if isinstance(given, str) else given:
            if not (match := RENAME.fullmatch(str(entry))):
                raise ValueError("Write COLUMN:OLD=NEW, as in race:1=White.")
            renames[match[1]][match[2]] = match[3]
        return renames

    @field_validator("competing")
    @classmethod
    def _none_compete(cls, values: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return () if values == ("[]",) else values

    @model_validator(mode="after")
    def _agree(self) -> Self:
        follow_up = [value is not None for value in (self.time, self.event, self.horizon)]
        if any(follow_up) != all(follow_up) or (any(follow_up) and self.outcome):
            raise ValueError("Give all of `--time`, `--event` and `--horizon`, in place of `--outcome`.")
        if not (self.outcome or self.time or self.event_at):
            raise ValueError("Give `--outcome`; or `--time`, `--event` and `--horizon`; or `--at` and `--event-at`.")
        if len(set(self.score)) < len(self.score) or {self.outcome, self.event} & set(self.score):
            raise ValueError("Name each `--score` once, and not the outcome.")
        if len(self.threshold) not in (0, 1, len(self.score)):
            raise ValueError("Give one `--threshold` for all scores, or one for each.")
        if not self.points and not all(0 <= value <= 1 for value in self.threshold):
            raise ValueError("`--threshold` lies outside 0 to 1. If the scores are no probabilities, add `--points`.")
        return self

    @property
    def scores(self) -> list[ScoreColumn]:
        thresholds = self.threshold * len(self.score) if len(self.threshold) == 1 else self.threshold
        scale: dict[str, Any] = {"points": self.points, "lower_is_riskier": self.lower_is_riskier}
        label = "audited" if len(self.score) == 1 else ""
        return [
            ScoreColumn(column=column, threshold=threshold, label=label, **scale)
            for column, threshold in zip_longest(self.score, thresholds)
        ]

    def run(self, path: Path, runner: Callable[[Study], Result]) -> Result:
        """Only the table can tell whether "Race & Ethnicity" is two columns or one, so both are tried in turn."""
        whole: dict[str, MissingColumn] = {}  # each entry of `group` that failed as several parts, and how
        with naming_options():
            while True:
                try:
                    return runner(self.study(path, whole))
                except MissingColumn as error:
                    untried = (written for written in self.group if written not in (*whole, error.column))
                    if not (holding := [written for written in untried if error.column in dict(_parts(written))]):
                        raise whole.get(error.column, error) from None
                    whole[holding[0]] = error

    def study(self, path: Path, columns: Collection[str] = ()) -> Study:
        """`columns` are the entries of `group` that are one column's name, though they read as bands or as two."""
        groups, tables = self._groups(columns)
        given = self.model_dump(exclude_none=True)
        top, outcome, alerts, data = ({key: given[key] for key in keys if key in given} for keys in SECTIONS.values())
        keys = {key: value for key, value in top.items() if key not in ("threshold", "points", "rename")}
        file = Path(as_typed(path.name))
        keys |= {
            "name": file.stem,
            "data": data | {"path": file, "value_labels": self.value_labels is not False},
            "outcome": outcome | ({"column": self.outcome} if self.outcome else {}),
            "alerts": alerts,
            "score": self.scores,
            "groups": groups,
            "cross_tables": tables,
            "methods": (),
            "search": self.search,
            "min_cell": self.min_cell,
        }
        try:
            return Study.model_validate(keys)
        except ValidationError as error:
            place = [str(part) for part in error.errors()[0]["loc"]]
            named = [part for part in place[:2] if part in given and part != "outcome"]
            option = "group" if place[:1] in (["groups"], ["cross_tables"]) else "".join(named[-1:])
            raise _refusal(error, option) from None

    def _groups(self, columns: Collection[str]) -> tuple[dict[str, dict[str, Any]], list[tuple[str, ...]]]:
        groups: dict[str, dict[str, Any]] = {}
        tables = []
        for written in self.group:
            named = {}
            for column, bands in [(written, [])] if written in columns else _parts(written):
                # An attribute's name must not read as a target, or as the whole cohort.
                name = re.sub(r"^all$", "All", re.sub("[&=]", "+", column))
                named[name] = {"column": column, "bands": bands, "rename": self.rename.get(column, {})}
                if groups.setdefault(name, named[name]) != named[name]:
                    raise InputError(f"`--group` has {name!r} twice, with different bands. Give it one set of bands.")
            if len(named) > 1:
                tables.append(tuple(named))
        grouped = [grouping["column"] for grouping in groups.values()]
        for column in self.rename:
            if column not in (*grouped, *self.group):
                raise InputError(f"`--rename` names {column!r}, which is no `--group`. {suggestion(column, grouped)}")
        return groups, tables


def _parts(written: str) -> list[tuple[str, list[str]]]:
    """Each column of a `--group`, with the edges of its bands."""
    parts = ((part.strip(), BANDED.fullmatch(part.strip())) for part in written.split("&"))
    return [(bands[1].strip(), bands[2].replace(" ", "").split(",")) if bands else (part, []) for part, bands in parts]


def _refusal(error: ValidationError, option: str) -> InputError:
    message = error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".")
    return InputError(f"`--{option.replace('_', '-')}`: {message}." if option else f"{message}.")
