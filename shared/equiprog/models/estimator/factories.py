"""Where a process gets the unfitted estimator from. It imports a factory only once that has been allowed.

The user's own commands allow what her study names. A worker allows what its operator lists, and nothing else.
"""

import sys
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any, NamedTuple

from equiprog.errors import InputError
from equiprog.models.estimator import storage
from equiprog.models.estimator.identity import Identity, NamedEstimator, is_factory

_allowed: set[str] = set()
_unfitted: dict[str, Any] = {}  # by fingerprint
_handed_over: dict[str, bytes] = {}  # likewise, and not yet opened


class Handover(NamedTuple):
    """Estimators that the user trusts, for another of her processes."""

    factories: list[str]
    objects: dict[str, bytes]  # by fingerprint


def accept(handover: Handover) -> None:
    """It opens nothing, so it cannot fail as a process starts."""
    allow(handover.factories)
    _handed_over.update(handover.objects)


def allow(factories: Iterable[str]) -> None:
    _allowed.update(factories)


def search_folders(*folders: Path) -> None:
    """Last on the path, so that no file there can take the place of an installed module."""
    sys.path += [name for name in dict.fromkeys(str(folder.resolve()) for folder in folders) if name not in sys.path]
    invalidate_caches()


def identify_factory(factory: str) -> Identity:
    """Imports and calls it, so it must be one that is allowed."""
    module, _, name = factory.partition(":")
    try:
        function = getattr(import_module(module), name)
        estimator = function()
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
        cause = str(error).partition("\n")[0].rstrip(".:")
        advice = f"Check that `{name}()` works, with no arguments, after `from {module} import {name}`."
        if absent:
            advice = "Put the module in the working folder or on PYTHONPATH, or install it."
        raise InputError(f"The factory {factory!r} failed with {type(error).__name__}: {cause}. {advice}") from error
    return identify(estimator, f"What {factory!r} returns", function)


def identify(estimator: Any, subject: str, factory: Any = None) -> Identity:
    from sklearn.base import clone

    from equiprog.models.estimator.fingerprint import Fingerprint
    from equiprog.models.estimator.weights import weight_keyword

    # By its class, since a stack of classifiers shows that method only once it is fitted.
    last = type(estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator)
    if not (hasattr(last, "predict_proba") and hasattr(type(estimator), "get_params")):
        raise InputError(
            f"{subject}, a {type(estimator).__name__}, is no scikit-learn classifier with `predict_proba`. "
            "Give an instance of one, or a pipeline that ends in one. `CalibratedClassifierCV` adds that method."
        )
    try:
        estimator = clone(estimator)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{subject} cannot be cloned. Its `__init__` must only store its parameters.") from error
    fingerprint = Fingerprint(estimator, factory)
    _unfitted[fingerprint.digest] = estimator
    return Identity(
        fingerprint=fingerprint.digest,
        title=_title(estimator),
        libraries=fingerprint.libraries,
        takes_weights=weight_keyword(estimator) is not None,
    )


def _title(estimator: Any) -> str:
    steps = [step for _, step in getattr(estimator, "steps", ()) if hasattr(step, "fit")]
    return f"a pipeline of {', '.join(type(step).__name__ for step in steps)}" if steps else type(estimator).__name__


def is_at_hand(settings: NamedEstimator) -> bool:
    return settings.identified.fingerprint in _unfitted


def unfitted(settings: NamedEstimator) -> Any:
    """The estimator that the study was planned for. It is shared, so clone it."""
    wanted, factory = settings.identified, settings.factory
    if content := _handed_over.get(wanted.fingerprint):
        _unfitted[wanted.fingerprint] = storage.load(content, storage.types_to_trust(content))
        del _handed_over[wanted.fingerprint]
    if factory not in _allowed and (is_factory(factory) or not is_at_hand(settings)):
        raise InputError(why_not_served(factory))
    if not is_at_hand(settings):
        found = identify_factory(factory)
        if found.fingerprint != wanted.fingerprint:
            differing = "its code or parameters differ"
            if found.libraries != wanted.libraries:
                differing = f"it has {found.libraries} here, and had {wanted.libraries}"
            raise InputError(
                f"The factory {factory!r} does not give the estimator that the study began with: {differing}. "
                "Use the same code and libraries everywhere, restart any workers, or run the study again."
            )
    return _unfitted[wanted.fingerprint]


def why_not_served(factory: str) -> str:
    if not is_factory(factory):
        return (
            "The services cannot be sent an estimator object. "
            'Write `model: {kind: estimator, factory: "module:function"}`.'
        )
    return (
        f"The workers may not import the factory {factory!r}. Ask their operator to install its module and list it in "
        "EQUIPROG_FACTORIES, or use `equiprog run`."
    )
