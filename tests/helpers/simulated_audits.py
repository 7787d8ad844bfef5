"""Scores whose faults are known, and what an audit makes of them."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import norm

import equiprog
from equiprog.evaluation.bootstrap import patient_starts
from equiprog.evaluation.intervals import estimates
from equiprog.evaluation.metrics import Confusion, all_metrics
from equiprog.evaluation.sample import Sample, measure
from tests.helpers.pages import section, tables_of

GROUPS = "race", "sex", "site", "group"
NULLS = {
    "2,000 rows, 7 groups": {},
    "300 rows": {"rows": 300},
    "20,000 rows, 3% events": {"rows": 20_000, "intercept": -4.2},
    "30 more groups, many of them tiny": {"rows": 4000, "sites": 30},
    "A strong score": {"spread": 3, "intercept": -3},
    "Risks too low in everyone": {"shift": -0.7},
    "About 4 rows a patient, with one outcome": {"rows": 1000, "visits": 4, "shared": 1},
    "About 10 rows a patient, partly alike": {"rows": 500, "visits": 10, "shared": 0.5},
}


def null_scores(seed, rows=2000, intercept=-1.8, spread=1.3, sites=0, shift=0, visits=1, shared=0):
    """No group differs. `rows` counts patients, and `shared` is how much of a row's luck is its patient's."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(rows), random.geometric(1 / visits, rows))

    def partly_shared():
        return shared**0.5 * random.normal(size=rows)[patient] + (1 - shared) ** 0.5 * random.normal(size=len(patient))

    marker = partly_shared()
    columns = {
        "patient": patient,
        "marker": marker,
        "died": (norm.cdf(partly_shared()) < expit(intercept + spread * marker)).astype(np.int8),
        "risk": expit(intercept + shift + spread * marker),
        "race": random.choice(list("abcde"), rows, p=[0.6, 0.2, 0.12, 0.06, 0.02])[patient],
        "sex": random.choice(["female", "male"], rows)[patient],
    }
    if sites:
        sizes = 1 / np.arange(1, sites + 1) ** 1.3
        columns["site"] = random.choice([f"site {site}" for site in range(sites)], rows, p=sizes / sizes.sum())[patient]
    return pl.DataFrame(columns)


def with_sensitivities(seed, failed, rest, exact=True):
    """Each is its events and their sensitivity at 0.3. There are four non-events to an event, and 20% are flagged."""
    random, parts = np.random.default_rng(seed), []
    for group, (events, sensitivity) in {"failed": failed, "rest": rest}.items():
        caught = round(events * sensitivity) if exact else random.binomial(events, sensitivity)
        flagged = np.append(np.arange(events) < caught, random.random(4 * events) < 0.2)
        risk = np.where(flagged, random.uniform(0.3, 0.7, len(flagged)), random.uniform(0.01, 0.12, len(flagged)))
        parts.append(pl.DataFrame({"died": np.repeat([1, 0], [events, 4 * events]), "risk": risk, "group": group}))
    table = pl.concat(parts)
    return table.with_columns(race=pl.Series(random.choice(list("abcde"), len(table))))


def with_twice_the_events(seed, rows=16_000):
    """A quarter of the rows have twice their risk, and about 869 events."""
    random = np.random.default_rng(seed)
    risk, failed = random.beta(2, 16.4, rows), np.arange(rows) < rows // 4
    died = (random.random(rows) < risk * (1 + failed)).astype(np.int8)
    return pl.DataFrame({"died": died, "risk": risk, "group": np.where(failed, "failed", "rest")})


CASES = {
    "Twice the predicted events (about 869)": (with_twice_the_events, "calibration"),
    "0 of 19 caught, against 83% of 500": (lambda seed: with_sensitivities(seed, (19, 0), (500, 0.83)), "sensitivity"),
    "65% against 76%, of 500 each": (lambda seed: with_sensitivities(seed, (500, 0.65), (500, 0.76)), "sensitivity"),
    "A true 65% of 700, against 80% of 300": (
        lambda seed: with_sensitivities(seed, (700, 0.65), (300, 0.8), exact=False),
        "sensitivity",
    ),
}


def audited(table, **options):
    groups, patient = [name for name in GROUPS if name in table], "patient" if "patient" in table else None
    return equiprog.audit(table, "died", "risk", groups, **{"threshold": 0.3, "patient": patient} | options)


def coloured_cells(page):
    """By group, the titles of its coloured cells in the tables of the original model."""
    found = defaultdict(set)
    for table in (table for anchor in ("findings", "original") for table in tables_of(section(page, anchor))):
        for group, cells in table.items():
            for title, _, marks in cells:
                if "background" in marks:
                    found[group].add(
                        {"Caught (sensitivity)": "Sensitivity", "False-alarm rate": "Specificity"}.get(title, title)
                    )
    return dict(found)


def coverage(events, non_events, auc, sets, seed=0):
    """By metric, the share of intervals that hold the truth. Scores are normal in each class, and risks right."""
    random = np.random.default_rng([seed, events, non_events, round(100 * auc)])
    rows, distance, covered = events + non_events, 2**0.5 * norm.ppf(auc), Counter()
    rate = events / rows

    def risks(scores):
        return expit(np.log(events / non_events) + distance * (scores - distance / 2))

    outcome, quantiles = np.repeat([True, False], 50_000), norm.ppf((np.arange(50_000) + 0.5) / 50_000)
    risk, weight = risks(np.tile(quantiles, 2) + distance * outcome), np.where(outcome, rate, 1 - rate)
    truth = all_metrics(outcome, risk, risk >= 0.3, weight) | Confusion.of(outcome, risk >= 0.3, weight).metrics(0.3)
    truth |= {"brier": np.average((risk - outcome) ** 2, weights=weight), "average_precision": truth["pr_c1"]}
    truth |= {"observed_expected": 1, "calibration_slope": 1}
    defined = Counter()
    for _ in range(sets):
        outcome, start = random.random(rows) < rate, patient_starts(10_000)[random.permutation(10_000)[:rows]]
        risk = risks(random.normal(size=rows) + distance * outcome)
        sample = Sample(start, outcome, np.ones(rows), 0 * start, risk, risk, risk >= 0.3, 1, False, 0.3)
        for name, found in estimates(measure(sample)[0], lambda sample=sample: sample).items():
            covered[name] += found.low <= truth[name] <= found.high
            defined[name] += 1
    return {name: covered[name] / count for name, count in defined.items()}
