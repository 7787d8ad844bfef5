"""DP's copying, as a step of an imbalanced-learn Pipeline. Only this module uses scikit-learn's private helpers."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from imblearn.base import BaseSampler
from imblearn.utils import check_target_type
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing, check_consistent_length, indexable
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from equiprog.arrays import Integers, Mask
from equiprog.data.partition import Training
from equiprog.errors import suggestion
from equiprog.methods.correction import Task
from equiprog.methods.dp import DoublePrioritized

# Columns, by name or position, each with its value or values; or a function from X to a mask.
Target: TypeAlias = Mapping[str | int, Any] | Callable[[Any], Any]
# Rows are only ever picked, so they may hold anything. A DataFrame is not even converted.
ANY_ROWS = {"dtype": None, "accept_sparse": ["csr", "csc"], "ensure_all_finite": False}


def members_of(target: Target | None, X: Any, rows: int) -> Mask:
    if callable(target):
        members = np.asarray(target(X))
        if members.dtype != np.bool_ or members.shape != (rows,):
            raise ValueError("A target that is a function must return one True or False for each row of X.")
        return members
    if target is not None and not isinstance(target, Mapping):
        raise ValueError("Write a target as in {'race': 'black'}, or as a function from X to a mask.")
    members = np.ones(rows, np.bool_)
    for column, wanted in (target or {}).items():
        values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        members &= np.fromiter(map(set(values).__contains__, _column(X, column)), np.bool_, rows)
    return members


def _column(X: Any, column: str | int) -> list[Any]:
    if isinstance(column, str) and column not in (names := getattr(X, "columns", ())):
        hint = suggestion(column, map(str, names)) if len(names) else "Give its position, since X has no names."
        raise ValueError(f"X has no column {column!r}. {hint}")
    if issparse(X):
        return list(X.tocsc()[:, [column]].toarray().ravel())
    return list(_safe_indexing(np.asarray(X, object) if isinstance(X, list) else X, column, axis=1))


def take_rows(X: Any, rows: Integers) -> Any:
    return _safe_indexing(X, rows)


class DoublePrioritizedSampler(BaseSampler):  # type: ignore[misc]
    """Repeats the rows that are both in `target` and of class `pos_label`, so that each is there `units` times.

    Args:
        target: columns with their values, as in `{"race": "black"}`, or a function from X to a mask. By default,
            everyone.
        units: how often each of those rows is in the result.
        pos_label: the class that is the event. By default, the last in sorted order.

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
