"""How long a small study takes on the services, alone and at every stage of a million-row one."""

import time
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.inputs import Shape
from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from tests.helpers.cluster import Cluster, wait_for

SMALL, LARGE = Shape(5000, 12, 5), Shape(1_000_000, 12, 5)
BOTH_METHODS = {"methods": ["dp", "crossfit"], "explain": True}
SEEDS = count(1)


def study_in(folder: Path, shape: Shape, **changes: object) -> Study:
    folder.mkdir()
    return load_study(shape.study(folder, **BOTH_METHODS, **changes))


def seconds_of(cluster: Cluster, study: Study) -> float:
    """With a new seed, so that nothing is reused."""
    started = time.perf_counter()
    study_id = cluster.client.submit(study.model_copy(update={"seed": next(SEEDS)}))
    wait_for(lambda: time.sleep(0.15) or cluster.client.status(study_id).ended, 600)
    cluster.client.results(study_id)
    return time.perf_counter() - started


def main(folder: Path) -> None:
    small = study_in(folder / "small", SMALL)
    large = study_in(folder / "large", LARGE, units=[1, 4], protocol={"folds": 3})
    with Cluster(folder) as cluster:
        for name in "coordinator", "preprocess", "train", "train-second", "evaluate", "explain":
            cluster.serve(name)
        cluster.wait_for_services()
        alone = median([seconds_of(cluster, small) for _ in range(4)][1:])
        large_id, beside = cluster.client.submit(large), []
        while not (status := cluster.client.status(large_id)).ended:
            beside.append(seconds_of(cluster, small))
            print(f"{beside[-1]:.1f} s, while the large study needs {', '.join(status.needs) or 'a plan'}", flush=True)
            time.sleep(alone)
        cluster.client.results(large_id)
    print(f"Alone {alone:.1f} s. Beside the large study, {len(beside)} runs:", end=" ")
    print(f"median {median(beside) / alone:.1f}×, worst {max(beside) / alone:.1f}×.")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
