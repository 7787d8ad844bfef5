"""Five-year death in NHANES: a model of the cycles up to 2004, validated on the later ones."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from statsmodels.duration.survfunc import SurvfuncRight

import equiprog
from equiprog.cli.main import main
from tests.helpers.nhanes import NHANES
from tests.helpers.simulated_monitoring import exported

MONTHS, FIRST_LATE_CYCLE, EDGES = 60, 2005, [50, 65, 80]
FEATURES = ["age", "gender", "bmi", "sbp", "albumin", "creat", "hba1c", "rdw", "wbc"]
STUDY = {
    "outcome": {"time": "time", "event": "dead", "horizon": MONTHS, "label": "death within five years"},
    "groups": {
        "sex": {"column": "gender", "rename": {1: "male", 2: "female"}},
        "age": {"column": "age", "bands": EDGES},
    },
    "features": FEATURES,
}


class Ratio(NamedTuple):
    group: str
    value: float
    low: float
    high: float
    reference: float


def observed_expected(folder: Path) -> list[Ratio]:
    """By group: what `validate` writes, and Kaplan-Meier's risk over the mean of all the predicted ones."""
    table = pl.read_csv(NHANES, null_values="NA", infer_schema_length=None).drop_nulls(["time", "status"])
    # The file's `status` omits some causes of death.
    dead = (pl.col("status") == 1) | pl.col("ucod_leading").is_not_null()
    table = table.select("sampleID", "year", "time", *FEATURES, dead=dead.cast(pl.Int8))
    exported(table.filter(pl.col("year") < FIRST_LATE_CYCLE), folder, **STUDY)
    later = table.filter(pl.col("year") >= FIRST_LATE_CYCLE)
    later.write_csv(folder / "later.csv")
    assert main(["validate", str(folder / "model"), str(folder / "later.csv"), "--out", str(folder / "later")]) == 0

    later = later.with_columns(equiprog.load_model(folder / "model").predict(later)["risk"])
    members = {"all": pl.lit(True), "male": pl.col("gender") == 1, "female": pl.col("gender") == 2}
    for label, low, high in zip(["<50", "50-64", "65-79", "80+"], [0, *EDGES], [*EDGES, 200], strict=True):
        members[label] = pl.col("age").is_between(low, high, closed="left")
    found = pl.read_csv(folder / "later/private/validation.csv").filter(metric="observed_expected")
    rows = found.select("group", "value", "low", "high").rows()
    return [Ratio(*row, _kaplan_meier_ratio(later.filter(members[row[0]]))) for row in rows]


def _kaplan_meier_ratio(rows: pl.DataFrame) -> float:
    curve = SurvfuncRight(rows["time"].to_numpy(), rows["dead"].to_numpy())
    return float((1 - curve.surv_prob[np.searchsorted(curve.surv_times, MONTHS) - 1]) / rows["risk"].mean())
