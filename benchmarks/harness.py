"""Timers, and the rows that benchmarks yield."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

CORES = sorted(os.sched_getaffinity(0))
# Slower actions are timed once: their noise is small, and their repeats would be most of the run.
REPEATS, REPEAT_FOR_SECONDS = 5, 1.5
# The goal where both sides are nearly all one library's call. Two timings of one call can differ by a tenth.
PARITY = 0.9
# Of time and of memory, for ten times the rows.
MAX_GROWTH = 12

Action = Callable[[], object]


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of its largest process


class Peer(NamedTuple):
    seconds: float
    name: str  # ends in "scaled" if it was timed on a sample


class Row(NamedTuple):
    interface: str
    input: str
    ours: Cost
    peer: Peer
    goal: float = 2.0
    calls: int = 1  # how many such calls a user waits for, as for the epochs of a study
    note: str = ""  # what the run found out about the input; no part of the key
    on_a_tenth: Cost | None = None  # of the rows

    @property
    def key(self) -> str:
        return f"{self.interface} | {self.input}"

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds

    @property
    def growth(self) -> list[float]:
        """Of time and of memory, if it was also run on a tenth of the rows."""
        return [whole / tenth for whole, tenth in zip(self.ours, self.on_a_tenth or (), strict=False)]


class Context(NamedTuple):
    folder: Path  # empty, and removed after the benchmark's last row
    scale: float  # 1 for figures, and less to try a benchmark out

    def sized(self, full: int, least: int = 300) -> int:
        return max(round(full * self.scale), min(least, full))


def fastest(action: Action, repeats: int = REPEATS) -> float:
    times: list[float] = []
    while len(times) < repeats and sum(times) < REPEAT_FOR_SECONDS:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)


def fastest_peer(actions: Mapping[str, Action]) -> Peer:
    return min(Peer(fastest(action), name) for name, action in actions.items())


def cost(action: Action, warm_up: Action | None = None, repeats: int = REPEATS) -> Cost:
    """Times an action in a new process, after an untimed call of `warm_up`, or else of the action itself.

    The peak counts all that the action's module imports, so such modules import their peers late.
    """
    return costs([action], warm_up or action, repeats)[0]


def costs(actions: Sequence[Action], warm_up: Action, repeats: int = REPEATS) -> list[Cost]:
    """As `cost`, in turn and in one process. Put the smallest first, since a process keeps some of its memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_costs_here, actions, warm_up, repeats).result()


def _costs_here(actions: Sequence[Action], warm_up: Action, repeats: int) -> list[Cost]:
    warm_up()
    return [_cost_here(action, repeats) for action in actions]


def _cost_here(action: Action, repeats: int) -> Cost:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    return Cost(fastest(action, repeats), peak_bytes(os.getpid()))


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def command_cost(*command: str | Path, repeats: int = 1, environment: Mapping[str, str] | None = None) -> Cost:
    peaks = []

    def run() -> None:
        # GNU time, since a child that is forked from here would count this process's memory as its own.
        done = subprocess.run(["time", "--format= %M", *command], capture_output=True, text=True, env=environment)
        if done.returncode:
            raise RuntimeError(done.stderr)
        peaks.append(1024 * int(done.stderr.split()[-1]))

    return Cost(fastest(run, repeats), max(peaks))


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


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """In Markdown."""
    for cells in chain([header, ["---"] * len(header)], rows):
        yield f"| {' | '.join(map(str, cells))} |"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row as soon as it is ready."""
    for line in table_lines(header, rows):
        print(line, flush=True)
    print(flush=True)
