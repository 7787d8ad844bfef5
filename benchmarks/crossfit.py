"""Crossfit against default CatBoost, and against DP, on the public cohorts.

CatBoost is no dependency of the project: install it beside equiprog, in an environment of their own.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import yaml
from joblib import Memory
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table
from benchmarks.in_memory import held_out_predictions
from equiprog import demo, run_study
from equiprog.arrays import Floats, Mask
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import resolve_targets
from equiprog.data.groups import EVERYONE
from equiprog.data.readers.registry import gather
from equiprog.evaluation.intervals import paired_changes
from equiprog.evaluation.results import Predictions
from equiprog.evaluation.sample import averaged, measure
from equiprog.pipeline.stages.preprocess import read_cohort
from tests.helpers.environment import ROOT

# CatBoost takes minutes for one fit of Diabetes 130, so that cohort is split once.
ONE_SPLIT = {"kind": "holdout", "split": [0.6, 0.1, 0.3], "repeats": 1}
CATBOOST_PROTOCOLS = {"support2": {"folds": 5}, "nhanes": {"folds": 5}, "diabetes130": ONE_SPLIT}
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


def study_and_cohort(settings: dict) -> tuple[Study, Cohort]:
    study = Study.model_validate(settings)
    return study, read_cohort(gather(study.data), study.cohort_settings())


def fit_catboost(features: pd.DataFrame, outcome: Mask, weight: Floats, tested: Mask) -> tuple[Floats, float]:
    """The test rows' risks, and the CPU seconds. It learns from all the other rows, as crossfit does."""
    from catboost import CatBoostClassifier

    categories, started = list(features.select_dtypes(exclude="number")), time.process_time()
    model = CatBoostClassifier(cat_features=categories, thread_count=1, verbose=False, allow_writing_files=False)
    model.fit(features[~tested], outcome[~tested].astype(int), sample_weight=weight[~tested])
    return model.predict_proba(features[tested], thread_count=1)[:, 1], time.process_time() - started


def by_catboost(cohort: Cohort, results: Path) -> tuple[Floats, float]:
    """It gets the numbers with their gaps, and the categories as text with every rare level."""
    features = pd.DataFrame(cohort.numbers, columns=cohort.manifest.number_names)
    for (name, levels), codes in zip(cohort.manifest.levels.items(), cohort.codes.T, strict=True):
        features[name] = np.array(levels, object)[codes]
    fit, folds = Memory(results, verbose=0).cache(fit_catboost), range(cohort.manifest.folds)
    tested = [np.isin(np.arange(len(features)), cohort.partition(fold).test) for fold in folds]
    fits = [fit(features, cohort.outcome, cohort.weight, rows) for rows in tested]
    return np.concatenate([risks for risks, _ in fits]), sum(seconds for _, seconds in fits)


def auc_cells(cohort: Cohort, groups: list[Any], *both: Predictions) -> list[str]:
    """Each side's mean AUC over the groups, and the first's lead with its paired bootstrap interval."""
    samples, members = [each.sample(cohort, None) for each in both], [cohort.members(group) for group in groups]
    ours, theirs = (averaged([measure(each.take(rows[both[0].row]))[0] for rows in members]) for each in samples)
    lead = paired_changes(theirs, ours)["roc"]
    return [f"{ours['roc'][0]:.4f}", f"{theirs['roc'][0]:.4f}", "{:+.4f} ({:+.4f} to {:+.4f})".format(*lead)]


def catboost_rows(known: dict[str, dict], options: argparse.Namespace) -> Iterator[list[object]]:
    keys = {"methods": ["crossfit"], "seed": options.seed}
    # So that crossfit's time holds no import or compilation.
    held_out_predictions("crossfit", *study_and_cohort(known["simulated"] | keys | {"protocol": {"folds": 3}}))
    for name in options.cohorts or CATBOOST_PROTOCOLS:
        study, cohort = study_and_cohort(known[name] | keys | {"protocol": CATBOOST_PROTOCOLS[name]})
        risks, peer_seconds = by_catboost(cohort, options.results)
        started = time.process_time()
        ours = held_out_predictions("crossfit", study, cohort)
        seconds, theirs = time.process_time() - started, replace(ours, risk=risks)
        yield [
            *(name, len(ours.row), cohort.manifest.folds),
            *auc_cells(cohort, [EVERYONE], ours, theirs),
            auc_cells(cohort, resolve_targets(cohort, study.targets), ours, theirs)[-1],
            *(f"{seconds:.1f}", f"{peer_seconds:.0f}", f"{seconds / peer_seconds:.2f}"),
        ]


def auc_within_folds(rows: pl.DataFrame, score: str) -> float:
    folds = [fold for fold in rows.partition_by("fold") if fold["outcome"].n_unique() == 2]
    return np.mean([roc_auc_score(fold["outcome"], fold[score], sample_weight=fold["weight"]) for fold in folds])


def target_metrics(rows: pl.DataFrame) -> list[float]:
    events, risk = (rows["outcome"] * rows["weight"]).to_numpy(), rows["crossfit"]
    rank = pl.col("crossfit").rank("ordinal", descending=True).over("fold")
    as_many_flags = rows.select(rank <= pl.col("flagged").sum().over("fold")).to_series()
    expected = np.array([(rows[name] * rows["weight"]).sum() for name in ("crossfit", "risk")])
    return [
        *(auc_within_folds(rows, score) for score in ("crossfit", "score")),
        *(events[flags.to_numpy()].sum() / events.sum() for flags in (as_many_flags, rows["flagged"])),
        *np.abs(np.log(events.sum() / expected)),
        1.96 * (rows["weight"] ** 2 * risk * (1 - risk)).sum() ** 0.5 / expected[0],
    ]


def dp_rows(known: dict[str, dict], options: argparse.Namespace) -> Iterator[list[object]]:
    """Each figure is the mean over the cohort's targets."""
    for name in options.cohorts or known:
        settings = known[name] | {"methods": ["dp", "crossfit"], "explain": False, "seed": options.seed}
        study, cohort = study_and_cohort(settings)
        both, metrics = run_study(settings, options.results / name).predictions.sort("row"), []
        for target in resolve_targets(cohort, study.targets):
            rows = both.filter(method="dp", target=target.name)
            rows = rows.with_columns(crossfit=both.filter(method="crossfit")["score"])
            metrics.append(target_metrics(rows.filter(cohort.members(target))))
        yield [name, len(metrics), *(f"{mean:.3f}" for mean in np.mean(metrics, axis=0))]


CATBOOST_HEADER = [
    "Cohort",
    "Tested",
    "Folds",
    "AUC: crossfit",
    "CatBoost",
    "Lead (95% CI)",
    "Mean lead in the targets",
]
CATBOOST_HEADER += ["CPU seconds: crossfit", "CatBoost", "Share of its time"]
DP_HEADER = ["Cohort", "Targets", "AUC: crossfit", "DP", "Sensitivity with DP's flags: crossfit", "DP"]
DP_HEADER += ["Calibration error: crossfit", "DP", "chance"]
TABLES = {"catboost": (CATBOOST_HEADER, catboost_rows), "dp": (DP_HEADER, dp_rows)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=TABLES)
    parser.add_argument("data", type=Path, help="holds the public cohorts")
    parser.add_argument("results", type=Path, help="keeps the studies and CatBoost's fits, which a second run reuses")
    parser.add_argument("cohorts", nargs="*")
    parser.add_argument("--seed", type=int, default=1, help="of the folds; crossfit was developed on 0")
    arguments = parser.parse_args()
    arguments.results.mkdir(exist_ok=True)
    header, table_rows = TABLES[arguments.peer]
    print_table(header, table_rows(studies(arguments.data, arguments.results), arguments))
