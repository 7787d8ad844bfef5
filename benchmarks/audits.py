"""Audits under censoring, survey weights, blank outcomes and repeated scores. Seeded counts, not timings."""

import argparse
import json
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import equiprog
from benchmarks.harness import print_table
from equiprog.auditing.settings import AuditSettings
from equiprog.config.study import Study
from equiprog.data.cohort.build import cohort_from
from equiprog.data.readers.reading import Reading
from equiprog.errors import InputError
from equiprog.evaluation.alerts import ALERT_METRICS, AlertJudge
from equiprog.evaluation.findings import Finding
from equiprog.evaluation.metrics import Confusion, all_metrics
from equiprog.evaluation.results import Evaluation, GroupMetrics, score_groups
from equiprog.results import StudyResults
from tests.helpers import repeated_scores as repeated
from tests.helpers import simulated_samples as simulated

Table = Iterator[list[object]]
Judged = tuple[list[GroupMetrics], Sequence[Finding]]
OPTIONS = {"score": "risk", "group": "race", "threshold": simulated.THRESHOLD, "min_cell": 0, "search": False}
audit = partial(equiprog.audit, **OPTIONS)
COVERED = "observed_expected", "recall_c1", "recall_c0", "roc", "net_benefit"
BLANKS: dict[str, Callable[[int], pl.DataFrame]] = {
    "At random, 20% of 2,000": simulated.blanked,
    "At random, 5% of 300": partial(simulated.blanked, rows=300, share=0.05),
    "At random, 30% of 20,000": partial(simulated.blanked, rows=20_000, share=0.3),
    "At random, about 5 rows a patient": partial(simulated.blanked, rows=1000, visits=5),
    "20% in a fifth of 2,000, and 10% in the rest": partial(simulated.blanked, share=0.1, in_group=0.2),
    "20% of the higher risks, and 10% of the lower": partial(simulated.blanked, share=0.1, in_high_risks=0.2),
    "The censored, of 2,000": simulated.blanked_if_censored,
    "The censored, of 10,000": partial(simulated.blanked_if_censored, rows=10_000),
}
DCURVES = """
import json, sys
from importlib.resources import files
import dcurves, pandas
file = files("dcurves") / "data/df_surv.csv"
found = dcurves.dca(pandas.read_csv(file), "cancer", ["cancerpredmarker"], json.loads(sys.argv[1]), time=1.5,
                    time_to_outcome_col="ttcancer")
print(json.dumps([str(file), found[found.model == "cancerpredmarker"].net_benefit.tolist()]))
"""


def judged(table: pl.DataFrame, outcome: str | None = None, **options: object) -> Judged:
    """An audit's metrics and findings, without its reader and its chance disparity, which would double the time."""
    study = AuditSettings.of(outcome=outcome, **OPTIONS | options).study(Path("scores.csv"))
    cohort = cohort_from(Reading(table), study.cohort_settings())
    tested, given = study.given_scores["audited"].evaluate(cohort, "audited", study.threshold)
    metrics = score_groups(cohort, tested, cohort.audited_groups(()), given.threshold_probability)
    evaluation, stays = Evaluation(method="audited", target="", given=given, metrics=metrics), {}
    if cohort.manifest.hourly:
        stays["audited"] = AlertJudge(cohort, tested, study.alerts, 0).stays(tested.flagged)
        evaluation = stays["audited"].added_to(evaluation)
    results = StudyResults(study, cohort, (), [evaluation], baselines=[tested], stays=stays)
    return evaluation.metrics, results.findings["audited"].found


def _coverage(audits: Iterator[Judged], truth: dict[str, float], small: str, kind: str = "") -> list[object]:
    """The runs; the share that cover each truth, in everyone and then in one group; and that name a group."""
    counts, runs = Counter[object](), 0
    for metrics, findings in audits:
        runs += 1
        for cell in metrics:
            for name, (low, high) in (cell.alerts or cell).intervals.items():
                counts[cell.group.label, name] += low <= truth.get(name, np.nan) <= high
        counts["named"] += any(finding.group.conditions and kind in ("", finding.kind) for finding in findings)
    shares = (f"{counts['all', name] / runs:.1%} / {counts[small, name] / runs:.1%}" for name in truth)
    return [runs, *shares, f"{counts['named'] / runs:.1%}"]


def _truth() -> dict[str, float]:
    many = simulated.population(np.random.default_rng(0), 2_000_000)
    died, risk = many["died"].to_numpy(), many["risk"].to_numpy()
    flagged, weight = risk >= simulated.THRESHOLD, np.ones(len(risk))
    values = all_metrics(died == 1, risk, flagged, weight) | {"observed_expected": 1}
    values |= Confusion.of(died == 1, flagged, weight).metrics(simulated.THRESHOLD)
    return {name: values[name] for name in COVERED}


def censored_rows(seeds: range) -> Table:
    truth = _truth()
    for name, shape in simulated.CENSORED.items():
        used = seeds[: len(seeds) // 4] if shape.get("rows", 0) > 10_000 else seeds
        audits = (judged(simulated.followed(seed, **shape), **simulated.FOLLOW_UP) for seed in used)
        yield [name, *_coverage(audits, truth, "b")]


def survey_rows(seeds: range) -> Table:
    truth = _truth()
    for name, shape in simulated.SURVEYS.items():
        audits = (judged(simulated.surveyed(seed, **shape), "died", weight="weight") for seed in seeds)
        yield [name, *_coverage(audits, truth, "b")]


def blank_rows(seeds: range) -> Table:
    keys = {"data": "a.csv", "outcome": "died", "score": "risk", "methods": [], "groups": ["race", "sex"]}
    settings = Study.model_validate(keys | {"patient": "patient", "accept": ["repeated-rows"]}).cohort_settings()
    for name, table in BLANKS.items():
        stops = 0
        for seed in seeds:
            try:
                cohort_from(Reading(table(seed)), settings)
            except InputError as error:
                if "The outcome is blank" not in str(error):
                    raise
                stops += 1
        yield [name, len(seeds), f"{stops / len(seeds):.1%}"]


def alert_rows(seeds: range) -> Table:
    alerts = partial(judged, **repeated.COLUMNS, group="ward", threshold=0.15, window=12, snooze=6)
    truth = repeated.vectorised_alerts(repeated.ward_scores(0, 600_000, hours=16).to_pandas(), "ward", 0.15, 12, 6)[
        "all"
    ]
    for name, blind_share in ("No ward differs", 0), ("Ward B's score is blind to half its events", 0.5):
        audits = (alerts(repeated.ward_scores(seed, 2000, blind_share, hours=16)) for seed in seeds)
        runs, *covered, named = _coverage(audits, truth, "C", "sensitivity" if blind_share else "")
        yield [name, runs, *([""] * len(covered) if blind_share else covered), named]


def dcurves_rows(python: Path) -> Table:
    thresholds = [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5]
    file, theirs = json.loads(subprocess.check_output([python, "-c", DCURVES, json.dumps(thresholds)]))
    table = pl.read_csv(file).with_columns(clinic=pl.lit("one"))
    follow_up = {"score": "cancerpredmarker", "time": "ttcancer", "event": "cancer", "horizon": 1.5}
    for threshold, expected in zip(thresholds, theirs, strict=True):
        audits = (audit(table, **follow_up, group=group, threshold=threshold) for group in ("clinic", "famhistory"))
        ours = (found.metrics.filter(group="all", metric="net_benefit")["value"].item() for found in audits)
        yield [threshold, *(f"{value:.5f}" for value in (expected, *ours))]


TABLES = {
    "censored": (("follow-up", "runs", *COVERED, "name a group"), censored_rows),
    "surveys": (("survey", "runs", *COVERED, "name a group"), survey_rows),
    "blanks": (("blank outcomes", "runs", "stopped"), blank_rows),
    "alerts": (("wards", "runs", *ALERT_METRICS, "name a group"), alert_rows),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of: {', '.join(TABLES)} (default: all)")
    parser.add_argument("--first-seed", type=int, default=70_000)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--dcurves", type=Path, metavar="PYTHON", help="compare with dcurves, which this Python has")
    options = parser.parse_args()
    if options.dcurves:
        print_table(("threshold", "dcurves", "one group", "by family history"), dcurves_rows(options.dcurves))
    for name in options.tables or (() if options.dcurves else TABLES):
        header, rows = TABLES[name]
        print_table(header, rows(range(options.first_seed, options.first_seed + options.runs)))
