import numpy as np
import pytest

from equiprog.data.groups import Group
from equiprog.errors import InputError

GIVEN_SPLIT = {"kind": "holdout", "column": "part"}


def random_stays(seed):
    """Patients with one stay or many, whose race and outcome may differ between stays or be missing."""
    random = np.random.default_rng(seed)
    rows = int(random.integers(200, 600))
    return {
        "patient": random.integers(0, rows // random.integers(1, 4), rows),
        "race": random.choice(["a", "b", "c", "NA"], rows, p=[0.7, 0.2, 0.05, 0.05]),
        "sex": random.choice(["F", "M"], rows),
        "died": random.choice(["1", "0", "NA"], rows, p=[0.3, 0.65, 0.05]),
    }


def parts(cohort, fold):
    partition = cohort.partition(fold)
    return [partition.training, partition.validation, partition.test]


@pytest.mark.parametrize("seed", range(20))
def test_cross_validation_tests_every_row_once_and_validates_on_the_next_fold(cohort_of, seed):
    table, folds = random_stays(seed), 3 + seed % 8
    cohort = cohort_of(table, patient="patient", groups=["race", "sex"], protocol={"folds": folds}, seed=seed)
    tested = [cohort.partition(fold).test for fold in range(folds)]
    assert sorted(cohort.row[np.concatenate(tested)]) == np.flatnonzero(table["died"] != "NA").tolist()
    for fold in range(folds):
        assert cohort.partition(fold).validation.tolist() == tested[(fold + 1) % folds].tolist()


@pytest.mark.parametrize("protocol", [{"folds": 5}, {"kind": "holdout", "split": [0.6, 0.2, 0.2], "repeats": 2}])
@pytest.mark.parametrize("seed", range(10))
def test_every_row_is_in_one_set_and_no_patient_in_two(cohort_of, seed, protocol):
    table = random_stays(seed)
    cohort = cohort_of(table, patient="patient", groups=["race", "sex"], protocol=protocol)
    for fold in range(cohort.manifest.folds):
        assert sorted(np.concatenate(parts(cohort, fold))) == list(range(len(cohort.row)))
        patients = [set(table["patient"][cohort.row[rows]]) for rows in parts(cohort, fold)]
        assert sum(map(len, patients)) == len(set.union(*patients))


@pytest.mark.parametrize("seed", range(10))
def test_folds_share_the_events_evenly_and_those_of_the_rarest_group(cohort_of, seed):
    cohort = cohort_of(random_stays(seed), groups=["sex", "race"], protocol={"folds": 5})
    for rows in cohort.outcome, ~cohort.outcome, cohort.outcome & cohort.members(Group.of(("race", "c"))):
        assert np.ptp(np.bincount(cohort.part[rows], minlength=5)) <= 1


def test_a_holdout_has_the_given_shares_and_one_split_for_all_repeats(cohort_of):
    cohort = cohort_of({"x": range(1000)}, protocol={"kind": "holdout", "split": [0.7, 0.1, 0.2], "repeats": 3})
    assert [len(rows) for rows in parts(cohort, 0)] == pytest.approx([700, 100, 200], abs=1)
    assert [cohort.outcome[rows].sum() for rows in parts(cohort, 0)] == pytest.approx([350, 50, 100], abs=1)
    assert cohort.partition(0).test.tolist() == cohort.partition(2).test.tolist()


def test_the_seed_moves_patients_and_a_target_moves_nobody(cohort_of):
    def folds_with(**settings):
        return cohort_of(random_stays(0), patient="patient", groups=["race", "sex"], **settings).part.tolist()

    assert (
        folds_with()
        == folds_with(seed=0)
        == folds_with(targets=["race=c"])
        == folds_with(targets=["race=c", "race=b & sex=F"])
    )
    assert folds_with() != folds_with(seed=7) == folds_with(seed=7)


def test_ids_that_differ_in_leading_zeros_are_different_patients(cohort_of):
    cohort = cohort_of({"id": ["7", "07", "007", "7", "8", "9", "10", "11"]}, patient="id")
    assert cohort.patient.tolist() == [0, 1, 2, 0, 3, 4, 5, 6]


def test_a_given_split_is_followed(cohort_of):
    cohort = cohort_of({"part": ["Test", "test", "val", "validation", "train", "TRAINING"]}, protocol=GIVEN_SPLIT)
    assert [rows.tolist() for rows in parts(cohort, 0)] == [[4, 5], [2, 3], [0, 1]]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"id": [17, 1, 2, 3, 17, 4]}, "puts 1 patient in more than one part"),
        ({"id": [1, 2, None, 4, 5, 6]}, r"'id' is empty in 1 of 6 rows \(first in row 3"),
        ({"part": ["train", "train", "dev", "dev", "test", "test"]}, "not train, validation or test in 2 of 6 rows"),
        ({"died": [0, 1, 1, 1, 0, 1]}, "the validation part has no non-events"),
    ],
)
def test_an_unsound_given_split_is_refused(cohort_of, changed, cause):
    table = {"id": range(6), "part": ["train", "train", "validation", "validation", "test", "test"]}
    with pytest.raises(InputError, match=cause):
        cohort_of(table | changed, patient="id", protocol=GIVEN_SPLIT)
