"""Leaving one site out: who is tested, and who may train."""

import numpy as np
import pytest

from equiprog.errors import InputError

PROTOCOL = {"kind": "sites", "column": "hospital"}


def table(sizes, rate=0.3):
    random, rows = np.random.default_rng(0), sum(sizes)
    hospital = np.repeat([f"H{site}" for site in range(len(sizes))], sizes)
    return {"hospital": hospital, "x": random.normal(size=rows), "died": (random.random(rows) < rate).astype(int)}


def sites_by_fold(cohort):
    tested = (cohort.site[cohort.partition(fold).test] for fold in range(cohort.manifest.folds))
    return [sorted({cohort.manifest.sites[site] for site in sites}) for sites in tested]


def test_each_site_is_tested_alone_and_is_no_feature(cohort_of):
    cohort = cohort_of(table([300, 200, 100]), protocol=PROTOCOL, groups=["sex", "hospital"])
    assert sites_by_fold(cohort) == [["H0"], ["H1"], ["H2"]]
    assert "hospital" not in cohort.manifest.levels
    assert cohort.manifest.attributes["hospital"].blind
    for fold in range(3):
        others = {0, 1, 2} - {fold}
        assert set(cohort.site[cohort.training(fold).rows]) == set(cohort.site[cohort.validation(fold).rows]) == others


def test_a_patient_of_several_sites_is_never_on_both_sides(cohort_of):
    ids = np.random.default_rng(1).integers(1500, size=900)
    cohort = cohort_of(table([300] * 3) | {"patient_id": ids}, protocol=PROTOCOL, patient="patient_id")
    tested = []
    for partition in map(cohort.partition, range(3)):
        roles = [set(ids[rows]) for rows in (partition.training, partition.validation, partition.test)]
        assert sum(map(len, roles)) == len(set(ids))
        tested += list(partition.test)
    assert sorted(tested) == list(range(900))


def test_tiny_sites_and_sites_without_events_share_a_fold(cohort_of):
    columns = table([300, 200, 25, 25, 2, 60])
    columns["died"][-60:] = 0
    assert sites_by_fold(cohort_of(columns, protocol=PROTOCOL)) == [["H0"], ["H1"], ["H2", "H3", "H4", "H5"]]


def test_hundreds_of_sites_share_twenty_even_folds(cohort_of):
    cohort = cohort_of(table([40] * 300), protocol=PROTOCOL)
    folds, sizes = sites_by_fold(cohort), np.bincount(cohort.part)
    assert (len(folds), sum(map(len, folds))) == (20, 300)
    assert sizes.max() < 1.2 * sizes.min()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hospital": ["A"] * 595 + ["B"] * 5}, "needs two sites"),
        ({"hospital": ["A", "B", None] * 200}, "is empty in"),
    ],
)
def test_sites_that_cannot_be_left_out_are_refused(cohort_of, change, reason):
    with pytest.raises(InputError, match=reason):
        cohort_of(table([600]) | change, protocol=PROTOCOL)


def test_a_column_of_ids_is_refused_as_sites(cohort_of):
    with pytest.raises(InputError, match="2,000 sites"):
        cohort_of(table([1] * 2100), protocol=PROTOCOL)
