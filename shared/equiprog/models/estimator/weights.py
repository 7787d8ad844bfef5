"""How to give an estimator's `fit` the rows' weights."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils.validation import has_fit_parameter

WEIGHT = "sample_weight"


def weight_keyword(estimator: Any) -> str | None:
    """None where they would not reach the classifier. A pipeline's earlier steps are fitted unweighted."""
    if steps := getattr(estimator, "steps", None):
        (name, last), resamples = steps[-1], any(hasattr(step, "fit_resample") for _, step in steps)
        keyword = None if resamples else weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    inner = getattr(estimator, "estimator", None)
    if hasattr(estimator, "refit") and inner is not None:
        return weight_keyword(inner)  # a search over parameters hands its keywords on
    members = [member for _, member in getattr(estimator, "estimators", None) or () if member != "drop"]
    if isinstance(estimator, CalibratedClassifierCV) and inner is not None:
        members = [inner]  # it would drop the weights with a warning
    if members:
        return WEIGHT if all(weight_keyword(member) == WEIGHT for member in members) else None
    return WEIGHT if has_fit_parameter(estimator, WEIGHT) else None
