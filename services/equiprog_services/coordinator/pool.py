"""Worker processes on this machine."""

import multiprocessing
import signal
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

from equiprog.errors import RunError
from equiprog.jobs import SERVICES, Job, result_keys
from equiprog.store.directory import DirectoryStore
from equiprog_services.coordinator.lifeline import end_with
from equiprog_services.coordinator.schedule import Schedule
from equiprog_services.handlers import handle
from equiprog_services.workspace import Workspace


def timed(job: Job, workspace: Workspace) -> float:
    started = time.perf_counter()
    handle(job, workspace)
    return time.perf_counter() - started


def execute(
    schedule: Schedule, root: Path, workspace: Workspace, workers: int
) -> Generator[tuple[Job, float], None, None]:
    """Run the schedule to its end, yielding each job as it finishes, with its seconds."""
    if min(workers, schedule.models_to_train) > 1:
        yield from _in_processes(schedule, root, min(workers, schedule.models_to_train))
    while job := _take(schedule, 1):
        seconds = timed(job, workspace)
        schedule.record(result_keys(job))
        yield job, seconds


def _take(schedule: Schedule, workers: int) -> Job | None:
    return next(filter(None, (schedule.take(service, workers) for service in SERVICES)), None)


def _in_processes(schedule: Schedule, root: Path, workers: int) -> Generator[tuple[Job, float], None, None]:
    # Spawned, not forked: the table reader's threads do not survive a fork.
    context = multiprocessing.get_context("spawn")
    watched, lifeline = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(watched,))
    running: dict[Future[float], Job] = {}
    try:
        while not schedule.finished:
            while len(running) < 2 * workers and (job := _take(schedule, workers)):
                running[pool.submit(_work, job, root)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, seconds = running.pop(future), future.result()
                schedule.record(result_keys(job))
                yield job, seconds
    except BrokenProcessPool:
        raise RunError(
            "A worker process died, most likely for lack of memory. "
            "Finished models are kept: run the same command again, with fewer `--workers`."
        ) from None
    finally:
        lifeline.close()
        pool.shutdown()


def _start_worker(lifeline: Connection) -> None:
    # Ctrl-C reaches the whole process group, and only the parent should answer it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(lifeline)


@cache
def _workspace(root: Path) -> Workspace:
    return Workspace(DirectoryStore(root))


def _work(job: Job, root: Path) -> float:
    return timed(job, _workspace(root))
