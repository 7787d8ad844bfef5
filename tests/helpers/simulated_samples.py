"""True risks, seen through short follow-up, a survey's sampling, or blank outcomes."""

import numpy as np
import polars as pl
from scipy.special import expit

HORIZON, THRESHOLD = 60, 0.2
FOLLOW_UP = {"time": "months", "event": "status", "positive": 1, "competing": [2], "horizon": HORIZON}


def population(random, rows):
    marker = random.normal(size=rows)
    risk, group = expit(-2 + 1.2 * marker), random.choice(list("abcd"), rows, p=[0.6, 0.2, 0.13, 0.07])
    sex, died = random.choice(["female", "male"], rows), (random.random(rows) < risk).astype(np.int8)
    return pl.DataFrame({"marker": marker, "risk": risk, "died": died, "race": group, "sex": sex})


def followed(seed, rows=2000, longest=120, by_group=1, by_risk=0, competing=0.0):
    """Follow-up is even up to `longest` months. It is `by_group` times as long in race b, and shorter at high risk."""
    random = np.random.default_rng(seed)
    table = population(random, rows)
    died, marker = table["died"].to_numpy() == 1, table["marker"].to_numpy()
    competed = ~died & (random.random(rows) < competing)
    end = np.where(died | competed, random.uniform(0, HORIZON, rows), np.inf)
    length = longest * np.where(table["race"] == "b", by_group, 1) * np.exp(-by_risk * marker.clip(-1.5, 1.5))
    last_seen = random.uniform(0, length)
    status = np.where(end <= last_seen, 1 + competed, 0)
    return table.drop("died").with_columns(months=np.minimum(end, last_seen), status=status)


CENSORED = {
    "Half are censored": {},
    "300 rows": {"rows": 300},
    "20,000 rows": {"rows": 20_000},
    "Three in four are censored": {"longest": 75},
    "One group is followed less long": {"by_group": 0.6},
    "High risks are followed less long": {"by_risk": 0.3, "longest": 140},
    "A quarter have a competing event": {"competing": 0.3},
}


def surveyed(seed, rows=2000, by_risk=0.0, by_outcome=1, spread=0.5):
    """Each person is drawn with a chance of one over their weight. Minorities are oversampled threefold."""
    random = np.random.default_rng(seed)
    table = population(random, 30 * rows)
    weight = np.exp(by_risk * table["marker"].to_numpy().clip(-2, 2) + spread * random.normal(size=len(table)))
    weight *= np.where(table["died"], 1, by_outcome) * np.where(table["race"] == "a", 3, 1)
    chance = (rows / weight / (1 / weight).sum()).clip(max=1)
    return table.with_columns(weight=1 / chance).filter(random.random(len(table)) < chance)


SURVEYS = {
    "Weights vary at random": {"spread": 1},
    "High risks are oversampled": {"by_risk": -0.8},
    "Low risks are oversampled": {"by_risk": 0.8},
    "Events are oversampled eightfold": {"by_outcome": 8, "spread": 0},
}


def blanked(seed, rows=2000, share=0.2, in_group=None, in_high_risks=None, visits=1):
    """`share` of the outcomes are blank, but for race b or the higher half of the risks."""
    random = np.random.default_rng(seed)
    table = population(random, rows).with_row_index("patient")
    chance = np.where(table["race"] == "b", in_group or share, share)
    chance = np.where(table["marker"] > 0, in_high_risks or chance, chance)
    table = table.with_columns(pl.when(pl.Series(random.random(rows) >= chance)).then("died"))
    return table[np.repeat(np.arange(rows), random.geometric(1 / visits, rows))].with_row_index("visit")


def blanked_if_censored(seed, **follow_up):
    table = followed(seed, **follow_up).with_row_index("patient")
    known = (pl.col("status") == 1) | (pl.col("months") >= HORIZON)
    return table.with_columns(died=pl.when(known).then("status")).drop("months", "status")
