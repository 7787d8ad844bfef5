"""Studies of simulated cohorts whose truth is known."""

import numpy as np
import polars as pl
from scipy.stats import norm

from equiprog.config.study import Study
from equiprog.data.groups import Group
from equiprog.evaluation.bootstrap import patient_starts
from equiprog.evaluation.intervals import estimates
from equiprog.evaluation.results import Evaluation, Predictions
from equiprog.evaluation.sample import Sample
from equiprog.evaluation.verdicts import Judgement
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import PreprocessJob, TrainJob, VerdictJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.evaluate import fit_folds
from equiprog.pipeline.stages.report import load_results
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts
from equiprog.store.memory import MemoryStore
from tests.helpers.study_reading import build_cohort

TARGET = Group.of(("group", "target"))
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


def with_sound_groups(table, seed, **shares):
    """Further attributes that have nothing to do with the outcome. Each keyword gives one's groups' shares."""
    random = np.random.default_rng([seed, table.height])
    drawn = {name: random.choice(len(sizes), table.height, p=sizes) for name, sizes in shares.items()}
    return table.with_columns(**{name: pl.Series(np.array(list("abcdefghij"))[codes]) for name, codes in drawn.items()})


class Trial:
    """A study's own training, selection and judging, in memory and with no report."""

    def __init__(self, table, **settings):
        self.study = Study.model_validate(STUDY | settings)
        self.cohort = build_cohort(table, self.study.cohort_settings())
        self.workspace = Workspace(MemoryStore())
        self.preprocess = PreprocessJob(checksum="0" * 64, settings=self.study.cohort_settings())
        artifacts.save(self.workspace.store, self.preprocess.key, self.cohort.manifest, self.cohort.arrays())

    def trained(self, **changes):
        """The plan, with its models in the store. The folds stay as they are."""
        plan = plan_study(self.study.model_copy(update=changes), self.preprocess, self.cohort)
        handle(TrainJob(experiments=tuple(plan.experiments)), self.workspace)
        return plan

    def results(self):
        plan = self.trained()
        for job in plan.steps:
            if job.service == "evaluate":
                handle(job, self.workspace)
        return load_results(plan.report, self.workspace)

    def reseeded(self, seeds):
        """The original under each of these seeds, judged as if it were a method with one model for everyone."""
        plan = self.trained(methods=("original",))
        original, verdicts = plan.steps[0], next(step for step in plan.steps if isinstance(step, VerdictJob))
        handle(original, self.workspace)
        for seed in seeds:
            job = self.trained(methods=("original",), seed=seed).steps[0]
            # Its metrics by group are left out, since no verdict reads them.
            predictions = Predictions.on_test_rows(self.cohort, [fit.model for fit in fit_folds(job, self.workspace)])
            self.workspace.save_evaluation(job.key, Evaluation(method="reweight", target=""), predictions)
            changes = {"deployed": job.key, "targets": [(target, job.key) for target in plan.report.targets]}
            judging = VerdictJob(**verdicts.model_dump() | changes | {"method": "reweight"})
            handle(judging, self.workspace)
            judgement, _ = artifacts.load(self.workspace.store, judging.key, Judgement)
            yield judgement.model_copy(update={"method": f"seed {seed}"})


def judged(results, method, group=TARGET):
    judgement = next(judgement for judgement in results.judgements if judgement.method == method)
    return next(comparison for comparison in judgement.targets if comparison.group == group)


def dp_study(rows, differing, seed, **settings):
    return judged(Trial(simulated(rows, differing, seed), seed=seed, **settings).results(), "dp")


def reseeds(seed, count=19):
    """The judgements of useless methods on a small cohort with six automatic targets."""
    table = with_sound_groups(simulated(3000, 0, seed), seed, race=[0.11] * 3 + [0.67], site=[0.13] * 3 + [0.61])
    model = {"epochs": 3, "learning_rate": 0.005}
    trial = Trial(table.drop("group"), groups=["race", "site"], targets=None, model=model, seed=100 * seed)
    return list(trial.reseeded(range(100 * seed + 1, 100 * seed + 1 + count)))
