"""What a worker holds between jobs: its store, and the data that its next jobs will likely want again."""

import math
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, TypeVar, cast

import numpy as np
from cachetools import TTLCache

from equiprog.data.cohort.cohort import Cohort, CohortManifest
from equiprog.evaluation.results import Evaluation, Predictions
from equiprog.methods.base import Fold
from equiprog.methods.neighbours.result import Neighbours
from equiprog.pipeline.devices import Device
from equiprog.pipeline.jobs import cohort_key
from equiprog.store import Store, artifacts
from equiprog.store.memory import MemoryStore

CACHE_BYTES = 256 * 2**20

Cached = TypeVar("Cached")


def _size(cached: Any) -> int:
    # However large, a cohort and one fold's inputs must fit together, or every job would load them again.
    return min(1 + bytes_of(cached), CACHE_BYTES // 3)


def bytes_of(holder: Any) -> int:
    arrays = sum(value.nbytes for value in vars(holder).values() if isinstance(value, np.ndarray))
    return arrays + sum(bytes_of(value) for value in vars(holder).values() if is_dataclass(value))


class Workspace:
    # Of the class, so that an audit, which holds a workspace, can be copied or sent to another process.
    _lock = threading.Lock()

    def __init__(self, store: Store, idle_seconds: float = math.inf, device: Device | None = None) -> None:
        self.store, self.device = store, device
        self._cache: TTLCache[Hashable, Any] = TTLCache(CACHE_BYTES, idle_seconds, getsizeof=_size)

    def cached(self, name: Hashable, load: Callable[[], Cached]) -> Cached:
        """What `load` gives, an object whose attributes are arrays, from memory if it was used lately."""
        with self._lock, suppress(KeyError):
            self._cache[name] = found = self._cache[name]
            return cast(Cached, found)
        loaded = load()
        with self._lock:
            self._cache[name] = loaded
        return loaded

    def drop_idle(self) -> None:
        """So that patient data which was deleted from the store leaves memory too."""
        with self._lock:
            self._cache.expire()

    def cohort(self, folder: str) -> Cohort:
        key = cohort_key(folder)
        return self.cached(key, lambda: Cohort.from_arrays(*artifacts.load(self.store, key, CohortManifest)))

    def fold(self, folder: str, index: int, seed: int) -> Fold:
        return Fold(self.cohort(folder), index, seed, lambda name, compute: self.cached((folder, index, name), compute))

    def evaluation(self, key: str) -> tuple[Evaluation, Predictions]:
        evaluation, columns = artifacts.load(self.store, key, Evaluation)
        return evaluation, Predictions(**columns)

    def save_evaluation(self, key: str, evaluation: Evaluation, predictions: Predictions | None = None) -> None:
        artifacts.save(self.store, key, evaluation, vars(predictions or Predictions.none()))

    def neighbours(self, key: str) -> Neighbours:
        return self.cached(key, lambda: Neighbours(**artifacts.load(self.store, key, artifacts.Manifest)[1]))


class MemoryWorkspace(Workspace):
    """It holds its one cohort and the predictions as they are, since storing them would copy each twice."""

    def __init__(self, cohort: Cohort) -> None:
        super().__init__(MemoryStore())  # type: ignore[arg-type]
        self._cohort = cohort
        self._evaluations: dict[str, tuple[Evaluation, Predictions]] = {}

    def cohort(self, folder: str) -> Cohort:
        return self._cohort

    def evaluation(self, key: str) -> tuple[Evaluation, Predictions]:
        return self._evaluations[key]

    def save_evaluation(self, key: str, evaluation: Evaluation, predictions: Predictions | None = None) -> None:
        self._evaluations[key] = evaluation, predictions or Predictions.none()
