"""How often `predict` marks or refuses real held-out patients, and how often it misses a column in other units.

These are seeded counts, not timings.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import yaml

import equiprog
from benchmarks.harness import print_table
from equiprog.config.study import Study
from equiprog.data.readers.table import read_table
from equiprog.errors import InputError
from equiprog.exported.model import Model
from equiprog.exported.new_rows import read_frame
from tests.helpers.environment import REAL_DATA, ROOT
from tests.helpers.nhanes import NHANES

QUICK = {"methods": [], "targets": [], "explain": False, "model": "logistic", "protocol": {"folds": 3}}
MOST_ROWS, SMALL_FILES, SMALL_SIZES = 30_000, 20, (5, 20)
NHANES_FEATURES = [
    "age",
    "gender",
    "ethnicity",
    "bmi",
    "albumin",
    "creat",
    "glucose",
    "crp",
    "alp",
    "wbc",
    "rdw",
    "mcv",
    "lymph",
    "sbp",
    "totchol",
    "hba1c",
]
EICU_FEATURES = ["age", "gender", "ethnicity", "admissionheight", "admissionweight", "unittype", "hospitaladmitoffset"]


def example(name: str, file: str) -> dict[str, Any]:
    study = yaml.safe_load((ROOT / "examples" / f"{name}.yaml").read_bytes())
    data = study["data"] if isinstance(study["data"], dict) else {}
    return study | {"data": data | {"path": REAL_DATA / name / file}}


def studies() -> dict[str, dict[str, Any]]:
    nhanes = {"data": NHANES, "outcome": "status", "features": NHANES_FEATURES, "groups": ["ethnicity", "gender"]}
    eicu = {
        "data": REAL_DATA / "eicu_demo/patient.csv.gz",
        "features": EICU_FEATURES,
        "groups": ["ethnicity", "gender"],
    }
    eicu |= {"outcome": {"column": "hospitaldischargestatus", "positive": ["Expired"]}, "patient": "uniquepid"}
    return {
        "SUPPORT2": example("support2", "support2.csv"),
        "Diabetes 130": example("diabetes130", "dataset_diabetes.zip"),
        "SEER breast": example("seer_breast", "SEER Breast Cancer Dataset .csv"),
        "NHANES": nhanes,
        "eICU demo": eicu,
    }


def marks(model: Model, rows: pl.DataFrame) -> pl.Series | None:
    """None if the rows are refused."""
    try:
        return model.predict_rows(read_frame(rows, model.manifest.settings, model.manifest.layout)).table["outside"]
    except InputError as error:
        if "--allow-outside" not in str(error):
            raise
        return None


def honest_files(held_out: pl.DataFrame, study: Study, random: np.random.Generator) -> Iterator[pl.DataFrame]:
    """All the rows; a few at random; and each group alone, as a ward that sees only such patients would send."""
    yield held_out
    for size in SMALL_SIZES * SMALL_FILES:
        yield held_out[random.choice(held_out.height, size, replace=False)]
    for grouping in study.groups.values():
        column = held_out[grouping.column]
        labels = column.cast(float).cut(grouping.bands) if grouping.bands else column
        yield from (held_out.filter(labels == label) for label in labels.drop_nulls().unique())


def measure(keys: dict[str, Any], seed: int) -> list[str]:
    study, random = Study.model_validate(keys), np.random.default_rng(seed)
    table = read_table(study.data.path.read_bytes(), study.data)
    table = table.drop_nulls(study.outcome.columns)
    patient = table[study.patient].rank("dense").to_numpy() if study.patient else np.arange(table.height)
    drawn = random.random(patient.max() + 1)[patient] * max(1, table.height / MOST_ROWS)
    training, held_out = table.filter(drawn < 0.7), table.filter((drawn >= 0.7) & (drawn < 1))
    with TemporaryDirectory() as folder:
        settings = {key: value for key, value in keys.items() if key not in ("data", "drop_rows")} | QUICK
        results = equiprog.run_study(settings, Path(folder, "results"), data=training)
        model = equiprog.export(results.folder, Path(folder, "model"))
    found = [marks(model, rows) for rows in honest_files(held_out, study, random)]
    numbers = [
        name for name in model.manifest.layout.numbers if held_out[name].cast(float, strict=False).n_unique() > 20
    ]
    sample, caught = held_out.sample(min(500, held_out.height), seed=seed), []
    for factor in 100, 10, 0.1, 0.01:
        rescaled = (sample.with_columns(sample[name].cast(float, strict=False) * factor) for name in numbers)
        caught.append(f"{sum(marks(model, rows) is None for rows in rescaled)} of {len(numbers)}")
    marked = "refused" if found[0] is None else f"{found[0].count()} of {held_out.height:,}"
    return [marked, f"{sum(one is None for one in found)} of {len(found)}", *caught]


def measure_series() -> list[str]:
    """Trained on one set of PhysioNet 2012, and given the other as one file."""
    sets = REAL_DATA / "physionet2012"
    data = {"format": "physionet2012", "path": sets / "set-a.tar.gz", "outcomes": sets / "Outcomes-a.txt"}
    with TemporaryDirectory() as folder:
        results = equiprog.run_study(QUICK | {"data": data}, Path(folder, "results"))
        found = equiprog.export(results.folder, Path(folder, "model")).predict_file(sets / "set-b.tar.gz", {}).table
    return [f"{found['outside'].count()} of {found.height:,}", "0 of 1", *[""] * 4]  # a refusal would have raised


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7000)
    seed = parser.parse_args().seed
    header = "Cohort", "Rows marked", "Files refused", "Refused at ×100", "×10", "÷10", "÷100"
    rows = [[name, *measure(keys, seed)] for name, keys in studies().items()]
    print_table(header, [*rows, ["PhysioNet 2012", *measure_series()]])
