import numpy as np
import pytest

from equiprog.errors import InputError

PARTS = {"part": ["train"] * 4 + ["validation"] * 2 + ["test"] * 2}
GIVEN_SPLIT = {"kind": "holdout", "column": "part"}
UNPOOLED = {"protocol": GIVEN_SPLIT, "min_cell": 0}


def dense(inputs):
    one_hot = np.eye(inputs.levels + 1)[inputs.codes].sum(axis=1)[:, :-1]
    return np.hstack([inputs.numbers, one_hot])


def test_a_missing_number_takes_the_training_median_and_sets_an_indicator(cohort_of):
    cohort = cohort_of(PARTS | {"x": [1, 2, 7, None, 100, None, 3, -50]}, features=["x"], **UNPOOLED)
    # Training becomes 1, 2, 7, 2: mean 3, variance (4 + 1 + 16 + 1) / 4.
    standard, missing = dense(cohort.inputs(0)).T
    assert standard == pytest.approx((np.array([1, 2, 7, 2, 100, 2, 3, -50]) - 3) / 5.5**0.5)
    assert missing.tolist() == [0, 0, 0, 1, 0, 1, 0, 0]


def test_missing_is_a_level_and_an_unseen_level_is_all_zeros(cohort_of):
    stage = ["I", "III", None, "I", "II", "III", "II", None]
    cohort = cohort_of(PARTS | {"stage": stage}, features=["stage"], **UNPOOLED)
    first, third, missing, unseen = [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]
    assert dense(cohort.inputs(0)).tolist() == [first, third, missing, first, unseen, third, unseen, missing]


def test_a_number_that_never_varies_in_training_is_left_out(cohort_of):
    columns = {"constant": [0.1] * 4 + [5] * 4, "absent": [None] * 4 + [1, 2, 3, 4], "x": [0, 2] * 4}
    cohort = cohort_of(PARTS | columns, exclude=["sex"], **UNPOOLED)
    assert dense(cohort.inputs(0)).tolist() == [[-1], [1]] * 4


@pytest.mark.parametrize("fold", range(3))
def test_held_out_rows_have_no_say_in_the_encoding(cohort_of, fold):
    random = np.random.default_rng(fold)
    table = {"x": random.normal(size=60), "y": random.normal(size=60), "stage": random.choice(["II", "III"], 60)}
    table["x"][::7] = np.nan
    before = cohort_of(table)
    trained = np.isin(np.arange(60), before.partition(fold).training)
    others = {"x": 1e3, "y": np.nan, "stage": "I"}
    after = cohort_of({name: np.where(trained, values, others[name]) for name, values in table.items()})
    assert dense(before.inputs(fold))[trained].tolist() == dense(after.inputs(fold))[trained].tolist()


def test_each_column_gets_its_role(cohort_of):
    columns = {
        "Unnamed: 0": range(8),
        "id": range(8),
        "months": [70, 5] * 4,
        "bill": range(8),
        "blank": [None] * 8,
        "age": range(60, 68),
        "ward": [1, 2] * 4,
        "race": [1, 2] * 4,
        "diagnosis": ["250.01", "428", "414", "V57"] * 2,
        "a1c": ["None", ">7", "Norm", "None"] * 2,
    }
    manifest = cohort_of(
        PARTS | columns,
        outcome={"time": "months", "event": "died", "horizon": 60},
        patient="id",
        exclude=["bill", "sex"],
        categorical=["ward"],
        groups={"race": "race", "age": {"column": "age", "bands": [65]}},
        protocol=GIVEN_SPLIT,
    ).manifest
    assert (manifest.number_names, list(manifest.levels)) == (["age"], ["a1c", "diagnosis", "race", "ward"])
    assert manifest.unused == {
        "part": "split",
        "Unnamed: 0": "no name",
        "id": "patient",
        "months": "outcome",
        "died": "outcome",
        "bill": "excluded",
        "sex": "excluded",
        "blank": "empty",
    }


def test_the_outcome_is_no_feature_even_when_listed(cohort_of):
    assert cohort_of({"x": range(6)}, features=["x", "died"]).manifest.number_names == ["x"]


@pytest.mark.parametrize(
    "values",
    [
        ["1.5", "2", "pending"],
        ["1.5", "2", "inf"],
        ["1,200", "3,400", "5,600"],
        ["1.5", "(2.5)", "(0.5)"],
        ["1.5", "2.5-", "0.5-"],
    ],
)
def test_numbers_that_cannot_be_read_never_become_categories_unasked(cohort_of, values):
    key = "decimal" if "," in values[0] else "missing"
    with pytest.raises(InputError, match=rf"'x' should hold numbers.*`data\.{key}`.*`categorical`"):
        cohort_of({"x": values * 2})
    assert len(cohort_of({"x": values * 2}, categorical=["x"]).manifest.levels["x"]) == 3
