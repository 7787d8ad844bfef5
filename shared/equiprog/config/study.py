"""The study: everything that a user can set."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_serializer,
    model_serializer,
    model_validator,
)

from equiprog.config.presets import DP_EPOCHS, PRESETS, completed
from equiprog.config.score import at_threshold, check_scores, with_score_defaults
from equiprog.data.rules import split_rule
from equiprog.data.settings import CohortSettings, PreprocessSettings
from equiprog.errors import suggestion
from equiprog.evaluation.calibration import Calibration
from equiprog.evaluation.threshold_rule import DecisionRule, ThresholdRule
from equiprog.methods.registry import DEFAULT_METHODS, METHODS, ORIGINAL
from equiprog.models.given_score import ScoreSettings
from equiprog.models.grid import labelled, paper_sweep, read_grid
from equiprog.models.kind import ModelKind
from equiprog.models.mlp.settings import MLPSettings
from equiprog.models.registry import AnyKind
from equiprog.settings import MIN_CELL, Several


def _known_methods(names: tuple[str, ...], earlier: ValidationInfo) -> tuple[str, ...]:
    for name in names:
        if name not in (*METHODS, "all"):
            raise ValueError(f"Unknown method {name!r}. {suggestion(name, METHODS)}")
    has_score = bool(earlier.data.get("score"))
    usable = [name for name, method in METHODS.items() if (method.takes_score if has_score else not method.needs_score)]
    return tuple(dict.fromkeys([ORIGINAL, *(usable if "all" in names else names)]))


def _attributes(table: Any) -> Any:
    return table.split("&") if isinstance(table, str) else table


CrossTable = Annotated[tuple[str, ...], BeforeValidator(_attributes, json_schema_input_type=str | list[str])]


class Study(CohortSettings):
    name: str = "study"
    description: str = ""
    # By "COLUMN" or "COLUMN=VALUE", the report's words for it.
    labels: dict[str, Annotated[str, Field(min_length=1, max_length=100)]] = Field({}, exclude_if=lambda by: not by)
    targets: Several[str] | None = None
    # The attributes of each table of intersections to report, beyond those of the targets.
    cross_tables: Several[CrossTable] = Field((), exclude_if=lambda tables: not tables)
    threshold: ThresholdRule = ThresholdRule()
    calibration: Calibration = "logistic"
    methods: Annotated[Several[str], AfterValidator(_known_methods)] = DEFAULT_METHODS
    units: Annotated[
        Several[Annotated[int, Field(ge=1, le=1000)]],
        Field(min_length=1),
        AfterValidator(lambda counts: tuple(sorted(set(counts)))),
    ] = (*range(1, 11), 12, 14, 16, 18, 20)
    model: Annotated[AnyKind | tuple[AnyKind, ...], BeforeValidator(read_grid)] = MLPSettings()
    explain: bool = True
    search: Annotated[bool | Several[str], Field(union_mode="left_to_right")] = True
    min_cell: Annotated[int, Field(ge=0)] = MIN_CELL

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        return completed(with_score_defaults(given)) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check_scores(self) -> Self:
        check_scores(self.score, self.threshold, self.is_audit)
        return self

    @model_validator(mode="after")
    def _check_cross_tables(self) -> Self:
        for table in self.cross_tables:
            for name in table:
                if name not in self.groups:
                    hint = suggestion(name, self.groups)
                    raise ValueError(f"`cross_tables` has {name!r}, which is not in `groups`. {hint}")
            if not table or len(set(table)) < len(table):
                raise ValueError("Write each of `cross_tables` as in 'race & sex', with each attribute once.")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_model(self, write: SerializerFunctionWrapHandler) -> Any:
        return {key: value for key, value in write(self).items() if not (self.score and key == "model")}

    @field_serializer("threshold")
    def _write_paper(self, rule: ThresholdRule) -> str | dict[str, Any]:
        return rule.model_dump(exclude_none=True) or "paper"

    @property
    def decision_rule(self) -> DecisionRule:
        return DecisionRule(**dict(self.threshold), calibration=self.calibration)

    @property
    def models(self) -> dict[str, ModelKind]:
        """The grid's models in order, by label. A lone model has an empty label."""
        if self.score:
            return {"": next(iter(self.given_scores.values()))}
        return labelled(self.model) if isinstance(self.model, tuple) else {"": self.model}

    @property
    def given_scores(self) -> dict[str, ScoreSettings]:
        """By label, each at the threshold in use."""
        labels = [score.label or (score.column if len(self.score) > 1 else ORIGINAL) for score in self.score]
        scores = (ScoreSettings(**dict(at_threshold(score, self.threshold))) for score in self.score)
        return dict(zip(labels, scores, strict=True))

    @property
    def is_audit(self) -> bool:
        return bool(self.score) and set(self.methods) <= {ORIGINAL}

    @property
    def _rule_columns(self) -> tuple[str, ...]:
        """The features that `search` lists, and that the targets' rules read."""
        names = [] if isinstance(self.search, bool) else list(self.search)
        for target in self.targets or ():
            conditions = split_rule(target, [*self.groups, *names])
            names += [name for name, operator, _ in conditions if operator != "=" or name not in self.groups]
        return tuple(sorted(set(names)))

    @property
    def labels_with_attributes(self) -> dict[str, str]:
        """An attribute also takes the labels of its column."""
        inherited = {
            name + key.removeprefix(group.column): words
            for name, group in self.groups.items()
            for key, words in self.labels.items()
            if key == group.column or key.startswith(f"{group.column}=")
        }
        return inherited | self.labels

    def for_dp(self, model: ModelKind) -> ModelKind:
        """As it is trained for a target. A preset's cap on DP's epochs holds only beside the preset's own epochs."""
        usual = PRESETS[self.preset]["model"] if self.preset in DP_EPOCHS else {}
        if self.preset and usual and (model.kind, dict(model).get("epochs")) == (usual["kind"], usual["epochs"]):
            return model.model_copy(update={"epochs": DP_EPOCHS[self.preset]})
        return model

    def swept(self) -> Self:
        """The same study with the paper's 27 architectures."""
        return self.model_copy(update={"model": paper_sweep(self.model)})

    def without_folder(self) -> Self:
        """The study as workers and readers of its results see it: where the file lay is no part of it."""
        return self.model_copy(update={"data": self.data.with_paths(lambda path: Path(path.name))})

    def cohort_settings(self) -> PreprocessSettings:
        portable = self.without_folder()
        keys = {name: getattr(portable, name) for name in CohortSettings.model_fields}
        keys["score"] = [at_threshold(score, self.threshold) for score in self.score]
        if self.score and not any(METHODS[name].adds_features for name in self.methods):
            keys["features"] = self.features or ()
            keys["rule_columns"] = self._rule_columns
        # Alerts are counted from the predictions, so another snooze or window trains nothing anew.
        decisive = {"at", "event_at", *(["window"] if self.outcome.column == self.alerts.event_at else [])}
        keys["alerts"] = self.alerts.model_dump(include=decisive if self.alerts.at else set())
        keys["raw_features"] = any(model.reads_raw_features for model in self.models.values())
        return PreprocessSettings(**keys, audited=self.is_audit)


def _as_stored(given: Any) -> Any:
    """A stored study states every key. One that lacks these comes from 0.1.0: isotonic, and nothing competed."""
    if not isinstance(given, dict):
        return given
    if isinstance(outcome := given.get("outcome"), dict) and outcome.get("time"):
        given = given | {"outcome": {"competing": []} | outcome}
    return {"calibration": "isotonic"} | given


StoredStudy = Annotated[Study, BeforeValidator(_as_stored)]
