"""Each sampler on a fold's training rows, its search included, against imbalanced-learn on the ready dense matrix."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from equiprog.data.cohort.build import build_cohort
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.data.settings import CohortSettings
from equiprog.methods.correction import Correction, Task
from equiprog.methods.neighbours.search import search
from equiprog.methods.registry import METHODS, ORIGINAL
from measuring import REPEATS, Cost, apart, cost, fastest
from rows import Row, Setting
from shapes import SMALL, Shape

SAMPLERS = {name: own for name, own in METHODS.items() if isinstance(own, Correction) and name != ORIGINAL}
# The other shapes tell nothing new of a sampler that reads no column, nor of DP's forms.
SEARCHING = [name for name, own in SAMPLERS.items() if own.searches and not own.targeted]
UNITS, PEER_QUERIES = 4, 4096
# imbalanced-learn lacks some. Each meets the one that does the same search, or makes as many copies.
PEERS = {
    "undersample": "RandomUnderSampler",
    **dict.fromkeys(["oversample", "dp", "dp-random"], "RandomOverSampler"),
    **dict.fromkeys(["reweight", "dp-reweight"], "compute_sample_weight"),
    **dict.fromkeys(["nearmiss1", "distant"], "NearMiss-1"),
    "nearmiss3": "NearMiss-3",
    **dict.fromkeys(["smote", "gamma", "dp-smote", "dp-gamma"], "SMOTE"),
    **dict.fromkeys(["adasyn", "dp-adasyn"], "ADASYN"),
}


def fold_of(shape: Shape) -> tuple[TableInputs, Training]:
    table = shape._replace(coded=shape.coded or 1).table()
    settings = {"data": "data.csv", "outcome": "died", "groups": ["code_0"], "exclude": ["code_0"] * (not shape.coded)}
    cohort = build_cohort(table, CohortSettings.model_validate(settings))
    return cohort.inputs(0), cohort.training(0)


def resample(method: Correction, inputs: TableInputs, training: Training) -> Training:
    """A targeted method gets everyone as its target, which is its worst case."""
    neighbours = {kind: search(kind, inputs, training) for kind in method.searches}
    return method.apply(Task(training, np.ones(len(training.rows), bool), UNITS, np.random.default_rng(0), neighbours))


def our_costs(names: list[str], inputs: TableInputs, training: Training) -> list[Cost]:
    for name in names:
        resample(SAMPLERS[name], inputs, training.take(np.arange(min(3000, len(training.rows)))))
    return [cost(partial(resample, SAMPLERS[name], inputs, training)) for name in names]


def peer_seconds(names: list[str], inputs: TableInputs, training: Training) -> list[float]:
    """The library whole, except that a search answers PEER_QUERIES queries and its time is scaled up."""
    from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
    from imblearn.under_sampling import NearMiss, RandomUnderSampler
    from sklearn.neighbors import NearestNeighbors
    from sklearn.utils import compute_sample_weight

    saved: list[float] = []

    class Sampled(NearestNeighbors):
        def kneighbors(self, queries: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
            started, sample = time.perf_counter(), queries[:PEER_QUERIES]
            found = super().kneighbors(sample, n_neighbors, return_distance)
            saved.append((time.perf_counter() - started) * (len(queries) / len(sample) - 1))
            # The sample's answers stand in for the rest, so that what follows has its full size.
            again = np.arange(len(queries)) % len(sample)
            return tuple(part[again] for part in found) if return_distance else found[again]

    warnings.filterwarnings("ignore", "The number of the samples to be selected")
    matrix, outcome = inputs.dense(training.rows), training.outcome.astype(np.int8)
    three, six = Sampled(n_neighbors=3), Sampled(n_neighbors=6)
    peers: dict[str, Callable[..., Any]] = {
        "RandomUnderSampler": RandomUnderSampler().fit_resample,
        "RandomOverSampler": RandomOverSampler().fit_resample,
        "compute_sample_weight": lambda _, outcome: compute_sample_weight("balanced", outcome),
        "NearMiss-1": NearMiss(version=1, n_neighbors=three).fit_resample,
        "NearMiss-3": NearMiss(version=3, n_neighbors=three, n_neighbors_ver3=three).fit_resample,
        "SMOTE": SMOTE(k_neighbors=six).fit_resample,
        "ADASYN": ADASYN(n_neighbors=six).fit_resample,
    }
    seconds = {}
    for peer in {PEERS[name] for name in names}:
        saved.clear()
        repeats = REPEATS if len(outcome) <= PEER_QUERIES else 1
        seconds[peer] = fastest(partial(peers[peer], matrix, outcome), repeats) + sum(saved)
    return [seconds[PEERS[name]] for name in names]


def sampler_rows(shape: Shape, names: list[str], setting: Setting) -> Iterator[Row]:
    fold = fold_of(shape := shape.at(setting))
    scaled = ", scaled" * (len(fold[1].rows) > PEER_QUERIES)
    for name, ours, seconds in zip(
        names, apart(our_costs, names, *fold), apart(peer_seconds, names, *fold), strict=True
    ):
        yield Row(f"`{name}`", str(shape), ours, PEERS[name] + scaled * bool(SAMPLERS[name].searches), seconds)


SUPPLIERS = {
    "sample-small": partial(sampler_rows, SMALL, list(SAMPLERS)),
    "sample-long": partial(sampler_rows, Shape(200_000, 4, 0), list(SAMPLERS)),
    "sample-numbers": partial(sampler_rows, Shape(50_000, 50, 0), SEARCHING),
    "sample-coded": partial(sampler_rows, Shape(50_000, 6, 50), SEARCHING),
    "sample-wide": partial(sampler_rows, Shape(2000, 5000, 0), SEARCHING),
}
