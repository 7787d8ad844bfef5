"""What a worker holds between jobs: its store, and the data that its next job will likely want again."""

from functools import lru_cache

from equiprog.cohort.model import Cohort, CohortManifest
from equiprog.jobs import cohort_key
from equiprog.models.inputs import Inputs
from equiprog.store import Store, artifacts


class Workspace:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.cohort = lru_cache(maxsize=1)(self._cohort)
        self.inputs = lru_cache(maxsize=1)(self._inputs)

    def _cohort(self, folder: str) -> Cohort:
        return Cohort.from_arrays(*artifacts.load(self.store, cohort_key(folder), CohortManifest))

    def _inputs(self, folder: str, fold: int) -> Inputs:
        return self.cohort(folder).inputs(fold)
