"""An estimator as bytes, by skops, which builds only the types that it is told to trust."""

import shlex
from collections.abc import Collection, Iterator
from types import FunctionType, ModuleType
from typing import Any

from equiprog.errors import InputError

# Where scikit-learn keeps some of the training rows: neighbours, SVMs, Gaussian processes, kernel PCA.
ROW_ATTRIBUTES = {"_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_"}
ROW_ATTRIBUTES_OF = {"Nystroem": "components_"}
ADVICE = (
    "skops stores functions and classes by name. Move any lambda, and any function or class that is defined inside "
    "another, to the top of a module. Give parameters plain values, and run the study again."
)


def dump(estimator: Any) -> bytes:
    """Raises InputError unless it can be read back."""
    import skops.io

    try:
        content: bytes = skops.io.dumps(estimator)
        skops.io.loads(content, trusted=types_to_trust(content))
    except Exception as error:
        raise InputError(f"The estimator cannot be stored ({type(error).__name__}). {ADVICE}") from error
    return content


def types_to_trust(content: bytes) -> list[str]:
    """Those that skops does not trust by itself. Listing them imports none."""
    import skops.io

    return list(skops.io.get_untrusted_types(data=content))


def require_trust(types: Collection[str], trusted: Collection[str], subject: str) -> None:
    if needed := sorted(types) if set(types) - set(trusted) else []:
        raise InputError(
            f"{subject} holds an estimator, and opening it runs the code of some types. If you trust whoever "
            f"made it, and expect these types, add `--trust {shlex.join(needed)}` (in Python, `trusted={needed}`)."
        )


def load(content: bytes, trusted: Collection[str]) -> Any:
    import skops.io

    try:
        return skops.io.loads(content, trusted=list(trusted))
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The estimator needs code that is not here: {error}. Install the libraries that its card names, "
            "and put your own modules in the working folder or on PYTHONPATH."
        ) from error


def drop_row_weights(estimator: Any) -> None:
    """Forests and bagging keep each training row's weight, which they do not need in order to predict."""
    for _, _, value in _attributes(estimator, set()):
        if type(value).__module__.startswith("sklearn.ensemble.") and hasattr(value, "_sample_weight"):
            value._sample_weight = None


def patient_rows(estimator: Any, training_rows: int) -> tuple[str, ...]:
    """The attributes that are known to hold training rows, or that have an entry for each."""
    found = []
    for holder, name, value in _attributes(estimator, set()):
        shape = getattr(value, "shape", (len(value),) if isinstance(value, list) else ())
        known = name in (*ROW_ATTRIBUTES, ROW_ATTRIBUTES_OF.get(holder)) and bool(shape)
        if known or (isinstance(shape, tuple) and shape[:1] == (training_rows,)):
            found.append(f"{holder}.{name}")
    return tuple(dict.fromkeys(found))


def _attributes(value: Any, seen: set[int], holder: str = "", name: str = "") -> Iterator[tuple[str, str, Any]]:
    """Everything within an object, each with the class and the attribute that hold it."""
    if id(value) in seen or isinstance(value, type | FunctionType | ModuleType | str | int | float):
        return
    seen.add(id(value))
    yield holder, name, value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _attributes(item, seen, holder, name)
    elif not hasattr(value, "shape"):
        for attribute, item in getattr(value, "__dict__", {}).items():
            yield from _attributes(item, seen, type(value).__name__, attribute)
