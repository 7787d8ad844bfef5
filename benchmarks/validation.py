"""How often `validate` says wrongly what has moved, or misses it; and NHANES against Kaplan-Meier. Not timings."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import equiprog
from benchmarks.harness import print_table
from tests.helpers import nhanes_cycles
from tests.helpers.simulated_monitoring import SHIFTS, exported, patients

STUDY_ROWS, NEW_ROWS = 6000, 5000
KINDS = "logistic", "mlp", "lightgbm"


def shift_rows(first: int, models: int) -> Iterator[list[object]]:
    """Each model has a study of its own, and meets each shift once. It meets patients who are like its own twice."""
    runs, wrong, missed = Counter[str](), Counter[str](), Counter[str]()
    for seed in range(first, first + models):
        with TemporaryDirectory() as folder:
            model = exported(patients(10 * seed, STUDY_ROWS), Path(folder), model=KINDS[seed % len(KINDS)])
        for place, name in enumerate([*SHIFTS, "nothing"], 1):
            shift = SHIFTS[name]
            moved = set(equiprog.validate(model, shift.patients(10 * seed + place, NEW_ROWS), progress=False).moved)
            runs[name] += 1
            wrong[name] += bool(moved - shift.moves - shift.may_move)
            missed[name] += bool(shift.moves - moved)
    for name, shift in SHIFTS.items():
        yield [name, ", ".join(shift.moves), runs[name], wrong[name], missed[name] if shift.moves else ""]


def nhanes() -> None:
    with TemporaryDirectory() as folder:
        found = nhanes_cycles.observed_expected(Path(folder))
    print_table(
        ["group", "observed/expected", "95% CI", "by Kaplan-Meier"],
        ([one.group, f"{one.value:.3f}", f"{one.low:.2f} to {one.high:.2f}", f"{one.reference:.3f}"] for one in found),
    )
    if not all(one.low < one.reference < one.high for one in found):
        sys.exit("Kaplan-Meier's ratio lies outside an interval.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["shifts", "nhanes"])
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--models", type=int, default=30)
    options = parser.parse_args()
    if options.table == "nhanes":
        nhanes()
    else:
        header = "what changes", "should be named", "runs", "something else is named", "it is missed"
        print_table(header, shift_rows(options.first_seed, options.models))
