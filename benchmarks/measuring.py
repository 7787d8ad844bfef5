"""Clocks, commands and tables for the benchmark scripts."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

EQUIPROG = Path(sys.executable).with_name("equiprog")


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of its largest process


def fastest(action: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)


def command_cost(*command: str | Path, one_core: bool = False) -> Cost:
    # GNU time, since a child that is forked from here would count this process's memory as its own.
    pin = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if one_core else []
    started = time.perf_counter()
    done = subprocess.run([*pin, "time", "--format=%M", *command], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Cost(time.perf_counter() - started, 1024 * int(done.stderr.split()[-1]))


def print_table(header: Sequence[str], *rows: Sequence[str]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(row), "|")
    print(flush=True)
