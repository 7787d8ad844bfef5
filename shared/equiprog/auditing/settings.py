"""What an audit is asked to do."""

import re
from collections.abc import Collection
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, FiniteFloat, ValidationError, model_validator

from equiprog.config.study import Study
from equiprog.data.settings import ScoreColumn
from equiprog.errors import InputError
from equiprog.settings import Settings, Several
from equiprog.spelling import as_typed

BANDED = re.compile(r"(.+):([-+.,\d\s]+)")


# By the key of a study, the option that takes its place.
OPTIONS = {"groups": "--group", "outcome.positive": "--positive"}
OPTIONS |= {key: f"--{key}" for key in ("outcome", "score", "patient", "threshold", "points")}
OPTIONS |= {f"data.{key}": f"--{key}" for key in ("missing", "member", "sheet", "encoding")}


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
        if not self.points and not all(0 <= value <= 1 for value in self.threshold):
            raise ValueError("`--threshold` lies outside 0 to 1. If the scores are no probabilities, add `--points`.")
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise _refusal(error) from None

    @property
    def scores(self) -> list[ScoreColumn]:
        thresholds = self.threshold * len(self.score) if len(self.threshold) == 1 else self.threshold
        scale: dict[str, Any] = {"points": self.points, "lower_is_riskier": self.lower_is_riskier}
        return [
            ScoreColumn(column=column, threshold=threshold, label="" if self.score[1:] else "audited", **scale)
            for column, threshold in zip_longest(self.score, thresholds)
        ]

    @property
    def columns(self) -> list[str]:
        """Every name that may be a column's."""
        parts = [_grouping(part.strip(), ())["column"] for written in self.group for part in written.split("&")]
        return [self.outcome, *self.score, *self.group, *parts, *filter(None, [self.patient])]

    def study(self, path: Path, columns: Collection[str]) -> Study:
        """`columns` are the table's, which decide whether "age:30" is a column's name or a column with bands."""
        groups: dict[str, dict[str, Any]] = {}
        tables = []
        for written in self.group:
            parts = [written] if written in columns else written.split("&")
            groupings = [_grouping(part.strip(), columns) for part in parts]
            # An attribute's name must not read as a target, or as the whole cohort.
            named = {re.sub(r"^all$", "All", re.sub("[&=]", "+", by["column"])): by for by in groupings}
            for name, grouping in named.items():
                if groups.setdefault(name, grouping) != grouping:
                    raise InputError(f"`--group` has {name!r} twice, with different bands. Give it one set of bands.")
            tables.append(tuple(named))
        file, outcome = Path(as_typed(path.name)), {"column": self.outcome, "positive": self.positive}
        keys: dict[str, Any] = {
            "name": file.stem,
            "data": file.name,
            "outcome": outcome,
            "groups": groups,
            "patient": self.patient,
        }
        keys |= {"score": self.scores, "methods": (), "cross_tables": tables, "min_cell": self.min_cell}
        keys |= {"features": ()}
        try:
            return Study.model_validate(keys)
        except ValidationError as error:
            raise _refusal(error, "group") from None


def _grouping(written: str, columns: Collection[str]) -> dict[str, Any]:
    if written not in columns and (match := BANDED.fullmatch(written)):
        return {"column": match[1].strip(), "bands": [edge.strip() for edge in match[2].split(",")]}
    return {"column": written}


def _refusal(error: ValidationError, option: str = "") -> InputError:
    first = error.errors()[0]
    option = option or str(next(iter(first["loc"]), "")).replace("_", "-")
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    return InputError(f"`--{option}`: {message}." if option else f"{message}.")
