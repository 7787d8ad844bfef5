"""Each sampler on a fold's training rows, its search included, against imbalanced-learn on the ready dense matrix."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import REPEATS, Context, Peer, Row, cost, fastest
from benchmarks.inputs import SMALL, Shape, labelled_fold
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.methods.correction import Task
from equiprog.methods.neighbours.search import search
from equiprog.methods.registry import METHODS

UNITS, PEER_QUERIES = 4, 4096
# A sampler that imbalanced-learn lacks is compared with the one that does the same search, or makes as many copies.
SAMPLERS = {
    "RandomOverSampler": ["dp", "oversample", "dp-random"],
    "RandomUnderSampler": ["undersample"],
    "compute_sample_weight": ["reweight", "dp-reweight"],
    "NearMiss-1": ["nearmiss1", "distant"],
    "NearMiss-3": ["nearmiss3"],
    "SMOTE": ["smote", "gamma", "dp-smote", "dp-gamma"],
    "ADASYN": ["adasyn", "dp-adasyn"],
}
# More columns tell nothing new of a sampler that reads none, nor of DP's variants.
SEARCHING = {"NearMiss-1": ["nearmiss1", "distant"], "NearMiss-3": ["nearmiss3"]}
SEARCHING |= {"SMOTE": ["smote", "gamma"], "ADASYN": ["adasyn"]}


def resample(name: str, inputs: TableInputs, training: Training) -> Training:
    """A targeted method gets everyone as its target, which is its worst case."""
    method, everyone = METHODS[name], np.ones(len(training.rows), bool)
    neighbours = {kind: search(kind, inputs, training) for kind in method.searches}
    return method.apply(Task(training, everyone, UNITS, np.random.default_rng(0), neighbours))


def imbalanced_learn(name: str, matrix: np.ndarray, outcome: np.ndarray) -> Peer:
    """The whole call, except that a search answers PEER_QUERIES queries and its time is scaled up."""
    from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
    from imblearn.under_sampling import NearMiss, RandomUnderSampler
    from sklearn.neighbors import NearestNeighbors
    from sklearn.utils import compute_sample_weight

    skipped_seconds: list[float] = []

    class SampledNeighbors(NearestNeighbors):
        def kneighbors(self, queries: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
            started, sample = time.perf_counter(), queries[:PEER_QUERIES]
            found = super().kneighbors(sample, n_neighbors, return_distance)
            skipped_seconds.append((time.perf_counter() - started) * (len(queries) / len(sample) - 1))
            # The sample's answers stand in for the rest, so that what follows has its full size.
            repeated = np.arange(len(queries)) % len(sample)
            return tuple(part[repeated] for part in found) if return_distance else found[repeated]

    warnings.filterwarnings("ignore", "The number of the samples to be selected")
    three, six = SampledNeighbors(n_neighbors=3), SampledNeighbors(n_neighbors=6)
    peers = {
        "RandomOverSampler": RandomOverSampler().fit_resample,
        "RandomUnderSampler": RandomUnderSampler().fit_resample,
        "compute_sample_weight": lambda _, outcome: compute_sample_weight("balanced", outcome),
        "NearMiss-1": NearMiss(version=1, n_neighbors=three).fit_resample,
        "NearMiss-3": NearMiss(version=3, n_neighbors=three, n_neighbors_ver3=three).fit_resample,
        "SMOTE": SMOTE(k_neighbors=six).fit_resample,
        "ADASYN": ADASYN(n_neighbors=six).fit_resample,
    }
    seconds = fastest(partial(peers[name], matrix, outcome), REPEATS if len(outcome) <= PEER_QUERIES else 1)
    return Peer(seconds + sum(skipped_seconds), f"{name}, scaled" if any(skipped_seconds) else name)


def sampler_rows(shape: Shape, samplers: dict[str, list[str]], context: Context) -> Iterator[Row]:
    label, data = labelled_fold(shape, context)
    inputs, training = data.inputs, data.training
    for peer_name, names in samplers.items():
        peer = imbalanced_learn(peer_name, inputs.dense(training.rows), training.outcome.astype(np.int8))
        for name in names:
            yield Row(f"`{name}`", label, cost(partial(resample, name, inputs, training)), peer)


BENCHMARKS = {
    "sample-small": partial(sampler_rows, SMALL, SAMPLERS),
    "sample-long": partial(sampler_rows, Shape(200_000, 4, 0), SAMPLERS),
    "sample-numbers": partial(sampler_rows, Shape(50_000, 50, 0), SEARCHING),
    "sample-coded": partial(sampler_rows, Shape(50_000, 6, 50), SEARCHING),
    "sample-wide": partial(sampler_rows, Shape(2000, 5000, 0), SEARCHING),
}
