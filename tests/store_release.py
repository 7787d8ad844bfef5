"""Save what this release writes, from simulated data, as stored/VERSION.tar.xz. Later releases must open it.

study.yaml, cohort.csv, stays/   the inputs
results/                         a results folder
models/NAME/                     an exported model, and beside it NAME.parquet, its predictions for the inputs
store/                           every object in the services' store, with one study done and one still waiting

From 0.2.0 on, also:

scores.csv, hourly.csv           the inputs with given scores
repair/, own/                    the results of a score's repairs, and of an estimator object tested site by site
audit/, alerts/                  audits: of two scores with follow-up time and survey weights, and of hourly scores
later.csv, monitoring/NAME/      later patients, and their alarms against the audit and against a model

These folders lack their pages and charts, which would be most of the archive. results/ is whole.
"""

import shutil
import sys
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import yaml
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from equiprog import __version__, export, monitor, run_study
from equiprog.config.study import Study
from equiprog.demo import simulate_cohort, with_vendor_risk
from equiprog.pipeline.jobs import SERVICES
from equiprog.store.directory import DirectoryStore
from tests.helpers.cluster import Cluster, wait_for
from tests.helpers.releases import STORED
from tests.helpers.repeated_scores import ward_scores
from tests.helpers.simulated_series import write_hourly_study

TARGET = "sex=female"
STUDY = {
    "name": "Simulated cohort",
    "data": "cohort.csv",
    "outcome": "died",
    "groups": ["sex"],
    "targets": [TARGET],
    "methods": ["dp", "group-threshold"],
    "units": [2, 3],
    "protocol": {"folds": 3},
    "model": {"hidden": [4], "epochs": 4, "learning_rate": 0.03},
}
PLAIN = STUDY | {"methods": [], "explain": False}
SCORED = {"data": "scores.csv", "groups": ["sex"], "threshold": {"risk": 0.2}, "features": ["marker_1"]}
FOLDERS = "data", "submissions", "active", "progress", "endings", "references"
COLUMNS = "sex", "group", *(f"marker_{number}" for number in range(1, 6)), "died"


def scored_cohort(rows, seed):
    """`risk` is too low for women, and far too low where `marker_1` is high, so there is something to find."""
    random, cohort = np.random.default_rng(seed), with_vendor_risk(simulate_cohort(rows, seed))
    too_low = pl.when(sex="female").then(0.4).otherwise(1) * pl.when(pl.col("marker_1") > 0.5).then(0.2).otherwise(1)
    cohort = cohort.select(
        *COLUMNS,
        "vendor_risk",
        risk=(pl.col("vendor_risk") * too_low).round(4),
        hospital=random.choice(list("ABC"), rows),
        survey_weight=random.integers(1, 4, rows),
        otherwise=random.choice(["alive", "lost", "transplant"], rows, p=[0.8, 0.1, 0.1]),
        months=random.integers(1, 12, rows),
    )
    status = pl.when(died=1).then(pl.lit("died")).otherwise("otherwise")
    months = pl.when(status == "alive").then(12).otherwise("months")
    return cohort.with_columns(status=status.replace("lost", "alive"), months=months).drop("otherwise")


def save_inputs():
    simulate_cohort(500).select(COLUMNS).write_csv("cohort.csv")
    Path("study.yaml").write_text(yaml.safe_dump(STUDY))
    scored_cohort(900, seed=1).write_csv("scores.csv")
    ward_scores(0, 250, hours=8).write_csv("hourly.csv", float_precision=3)
    # Every risk and marker has shifted, so both baselines raise alarms.
    shifted = pl.col("marker_1") + 3, (pl.col("risk") ** 0.3).round(4)
    scored_cohort(200, seed=2).with_columns(*shifted, admitted=pl.lit("2025-03-14")).write_csv("later.csv")


def save_model(name, results, method, data="cohort.csv"):
    model = export(results.folder, Path("models", name), method, [TARGET] if method == "dp" else [])
    model.predict(data).write_parquet(f"models/{name}.parquet")


def save_models(scratch):
    results = run_study("study.yaml", "results")
    save_model("mlp", results, "dp")
    # With one marker, the trees stop early and stay small.
    crossfit = PLAIN | {"methods": ["crossfit"], "features": ["marker_1"]}
    save_model("crossfit", run_study(crossfit, scratch / "crossfit"), "crossfit")
    for model in {"kind": "logistic"}, {"kind": "lightgbm", "trees": 20}:
        save_model(model["kind"], run_study(PLAIN | {"model": model}, scratch / model["kind"]), "original")
    series = run_study(write_hourly_study(scratch, 60, methods=[], explain=False), scratch / "lstm")
    save_model("lstm", series, "original", shutil.copytree(scratch / "stays", "stays"))


def save_own_estimator():
    columns = make_column_transformer((StandardScaler(), ["marker_1", "marker_2"]), (OneHotEncoder(), ["sex"]))
    study = PLAIN | {"data": "scores.csv", "features": ["marker_1", "marker_2", "sex"]}
    study |= {
        "model": make_pipeline(columns, LogisticRegression()),
        "protocol": {"kind": "sites", "column": "hospital"},
    }
    save_model("estimator", run_study(study, "own"), "original", "scores.csv")


def save_repairs():
    results = run_study(SCORED | {"outcome": "died", "score": "risk", "protocol": {"folds": 5}}, "repair")
    for method in "multicalibrate", "boost":
        save_model(method, results, method, "scores.csv")


def save_audits():
    outcome = {"time": "months", "event": "status", "horizon": 12, "positive": "died", "competing": "transplant"}
    audit = SCORED | {"outcome": outcome, "score": ["risk", "vendor_risk"], "weight": "survey_weight"}
    run_study(audit | {"methods": []}, "audit")
    hourly = {"data": "hourly.csv", "score": "risk", "threshold": {"risk": 0.1}, "groups": ["ward"], "methods": []}
    run_study(hourly | {"patient": "patient", "alerts": {"at": "hour", "event_at": "onset", "snooze": 4}}, "alerts")


def save_monitoring():
    for baseline in Path("audit"), Path("models/logistic"):
        monitor(baseline, "later.csv", "admitted", Path("monitoring", baseline.name))


def save_store(scratch):
    with Cluster(scratch) as cluster:
        for service in SERVICES:
            cluster.serve(service)
        done = cluster.client.submit(Study.model_validate(PLAIN | {"methods": ["dp"]}))
        wait_for(lambda: cluster.client.status(done).state == "done", 600)
        cluster.stop(*SERVICES)
        cluster.client.submit(Study.model_validate(PLAIN | {"methods": ["dp", "reweight"]}))
        for key in (key for folder in FOLDERS for key in cluster.store.keys(folder)):
            DirectoryStore(Path("store")).put(key, cluster.store.get(key))


def remove_pages(*folders):
    for folder, pattern in product(folders, ["*.html", "figures/*", "reports/*"]):
        for file in list(Path(folder).rglob(pattern)):
            file.unlink()


if __name__ == "__main__":
    if (STORED / f"{__version__}.tar.xz").exists():
        sys.exit(f"{STORED} already holds {__version__}. Remove that archive first, but never one that was released.")
    with TemporaryDirectory() as kept, TemporaryDirectory() as scratch, chdir(kept):
        save_inputs()
        save_models(Path(scratch))
        save_own_estimator()
        save_repairs()
        save_audits()
        save_monitoring()
        save_store(Path(scratch))
        remove_pages("repair", "own", "audit", "alerts", "monitoring")
        print(shutil.make_archive(str(STORED / __version__), "xztar"))
