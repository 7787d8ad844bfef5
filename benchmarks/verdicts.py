"""How often intervals cover the truth, and how often verdicts are right. These are seeded counts, not timings.

python benchmarks/verdicts.py [coverage] [helps] [reseeded] [--studies 100] [--first-seed 1000] [--units 1 3 8]
"""

import argparse
from collections import Counter
from itertools import combinations, product

import numpy as np
import polars as pl
from scipy.stats import norm

from equiprog.cohort.build import build_cohort
from equiprog.jobs import EvaluateJob, PreprocessJob, TrainJob
from equiprog.readers.table import read_table
from equiprog.scoring.draws import patient_starts
from equiprog.scoring.evaluation import Predictions, trade_off_of
from equiprog.scoring.intervals import estimates
from equiprog.scoring.sample import Sample
from equiprog.scoring.verdicts import Verdict, judge_targets
from equiprog.store import artifacts
from equiprog.study import Study
from equiprog.study_file import load_study
from equiprog_services.coordinator.plan import plan_study
from equiprog_services.evaluate.choosing import choose_folds
from equiprog_services.handlers import handle
from equiprog_services.workspace import Workspace
from measuring import print_table
from tables import REAL_DATA, ROOT

SUPPORT2 = REAL_DATA / "support2" / "support2.csv"
# Rows, and how many of the target's five risk factors are its own.
COHORTS = {
    "none differs": (10_000, 0),
    "two differ": (10_000, 2),
    "five differ": (10_000, 5),
    "five, large": (30_000, 5),
}
STUDY = {
    "data": "cohort.csv",
    "outcome": "died",
    "groups": ["group"],
    "targets": ["group=target"],
    "methods": ["dp"],
    "units": [1, 3, 8],
    "explain": False,
}


def coverage(events, recall, rows_each, sets=2000, seed=0):
    """The share of intervals that hold the true recall. Half the variance of a score is its patient's."""
    random, covered = np.random.default_rng([seed, events, round(100 * recall), rows_each]), 0
    for _ in range(sets):
        patient = np.repeat(np.arange(events), random.integers(1, 2 * rows_each, events))[:events]
        score = (random.normal(size=events)[patient] + random.normal(size=events)) / 2**0.5 + norm.ppf(recall)
        start, ones = patient_starts(10_000)[random.permutation(10_000)[patient]], np.ones(events)
        sample = Sample(start, ones > 0, ones, 0 * patient, score, score, score >= 0, 1, False, None)
        found = estimates({"recall_c1": sample.confusion.recall()}, lambda sample=sample: sample)["recall_c1"]
        covered += found.low <= recall <= found.high
    return covered / sets


def simulated(rows, differing, seed):
    random = np.random.default_rng([seed, rows, differing])
    markers, target = random.normal(size=(rows, 20)), random.random(rows) < 0.05
    factors = np.where(target, markers[:, differing : differing + 5].sum(axis=1), markers[:, :5].sum(axis=1))
    died = random.random(rows) < 1 / (1 + np.exp(2.7 - 0.8 * factors))
    return pl.from_numpy(markers).with_columns(
        group=pl.Series(np.where(target, "target", "rest")), died=died.astype(np.int8)
    )


class MemoryStore(dict):
    has, get = dict.__contains__, dict.__getitem__

    def put(self, key, content):
        return self.setdefault(key, content) is content


class Trial:
    """A study's own training and selection, in memory, with no report and no figure that a verdict does not need."""

    def __init__(self, table, study):
        self.study, self.cohort, self.workspace = study, build_cohort(table, study), Workspace(MemoryStore())
        self.preprocess = PreprocessJob(checksum="0" * 64, settings=study.cohort_settings())
        artifacts.save(self.workspace.store, self.preprocess.key, self.cohort.manifest, self.cohort.arrays())

    def tested(self, **changes):
        """The original's test rows, then each target's under DP. The folds stay as they are."""
        cohort, plan = self.cohort, plan_study(self.study.model_copy(update=changes), self.preprocess, self.cohort)
        handle(TrainJob(experiments=tuple(plan.experiments)), self.workspace)
        self.targets, samples = plan.report.targets, []
        for job in (job for job in plan.steps if isinstance(job, EvaluateJob)):
            chosen, parts = choose_folds(job, cohort, self.workspace.store), []
            for fold, own in enumerate(chosen):
                rows = cohort.partition(fold).test
                parts.append(Predictions.of(fold, rows, own.fit.scores(cohort.inputs(fold, rows)), own.fit.decision))
            self.rows = (predictions := Predictions.joined(parts)).row
            samples.append(predictions.sample(cohort, trade_off_of([own.choice for own in chosen])))
        return samples

    def judged(self, original, method):
        members = {target: self.cohort.members(target)[self.rows] for target in self.targets}
        return judge_targets({target: (original.take(own), method.take(own)) for target, own in members.items()})


def dp_study(rows, differing, seed, **settings):
    trial = Trial(simulated(rows, differing, seed), Study.model_validate(STUDY | {"seed": seed} | settings))
    return trial.judged(*trial.tested())[0]


def reseeded(table, study, seeds):
    """The verdict on each target for every pair of seeds, the later judged as if it were a method."""
    trial = Trial(table, study)
    originals = [trial.tested(seed=seed, methods=("original",))[0] for seed in seeds]
    return [own.verdict for pair in combinations(originals, 2) for own in trial.judged(*pair)]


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
