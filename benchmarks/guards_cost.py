"""The CPU time of `equiprog check` on 250,000 rows, beside that of an earlier commit.

python -m benchmarks.guards_cost COMMIT
"""

import argparse
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from benchmarks.evaluation import cpu_seconds
from benchmarks.harness import print_table
from tests.helpers.environment import ROOT
from tests.helpers.tables import SEER_ROWS, SEER_STUDY, seer_sized_table, write_study


def studies() -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
    random, registry = np.random.default_rng(0), seer_sized_table()
    yield "A registry: 50 categories, 6 numbers", registry, SEER_STUDY
    yield "5 categories, whose rows repeat", registry.select("died", *(f"code_{n}" for n in range(45, 50))), SEER_STUDY
    stays = pl.DataFrame({f"lab_{index}": random.lognormal(3, 1, SEER_ROWS).round(1) for index in range(40)})
    stays = stays.with_columns(
        registry["died"],
        registry["code_49"],
        months=random.integers(1, 180, SEER_ROWS),
        patient_id=random.integers(SEER_ROWS // 2, size=SEER_ROWS),
    )
    followed = {"outcome": {"time": "months", "event": "died", "horizon": 60}, "patient": "patient_id"}
    yield "40 numbers, follow-up and repeated patients", stays, SEER_STUDY | followed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--repeats", type=int, default=5)
    options, rows = parser.parse_args(), []
    with TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["git", "archive", "-o", folder / "old.tar", options.commit], cwd=ROOT, check=True)
        subprocess.run(["tar", "-xf", "old.tar"], cwd=folder, check=True)
        for title, table, keys in studies():
            table.write_csv(folder / "table.csv")
            study = write_study(folder / "study.yaml", keys | {"data": "table.csv"})
            runs = [[cpu_seconds(code, "check", study) for code in (folder, ROOT)] for _ in range(options.repeats)]
            then, now = np.min(runs, axis=0)
            rows.append([title, f"{then:.2f}", f"{now:.2f}", f"{now / then - 1:+.0%}"])
    print_table(["Table", "Then (CPU s)", "Now (CPU s)", "Change"], rows)


if __name__ == "__main__":
    main()
