"""The coordinator under many workers whose jobs only wait."""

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
UNITS = 200


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle_jobs(cluster: Cluster, workers: list[str], jobs: int) -> list[str]:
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
    lines = (line.split() for name in workers for line in cluster.log(name).splitlines())
    spans = np.array([line[1:] for line in lines if line[:1] == ["busy"]], float)
    spans = spans[spans[:, 0] > started]
    busy = np.diff(spans).sum() / (len(workers) * np.ptp(spans))
    return [f"{len(spans):,}", f"{busy:.1%}", f"{1000 * cpu / len(spans):.2f} ms"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--job-seconds", default="0.5")
    parser.add_argument("--workers", type=int, default=32)
    options = parser.parse_args()
    workers = [f"train-{number}" for number in range(options.workers)]
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        simulate_cohort().write_csv(cluster.folder / "cohort.csv")
        cluster.serve("coordinator")
        cluster.serve("preprocess")
        for name in workers:
            cluster.serve(name, IDLE_SERVICE, JOB_SECONDS=options.job_seconds)
        wait_for(lambda: len(cluster.client.workers()) == len(workers) + 2, 600)
        header = "jobs", "share of the time that workers spend in the wait", "coordinator's CPU time a job"
        print_table(header, (idle_jobs(cluster, workers, jobs) for jobs in options.jobs))
