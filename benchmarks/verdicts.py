"""How often confidence intervals cover the truth, and verdicts and advice are right. These are seeded counts."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.harness import print_table
from equiprog.evaluation.recommendation import recommend
from equiprog.evaluation.verdicts import Comparison, Verdict
from equiprog.methods.registry import DEFAULT_METHODS
from tests.helpers.simulated_studies import STUDY, TARGET, Trial, coverage, dp_study, judged, reseeds, simulated

ROWS = 10_000
SENSITIVITIES = 0.5, 0.8, 0.9
VERDICTS = [verdict for verdict in Verdict if verdict is not Verdict.TOO_FEW_EVENTS]
# The gain in a failing group's AUC that counts as fixing it, if it is also shown.
FIXING_GAIN = 0.1


def tallied(comparisons: list[Comparison]) -> list[object]:
    verdicts = [comparison.verdict for comparison in comparisons]
    gain = np.mean([comparison.differences["roc"].value for comparison in comparisons])
    return [*map(verdicts.count, VERDICTS), sum(comparison.ranks_better for comparison in comparisons), f"{gain:.3f}"]


def coverage_rows(seeds: range, units: list[int]) -> Iterator[list[object]]:
    for events, rows in product((30, 300), (1, 3)):
        yield [events, rows, *(f"{coverage(events, true, rows, seed=seeds[0]):.1%}" for true in SENSITIVITIES)]


def dp_rows(seeds: range, units: list[int]) -> Iterator[list[object]]:
    for differing in 0, 2, 5:
        yield [differing, *tallied([dp_study(ROWS, differing, seed, units=units) for seed in seeds])]


def unnamed_rows(seeds: range, units: list[int]) -> Iterator[list[object]]:
    advice, fixed = [], 0
    for seed in seeds:
        settings = {"seed": seed, "units": units, "targets": None, "methods": DEFAULT_METHODS}
        results = Trial(simulated(ROWS, 5, seed), **settings).results()
        chosen = results.recommendation
        advice.append(chosen.method if chosen else "original")
        if chosen and TARGET in chosen.targets:
            found = judged(results, chosen.method)
            fixed += found.ranks_better and found.differences["roc"].value >= FIXING_GAIN
    yield [len(seeds), *map(advice.count, DEFAULT_METHODS), fixed]


def reseeded_rows(seeds: range, units: list[int]) -> Iterator[list[object]]:
    """Twice as many studies, since the rate is small."""
    studies = [reseeds(seed) for seed in range(seeds.start, seeds.stop + len(seeds))]
    alone = sum(any(recommend([judgement]) for judgement in study) for study in studies)
    verdicts = [target.verdict for study in studies for judgement in study for target in judgement.targets]
    recommended = sum(recommend(study) is not None for study in studies)
    yield [len(studies), recommended, alone, len(verdicts), *map(verdicts.count, VERDICTS)]


TABLES = {
    "coverage": (["Events", "Rows a patient", *(f"Sensitivity {true}" for true in SENSITIVITIES)], coverage_rows),
    "helps": (["Risk factors that differ", *VERDICTS, "Shown to rank better", "Mean gain in AUC"], dp_rows),
    "unnamed": (["Studies", *DEFAULT_METHODS, "The advice fixes the group"], unnamed_rows),
    "reseeded": (["Studies", "One is recommended", "One would be, if alone", "Verdicts", *VERDICTS], reseeded_rows),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--units", type=int, nargs="+", default=STUDY["units"])
    options = parser.parse_args()
    for header, rows in (TABLES[name] for name in options.tables):
        print_table(header, rows(range(options.first_seed, options.first_seed + options.studies), options.units))
