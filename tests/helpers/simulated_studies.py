"""Studies of simulated cohorts whose truth is known."""

from itertools import combinations

import numpy as np
import polars as pl
from scipy.stats import norm

from equiprog.config.study import Study
from equiprog.data.cohort.build import build_cohort
from equiprog.evaluation.bootstrap import patient_starts
from equiprog.evaluation.intervals import estimates
from equiprog.evaluation.results import Evaluation, Predictions
from equiprog.evaluation.sample import Sample
from equiprog.evaluation.verdicts import judge_targets
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import EvaluateJob, PreprocessJob, TrainJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.evaluate import fit_folds
from equiprog.pipeline.workspace import MemoryStore, Workspace
from equiprog.store import artifacts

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
            fits = fit_folds(job, self.workspace)
            predictions = Predictions.on_test_rows(cohort, [fit.model for fit in fits])
            tested = Evaluation(method=job.method, target="", choices=[fit.choice for fit in fits])
            self.rows = predictions.row
            samples.append(predictions.sample(cohort, tested.threshold_probability))
        return samples

    def judged(self, original, method):
        members = {target: self.cohort.members(target)[self.rows] for target in self.targets}
        return judge_targets({target: (original.take(rows), method.take(rows)) for target, rows in members.items()})


def dp_study(rows, differing, seed, **settings):
    trial = Trial(simulated(rows, differing, seed), Study.model_validate(STUDY | {"seed": seed} | settings))
    return trial.judged(*trial.tested())[0]


def reseeded(table, study, seeds):
    """The verdict on each target for every pair of seeds, the later judged as if it were a method."""
    trial = Trial(table, study)
    originals = [trial.tested(seed=seed, methods=("original",))[0] for seed in seeds]
    return [found.verdict for pair in combinations(originals, 2) for found in trial.judged(*pair)]
