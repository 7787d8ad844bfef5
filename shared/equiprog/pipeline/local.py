"""A whole study on this machine."""

import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from equiprog.config.study import Study
from equiprog.data.readers.registry import gather
from equiprog.pipeline.devices import Choice, find_device
from equiprog.pipeline.jobs import PreprocessJob, is_bundle, source_key
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.pool import execute, timed
from equiprog.pipeline.progress import Progress, print_estimate
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.pipeline.run_record import run_record
from equiprog.pipeline.schedule import Schedule
from equiprog.pipeline.workspace import Workspace
from equiprog.report.files import ReportManifest
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore

# In seconds of training networks on the cores. A shorter study gains less than starting torch and CUDA costs.
WORTH_A_GPU = 30


def run_locally(study: Study, out: Path, workers: int, progress: bool = False, device: Choice = "auto") -> list[str]:
    """Bring `out` up to date with the study, reusing what it holds, and return the report's summary."""
    started, insisted = time.perf_counter(), None if device == "auto" else find_device(device)
    content = gather(study.data)
    preprocess = PreprocessJob.of(content, study)
    seconds: dict[str, float] = defaultdict(float)
    with ResultsFolder(out) as folder:
        store = DirectoryStore(folder.store)
        workspace = Workspace(store)
        try:
            if not store.has(preprocess.key):
                store.put(source_key(preprocess.checksum), content)
                del content
                seconds["preprocess"] = timed(preprocess, workspace)
        finally:
            # The cohort has all that is needed, and the file may hold names and other excluded columns.
            store.delete(source_key(preprocess.checksum))
        plan = plan_study(study, preprocess, workspace.cohort(preprocess.folder))
        schedule = Schedule(plan.experiments, plan.steps, store.keys(preprocess.folder))
        long = schedule.network_samples * plan.seconds_per_sample / workers > WORTH_A_GPU
        workspace.device = find_device(device) if device == "auto" and long else insisted
        devices: set[str] = set()
        if progress and workspace.device:
            print(f"Training networks on {workspace.device.name}. A run that is interrupted resumes.", file=sys.stderr)
        elif progress:
            print_estimate(schedule.models_to_train, schedule.samples_to_train * plan.seconds_per_sample, workers)
        with (
            closing(Progress(schedule.models_to_train, schedule.samples_to_train, progress)) as bar,
            closing(execute(schedule, folder.store, workspace, workers)) as finished_jobs,
        ):
            for job, took in finished_jobs:
                seconds[job.service] += took
                if workspace.device and is_bundle(job):
                    devices.add(workspace.device.name)
                bar.show(schedule.left["train"], schedule.samples_left)
        report, files = artifacts.load(store, plan.report.key, ReportManifest)
        seconds["total"] = time.perf_counter() - started
        record = run_record(plan, report, schedule.models_to_train, workers, seconds, devices)
        folder.publish({name: file.tobytes() for name, file in files.items()}, record)
        store.keep_only(preprocess.folder)
    return report.summary
