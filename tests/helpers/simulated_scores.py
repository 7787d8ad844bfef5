"""Cohorts with an existing score, whose true risks are known."""

from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import expit

from equiprog.exported.retraining import FinalTraining
from equiprog.pipeline.deployment import Deployment
from tests.helpers.simulated_studies import Trial

STUDY = {
    "outcome": "died",
    "score": "risk",
    "threshold": {"risk": 0.2},
    "groups": {"group": "group", "sex": "sex", "age": {"column": "age", "bands": [50, 70]}},
    "targets": None,
    "methods": ["recalibrate", "multicalibrate", "boost"],
}


def scored_cohort(rows, seed, shift=0.0, unread=0.0):
    """The score's logit is off by `shift` in a group of 15%, and misses a marker whose effect is `unread`."""
    random = np.random.default_rng([seed, rows])
    markers, age, in_group = random.normal(size=(rows, 6)), random.integers(20, 90, rows), random.random(rows) < 0.15
    known = -1.8 + 0.6 * markers[:, :3].sum(axis=1) + 0.025 * (age - 55)
    true = expit(known + unread * markers[:, 3])
    return pl.from_numpy(markers.round(3)).with_columns(
        age=age,
        group=pl.Series(np.where(in_group, "target", "rest")),
        sex=pl.Series(random.choice(["F", "M"], rows)),
        risk=expit(known + shift * in_group),
        died=(random.random(rows) < true).astype(np.int8),
    )


def advised(rows, seed, shift, **settings):
    """The method that a study recommends, and a function that gives the model which `export` would write."""
    trial = Trial(scored_cohort(rows, seed, shift), **STUDY | {"seed": seed} | settings)
    # No verdict reads the disparity by chance, and it would take a fifth of the time.
    with patch("equiprog.pipeline.stages.evaluate.chance_by_attribute", return_value={}):
        results = trial.results()
    report = trial.trained().report
    deployment = Deployment(results, report, trial.workspace, "")
    method, targets = deployment.recommended()
    training = FinalTraining(report, "", results.cohort, trial.workspace.store)
    return method, lambda: training.model(method, deployment.routes(method, targets))


def observed_expected(model, seed, shift):
    """In the faulty group, on 100,000 fresh patients of whom it has 15%."""
    fresh = scored_cohort(100_000, seed, shift).filter(group="target")
    return fresh["died"].sum() / model.predict(fresh.drop("died"), allow_outside=True)["risk"].sum()
