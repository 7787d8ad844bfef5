"""Times each interface beside its peer. Fails if one fails, falls under its floor, or grows too fast with its rows."""

import argparse
import tempfile
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import ROUND_DOWN
from decimal import Context as Precision
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import yaml

from benchmarks.harness import MAX_GROWTH, Context, Row, on_cores, print_table
from benchmarks.results_page import ResultsPage, this_machine
from tests.helpers.environment import Skipped

# The sections of results.md, each with the module that holds its BENCHMARKS. They are imported late, since
# every timed process imports this module, and would count them in its peak memory.
SECTIONS = {
    "Networks": "networks",
    "Other models, and importance": "other_models",
    "Whole studies": "studies",
    "Services": "services",
    "Commands and Python": "commands",
    "Alerts": "alerts",
    "Validating and monitoring": "later_patients",
    "Ten times the rows": "scaling",
    "Samplers": "samplers",
    "Reading": "reading",
}
HEADER = "interface", "input", "equiprog", "peak GB", "peer or baseline", "its time", "ratio", "goal", "floor", ""
FLOORS = Path(__file__).with_name("floors.yaml")
FLOOR_SHARE = 0.8  # of the measured ratio
LONG_WAIT = 0.5  # seconds

Benchmarks = dict[str, Callable[[Context], Iterator[Row]]]


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:,g}×"


@dataclass
class Runner:
    floors: dict[str, float]
    page: ResultsPage
    scale: float = 1
    new_floors: dict[str, float] = field(default_factory=dict)
    under_floor: int = 0
    too_steep: int = 0
    failed: int = 0

    def table_rows(self, benchmarks: Benchmarks) -> Iterator[list[str]]:
        blank = [""] * (len(HEADER) - 2)
        for name, benchmark in benchmarks.items():
            rows = []
            try:
                with tempfile.TemporaryDirectory() as folder, on_cores(1):
                    for row in benchmark(Context(Path(folder), self.scale)):
                        rows.append(self.check(row))
                        yield rows[-1]
            except Skipped as reason:
                yield [name, f"Skipped: {reason}", *blank]
                continue
            except Exception:
                self.failed += 1
                traceback.print_exc()
                rows.append([name, *blank, "FAILED"])
                yield rows[-1]
            if self.scale == 1:
                self.page.record(name, rows, this_machine())

    def check(self, row: Row) -> list[str]:
        """Compares a row with its goal and floor, which hold at the full size only, and returns its cells."""
        goal, floor, marks = None, None, []
        if self.scale == 1:
            goal = row.goal if row.ours.seconds * row.calls >= LONG_WAIT else None
            floor = self.floors.get(row.key)
        if goal and row.ratio < goal:
            marks.append("under goal")
        if goal and not floor:
            marks.append("no floor")
        if floor and row.ratio < floor:
            marks.append("UNDER FLOOR")
            self.under_floor += 1
        if self.scale == 1 and max(row.growth, default=0) > MAX_GROWTH:
            marks.append("GROWS TOO FAST")
            self.too_steep += 1
        if goal or floor:
            self.new_floors[row.key] = float(Precision(2, ROUND_DOWN).create_decimal(f"{FLOOR_SHARE * row.ratio:g}"))
        growth = "time grew {:.1f}×, memory {:.1f}×".format(*row.growth) if row.growth else ""
        label = "; ".join(filter(None, [row.input, row.note, growth]))
        ours = duration(row.ours.seconds), f"{row.ours.peak_bytes / 1e9:.2f}"
        peer = row.peer.name, duration(row.peer.seconds)
        ratio = f"{row.ratio:.2f}×" if row.ratio < 10 else f"{row.ratio:,.0f}×"
        return [row.interface, label, *ours, *peer, ratio, times(goal), times(floor), ", ".join(marks)]


def all_sections() -> dict[str, Benchmarks]:
    with on_cores(1):  # a library may size its thread pool when it is imported
        return {title: import_module(f"benchmarks.{module}").BENCHMARKS for title, module in SECTIONS.items()}


def main(sections: dict[str, Benchmarks], arguments: list[str] | None = None, floors_file: Path = FLOORS) -> None:
    names = [name for benchmarks in sections.values() for name in benchmarks]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help=f"such as 'read-*', of: {', '.join(names)}")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--scale", type=float, default=1, help="under 1, a trial: no goal, floor or results.md")
    modes.add_argument("--write-floors", action="store_true", help="sets the floors of the rows that are run")
    options = parser.parse_args(arguments)
    chosen = [name for name in names if any(fnmatch(name, pattern) for pattern in options.patterns)]
    if not chosen:
        parser.error(f"The benchmarks are: {', '.join(names)}")

    page = ResultsPage(floors_file.with_name("results.md"), HEADER, sections)
    runner = Runner(yaml.safe_load(floors_file.read_bytes()), page, options.scale)
    for title, benchmarks in sections.items():
        if selected := {name: benchmark for name, benchmark in benchmarks.items() if name in chosen}:
            print(f"## {title}\n")
            print_table(HEADER, runner.table_rows(selected))
    if options.write_floors:
        floors_file.write_bytes(yaml.safe_dump(runner.floors | runner.new_floors, allow_unicode=True, encoding="utf-8"))
    if runner.failed or runner.too_steep or (runner.under_floor and not options.write_floors):
        raise SystemExit(
            f"Rows under their floor: {runner.under_floor}. Rows that grow too fast: {runner.too_steep}. "
            f"Failed benchmarks: {runner.failed}."
        )


if __name__ == "__main__":
    main(all_sections())
