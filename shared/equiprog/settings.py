"""What all parts of a study file have in common."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from equiprog.errors import suggestion

MIN_CELL = 11  # by default, shareable outputs withhold the counts of fewer patients

Share = Annotated[float, Field(gt=0, lt=1)]
Item = TypeVar("Item")
Several = Annotated[
    tuple[Item, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int | float | Path) else value),
]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"Unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        return given
