"""Times each interface beside its peer, and fails if one misses its goal.

A row's ratio is the peer's time over ours. Both sides get one core, unless the row says otherwise.
"""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

from measuring import one_core, print_line
from rows import Row, Setting, Supplier
from tests.helpers.environment import Skipped

# Each has SUPPLIERS, a dictionary of suppliers by name. They are imported late, since each process that `apart`
# starts imports this module, and would count them in its peak memory.
MODULES = (
    *("start_up", "studies", "commands", "audit", "estimators", "samplers", "table_formats", "clinical_formats"),
    *("submitting", "training", "lstm", "baselines", "importance"),
)
HEADER = ("interface", "input", "equiprog", "peak GB", "peer or baseline", "its time", "ratio", "goal", "")


def all_suppliers() -> dict[str, Supplier]:
    return {name: supplier for module in MODULES for name, supplier in import_module(module).SUPPLIERS.items()}


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def cells(row: Row) -> list[str]:
    ours = duration(row.ours.seconds), f"{row.ours.peak_bytes / 1e9:.2f}"
    ratio = f"{row.ratio:,.{2 if row.ratio < 10 else 0}f}×"
    return [row.interface, row.input, *ours, row.peer, duration(row.peer_seconds), ratio, f"{row.goal:.2g}×"]


def supplied(supplier: Supplier, scale: float) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, one_core():
        yield from supplier(Setting(Path(folder), scale))


def print_rows(suppliers: dict[str, Supplier], scale: float) -> int:
    """Returns how many rows missed their goals or failed. Goals hold at the full size only."""
    print_line(HEADER)
    print_line(["---"] * len(HEADER))
    faults, seconds = 0, {}
    for name, supplier in suppliers.items():
        started = time.perf_counter()
        try:
            for row in supplied(supplier, scale):
                missed = scale == 1 and row.ratio < row.goal
                faults += missed
                print_line([*cells(row), "MISSED" if missed else ""])
        except Skipped as reason:
            print_line([name, f"Skipped: {reason}", *[""] * (len(HEADER) - 2)])
        except Exception:
            faults += 1
            print_line([name, *[""] * (len(HEADER) - 2), "FAILED"])
            traceback.print_exc()
        seconds[name] = time.perf_counter() - started
    print("\nSeconds spent:", ", ".join(f"{name} {own:.0f}" for name, own in seconds.items()), file=sys.stderr)
    return faults


def main() -> None:
    with one_core():  # a library may size its thread pool when it is imported
        suppliers = all_suppliers()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help=f"such as 'read-*', of: {', '.join(suppliers)}")
    parser.add_argument("--scale", type=float, default=1, help="under 1, shrinks the inputs and ignores the goals")
    options = parser.parse_args()
    chosen = {name: own for name, own in suppliers.items() if any(fnmatch(name, like) for like in options.patterns)}
    if not chosen:
        parser.error(f"The rows' names are: {', '.join(suppliers)}")
    if faults := print_rows(chosen, options.scale):
        raise SystemExit(f"Missed or failed: {faults}")


if __name__ == "__main__":
    main()
