"""How often confidence intervals cover the truth, and verdicts are right. These are seeded counts, not timings."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.harness import print_table
from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from equiprog.data.readers.table import read_table
from equiprog.evaluation.verdicts import Verdict
from tests.helpers.environment import REAL_DATA, ROOT
from tests.helpers.simulated_studies import STUDY, coverage, dp_study, reseeded, simulated

SUPPORT2 = REAL_DATA / "support2" / "support2.csv"
SENSITIVITIES = 0.5, 0.8, 0.9
# The rows, and how many of the five risk factors differ in the target.
COHORTS = (10_000, 0), (10_000, 2), (10_000, 5), (30_000, 5)


def counts(verdicts: list[Verdict]) -> list[int]:
    return [verdicts.count(verdict) for verdict in Verdict]


def coverage_rows(seeds: range, units: list[int]) -> Iterator[list[object]]:
    for events, rows in product((30, 300), (1, 3)):
        yield [events, rows, *(f"{coverage(events, true, rows, seed=seeds[0]):.1%}" for true in SENSITIVITIES)]


def dp_rows(seeds: range, units: list[int]) -> Iterator[list[object]]:
    for rows, differing in COHORTS:
        results = [dp_study(rows, differing, seed, units=units) for seed in seeds]
        gain = np.mean([result.differences["control"].value for result in results])
        yield [f"{rows:,}", differing, *counts([result.verdict for result in results]), f"{gain:.3f}"]


def reseeded_rows(seeds: range, units: list[int]) -> Iterator[list[object]]:
    study = Study.model_validate(STUDY)
    yield ["none differs", *counts([reseeded(simulated(10_000, 0, seed), study, [seed, 0])[0] for seed in seeds])]
    if SUPPORT2.exists():
        study = load_study(ROOT / "examples" / "support2.yaml")
        yield ["SUPPORT2", *counts(reseeded(read_table(SUPPORT2.read_bytes(), study.data), study, seeds[:10]))]


TABLES = {
    "coverage": (["Events", "Rows a patient", *(f"Sensitivity {true}" for true in SENSITIVITIES)], coverage_rows),
    "helps": (["Rows", "Risk factors that differ", *Verdict, "Mean sensitivity over the control"], dp_rows),
    "reseeded": (["Reseeded on", *Verdict], reseeded_rows),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--units", type=int, nargs="+", default=STUDY["units"])
    options = parser.parse_args()
    for header, rows in (TABLES[name] for name in options.tables):
        print_table(header, rows(range(options.first_seed, options.first_seed + options.studies), options.units))
