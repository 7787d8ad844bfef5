"""Levels of fewer than `min_cell` training patients share a column."""

import numpy as np
import polars as pl
import pytest

from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.inputs.rarity import PatientCounter
from equiprog.data.series import Channel, Series, Stays
from equiprog.pipeline.jobs import PreprocessJob
from tests.helpers.study_reading import build_cohort

STUDY = {"data": "a.csv", "outcome": "died", "patient": "who", "groups": ["race"], "min_cell": 3}
STUDY |= {"protocol": {"kind": "holdout", "column": "part"}}


def cohort_of(training, tested=None, **changes):
    """Two validation rows and two test rows follow, which are like the first unless `tested` says otherwise."""
    rows = len(next(iter(training.values())))
    training = {"who": list(range(rows)), "race": ["white"] * rows} | training
    table = {name: [*values, *[values[0]] * 4] for name, values in training.items()}
    table["who"][-4:] = range(100, 104)
    for name, values in (tested or {}).items():
        table[name][-2:] = values
    table["part"] = ["train"] * rows + ["validation"] * 2 + ["test"] * 2
    table["died"] = np.arange(rows + 4) % 2
    return build_cohort(pl.DataFrame(table), Study.model_validate(STUDY | changes))


def columns(cohort):
    """Each column's ones, among the training rows and the two test rows, written out."""
    rows = np.append(cohort.partition(0).training, cohort.partition(0).test)
    return ["".join(str(int(value)) for value in column) for column in cohort.inputs(0).dense(rows).T]


def test_rare_levels_share_a_column_with_those_that_training_lacks():
    cohort = cohort_of({"dx": list("mmmaazxxx"), "race": list("wwwwwwabc")}, {"dx": ["new", "a"]})
    dx, race = ["11100000000", "00000011100", "00011100011"], ["11111100011", "00000011100"]
    assert columns(cohort) == dx + race
    assert cohort.encoder(0).column_variables().tolist() == [0, 0, 0, 1, 1]
    assert columns(Cohort.from_arrays(cohort.manifest, cohort.arrays())) == dx + race
    # The audit still has its small groups.
    assert cohort.manifest.attributes["race"].labels == ["a", "b", "c", "w"]


def test_a_pool_that_is_itself_rare_has_no_column_unless_it_is_the_only_one():
    assert columns(cohort_of({"race": list("wwwab")})) == ["1110011"]
    assert columns(cohort_of({"race": list("ab")})) == ["1111"]


@pytest.mark.parametrize("changes", [{"min_cell": 0}, {"preset": "bcs", "data": {"path": "a.csv", "format": "table"}}])
def test_nothing_is_pooled_without_min_cell_or_under_a_preset(changes):
    cohort = cohort_of({"race": list("wwwab")}, {"race": ["new", "a"]}, **changes)
    assert columns(cohort) == ["0001001", "0000100", "1110000"]


def test_patients_are_counted_and_not_rows():
    # Five rows of b are two patients'. With c's one, they make a pool of three.
    cohort = cohort_of({"race": list("aaabbbbbc"), "who": [0, 1, 2, 3, 3, 3, 3, 4, 5]})
    assert columns(cohort) == ["11100000011", "00011111100"]


def test_held_out_patients_make_no_level_common():
    cohort = cohort_of({"race": list("abccc")}, {"race": ["b", "b"]})  # a and b have three patients each in all
    assert columns(cohort) == ["0011100"]


@pytest.mark.parametrize("min_cell", [0, 1, 2, 5, 11])
def test_the_counts_agree_with_sets_of_patients(min_cell):
    random = np.random.default_rng(min_cell)
    patient, codes = random.integers(40, size=500), random.geometric(0.15, 500).clip(max=29)
    expected = [len(set(patient[codes == level])) >= max(1, min_cell) for level in range(30)]
    patients = PatientCounter(patient, min_cell)
    assert patients.common_levels(codes, 30).tolist() == expected
    assert patients.common(codes == np.arange(30)[:, None]).tolist() == expected


def test_no_statistic_is_kept_of_a_number_that_few_patients_have_or_differ_in():
    numbers = {
        "assay": [None, None, None, None, None, 7.25, 9.5],
        "dose": [0.0, 0, 0, 0, 0, 0, 412.5],
        "pulse": [None, 1.5, 2.5, 4.5, 6.5, 7.5, None],
    }
    encoder = cohort_of(numbers).encoder(0)
    assert (encoder.median.tolist(), encoder.mean.tolist()) == ([0, 0, 4.5], [0, 0, 4.5])
    assert encoder.deviation == pytest.approx([0, 0, (26 / 7) ** 0.5])
    assert encoder.indicated.tolist() == [False, False, True]


def test_a_series_counts_patients_and_not_hours():
    cohort = cohort_of({"race": list("wwww")})
    # Five hours each. Only the last training patient is upset, or has the assay; the held-out ones all do.
    odd = (np.arange(8) >= 3).repeat(5)
    values = np.column_stack([odd, np.where(odd, np.arange(40), np.nan)]).astype(np.float32)
    stays = Stays((Channel("mood", ("calm", "upset")), Channel("assay")), np.arange(9) * 5, values, ~np.isnan(values))
    (scaling,) = cohort.with_series(Series(stays, np.arange(8), np.full(8, 5), hourly=False)).scalings
    assert scaling.factor.tolist() == [1, 0, 0, 1, 0]  # calm, upset, assay, and the two masks
    assert (scaling.median[1], scaling.mean[1]) == (0, 0)


def test_a_rare_value_of_drop_rows_is_not_for_sharing():
    training = {"race": list("wwwaaab")}
    dropped = [cohort_of(training, drop_rows={"race": values}).manifest.dropped[0] for values in ("a", ["a", "b"])]
    assert [rule.identifying for rule in dropped] == [False, True]


def test_min_cell_is_part_of_the_cohorts_key():
    studies = [Study.model_validate(STUDY | {"min_cell": count}) for count in (0, 11)]
    assert len({PreprocessJob.of(b"", study).key for study in studies}) == 2
