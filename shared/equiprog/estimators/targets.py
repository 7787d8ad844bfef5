"""Naming a target among the rows of an array or a DataFrame."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from equiprog.arrays import Integers, Mask
from equiprog.errors import suggestion

# Columns, by name or position, each with its value or values; or a function from X to a mask.
Target: TypeAlias = Mapping[str | int, Any] | Callable[[Any], Any]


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
