"""Ten-year cancer death in NHANES by age band: a study's weighted rates, and Aalen-Johansen's."""

from typing import NamedTuple

import numpy as np
import polars as pl

from equiprog.config.study import Study
from tests.helpers.environment import REAL_DATA
from tests.helpers.incidence import aalen_johansen
from tests.helpers.study_reading import build_cohort

NHANES = REAL_DATA / "nhanes_mortality" / "NHANES4.csv.gz"
MONTHS, TOLERANCE, EDGES = 120, 0.005, [30, 40, 50, 60, 70, 80]
AGE = {"age": {"column": "age", "bands": EDGES}}
# With more attributes an age band need not be a stratum of the weights, so its rate is no longer exact.
GROUPS = {"age": AGE, "race, sex and age": {"race": "ethnicity", "sex": "gender"} | AGE}


class Band(NamedTuple):
    label: str
    reference: float
    rate: float
    if_censored: float


def followed_adults() -> pl.DataFrame:
    """`cause` is 0 for the living, 1 for cancer and 2 for any other death. The file's `status` omits some deaths."""
    columns = ["age", "gender", "ethnicity", "time", "status", "ucod_leading"]
    table = pl.read_csv(NHANES, columns=columns, null_values="NA", infer_schema_length=None)
    died = (pl.col("status") == 1) | pl.col("ucod_leading").is_not_null()
    cause = pl.when(pl.col("ucod_leading") == 2).then(1).when(died).then(2).otherwise(0)
    return table.drop_nulls(["time", "status"]).with_columns(cause=cause)


def weighted_rates(table: pl.DataFrame, groups: dict, competing: list[int]) -> dict[str, float]:
    outcome = {"time": "time", "event": "cause", "positive": [1], "competing": competing, "horizon": MONTHS}
    cohort = build_cohort(table, Study(data=NHANES, outcome=outcome, features=["age"], groups=groups))
    bands = {group.label: cohort.members(group) for group in cohort.groups_of(["age"])}
    return {label: np.average(cohort.outcome[rows], weights=cohort.weight[rows]) for label, rows in bands.items()}


def age_bands(table: pl.DataFrame, groups: dict) -> list[Band]:
    rates, if_censored = weighted_rates(table, groups, [2]), weighted_rates(table, groups, [])
    time, cause, band = table["time"].to_numpy(), table["cause"].to_numpy(), np.digitize(table["age"], EDGES)
    return [
        Band(label, aalen_johansen(time[band == place], cause[band == place], MONTHS), rate, if_censored[label])
        for place, (label, rate) in enumerate(rates.items())
    ]
