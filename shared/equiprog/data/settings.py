"""The part of a study that decides its rows, columns and folds."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from equiprog.arrays import Floats, Mask
from equiprog.data.sources import Source, read_source
from equiprog.errors import suggestion
from equiprog.settings import Settings, Several, Share
from equiprog.spelling import folded

# The guards that `accept` can turn off. Its other entries name one value of a column, as in ldh=999.
GUARDS = "repeated-rows", "several-rows", "late-entry", "left-out", "cross-table"

Number = TypeVar("Number", float, Floats)


def shorthand(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class Outcome(Settings):
    column: str | None = None
    positive: Several[str] = ()
    competing: Several[str] | None = None  # () says that none compete; None leaves it unsaid
    time: str | None = None
    last_seen: str | None = None  # for rows with no event and no `time`: a column, or one time for all
    event: str | None = None
    horizon: Annotated[FiniteFloat, Field(gt=0)] | None = None
    predict: Literal["event", "survival"] = "event"
    censored: Literal["weight", "drop"] = "weight"
    missing_at_random: bool = Field(False, exclude_if=lambda said: not said)  # a blank tells nothing of the outcome
    # In a clinician's words, for reports. It decides no result.
    label: Annotated[str, Field(min_length=1, max_length=80)] | None = Field(None, exclude_if=lambda label: not label)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        follow_up = [value is not None for value in (self.time, self.event, self.horizon)]
        if any(follow_up) if self.column is not None else not all(follow_up):
            message = "Give either `column`, or all of `time`, `event` and `horizon`."
            if self.column is None and follow_up.count(False) == 1:
                message = f"`{('time', 'event', 'horizon')[follow_up.index(False)]}` has no value. {message}"
            raise ValueError(message)
        for key in "competing", "last_seen":
            if getattr(self, key) and self.column is not None:
                raise ValueError(f"`{key}` needs follow-up time. Remove it, or give `time`, `event` and `horizon`.")
        return self

    @property
    def last_seen_column(self) -> str | None:
        return None if re.fullmatch(r"\d+(\.\d+)?", self.last_seen or "") else self.last_seen

    @property
    def columns(self) -> list[str]:
        return [column for column in (self.time, self.last_seen_column, self.status_column) if column is not None]

    @property
    def status_column(self) -> str:
        return self.column or self.event or ""

    @property
    def weighted(self) -> bool:
        return self.time is not None and self.censored == "weight"


class Grouping(Settings):
    column: str
    rename: dict[str, str] = {}
    bands: Several[FiniteFloat] = ()

    @field_validator("bands")
    @classmethod
    def _ascend(cls, bands: tuple[float, ...]) -> tuple[float, ...]:
        if any(low >= high for low, high in pairwise(bands)):
            raise ValueError("List the edges of the bands in rising order, each once.")
        return bands


class KFold(Settings):
    kind: Literal["rotation"] = "rotation"
    folds: Annotated[int, Field(ge=3, le=100)] = 10


class Holdout(Settings):
    kind: Literal["holdout"] = "holdout"
    split: tuple[Share, Share, Share] = (0.8, 0.1, 0.1)
    column: str | None = None
    # One run cannot tell a method from a change of seed, and so could give no verdict.
    repeats: Annotated[int, Field(ge=1, le=100)] = 5

    @model_validator(mode="after")
    def _is_one_split(self) -> Self:
        if not math.isclose(sum(self.split), 1, abs_tol=1e-6):
            raise ValueError("The training, validation and test shares in `split` must add up to 1.")
        if self.column is not None and self.split != Holdout.model_fields["split"].default:
            raise ValueError("Give `split` or `column`, not both.")
        return self


class Sites(Settings):
    """Leave one site out at a time."""

    kind: Literal["sites"] = "sites"
    column: str


def _with_kind(value: Any) -> Any:
    if isinstance(value, str):
        return {"kind": value}
    return {"kind": "rotation", **value} if isinstance(value, dict) else value


Protocol = Annotated[KFold | Holdout | Sites, Field(discriminator="kind"), BeforeValidator(_with_kind)]


class ScoreColumn(Settings):
    """The output of a model that already exists."""

    column: str
    threshold: FiniteFloat | None = None  # the one in use
    points: bool = False  # it is no probability
    lower_is_riskier: bool = False
    label: SkipJsonSchema[str] = Field("", exclude_if=lambda label: not label)  # in the results, if not the usual one

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_riskier else 1

    def rising(self, scores: Number) -> Number:
        """Higher is riskier. For a probability, it is the risk."""
        return 1 - scores if self.lower_is_riskier and not self.points else self.sign * scores

    def reaches(self, scores: Floats, cut: float | Floats) -> Mask:
        """Which scores are at least as risky as the cut, on the score's own scale."""
        return scores <= cut if self.lower_is_riskier else scores >= cut


def _score_columns(given: Any) -> Any:
    listed = given if isinstance(given, list | tuple) else [given]
    return [{"column": score} if isinstance(score, str) else score for score in listed]


class Alerts(Settings):
    """How repeated scores become alerts. An hourly format knows its own times, and a table names their columns."""

    at: str | None = None
    event_at: str | None = None
    window: Annotated[FiniteFloat, Field(gt=0, le=1e6)] = 24.0  # hours before an event in which an alert catches it
    snooze: Annotated[FiniteFloat, Field(ge=0, le=1e6)] = 0.0  # hours after an alert in which no other fires

    @model_validator(mode="after")
    def _has_both_times(self) -> Self:
        if (self.at is None) != (self.event_at is None) or (self.at is not None and self.at == self.event_at):
            raise ValueError("Give both `at` and `event_at`, which are two columns.")
        return self


def _accepted_value(entry: str) -> tuple[str, str]:
    column, _, value = entry.rpartition("=")
    return folded(column), folded(value)


class CohortSettings(Settings):
    """The part of a study that decides its rows, columns and folds."""

    preset: str | None = None
    data: Annotated[Source, BeforeValidator(read_source)]
    rows: Literal["distinct", "merge"] | None = None  # keep one of each copy, or make one row of each patient's
    drop_rows: dict[str, Several[str]] = {}
    outcome: Annotated[Outcome, shorthand("column")]
    score: Annotated[tuple[ScoreColumn, ...], BeforeValidator(_score_columns)] = Field(
        (), exclude_if=lambda scores: not scores
    )
    alerts: Alerts = Field(Alerts(), exclude_if=lambda alerts: alerts == Alerts())
    patient: str | None = None
    independent_rows: SkipJsonSchema[bool] = False  # written as `patient: none`
    weight: str | None = None  # the column of survey weights
    exclude: Several[str] = ()
    features: Several[str] | None = None
    categorical: Several[str] = ()
    allow: Several[str] = ()
    accept: Several[str] = ()
    groups: Annotated[dict[str, Annotated[Grouping, shorthand("column")]], Field(min_length=1)]
    group_blind: Several[str] = ()
    protocol: Protocol = KFold()
    seed: Annotated[int, Field(ge=0)] = 0
    min_cell: Annotated[int, Field(ge=0)] = 0  # as in the models that 0.1.0 exported. A study has its own default.

    @model_validator(mode="before")
    @classmethod
    def _read_no_patient(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("patient") or "").strip().lower() == "none":
            return given | {"patient": None, "independent_rows": True}
        return given

    @model_validator(mode="after")
    def _can_time_alerts(self) -> Self:
        if self.alerts.at is None:
            if self.alerts != Alerts() and self.data.label_hours is None:
                raise ValueError("`alerts.window` and `alerts.snooze` need `alerts.at` and `alerts.event_at`.")
        elif not self.score or self.patient is None or self.data.format != "table":
            raise ValueError("`alerts.at` is for a table of repeated scores. It needs `score` and `patient`.")
        elif self.outcome.time is not None or self.outcome.predict == "survival":
            raise ValueError("`alerts.event_at` says when the event came. Remove `outcome.time` and `outcome.predict`.")
        return self

    @model_validator(mode="after")
    def _can_merge(self) -> Self:
        if self.rows and self.data.format != "table":
            raise ValueError(f"`rows` is for tables, and not for the format {self.data.format!r}. Remove it.")
        if self.rows == "merge" and self.patient is None:
            raise ValueError(
                "`rows: merge` makes one row of each patient's. Name the column of their ids in `patient`."
            )
        return self

    @field_validator("accept")
    @classmethod
    def _name_guards(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        for entry in entries:
            if entry not in GUARDS and "=" not in entry:
                raise ValueError(
                    f"{entry!r} is neither a guard nor a value, as in ldh=999. {suggestion(entry, GUARDS)}"
                )
        return entries

    @field_validator("groups")
    @classmethod
    def _can_name_targets(cls, groups: dict[str, Grouping]) -> dict[str, Grouping]:
        for name in groups:
            if name in ("", "all") or "=" in name or "&" in name:
                raise ValueError(f"Rename {name!r}: an attribute cannot be called 'all', or hold '=' or '&'.")
        return groups

    @field_validator("group_blind")
    @classmethod
    def _are_attributes(cls, names: tuple[str, ...], earlier: ValidationInfo) -> tuple[str, ...]:
        for name in names:
            if name not in (groups := earlier.data.get("groups", names)):
                raise ValueError(f"{name!r} is not in `groups`. {suggestion(name, groups)}")
        return names

    @property
    def is_audit(self) -> bool:
        """Nothing is fitted, so there are no folds, and every row is a test row."""
        return False

    def accepts(self, column: str, value: str) -> bool:
        """Whether this value of the column is said to mean what it seems to."""
        return (folded(column), folded(value)) in map(_accepted_value, self.accept)

    def accept_without(self, statuses: Iterable[str]) -> tuple[str, ...]:
        """`accept`, less the entries that name these values of the outcome."""
        unnamed = {(folded(self.outcome.status_column), folded(status)) for status in statuses}
        return tuple(entry for entry in self.accept if _accepted_value(entry) not in unnamed)

    @property
    def pooled_under(self) -> int:
        """In the study's own models. The paper pools nothing, so a preset leaves that to its export."""
        return 0 if self.preset else self.min_cell

    @property
    def blind_columns(self) -> set[str]:
        """By column, since a second attribute of the same column would give the first away."""
        blind = {self.groups[name].column for name in self.group_blind}
        # A model meets only sites that it has not seen.
        return blind | {self.protocol.column} if isinstance(self.protocol, Sites) else blind


class PreprocessSettings(CohortSettings):
    """With what a study's methods decide about its cohort."""

    audited: bool = Field(False, exclude_if=lambda audited: not audited)
    raw_features: bool = Field(False, exclude_if=lambda raw: not raw)  # a model reads them as the table has them
    # Where no model reads features: the columns that `search` and the targets name, to be read if the table has them.
    rule_columns: tuple[str, ...] = Field((), exclude_if=lambda columns: not columns)

    @property
    def is_audit(self) -> bool:
        return self.audited


def reserved_columns(settings: CohortSettings) -> dict[str, str]:
    split = settings.protocol.column if isinstance(settings.protocol, Holdout) else None
    site = settings.protocol.column if isinstance(settings.protocol, Sites) else None
    roles = [
        (settings.patient, "patient"),
        (split, "split"),
        (site, "site"),
        (settings.weight, "weight"),
        *((column, "outcome") for column in settings.outcome.columns),
        (settings.alerts.at, "alerts.at"),
        (settings.alerts.event_at, "alerts.event_at"),
    ]
    return {column: role for column, role in roles if column is not None}


def named_columns(settings: CohortSettings) -> list[tuple[str, str]]:
    """Each with the key that names it."""
    reserved = reserved_columns(settings)
    return [
        *((column, "protocol.column" if role in ("split", "site") else role) for column, role in reserved.items()),
        *((score.column, "score") for score in settings.score),
        *((grouping.column, f"groups.{name}") for name, grouping in settings.groups.items()),
        *(
            (column, key)
            for key in ("drop_rows", "exclude", "features", "categorical", "allow")
            for column in getattr(settings, key) or ()
        ),
        *settings.data.named_columns,
    ]
