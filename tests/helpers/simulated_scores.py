"""Cohorts with an existing score, whose true risks are known."""

import numpy as np
import polars as pl
from scipy.special import expit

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
