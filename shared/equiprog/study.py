"""The study: everything that a user can set."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from equiprog.corrections import CORRECTIONS, ORIGINAL
from equiprog.errors import suggestion
from equiprog.model_settings import Lstm, Mlp, Model, labelled, paper_sweep, read_grid
from equiprog.presets import DP_EPOCHS, PRESETS, completed
from equiprog.settings import Settings, Several
from equiprog.sources import Source, read_source

Share = Annotated[float, Field(gt=0, lt=1)]


def _shorthand(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class Outcome(Settings):
    column: str | None = None
    positive: Several[str] = ()
    time: str | None = None
    event: str | None = None
    horizon: Annotated[FiniteFloat, Field(gt=0)] | None = None
    predict: Literal["event", "survival"] = "event"
    censored: Literal["weight", "drop"] = "weight"

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        follow_up = [value is not None for value in (self.time, self.event, self.horizon)]
        if any(follow_up) if self.column is not None else not all(follow_up):
            raise ValueError("Give either `column`, or all of `time`, `event` and `horizon`.")
        return self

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


class Rotation(Settings):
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


def _with_kind(value: Any) -> Any:
    if isinstance(value, str):
        return {"kind": value}
    return {"kind": "rotation", **value} if isinstance(value, dict) else value


Protocol = Annotated[Rotation | Holdout, Field(discriminator="kind"), BeforeValidator(_with_kind)]


class ThresholdRule(Settings):
    """With nothing set, the paper's rule."""

    risk: Share | None = None
    recall: Annotated[float, Field(gt=0, le=1)] | None = None
    flag_rate: Share | None = None
    grid: Literal["fixed"] | None = None  # the paper's steps of 0.05, however rare the event

    @model_validator(mode="before")
    @classmethod
    def _read_paper(cls, given: Any) -> Any:
        if given == "paper":
            return {}
        if not isinstance(given, dict | cls) or sum(value is not None for value in dict(given).values()) > 1:
            raise ValueError(
                "Write `paper`, or one of {risk: 0.2}, {recall: 0.85}, {flag_rate: 0.1} and {grid: fixed}."
            )
        return given


class CohortSettings(Settings):
    """The part of a study that decides its rows, columns and folds."""

    data: Annotated[Source, BeforeValidator(read_source)]
    drop_rows: dict[str, Several[str]] = {}
    outcome: Annotated[Outcome, _shorthand("column")]
    patient: str | None = None
    independent_rows: SkipJsonSchema[bool] = False  # written as `patient: none`
    exclude: Several[str] = ()
    features: Several[str] | None = None
    categorical: Several[str] = ()
    allow: Several[str] = ()
    groups: Annotated[dict[str, Annotated[Grouping, _shorthand("column")]], Field(min_length=1)]
    group_blind: Several[str] = ()
    protocol: Protocol = Rotation()
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in completed(given).items() if key in given or key in cls.model_fields}

    @model_validator(mode="before")
    @classmethod
    def _read_no_patient(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("patient") or "").strip().lower() == "none":
            return given | {"patient": None, "independent_rows": True}
        return given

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
    def blind_columns(self) -> set[str]:
        """By column, since a second attribute of the same column would give the first away."""
        return {self.groups[name].column for name in self.group_blind}


def _known_methods(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name not in (*CORRECTIONS, "all"):
            raise ValueError(f"Unknown method {name!r}. {suggestion(name, CORRECTIONS)}")
    return tuple(dict.fromkeys([ORIGINAL, *(CORRECTIONS if "all" in names else names)]))


class Study(CohortSettings):
    name: str = "study"
    description: str = ""
    preset: str | None = None
    targets: Several[str] | None = None
    threshold: ThresholdRule = ThresholdRule()
    methods: Annotated[Several[str], AfterValidator(_known_methods)] = (ORIGINAL, "dp", "crossfit")
    units: Annotated[
        Several[Annotated[int, Field(ge=1, le=1000)]],
        Field(min_length=1),
        AfterValidator(lambda counts: tuple(sorted(set(counts)))),
    ] = (*range(1, 11), 12, 14, 16, 18, 20)
    model: Annotated[Model | tuple[Model, ...], BeforeValidator(read_grid)] = Mlp()
    explain: bool = True
    min_cell: Annotated[int, Field(ge=0)] = 11

    @field_serializer("threshold")
    def _write_paper(self, rule: ThresholdRule) -> str | dict[str, Any]:
        return rule.model_dump(exclude_none=True) or "paper"

    @property
    def models(self) -> dict[str, Model]:
        """The grid's models in order, by label. A lone model has an empty label."""
        return labelled(self.model) if isinstance(self.model, tuple) else {"": self.model}

    def for_dp(self, model: Model) -> Model:
        """The model as DP trains it. A preset's cap on DP's epochs holds only beside the preset's own epochs."""
        if (
            self.preset in DP_EPOCHS
            and isinstance(model, Lstm)
            and model.epochs == PRESETS[self.preset]["model"]["epochs"]
        ):
            return model.model_copy(update={"epochs": DP_EPOCHS[self.preset]})
        return model

    def swept(self) -> Self:
        """The same study with the paper's 27 architectures."""
        return self.model_copy(update={"model": paper_sweep(self.model)})

    def without_folder(self) -> Self:
        """The study as workers and readers of its results see it: where the file lay is no part of it."""
        return self.model_copy(update={"data": self.data.with_paths(lambda path: Path(path.name))})

    def cohort_settings(self) -> CohortSettings:
        portable = self.without_folder()
        return CohortSettings(**{name: getattr(portable, name) for name in CohortSettings.model_fields})
