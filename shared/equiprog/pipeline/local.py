"""A whole study on this machine."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from equiprog.config.study import Study
from equiprog.data.readers.registry import gather
from equiprog.pipeline.compaction import compact
from equiprog.pipeline.costs import costs
from equiprog.pipeline.devices import DeviceChoice, find_device
from equiprog.pipeline.jobs import NeighbourJob, PreprocessJob, is_bundle
from equiprog.pipeline.own_estimators import store_objects
from equiprog.pipeline.plan import Plan, plan_study
from equiprog.pipeline.pool import execute
from equiprog.pipeline.progress import Progress, print_estimate, while_reading
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.run_record import run_record
from equiprog.pipeline.schedule import Schedule
from equiprog.pipeline.workspace import Workspace
from equiprog.report.files import ReportManifest
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore

# In seconds of training networks on the cores. A shorter study gains less than starting torch and CUDA costs.
WORTH_A_GPU = 30
ATTEMPTS = 3


def run_locally(
    study: Study, out: Path, workers: int, progress: bool = False, device: DeviceChoice = "auto"
) -> list[str]:
    """Bring `out` up to date with the study, reusing what it holds, and return the report's summary."""
    return run_on(partial(gather, study.data), study, out, workers, progress, device)


def run_on(
    data: Callable[[], bytes],
    study: Study,
    out: Path,
    workers: int,
    progress: bool = False,
    device: DeviceChoice = "auto",
    noted: Mapping[str, Any] = {},
) -> list[str]:
    """`data` gives the content of the study's file, and `noted` further keys of `run.json`."""
    attempt = partial(_attempt, data, study, out, workers, progress, device, noted)
    # Each attempt starts by removing what is damaged. So only damage that comes during one takes another.
    for _ in range(ATTEMPTS - 1):
        with suppress(artifacts.DamagedResult):
            return attempt()
    return attempt()


def _attempt(
    data: Callable[[], bytes],
    study: Study,
    out: Path,
    workers: int,
    progress: bool,
    device: DeviceChoice,
    noted: Mapping[str, Any],
) -> list[str]:
    started, insisted = time.perf_counter(), None if device == "auto" else find_device(device)
    content = data()
    preprocess = PreprocessJob.of(content, study)
    seconds: dict[str, float] = defaultdict(float)
    with ResultsFolder(out) as folder:
        store = DirectoryStore(folder.store)
        workspace = Workspace(store)
        if not _has_cohort(preprocess, workspace):
            from equiprog.pipeline.stages.preprocess import read_cohort, save_cohort  # brings the table readers

            # The file may hold names and other excluded columns, so it never goes through the store.
            reading = time.perf_counter()
            with while_reading(progress):
                save_cohort(read_cohort(content, preprocess.settings), preprocess, workspace)
            seconds["preprocess"] = time.perf_counter() - reading
        del content
        cohort = workspace.cohort(preprocess.folder)
        plan = plan_study(study, preprocess, cohort)
        schedule = Schedule(costs(plan, cohort), _done(plan, store))
        long = schedule.network_seconds / workers > WORTH_A_GPU
        workspace.device = find_device(device) if device == "auto" and long else insisted
        devices: set[str] = set()
        if progress and workspace.device:
            print(f"Training networks on {workspace.device.name}. A run that is interrupted resumes.", file=sys.stderr)
        elif progress:
            print_estimate(schedule, workers)
        with (
            closing(Progress(schedule.models_to_train, progress)) as bar,
            closing(execute(schedule, folder.store, workspace, workers, study.models.values())) as finished_jobs,
        ):
            for job, took in finished_jobs:
                seconds[job.service] += took
                if workspace.device and is_bundle(job):
                    devices.add(workspace.device.name)
                bar.follow(schedule)
        del cohort, workspace
        report, files = artifacts.load(store, plan.report.key, ReportManifest)
        seconds["total"] = time.perf_counter() - started
        record = run_record(plan, report, schedule.models_to_train, workers, seconds, devices, noted)
        folder.publish({name: files.pop(name).tobytes() for name in list(files)}, record)
        store_objects(study.models.values(), store, preprocess.folder)
        compact(store, plan.report)
        store.keep_only(preprocess.folder)
    return report.summary


def _done(plan: Plan, store: DirectoryStore) -> set[str]:
    """The results that are stored and whole, and the searches for neighbours that no missing model needs."""
    stored = {work.key for work in (*plan.experiments, *plan.steps)}.intersection(store.keys(plan.report.cohort))
    stored -= artifacts.discard_damaged(store, stored)
    needed = {key for experiment in plan.experiments if experiment.key not in stored for key in experiment.needs}
    return stored | {step.key for step in plan.steps if isinstance(step, NeighbourJob) and step.key not in needed}


def _has_cohort(job: PreprocessJob, workspace: Workspace) -> bool:
    try:
        workspace.cohort(job.folder)
    except artifacts.DamagedResult:
        workspace.store.delete(job.key)
        return False
    return True
