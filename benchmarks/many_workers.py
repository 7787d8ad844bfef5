"""The coordinator under 32 workers whose jobs only wait."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from equiprog.config.study_file import load_study
from equiprog.demo import simulate_cohort
from tests.helpers.cluster import Cluster, wait_for
from tests.helpers.tables import write_study

IDLE_SERVICE = (sys.executable, Path(__file__).with_name("idle_service.py"))
WORKERS, UNITS = 32, 200


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle_jobs(cluster: Cluster, jobs: int) -> list[str]:
    """So many epochs that each model is a job. Only the wait counts as busy, and storing the result does not."""
    settings = {"data": "cohort.csv", "outcome": "died", "groups": ["sex"], "targets": ["sex=male"], "explain": False}
    size = {"units": list(range(1, UNITS + 1)), "protocol": {"folds": jobs // UNITS}, "model": {"epochs": 1000}}
    study_file = write_study(cluster.folder / "idle.yaml", settings | size | {"methods": ["dp"]})
    coordinator = cluster.processes["coordinator"].pid
    cpu_before, started = cpu_seconds(coordinator), time.time()
    study = cluster.client.submit(load_study(study_file))
    # No evaluate service runs, so the study stops once it has trained.
    while cluster.client.status(study).needs != ["evaluate"]:
        time.sleep(2)
    cpu = cpu_seconds(coordinator) - cpu_before
    cluster.client.cancel(study)
    lines = (line.split() for number in range(WORKERS) for line in cluster.log(f"train-{number}").splitlines())
    spans = np.array([line[1:] for line in lines if line[:1] == ["busy"]], float)
    spans = spans[spans[:, 0] > started]
    busy = np.diff(spans).sum() / (WORKERS * np.ptp(spans))
    return [f"{len(spans):,}", f"{np.ptp(spans):.0f} s", f"{busy:.1%}", f"{1000 * cpu / len(spans):.2f} ms"]


def many_workers(folder: Path, sizes: list[int], job_seconds: float) -> None:
    simulate_cohort().write_csv(folder / "cohort.csv")
    with Cluster(folder) as cluster:
        cluster.serve("coordinator")
        cluster.serve("preprocess")
        for number in range(WORKERS):
            cluster.serve(f"train-{number}", IDLE_SERVICE, JOB_SECONDS=str(job_seconds))
        wait_for(lambda: len(cluster.client.workers()) == WORKERS + 2, 600)
        print_table(
            [f"Jobs of {job_seconds} s, {WORKERS} workers", "first to last", "busy", "coordinator's CPU a job"],
            (idle_jobs(cluster, jobs) for jobs in sizes),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--job-seconds", type=float, default=0.5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        many_workers(Path(scratch), options.jobs, options.job_seconds)
