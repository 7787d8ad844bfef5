"""Crossfit against DP and LightGBM, averaged over each cohort's targets. The figures are seeded, not timed."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table
from equiprog import demo, run_study
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import resolve_targets
from equiprog.data.readers.registry import gather
from equiprog.models.lightgbm import REPEATABLE
from equiprog.pipeline.stages.preprocess import read_cohort
from tests.helpers.environment import ROOT

LARGE = {"protocol": {"folds": 5}, "units": [1, 3, 8]}
NHANES_LEFT_OUT = [
    *("permth_int", "eligstat", "ucod_leading", "diabetes", "hyperten", "year", "wave", "sampleID"),
    *("kdm0", "kdm_advance0", "phenoage0", "phenoage_advance0"),
]


def studies(data: Path, results: Path) -> dict[str, dict]:
    def example(name: str) -> dict:
        return yaml.safe_load((ROOT / "examples" / f"{name}.yaml").read_text())

    diabetes, stays = example("diabetes130"), data / "physionet2012"
    diabetes["data"]["path"] = data / "diabetes130/dataset_diabetes.zip"
    simulated = demo.write_demo(results / "simulated-data").with_name("cohort.csv")
    return {
        "support2": example("support2") | {"data": data / "support2/support2.csv"},
        "nhanes": {
            "data": data / "nhanes_mortality/NHANES4.csv.gz",
            "outcome": {"time": "time", "event": "status", "horizon": 60},
            "exclude": NHANES_LEFT_OUT,
            "groups": {"sex": "gender", "race": "ethnicity", "age": {"column": "age", "bands": [40, 50, 60, 70, 80]}},
        },
        "diabetes130": diabetes | LARGE,
        "physionet2012": LARGE
        | {
            "data": {"format": "physionet2012", "path": stays / "set-a.tar.gz", "outcomes": stays / "Outcomes-a.txt"},
            "model": "lstm",
            "targets": ["sex=female", "age=80-89"],
        },
        "simulated": yaml.safe_load(demo.STUDY) | {"data": simulated, "targets": ["group=different"]},
    }


def default_lightgbm(cohort: Cohort) -> np.ndarray:
    """With the library's default settings, on all the rows that crossfit learns from."""
    scores = np.zeros(len(cohort.row))
    for fold in range(cohort.manifest.folds):
        matrix, seen = cohort.inputs(fold).table.sparse(np.arange(len(scores))), cohort.part != fold
        trees = LGBMClassifier(**REPEATABLE).fit(matrix[seen], cohort.outcome[seen], sample_weight=cohort.weight[seen])
        scores[~seen] = trees.predict_proba(matrix[~seen])[:, 1]
    return scores


def auc_within_folds(rows: pl.DataFrame, score: str) -> float:
    folds = [fold for fold in rows.partition_by("fold") if fold["outcome"].n_unique() == 2]
    return np.mean([roc_auc_score(fold["outcome"], fold[score], sample_weight=fold["weight"]) for fold in folds])


def target_metrics(rows: pl.DataFrame) -> list[float]:
    events, risk = (rows["outcome"] * rows["weight"]).to_numpy(), rows["crossfit"]
    rank = pl.col("crossfit").rank("ordinal", descending=True).over("fold")
    as_many_flags = rows.select(rank <= pl.col("flagged").sum().over("fold")).to_series()
    expected = np.array([(rows[name] * rows["weight"]).sum() for name in ("crossfit", "risk")])
    return [
        *(auc_within_folds(rows, score) for score in ("crossfit", "score", "default", "stopped")),
        *(events[flags.to_numpy()].sum() / events.sum() for flags in (as_many_flags, rows["flagged"])),
        *np.abs(np.log(events.sum() / expected)),
        1.96 * (rows["weight"] ** 2 * risk * (1 - risk)).sum() ** 0.5 / expected[0],
    ]


def compare(name: str, settings: dict, results: Path) -> list[object]:
    def predictions(folder: str, **changes: object) -> pl.DataFrame:
        return run_study(settings | changes | {"explain": False}, results / folder).predictions.sort("row")

    study = Study.model_validate(settings)
    cohort = read_cohort(gather(study.data), study.cohort_settings())
    both = predictions(name, methods=["dp", "crossfit"])
    rivals = {
        "crossfit": both.filter(method="crossfit")["score"],
        "stopped": predictions(f"{name}-lightgbm", methods=["original"], model="lightgbm")["score"],
        "default": pl.Series(default_lightgbm(cohort)),
    }
    metrics = []
    for target in resolve_targets(cohort, settings.get("targets")):
        rows = both.filter(method="dp", target=target.name).with_columns(**rivals)
        metrics.append(target_metrics(rows.filter(cohort.members(target))))
    return [name, len(metrics), *(f"{mean:.3f}" for mean in np.mean(metrics, axis=0))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the public cohorts")
    parser.add_argument("results", type=Path, help="keeps each study, so a second run trains only what has changed")
    parser.add_argument("cohorts", nargs="*")
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    known = studies(options.data, options.results)
    header = ["Cohort", "Targets", "AUC: crossfit", "DP", "LightGBM, defaults", "LightGBM, stopped early"]
    header += ["Sensitivity with DP's flags: crossfit", "DP", "Calibration error: crossfit", "DP", "chance"]
    print_table(header, (compare(name, known[name], options.results) for name in options.cohorts or known))
