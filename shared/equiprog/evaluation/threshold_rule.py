"""A study's `threshold`."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from equiprog.settings import Settings, Share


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
