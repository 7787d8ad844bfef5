"""Handing a study's own estimators to this machine's worker processes, and to a later export."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from equiprog.errors import InputError
from equiprog.models.estimator import factories, storage
from equiprog.models.estimator.identity import is_factory
from equiprog.models.estimator.settings import EstimatorSettings
from equiprog.models.kind import ModelKind
from equiprog.store import Store, artifacts


def _estimators(models: Iterable[ModelKind]) -> list[EstimatorSettings]:
    return [model for model in models if isinstance(model, EstimatorSettings)]


def _key(cohort_folder: str, model: EstimatorSettings) -> str:
    return f"{cohort_folder}/estimators/{model.identified.fingerprint}"


def for_workers(models: Iterable[ModelKind]) -> factories.Handover:
    estimators = _estimators(models)
    objects = [model for model in estimators if not is_factory(model.factory)]
    stored = {model.identified.fingerprint: storage.dump(factories.unfitted(model)) for model in objects}
    return factories.Handover([model.factory for model in estimators if model not in objects], stored)


def refuse_unserved(models: Iterable[ModelKind], allowed: Collection[Collection[str]]) -> None:
    """`allowed` has the factories of each worker that may have to fit one."""
    for model in _estimators(models):
        if not is_factory(model.factory) or any(model.factory not in listed for listed in allowed):
            raise InputError(factories.why_not_served(model.factory))


def store_objects(models: Iterable[ModelKind], store: Store, cohort_folder: str) -> None:
    """Unfitted. One that skops cannot store can still be studied, and only its export is refused."""
    for model in _estimators(models):
        if not is_factory(model.factory):
            artifacts.discard_damaged(store, [key := _key(cohort_folder, model)])
            with suppress(InputError):
                content = np.frombuffer(storage.dump(factories.unfitted(model)), np.uint8)
                artifacts.save(store, key, artifacts.Manifest(), {"skops": content})


def open_for_export(model: ModelKind, store: Store, cohort_folder: str, trusted: Collection[str]) -> None:
    """Makes the study's estimator ready to be fitted again, if it has one."""
    if not isinstance(model, EstimatorSettings):
        return
    factories.search_folders(Path())
    if is_factory(model.factory):
        factories.allow([model.factory])
    elif not factories.is_at_hand(model):
        if not store.has(key := _key(cohort_folder, model)):
            raise InputError(f"The results folder does not hold the study's estimator. {storage.ADVICE}")
        content = artifacts.load(store, key, artifacts.Manifest)[1]["skops"].tobytes()
        storage.require_trust(storage.types_to_trust(content), trusted, "The results folder")
        factories.accept(factories.Handover([], {model.identified.fingerprint: content}))
    # Before the work, and not after it.
    storage.dump(factories.unfitted(model))
