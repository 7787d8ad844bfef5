import numpy as np
import polars as pl
import pytest

from equiprog.data.cohort.unknown_codes import likely_codes
from tests.data.test_row_meaning import counts, refusal
from tests.helpers.study_reading import group_sizes

RANDOM = np.random.default_rng(0)
AGE, COUNT = RANDOM.integers(18, 91, 1000), RANDOM.poisson(1.0, 1000)
LAB = RANDOM.lognormal(6, 0.8, 1000).round()


@pytest.mark.parametrize(
    ("real", "codes", "times"),
    [
        (AGE, "999", 1),
        (AGE, "-1", 1),
        (AGE, "-9 998 999", 20),
        (AGE, "99", 40),
        (np.append(AGE, [97, 98, 99]), "999", 5),
        (COUNT, "7777 9999", 2),
        (COUNT, "77 99", 1),
        (COUNT, "-1", 30),
        (COUNT, "-9 -8 -7 -1", 10),
        (COUNT, "-3 -1", 10),
        (COUNT % 2 + 1, "7 9", 8),
        (COUNT % 4 + 1, "-1", 8),
        (AGE / 3, "99.9", 10),
        (AGE / 30, "-1", 2),
        (AGE - 50, "-999", 3),
        (LAB, "888 998 999", 40),
        (AGE, "-313 -121", 10),
        (AGE, "-32768", 5),
        (AGE, "-10 -1", 10),
        (AGE, "32767", 3),
        (AGE, "988 990 999", 4),
        (AGE / 3, "99.8", 10),
        (COUNT % 2, "8", 8),
        (LAB * 50, "99999999", 3),
    ],
)
def test_codes_are_found_as_surveys_and_registries_write_them(real, codes, times):
    numbers = np.append(real, np.repeat(list(map(float, codes.split())), times)).astype(np.float32)
    assert likely_codes({"x": numbers}) == {"x": codes.split()}


@pytest.mark.parametrize(
    "real",
    [
        np.append(AGE, [97, 98, 99] * 4),
        np.append(LAB[LAB < 700], 999),
        100 - COUNT,
        np.append(COUNT, 9),
        COUNT % 3 - 1,
        COUNT % 2 * 2 - 1,
        np.clip(COUNT, 0, 6) - 1,
        AGE % 10 - 5,
        (AGE % 5 - 2) * 5,
        (AGE % 4) * 33,
        np.append(AGE - 18, [-40, -25]),
        np.append(LAB, [-200] * 9),
        (AGE % 15 - 1) * 50,
        np.append(AGE % 6, [8] * 5),
        np.full(5, np.nan),
    ],
)
def test_real_values_that_resemble_codes_are_left_alone(real):
    assert likely_codes({"x": real.astype(float)}) == {}


def test_a_short_scale_shares_the_code_of_its_table():
    columns = {name: np.append(AGE, [-1] * 9) for name in "abc"} | {"sedated": np.append(COUNT % 2, [-1] * 9)}
    assert likely_codes(columns)["sedated"] == ["-1"]


def test_one_message_names_the_codes_in_bands_times_features_and_points(cohort_of):
    row = np.arange(1000)
    table = pl.DataFrame(
        {
            "age": np.where(row < 30, 999, AGE),
            "months": np.where(row >= 960, 9999, 1 + row % 100),
            "drinks": np.where(row % 50 == 0, 7777, COUNT),
            "unread": np.where(row < 30, 999, AGE),
            "died": row % 100 < 70,
            "sofa": np.where(row % 20 == 0, -1, AGE % 23),
            "noise": LAB,
        }
    )
    keys = {"groups": {"age": {"column": "age", "bands": [50]}}, "features": ["drinks"]}
    keys["outcome"] = {"time": "months", "event": "died", "horizon": 21}
    assert "`missing: {drinks: [7777], age: [999], months: [9999]}` under `data`" in refusal(cohort_of, table, **keys)
    data = {"path": "a.csv", "missing": {"age": [999], "months": [9999]}}
    cohort = cohort_of(table, data=data, accept="Drinks=7777", **keys)
    assert (counts(cohort), group_sizes(cohort, "age")["(missing)"]) == ((960, 200), 30)
    assert "'sofa' has -1" in refusal(cohort_of, table, score={"column": "sofa", "points": True}, features=[])
