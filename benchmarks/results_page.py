"""results.md: the last rows of each benchmark, and the machine that gave them."""

import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import CORES, table_lines

INTRODUCTION = """# Benchmark results

`make bench` writes this page. A benchmark that was not run keeps its last rows.
[Benchmarks](../docs/benchmarks.md) explains the peers, goals and floors.
"""
LIBRARIES = "numba", "polars", "scikit-learn", "lightgbm", "torch"
VECTOR_UNITS = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}


def this_machine() -> str:
    system = Path("/proc/cpuinfo").read_text() + Path("/proc/meminfo").read_text()
    facts = dict(re.findall(r"^(.+?)\s*: +(.*)$", system, re.M))
    flags = facts.get("flags", facts.get("Features", "")).split()
    vectors = [name for flag, name in VECTOR_UNITS.items() if flag in flags][:1]
    processor = ", ".join([facts.get("model name", platform.machine()), *vectors])
    gigabytes = int(facts["MemTotal"].split()[0]) / 2**20
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return f"{processor}; {len(CORES)} cores, {gigabytes:.0f} GB; Python {platform.python_version()}, {libraries}"


@dataclass
class ResultsPage:
    path: Path
    header: Sequence[str]
    sections: Mapping[str, Iterable[str]]  # the names of their benchmarks

    def record(self, benchmark: str, rows: Sequence[Sequence[str]], machine: str) -> None:
        """Replaces one benchmark's rows. Those of a benchmark that no longer exists are dropped."""
        results = self._read() | {benchmark: [[*cells, machine] for cells in rows]}
        machines: dict[str, int] = {}
        lines = [INTRODUCTION]
        for title, names in self.sections.items():
            table = [
                [name, *cells, machines.setdefault(measured_on, len(machines) + 1)]
                for name in names
                for *cells, measured_on in results.get(name, [])
            ]
            if table:
                lines += [f"## {title}\n", *table_lines(["benchmark", *self.header, "machine"], table), ""]
        lines += ["## Machines\n", *(f"{number}. {description}" for description, number in machines.items()), ""]
        self.path.write_text("\n".join(lines), encoding="utf-8")

    def _read(self) -> dict[str, list[list[str]]]:
        """Each row ends in its machine's description."""
        text = self.path.read_text(encoding="utf-8") if self.path.exists() else ""
        machines, results = dict(re.findall(r"^(\d+)\. (.*)$", text, re.M)), defaultdict(list)
        for name, cells, machine in re.findall(r"^\| (\S+) \| (.*) \| (\d+) \|$", text, re.M):
            results[name].append([*cells.split(" | "), machines[machine]])
        return results
