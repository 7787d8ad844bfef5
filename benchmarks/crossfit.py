"""Crossfit against DP and LightGBM, averaged over each cohort's targets. The figures are seeded, not timed.

    python benchmarks/crossfit.py DATA RESULTS [COHORT...]

DATA holds the public cohorts. RESULTS keeps each study, so a second run trains only what has changed.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

from equiprog import demo
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import resolve_targets
from equiprog.models.lightgbm import REPEATABLE
from equiprog.pipeline.local import run_locally
from equiprog.pipeline.workspace import Workspace
from equiprog.store.directory import DirectoryStore
from measuring import print_table

EXAMPLES = Path(__file__).parents[1] / "examples"
LARGE = {"protocol": {"folds": 5}, "units": [1, 3, 8]}
NHANES_LEFT_OUT = [
    *("permth_int", "eligstat", "ucod_leading", "diabetes", "hyperten", "year", "wave", "sampleID"),
    *("kdm0", "kdm_advance0", "phenoage0", "phenoage_advance0"),
]


def studies(data: Path, results: Path) -> dict[str, dict]:
    def example(name: str) -> dict:
        return yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())

    diabetes, stays = example("diabetes130"), data / "physionet2012"
    simulated = demo.write_demo(results / "simulated-data").with_name("cohort.csv")
    return {
        "support2": example("support2") | {"data": data / "support2/support2.csv"},
        "nhanes": {
            "data": data / "nhanes_mortality/NHANES4.csv.gz",
            "outcome": {"time": "time", "event": "status", "horizon": 60},
            "exclude": NHANES_LEFT_OUT,
            "groups": {"sex": "gender", "race": "ethnicity", "age": {"column": "age", "bands": [40, 50, 60, 70, 80]}},
        },
        "diabetes130": diabetes
        | LARGE
        | {"data": diabetes["data"] | {"path": data / "diabetes130/dataset_diabetes.zip"}},
        "physionet2012": LARGE
        | {
            "data": {"format": "physionet2012", "path": stays / "set-a.tar.gz", "outcomes": stays / "Outcomes-a.txt"},
            "model": "lstm",
            "targets": ["sex=female", "age=80-89"],
        },
        "simulated": yaml.safe_load(demo.STUDY) | {"data": simulated, "targets": ["group=different"]},
    }


def tested(settings: dict, folder: Path) -> tuple[Cohort, pl.DataFrame]:
    """The study's cohort, and its predictions in the order of the cohort's rows."""
    run_locally(Study.model_validate(settings | {"explain": False}), folder, workers=1)
    store = DirectoryStore(folder / "private/store")
    (key,) = (key for key in store.keys("data") if key.endswith("/cohort"))
    cohort = Workspace(store).cohort(key.removesuffix("/cohort"))
    return cohort, pl.read_parquet(folder / "private/predictions.parquet").sort("row")


def default_lightgbm(cohort: Cohort) -> np.ndarray:
    """With the library's own settings, on all the rows that crossfit learns from."""
    scores = np.zeros(len(cohort.row))
    for fold in range(cohort.manifest.folds):
        matrix, seen = cohort.inputs(fold).table.sparse(np.arange(len(scores))), cohort.part != fold
        trees = LGBMClassifier(**REPEATABLE).fit(matrix[seen], cohort.outcome[seen], sample_weight=cohort.weight[seen])
        scores[~seen] = trees.predict_proba(matrix[~seen])[:, 1]
    return scores


def roc_within_folds(rows: pl.DataFrame, score: str) -> float:
    folds = [own for own in rows.partition_by("fold") if own["outcome"].n_unique() == 2]
    return np.mean([roc_auc_score(own["outcome"], own[score], sample_weight=own["weight"]) for own in folds])


def figures(rows: pl.DataFrame) -> list[float]:
    """Of one target's rows."""
    events = (rows["outcome"] * rows["weight"]).to_numpy()
    place = pl.col("crossfit").rank("ordinal", descending=True).over("fold")
    matched = rows.select(place <= pl.col("flagged").sum().over("fold")).to_series()
    expected, risk = [(rows[name] * rows["weight"]).sum() for name in ("risk", "crossfit")], rows["crossfit"]
    return [
        *(roc_within_folds(rows, score) for score in ("crossfit", "score", "default", "stopped")),
        *(events[flags.to_numpy()].sum() / events.sum() for flags in (matched, rows["flagged"])),
        *np.abs(np.log(events.sum() / np.array(expected[::-1]))),
        1.96 * (rows["weight"] ** 2 * risk * (1 - risk)).sum() ** 0.5 / expected[1],
    ]


def compare(name: str, settings: dict, results: Path) -> list[str]:
    cohort, both = tested(settings | {"methods": ["dp", "crossfit"]}, results / name)
    _, trees = tested(settings | {"methods": ["original"], "model": "lightgbm"}, results / f"{name}-lightgbm")
    rivals = {"crossfit": both.filter(method="crossfit")["score"], "stopped": trees["score"]}
    rivals["default"] = pl.Series(default_lightgbm(cohort))
    targets = resolve_targets(cohort, settings.get("targets"))
    each = [
        figures(both.filter(method="dp", target=own.name).with_columns(**rivals).filter(cohort.members(own)))
        for own in targets
    ]
    return [name, str(len(targets)), *(f"{mean:.3f}" for mean in np.mean(each, axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("cohorts", nargs="*")
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    known = studies(options.data, options.results)
    print_table(
        [
            *("Cohort", "Targets", "ROC: crossfit", "DP", "LightGBM, defaults", "LightGBM, stopped early"),
            *("Recall with DP's flags: crossfit", "DP", "Calibration error: crossfit", "DP", "chance"),
        ],
        *(compare(name, known[name], options.results) for name in options.cohorts or known),
    )


if __name__ == "__main__":
    main()
