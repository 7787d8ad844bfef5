"""Ten times the rows must cost at most twelve times the time and the memory."""

import argparse
import tempfile
from pathlib import Path

from measuring import Cost, command_cost, print_table
from tests.helpers.environment import EQUIPROG
from tests.helpers.tables import SEER_STUDY, seer_sized_table, write_study

MOST_GROWTH = 12
# Named, since the automatic targets would differ between the sizes.
STUDY = SEER_STUDY | {"data": "cohort.csv", "targets": ["race=level 4"], "units": [1, 2, 4], "protocol": {"folds": 3}}


def costs(folder: Path, rows: int) -> dict[str, Cost]:
    folder.mkdir()
    seer_sized_table(rows).write_csv(folder / "cohort.csv")
    study = write_study(folder / "study.yaml", STUDY)
    commands = {
        "init": [folder / "cohort.csv", "--out", folder / "draft.yaml"],
        "check": [study],
        "run": [study, "--out", folder / "results", "--workers", "1"],
    }
    return {name: command_cost(EQUIPROG, name, *arguments) for name, arguments in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25_000, help="of the smaller table")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        costs(Path(folder) / "compiling", 2000)
        small, large = (costs(Path(folder) / str(count), count) for count in (rows, 10 * rows))
    lines, worst = [], 0.0
    for name in small:
        for what, unit, scale, few, many in zip(
            ("time", "memory"), ("s", "MB"), (1, 1e6), small[name], large[name], strict=True
        ):
            lines.append(
                [f"`{name}`, {what}", f"{few / scale:,.1f} {unit}", f"{many / scale:,.1f} {unit}", f"{many / few:.1f}×"]
            )
            worst = max(worst, many / few)
    print_table(["start-up included", f"{rows:,} rows", f"{10 * rows:,} rows", "growth"], *lines)
    if worst > MOST_GROWTH:
        raise SystemExit(f"A cost grew {worst:.1f} times, which is more than {MOST_GROWTH}.")


if __name__ == "__main__":
    main()
