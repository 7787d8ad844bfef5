"""Every sampler on one fold of the SEER-sized table, against imbalanced-learn on the dense matrix. One thread.

Each sampler runs in a process of its own, which loads the stored cohort, encodes the fold, searches and resamples.
Its time leaves out loading, encoding, imports and compiling; the peer gets its matrix ready made too.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from equiprog.cohort.model import Cohort
from equiprog.corrections import CORRECTIONS, ORIGINAL
from equiprog.corrections.base import Correction, Task
from equiprog.corrections.search import search
from equiprog.jobs import cohort_key
from equiprog.models.inputs import Inputs
from equiprog.partition import Training
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore
from equiprog_services.workspace import Workspace
from measuring import command_cost, fastest, print_table
from tables import SEER_ROWS, seer_sized_cohort

SAMPLERS = [name for name, method in CORRECTIONS.items() if isinstance(method, Correction) and name != ORIGINAL]
UNITS = 20
WARM_UP_ROWS = 3000
PEER_QUERIES = 2048


def prepare(name: str, inputs: Inputs, training: Training) -> Training:
    """A targeted method gets everyone as its target, which is its worst case."""
    method = CORRECTIONS[name]
    neighbours = {kind: search(kind, inputs, training) for kind in method.searches}
    everyone = np.ones(len(training.rows), bool)
    return method.apply(Task(training, everyone, UNITS, np.random.default_rng(0), neighbours))


def measure_one(name: str, folder: Path) -> None:
    cohort = Workspace(DirectoryStore(folder)).cohort("cohort")
    inputs, training = cohort.inputs(0), cohort.training(0)
    prepare(name, inputs, training.take(np.arange(min(WARM_UP_ROWS, len(training.rows)))))
    (folder / name).write_text(str(fastest(lambda: prepare(name, inputs, training), repeats=1)))


def peer_seconds(cohort: Cohort) -> dict[str, float]:
    """imbalanced-learn whole, except that a search answers PEER_QUERIES queries and its time is scaled up."""
    from imblearn.over_sampling import ADASYN, SMOTE
    from imblearn.under_sampling import NearMiss
    from sklearn.neighbors import NearestNeighbors

    saved: list[float] = []

    class Sampled(NearestNeighbors):
        def kneighbors(self, queries, n_neighbors=None, return_distance=True):
            started, sample = time.perf_counter(), queries[:PEER_QUERIES]
            found = super().kneighbors(sample, n_neighbors, return_distance)
            saved.append((time.perf_counter() - started) * (len(queries) / len(sample) - 1))
            # The sample's answers stand in for the rest, so that what follows has its full size.
            again = np.arange(len(queries)) % len(sample)
            return tuple(part[again] for part in found) if return_distance else found[again]

    peers: dict[str, Callable[[], object]] = {
        "nearmiss1": lambda: NearMiss(version=1, n_neighbors=Sampled(n_neighbors=3)),
        "nearmiss3": lambda: NearMiss(
            version=3, n_neighbors=Sampled(n_neighbors=3), n_neighbors_ver3=Sampled(n_neighbors=3)
        ),
        "smote": lambda: SMOTE(k_neighbors=Sampled(n_neighbors=6), random_state=0),
        "adasyn": lambda: ADASYN(n_neighbors=Sampled(n_neighbors=6), random_state=0),
    }
    training, seconds = cohort.training(0), {}
    matrix, outcome = cohort.inputs(0).dense(training.rows), training.outcome.astype(np.int8)
    for name, sampler in peers.items():
        saved.clear()
        seconds[name] = fastest(lambda: sampler().fit_resample(matrix, outcome), repeats=1) + sum(saved)  # noqa: B023
    # imbalanced-learn lacks these two. Each needs the same search as the one whose time it is given.
    return seconds | {"distant": seconds["nearmiss1"], "gamma": seconds["smote"]}


def main(rows: int, folder: Path) -> None:
    cohort = seer_sized_cohort(rows)
    artifacts.save(DirectoryStore(folder), cohort_key("cohort"), cohort.manifest, cohort.arrays())
    peaks = {
        name: command_cost(sys.executable, __file__, "--one", name, folder, one_core=True).peak_bytes
        for name in SAMPLERS
    }
    ours, peer = {name: float((folder / name).read_text()) for name in SAMPLERS}, peer_seconds(cohort)
    training = cohort.training(0)
    print(
        f"{rows:,} rows; the fold trains on {len(training.rows):,}, with {training.outcome.sum():,} events and "
        f"{cohort.inputs(0).columns:,} encoded columns. DP's forms make {UNITS} units of everyone's events.\n"
        f"The peer's searches are timed on {PEER_QUERIES:,} queries and scaled to all. For distant it is NearMiss-1, "
        "and for gamma SMOTE.\n"
    )
    print_table(
        ["Sampler", "seconds", "peak GB", "imbalanced-learn, seconds (scaled)", "peer / equiprog"],
        *(
            [name, f"{seconds:.2f}", f"{peaks[name] / 1e9:.2f}"]
            + ([f"{peer[name]:.2f}", f"{peer[name] / seconds:.1f}×"] if name in peer else ["", ""])
            for name, seconds in ours.items()
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=SEER_ROWS)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        measure_one(options.one[0], Path(options.one[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
            main(options.rows, Path(scratch))
