"""Save what this release writes, from simulated data, as stored/VERSION.tar.xz. Later releases must open it.

study.yaml, cohort.csv, stays/   the inputs
results/                         a results folder
models/NAME/                     an exported model, and beside it NAME.parquet, its predictions for the inputs
store/                           every object in the services' store, with one study done and one still waiting
"""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from equiprog import __version__
from equiprog.config.study import Study
from equiprog.demo import simulate_cohort
from equiprog.exported.export import export
from equiprog.pipeline.jobs import SERVICES
from equiprog.store.directory import DirectoryStore
from equiprog_services import run_study
from tests.helpers.cluster import Cluster, wait_for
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
FOLDERS = "data", "submissions", "active", "progress", "endings", "references"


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


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name("stored") / __version__
    with TemporaryDirectory() as kept, TemporaryDirectory() as scratch, chdir(kept):
        cohort = simulate_cohort(500).select("sex", "group", *(f"marker_{number}" for number in range(1, 6)), "died")
        cohort.write_csv("cohort.csv")
        Path("study.yaml").write_text(yaml.safe_dump(STUDY))
        save_models(Path(scratch))
        save_store(Path(scratch))
        print(shutil.make_archive(str(archive), "xztar"))
