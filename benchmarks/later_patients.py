"""`validate` and `monitor`, from the start of the command to its last file."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import fairlearn
from benchmarks.harness import Context, Peer, Row, command_cost
from tests.helpers.environment import EQUIPROG
from tests.helpers.simulated_monitoring import INPUTS, exported, patients

BY_HAND = Path(__file__).with_name("monitor_by_hand.py")


def save(path: Path, seed: int, rows: int) -> Path:
    patients(seed, rows).drop("truth", "luck").write_csv(path)
    return path


def validate_rows(context: Context) -> Iterator[Row]:
    """The peer is given its predictions for nothing."""
    folder = context.folder
    exported(patients(0, context.sized(10_000, 2000)), folder)
    start_up = command_cost(sys.executable, "-c", "import fairlearn.metrics").seconds
    for rows in 1000, context.sized(1_000_000, 1200):
        ours = command_cost(
            EQUIPROG, "validate", folder / "model", save(folder / "later.csv", 1, rows), "--out", folder / "out"
        )
        yield Row("`validate`", f"{rows:,} rows", ours, fairlearn(rows, start_up))


def monitor_rows(context: Context) -> Iterator[Row]:
    folder, options = (
        context.folder,
        ["--outcome", "died", "--score", "risk", "--group", "ward", "--threshold", "0.2", "--search"],
    )
    for before, rows in (5000, 5000), (context.sized(200_000, 5000), context.sized(2_000_000, 6000)):
        baseline, later = save(folder / "before.csv", 0, before), save(folder / "later.csv", 1, rows)
        command_cost(EQUIPROG, "audit", baseline, *options, *INPUTS, "--out", folder / "audit")
        out = "--out", folder / f"out-{rows}"
        ours = command_cost(EQUIPROG, "monitor", folder / "audit", later, "--date", "date", *out, repeats=2)
        peer = command_cost(sys.executable, BY_HAND, baseline, later, folder / "by-hand", repeats=2)
        yield Row("`monitor`", f"{rows:,} rows in 24 months", ours, Peer(peer.seconds, "pandas, SciPy and Matplotlib"))


BENCHMARKS = {"validate": validate_rows, "monitor": monitor_rows}
