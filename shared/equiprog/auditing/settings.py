"""What an audit is asked to do."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, FiniteFloat, ValidationError, model_validator

from equiprog.config.study import Study
from equiprog.errors import InputError, suggestion
from equiprog.settings import Settings, Several
from equiprog.spelling import as_typed, folded

BANDED = re.compile(r"(.+):([-+.,\d\s]+)")


class AuditSettings(Settings):
    outcome: str
    score: Annotated[Several[str], Field(min_length=1)]
    group: Annotated[Several[str], Field(min_length=1)]
    threshold: Several[FiniteFloat] = ()  # one for all scores, or one for each
    patient: str | None = None
    positive: Several[str] = ()
    missing: Several[str] = ()
    member: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    lower_is_riskier: bool = False
    points: bool = False
    min_cell: Annotated[int, Field(ge=0)] = 11

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if len(set(self.score)) < len(self.score) or self.outcome in self.score:
            raise ValueError("Name each `--score` once, and not the outcome.")
        if len(self.threshold) not in (0, 1, len(self.score)):
            raise ValueError("Give one `--threshold` for all scores, or one for each.")
        if not self.points and not all(0 <= own <= 1 for own in self.threshold):
            raise ValueError("`--threshold` lies outside 0 to 1. If the scores are no probabilities, add `--points`.")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise _refusal(error) from None

    @property
    def thresholds(self) -> dict[str, float | None]:
        given = self.threshold * len(self.score) if len(self.threshold) == 1 else self.threshold
        return dict(zip(self.score, given or [None] * len(self.score), strict=True))

    @property
    def columns(self) -> list[str]:
        """Every name that may be a column's."""
        parts = [_grouping(own.strip(), ())["column"] for written in self.group for own in written.split("&")]
        return [self.outcome, *self.score, *self.group, *parts, *filter(None, [self.patient])]

    def resolve(self, path: Path, columns: Collection[str]) -> tuple[Study, list[tuple[str, ...]]]:
        """The study that would read these columns so, and the attributes of each table of groups."""
        groups: dict[str, dict[str, Any]] = {}
        tables = []
        for written in self.group:
            parts = [
                _grouping(own.strip(), columns) for own in ([written] if written in columns else written.split("&"))
            ]
            # An attribute's name must not read as a target, or as the whole cohort.
            named = {re.sub(r"^all$", "All", re.sub("[&=]", "+", own["column"])): own for own in parts}
            for name, own in named.items():
                if groups.setdefault(name, own) != own:
                    raise InputError(f"`--group` has {name!r} twice, with different bands. Give it one set of bands.")
            tables.append(tuple(named))
        grouped = [own["column"] for own in groups.values()]
        patient = None if folded(self.patient or "") == "none" else self.patient
        roles = {"outcome": [self.outcome], "score": self.score, "group": grouped, "patient": [patient]}
        asked = {column: role for role, own in roles.items() for column in own if column is not None}
        for column in (column for column in asked if column not in columns):
            # Where no name matches, the first line may be a patient's row, which must not be listed.
            headed = any(name.casefold() in map(str.casefold, columns) for name in asked)
            hint = suggestion(column, columns) if headed else "Check that the first line holds the column names."
            raise InputError(f"There is no column {column!r}, which `--{asked[column]}` names. {hint}")
        if self.outcome in grouped or self.patient in grouped:
            raise InputError("`--group` names the outcome or the patient column. Group by another column.")
        file = Path(as_typed(path.name))
        study = {"name": file.stem, "data": file.name, "groups": groups, "patient": self.patient, "methods": ()}
        outcome = {"column": self.outcome, "positive": self.positive}
        try:
            return Study.model_validate(study | {"outcome": outcome, "min_cell": self.min_cell}), tables
        except ValidationError as error:
            raise _refusal(error, "group") from None


def _grouping(written: str, columns: Collection[str]) -> dict[str, Any]:
    if written not in columns and (match := BANDED.fullmatch(written)):
        return {"column": match[1].strip(), "bands": [edge.strip() for edge in match[2].split(",")]}
    return {"column": written}


def _refusal(error: ValidationError, option: str = "") -> InputError:
    first = error.errors()[0]
    option = option or str(next(iter(first["loc"]), "")).replace("_", "-")
    return InputError(f"`--{option}`: " * bool(option) + first["msg"].removeprefix("Value error, ").rstrip(".") + ".")
