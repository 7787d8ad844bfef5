"""Calling the user's estimator, so that it gives the same result each time, and its errors quote no patient."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from equiprog.arrays import Floats
from equiprog.data.inputs.raw import RawInputs
from equiprog.data.partition import Training
from equiprog.errors import InputError
from equiprog.models.estimator.weights import weight_keyword
from equiprog.threads import one_thread

LONGEST_QUOTE = 200


def fit(unfitted: Any, raw: RawInputs, training: Training, seed: int) -> Any:
    """`raw` has all the cohort's rows. A `random_state` that the user left unset gets `seed`."""
    estimator = clone(unfitted)
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    keyword = weight_keyword(estimator)
    weights = {keyword: training.weight.copy()} if keyword and (training.weight != 1).any() else {}
    with one_thread(), _redacted("fit", raw), config_context(enable_metadata_routing=False):
        estimator.set_params(**dict.fromkeys(unset, seed))
        estimator.fit(raw.take(training.rows).frame(), training.outcome.astype(np.int64), **weights)
    return estimator


def event_probabilities(estimator: Any, raw: RawInputs) -> Floats:
    if not len(raw.rows):
        return np.zeros(0)
    with _redacted("predict_proba", raw):
        both = np.asarray(estimator.predict_proba(raw.frame()), np.float64)
    if both.shape != (len(raw.rows), 2) or not ((both >= 0) & (both <= 1)).all():
        raise InputError("The estimator's `predict_proba` must give each row two probabilities, of 0 and of 1.")
    return np.ascontiguousarray(both[:, 1])


@contextmanager
def _redacted(method: str, raw: RawInputs) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"The estimator's `{method}` failed with {type(error).__name__}: {_without_values(str(error), raw)}. "
            "It gets a DataFrame with gaps as NaN, text as text, and the columns listed in `categorical` as categories."
        ) from error


def _without_values(message: str, raw: RawInputs) -> str:
    """Its first line, without labels and numbers, but with the columns' names."""
    line, names = message.strip().partition("\n")[0], {column.name for column in raw.columns}
    shown = {word for word in names.union(*(column.labels for column in raw.columns)) if word in line}
    words = [rf"(?<!\w){re.escape(word)}(?!\w)" for word in sorted(shown, key=len, reverse=True)]
    pattern = "|".join([*words, r"(?<![a-zA-Z\d])\d+(\.\d*)?"])
    return re.sub(pattern, lambda found: found[0] if found[0] in names else "…", line)[:LONGEST_QUOTE].rstrip(".")
