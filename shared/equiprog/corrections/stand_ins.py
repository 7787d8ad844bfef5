"""Running imbalanced-learn's samplers without the table.

They are given the identity matrix, in which a row is nothing but its position, and neighbours from a
stored search. What they return then names the rows that they kept or mixed, and in what shares.
"""

import warnings
from typing import Any, Self

import numpy as np
from scipy.sparse import identity
from sklearn.base import BaseEstimator

from equiprog.arrays import Array, Integers
from equiprog.corrections.base import Task
from equiprog.partition import Training


class StoredNeighbours(BaseEstimator):  # type: ignore[misc]
    """scikit-learn's NearestNeighbors, as far as the samplers use it."""

    def __init__(self, task: Task, n_neighbors: int, n_jobs: None = None) -> None:
        self.task, self.n_neighbors, self.n_jobs = task, n_neighbors, n_jobs

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.task, self.n_neighbors)

    def fit(self, rows: Any) -> Self:
        self._place = np.full(rows.shape[1], -1)
        self._place[rows.indices] = np.arange(rows.shape[0])
        return self

    def kneighbors(self, rows: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        searches = self.task.neighbours.values()
        places = self._place[np.hstack([found.positions[rows.indices] for found in searches])]
        distances: Array = np.hstack([found.distances[rows.indices] for found in searches], dtype=np.float64)
        distances[places < 0] = np.inf
        nearest = distances.argsort(kind="stable")[:, : n_neighbors or self.n_neighbors]
        distances, places = (np.take_along_axis(own, nearest, axis=1) for own in (distances, places))
        return (distances, places) if return_distance else places

    def kneighbors_graph(self) -> None:
        """imbalanced-learn knows a neighbours estimator by this name, and never calls it."""


def kept_by(sampler: Any, task: Task) -> Training:
    with warnings.catch_warnings():
        # NearMiss-3 may find too few rows to balance the classes. Its result says so.
        warnings.filterwarnings("ignore", "The number of the samples to be selected")
        rows, _ = _resample(sampler, task)
    return task.training.take(np.sort(_members(task)[rows.indices]))


def blended_by(sampler: Any, task: Task) -> Training:
    members = _members(task)
    made = _resample(sampler, task)[0][len(members) :]
    first, last = made.indptr[:-1], made.indptr[1:] - 1
    return task.training.with_blends(members[made.indices[first]], members[made.indices[last]], made.data[last])


def _members(task: Task) -> Integers:
    return np.flatnonzero(task.target)


def _resample(sampler: Any, task: Task) -> Any:
    outcome = task.training.outcome[task.target].astype(np.int8)
    return sampler.fit_resample(identity(len(outcome), format="csr"), outcome)
