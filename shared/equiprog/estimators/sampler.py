"""DP's copying, as a step of an imbalanced-learn Pipeline."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from imblearn.base import BaseSampler
from imblearn.utils import check_target_type
from sklearn.utils import check_consistent_length, indexable
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from equiprog.data.partition import Training
from equiprog.estimators.targets import Target, members_of, take_rows
from equiprog.methods.correction import Task
from equiprog.methods.dp import DoublePrioritized

# Rows are only ever picked, so they may hold anything. A DataFrame is not even converted.
ANY_ROWS = {"dtype": None, "accept_sparse": ["csr", "csc"], "ensure_all_finite": False}


class DoublePrioritizedSampler(BaseSampler):  # type: ignore[misc]
    """Repeats the rows that are both in `target` and of class `pos_label`, so that each is there `units` times.

    Without a `target`, everyone is in it. Without a `pos_label`, the event is the last class in sorted order.

    >>> from equiprog import DoublePrioritizedSampler
    >>> X, y = [["F"], ["F"], ["M"], ["M"]], [1, 0, 1, 0]
    >>> DoublePrioritizedSampler({0: "F"}, units=3).fit(X, y).sample_indices_.tolist()
    [0, 1, 2, 3, 0, 0]
    """

    _sampling_type = "bypass"
    _parameter_constraints = {
        "target": [dict, callable, None],
        "units": [Interval(Integral, 1, None, closed="left")],
        "pos_label": "no_validation",
    }

    def __init__(self, target: Target | None = None, units: int = 2, pos_label: Any = None) -> None:
        self.target, self.units, self.pos_label = target, units, pos_label

    def fit(self, X: Any, y: Any) -> Self:
        self._validate_params()
        validate_data(self, X, y if y is None else "no_validation", skip_check_array=hasattr(X, "columns"), **ANY_ROWS)
        check_classification_targets(y)
        check_consistent_length(X, labels := check_target_type(y))
        if len(classes := np.unique(labels)) < 2:
            raise ValueError("The target 'y' needs to have more than 1 class. Got 1 class instead.")
        event = classes[-1] if self.pos_label is None else self.pos_label
        if event not in classes.tolist():
            raise ValueError(f"pos_label is {event!r}, which is not among the classes of y.")
        rows = Training(np.arange(len(labels)), labels == event, np.ones(len(labels)))
        task = Task(rows, members_of(self.target, X, len(labels)), self.units, np.random.default_rng(0))
        if not task.target.any():
            raise ValueError("The target matches no row of X. Check its values, and that no earlier step recodes them.")
        self.sample_indices_ = DoublePrioritized().apply(task).rows
        self.sampling_strategy_ = {event: len(self.sample_indices_) - len(labels)}
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """X and y keep their types, with the copies last."""
        return self.fit(X, y)._fit_resample(X, y)

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        X, y = indexable(X, y)
        return take_rows(X, self.sample_indices_), take_rows(y, self.sample_indices_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.sampler_tags.sample_indices = True
        return tags
