"""Ten times the rows must cost at most twelve times the time and the memory. Start-up is included."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import Cost, command_cost, print_table
from tests.helpers.environment import EQUIPROG
from tests.helpers.tables import SEER_STUDY, seer_sized_table, write_study

MAX_GROWTH = 12
# The target is named, since the automatic ones would differ between the sizes.
STUDY = SEER_STUDY | {"data": "cohort.csv", "targets": ["race=level 4"], "units": [1, 2, 4], "protocol": {"folds": 3}}


def costs(rows: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seer_sized_table(rows).write_csv(folder / "cohort.csv")
        study = write_study(folder / "study.yaml", STUDY)
        return {
            "`init`": command_cost(EQUIPROG, "init", folder / "cohort.csv", "--out", folder / "draft.yaml"),
            "`check`": command_cost(EQUIPROG, "check", study),
            "`run`": command_cost(EQUIPROG, "run", study, "--out", folder / "results", "--workers", "1"),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25_000, help="of the smaller table")
    rows = parser.parse_args().rows
    costs(2000)  # compiles the kernels
    small, large, table, worst = costs(rows), costs(10 * rows), [], 0.0
    for name in small:
        growth = [after / before for before, after in zip(small[name], large[name], strict=True)]
        shown = [f"{cost.seconds:.1f} s, {cost.peak_bytes / 1e9:.2f} GB" for cost in (small[name], large[name])]
        table.append([name, *shown, *(f"{factor:.1f}×" for factor in growth)])
        worst = max(worst, *growth)
    print_table(["command", f"{rows:,} rows", f"{10 * rows:,} rows", "growth of time", "of memory"], table)
    if worst > MAX_GROWTH:
        raise SystemExit(f"A cost grew {worst:.1f} times, which is more than {MAX_GROWTH}.")
