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
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.methods.neighbours.result import Neighbours
from equiprog.pipeline.devices import Device
from equiprog.pipeline.jobs import cohort_key
from equiprog.store import Store, artifacts

CACHE_BYTES = 256 * 2**20

Kept = TypeVar("Kept")


def _size(kept: Any) -> int:
    # However large, a cohort and one fold's inputs must fit together, or every job would load them again.
    return min(1 + bytes_of(kept), CACHE_BYTES // 3)


def bytes_of(holder: Any) -> int:
    arrays = sum(value.nbytes for value in vars(holder).values() if isinstance(value, np.ndarray))
    return arrays + sum(bytes_of(value) for value in vars(holder).values() if is_dataclass(value))


class Workspace:
    def __init__(self, store: Store, idle_seconds: float = math.inf, device: Device | None = None) -> None:
        self.store, self.device = store, device
        self._cache: TTLCache[Hashable, Any] = TTLCache(CACHE_BYTES, idle_seconds, getsizeof=_size)
        self._lock = threading.Lock()

    def kept(self, name: Hashable, load: Callable[[], Kept]) -> Kept:
        """What `load` gives, an object whose attributes are arrays, from memory if it was used lately."""
        with self._lock, suppress(KeyError):
            self._cache[name] = found = self._cache[name]
            return cast(Kept, found)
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
        return self.kept(key, lambda: Cohort.from_arrays(*artifacts.load(self.store, key, CohortManifest)))

    def inputs(self, folder: str, fold: int) -> ModelInputs:
        return self.kept((folder, fold), lambda: self.cohort(folder).inputs(fold))

    def neighbours(self, key: str) -> Neighbours:
        return self.kept(key, lambda: Neighbours(**artifacts.load(self.store, key, artifacts.Manifest)[1]))
