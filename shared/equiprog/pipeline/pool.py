"""Worker processes on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

from equiprog.errors import RunError
from equiprog.interrupts import uninterrupted
from equiprog.models.estimator import factories
from equiprog.models.kind import ModelKind
from equiprog.pipeline.devices import Device
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import SERVICES, Job, is_bundle, result_keys
from equiprog.pipeline.own_estimators import for_workers
from equiprog.pipeline.schedule import Schedule, WorkerCapacity
from equiprog.pipeline.workspace import Workspace
from equiprog.store.directory import DirectoryStore

FinishedJobs = Generator[tuple[Job, float], None, None]
# Python refuses a larger pool there.
MOST_ON_WINDOWS = 61


def _timed(job: Job, workspace: Workspace) -> float:
    started = time.perf_counter()
    handle(job, workspace)
    return time.perf_counter() - started


def execute(
    schedule: Schedule, root: Path, workspace: Workspace, workers: int, models: Iterable[ModelKind] = ()
) -> FinishedJobs:
    """Run the schedule of these `models` to its end, yielding each job as it finishes, with its seconds."""
    workers = min(workers, schedule.models_to_train)
    if sys.platform == "win32":
        workers = min(workers, MOST_ON_WINDOWS)
    if workers > 1:
        yield from _in_processes(schedule, root, workers, workspace.device, for_workers(models))
    while job := _take(schedule, _capacity(1, workspace.device), for_gpu=True):
        seconds = _timed(job, workspace)
        _record(schedule, job, seconds)
        yield job, seconds


def _record(schedule: Schedule, job: Job, seconds: float) -> None:
    schedule.time_job(result_keys(job), is_bundle(job), seconds)
    schedule.record(result_keys(job))


def _capacity(workers: int, device: Device | None) -> WorkerCapacity:
    """A GPU keeps a core busy too, so its process is one of the workers."""
    return WorkerCapacity(workers - 1, 1, device.narrowest, not device.insisted) if device else WorkerCapacity(workers)


def _take(schedule: Schedule, capacity: WorkerCapacity, for_gpu: bool) -> Job | None:
    return next(filter(None, (capacity.take(schedule, service, for_gpu) for service in SERVICES)), None)


def _in_processes(
    schedule: Schedule, root: Path, workers: int, device: Device | None, estimators: factories.Handover
) -> FinishedJobs:
    # Spawned, not forked: the table reader's threads do not survive a fork.
    context = multiprocessing.get_context("spawn")
    child_pipe, parent_pipe = context.Pipe(duplex=False)
    capacity = _capacity(workers, device)
    # Keyed by whether the pool has the GPU. A pool starts no process until it is given work.
    pools = {
        for_gpu: ProcessPoolExecutor(size, context, initializer=_start_worker, initargs=(child_pipe, estimators))
        for for_gpu, size in ((True, 1), (False, capacity.cores))
    }
    running: dict[Future[float], tuple[Job, bool]] = {}
    free_slots = {True: capacity.gpus, False: 2 * capacity.cores}
    try:
        while not schedule.finished:
            for for_gpu, pool in pools.items():
                while free_slots[for_gpu] and (job := _take(schedule, capacity, for_gpu)):
                    # This may start a worker, which cannot ignore Ctrl-C until it has imported this module.
                    with uninterrupted():
                        running[pool.submit(_work, job, root, device)] = job, for_gpu
                    free_slots[for_gpu] -= 1
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, for_gpu), seconds = running.pop(future), future.result()
                free_slots[for_gpu] += 1
                _record(schedule, job, seconds)
                yield job, seconds
    except BrokenProcessPool:
        raise RunError(
            "A worker process died, most likely for lack of memory. "
            "Finished models are kept: run the same command again, with fewer `--workers`."
        ) from None
    finally:
        parent_pipe.close()
        for pool in pools.values():
            pool.shutdown()


def _start_worker(parent_pipe: Connection, estimators: factories.Handover) -> None:
    # Ctrl-C reaches the whole process group, and only the parent should answer it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent_pipe)
    factories.accept(estimators)


@cache
def _workspace(root: Path, device: Device | None) -> Workspace:
    return Workspace(DirectoryStore(root), device=device)


def _work(job: Job, root: Path, device: Device | None) -> float:
    return _timed(job, _workspace(root, device))


def exit_with_parent(parent_pipe: Connection) -> None:
    """Nothing is ever sent down this pipe. It closes when the parent ends, however it ends."""

    def watch() -> None:
        parent_pipe.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
