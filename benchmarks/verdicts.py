"""How often intervals cover the truth, and how often verdicts are right. These are seeded counts, not timings.

python benchmarks/verdicts.py [coverage] [helps] [reseeded] [--studies 100] [--first-seed 1000] [--units 1 3 8]
"""

import argparse
from collections import Counter
from itertools import product

import numpy as np

from equiprog.config.study import Study
from equiprog.config.study_file import load_study
from equiprog.data.readers.table import read_table
from equiprog.evaluation.verdicts import Verdict
from measuring import print_table
from tests.helpers.environment import REAL_DATA, ROOT
from tests.helpers.simulated_studies import STUDY, coverage, dp_study, reseeded, simulated

SUPPORT2 = REAL_DATA / "support2" / "support2.csv"
# Rows, and how many of the target's five risk factors are its own.
COHORTS = {
    "none differs": (10_000, 0),
    "two differ": (10_000, 2),
    "five differ": (10_000, 5),
    "five, large": (30_000, 5),
}


def counted(verdicts):
    counts = Counter(verdicts)
    return [str(counts[verdict]) for verdict in Verdict]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "helps", "reseeded"])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--units", type=int, nargs="+", default=STUDY["units"])
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.studies)
    if "coverage" in options.parts:
        recalls = 0.5, 0.8, 0.9
        print_table(
            ["Events", "Rows a patient", *(f"Recall {recall}" for recall in recalls)],
            *(
                [str(events), str(each), *(f"{coverage(events, own, each, seed=seeds[0]):.1%}" for own in recalls)]
                for events, each in product((30, 300), (1, 3))
            ),
        )
    if "helps" in options.parts:
        print("| Cohort |", " | ".join(Verdict), "| Mean recall over the control |\n" + "| --- " * 8 + "|")
        for name, cohort in COHORTS.items():
            found = [dp_study(*cohort, seed, units=options.units) for seed in seeds]
            gain = np.mean([own.differences["control"].value for own in found])
            print("|", " | ".join([name, *counted(own.verdict for own in found), f"{gain:.3f}"]), "|", flush=True)
        print()
    if "reseeded" in options.parts:
        study = Study.model_validate(STUDY)
        found = {"none differs": [reseeded(simulated(10_000, 0, seed), study, [seed, 0])[0] for seed in seeds]}
        if SUPPORT2.exists():
            study = load_study(ROOT / "examples" / "support2.yaml")
            found["SUPPORT2"] = reseeded(read_table(SUPPORT2.read_bytes(), study.data), study, seeds[:10])
        print_table(["Reseeded on", *Verdict], *([name, *counted(own)] for name, own in found.items()))


if __name__ == "__main__":
    main()
