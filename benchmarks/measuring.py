"""Clocks, commands and tables for the benchmark scripts."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

CORES = sorted(os.sched_getaffinity(0))
# Slower actions are timed once: their noise is small, and their repeats would be most of the run.
REPEATS, REPEATED_FOR_SECONDS = 5, 1.5

T = TypeVar("T")


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of its largest process


class Failed(Exception):
    """What was to be timed did not finish, or gave a wrong result."""


def fastest(action: Callable[[], object], repeats: int = REPEATS) -> float:
    """A slow action runs once, so call compiled code beforehand."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < REPEATED_FOR_SECONDS:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)


def cost(action: Callable[[], object], repeats: int = REPEATS) -> Cost:
    """The peak counts all that this process holds, so call this by way of `apart`, and import peers elsewhere."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    return Cost(fastest(action, repeats), peak_bytes(os.getpid()))


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def apart(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a module's function in a new process, whose libraries size their thread pools to its cores."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Holds for this thread, and for the processes that it starts."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES[:count])
    try:
        with threadpool_limits(count):
            yield
    finally:
        os.sched_setaffinity(0, before)


one_core = partial(on_cores, 1)


def command_cost(*command: str | Path, repeats: int = 1, environment: Mapping[str, str] | None = None) -> Cost:
    peaks = []

    def run() -> None:
        # GNU time, since a child that is forked from here would count this process's memory as its own.
        done = subprocess.run(["time", "--format=%M", *command], capture_output=True, text=True, env=environment)
        if done.returncode:
            raise Failed(done.stderr)
        peaks.append(1024 * int(done.stderr.split()[-1]))

    return Cost(fastest(run, repeats), max(peaks))


def print_line(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_table(header: Sequence[str], *rows: Sequence[str]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print_line(row)
    print(flush=True)
