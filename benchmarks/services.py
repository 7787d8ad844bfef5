"""The services against `run`, two train workers against one, and the coordinator under 32 workers."""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from cluster import Cluster, wait_for
from equiprog.demo import simulate_cohort
from equiprog.jobs import SERVICES
from equiprog.study_file import load_study
from measuring import print_table
from tables import support2_study, write_study

CORES = len(os.sched_getaffinity(0))
IDLE_SERVICE = (sys.executable, Path(__file__).with_name("idle_service.py"))
WORKERS, UNITS = 32, 200


def seconds_of(cluster: Cluster, *arguments: object) -> float:
    started = time.perf_counter()
    if (done := cluster.command(*arguments)).returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - started


def submitted(cluster: Cluster, study: Path) -> float:
    """With nothing stored, from the start of the command to the results folder."""
    for status in cluster.client.statuses():
        cluster.client.delete(status.id)
    return seconds_of(cluster, "submit", study, "--wait", "--out", cluster.folder / "submitted")


def real_studies(folder: Path) -> None:
    with Cluster(folder) as cluster:
        trainers = [f"train-{number}" for number in range(max(CORES, 2))]
        for name in *(service for service in SERVICES if service != "train"), *trainers:
            cluster.serve(name)
        cluster.wait_for_services()
        # Compiles the kernels for both, and leaves the services as they are after their first study.
        submitted(cluster, support2_study(folder, units=[1, 2], protocol={"folds": 3}))
        study = support2_study(folder)
        times = {"run": seconds_of(cluster, "run", study, "--out", folder / "run"), "submit": submitted(cluster, study)}
        for name in "metrics.csv", "selection.csv":
            if (folder / "run" / name).read_bytes() != (folder / "submitted" / name).read_bytes():
                raise SystemExit(f"{name} differs between the runners.")
        models = json.loads((folder / "submitted" / "run.json").read_text())["models_trained"]

        training_bound = support2_study(folder, methods=["dp"], explain=False, model={"epochs": 50})
        for count in 2, 1:
            cluster.stop(*filter(cluster.is_up, trainers[count:]))
            cluster.wait_for_services()
            times[str(count)] = submitted(cluster, training_bound)
    print_table(
        ["SUPPORT2", "measured"],
        [f"The default study ({models} models), `run` on {CORES} cores", f"{times['run']:.1f} s"],
        ["The same with `submit --wait`, and the same tables", f"{times['submit']:.1f} s"],
        ["`submit` / `run`", f"{times['submit'] / times['run']:.2f}×"],
        ["DP alone with 50 epochs, one train worker", f"{times['1']:.1f} s"],
        ["The same with two", f"{times['2']:.1f} s"],
        ["One / two", f"{times['1'] / times['2']:.2f}×"],
    )


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle_jobs(cluster: Cluster, jobs: int) -> list[str]:
    """So many epochs that each model is a job. Busy is only the wait: storing the result counts against it."""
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
            *(idle_jobs(cluster, jobs) for jobs in sizes),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["studies", "workers"])
    parser.add_argument("--jobs", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--job-seconds", type=float, default=0.5)
    options = parser.parse_args()
    if options.only != "workers":
        with tempfile.TemporaryDirectory() as scratch:
            real_studies(Path(scratch))
    if options.only != "studies":
        with tempfile.TemporaryDirectory() as scratch:
            many_workers(Path(scratch), options.jobs, options.job_seconds)
