"""A study's `threshold` and `calibration`."""

from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, model_validator

from equiprog.evaluation.calibration import Calibration
from equiprog.settings import Settings, Share

RULES = "risk", "score", "recall", "flag_rate", "grid"


class ThresholdRule(Settings):
    """With nothing set, the paper's rule."""

    risk: Share | None = None
    score: FiniteFloat | None = Field(None, exclude_if=lambda score: score is None)  # on a given score's own scale
    recall: Annotated[float, Field(gt=0, le=1)] | None = None
    flag_rate: Share | None = None
    grid: Literal["fixed"] | None = None  # the paper's steps of 0.05, however rare the event

    @model_validator(mode="before")
    @classmethod
    def _read_paper(cls, given: Any) -> Any:
        if given == "paper":
            return {}
        if not isinstance(given, dict | cls) or sum(dict(given).get(key) is not None for key in RULES) > 1:
            raise ValueError(
                "Write `paper`, or one of {risk: 0.2}, {score: 5}, {recall: 0.85}, {flag_rate: 0.1} and {grid: fixed}."
            )
        return given


class DecisionRule(ThresholdRule):
    """How validation rows turn scores into risks and flags."""

    calibration: Calibration = "logistic"
