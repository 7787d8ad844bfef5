import numpy as np
import polars as pl
import pytest

from equiprog.data.cells.columns import Rows
from equiprog.data.cohort.attributes import read_attribute
from equiprog.data.cohort.targets import resolve_targets
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.settings import Grouping
from equiprog.errors import InputError


def sizes(cohort, *attributes):
    return [(group.label, cohort.members(group).sum()) for group in cohort.groups_of(attributes)]


def automatic_targets(cohort):
    return [target.name for target in resolve_targets(cohort, None)]


def with_events(events):
    """A column whose every label has so many events, and as many other rows, when the outcome alternates."""
    return np.repeat(list(events), [2 * count for count in events.values()])


def test_rows_with_no_label_are_a_group(cohort_of):
    cohort = cohort_of({"race": [*"AAAABB", None]}, groups=["race"])
    assert sizes(cohort, "race") == [("A", 4), ("B", 2), ("(missing)", 1)]
    assert cohort.members(EVERYONE).sum() == 7


def test_spellings_that_look_alike_are_one_group(cohort_of):
    race = ["Black", "BLACK", "black ", "Black", "Red Métis", "Red Métis", "Red\xa0Me\u0301tis", "Red  métis"]
    cohort = cohort_of({"race": race}, groups=["race"])
    assert sizes(cohort, "race") == [("Black", 4), ("Red Métis", 4)]
    assert resolve_targets(cohort, ["race=red me\u0301tis"]) == [Group.of(("race", "Red Métis"))]


def test_renaming_merges_groups_and_keeps_unfamiliar_ones(cohort_of):
    grouping = {"column": "code", "rename": {"1": "White", "3": "Other", "4": "other", "9": ""}}
    cohort = cohort_of({"code": [1.0, 1.0, 3.0, 4.0, 9.0, 12.0, None]}, groups={"race": grouping})
    assert sizes(cohort, "race") == [("White", 2), ("Other", 2), ("12", 1), ("(missing)", 2)]


def test_the_f_of_female_is_no_zero(cohort_of):
    with pytest.raises(InputError, match="names '0', which no row has"):
        cohort_of({"sex": [*"FMFMFM"]}, groups={"sex": {"column": "sex", "rename": {"0": "male"}}})


@pytest.mark.parametrize(
    ("bands", "expected"),
    [
        ([30, 40, 90], [("<30", 1), ("30-39", 2), ("40-89", 1), ("90+", 2), ("(missing)", 1)]),
        ([29.5, 40], [("29.5-<40", 3), ("40+", 3), ("(missing)", 1)]),
    ],
)
def test_a_band_holds_its_lower_edge(cohort_of, bands, expected):
    cohort = cohort_of(
        {"age": [29.99, 30, 39.99, 40, 90, 101, None]}, groups={"age": {"column": "age", "bands": bands}}
    )
    assert sizes(cohort, "age") == expected


def test_ready_made_bands_are_in_the_order_of_their_numbers(cohort_of):
    cohort = cohort_of({"age": ["[100-110)", "[20-30)", "[0-10)"] * 2}, groups=["age"])
    assert cohort.manifest.attributes["age"].labels == ["[0-10)", "[20-30)", "[100-110)"]


def test_an_attribute_has_at_most_100_groups(cohort_of):
    assert len(sizes(cohort_of({"age": range(100)}, groups=["age"]), "age")) == 100
    with pytest.raises(InputError, match=r"101 groups.*`bands`"):
        cohort_of({"age": range(101)}, groups=["age"])


def test_an_intersection_has_the_members_of_a_ready_made_column(cohort_of):
    race, sex = "AABBAABA", "FMFMFFMM"
    both = [f"{first}_{second}" for first, second in zip(race, sex, strict=True)]
    cohort = cohort_of({"race": [*race], "sex": [*sex], "both": both}, groups=["race", "sex", "both"])
    assert sizes(cohort, "race", "sex") == [("A & F", 3), ("A & M", 2), ("B & F", 1), ("B & M", 2)]
    crossed, ready_made = resolve_targets(cohort, ["race=A & sex=F", "both=A_F", "sex = f&race = a"])
    assert cohort.members(crossed).tolist() == cohort.members(ready_made).tolist() == [1, 0, 0, 0, 1, 1, 0, 0]
    assert set(cohort.groups_of(["race", "sex"])) < set(cohort.audited_groups([crossed]))


def test_a_label_may_hold_an_ampersand(cohort_of):
    cohort = cohort_of({"race": ["Asian & Pacific", "White"] * 3}, groups=["race", "sex"])
    [target] = resolve_targets(cohort, ["race=Asian & Pacific & sex=F"])
    assert target.conditions == (("race", "Asian & Pacific"), ("sex", "F"))


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("race=blak", "Did you mean 'black'"),
        ("rase=black", "Did you mean 'race'"),
        ("race=black & sex=M", "matches nobody"),
        ("black", "not of the form"),
        ("race=black & race=white", "each attribute once"),
    ],
)
def test_a_wrong_target_is_explained(cohort_of, target, cause):
    cohort = cohort_of({"race": ["black", "white"] * 3, "sex": ["F", "M"] * 3}, groups=["race", "sex"])
    with pytest.raises(InputError, match=cause):
        resolve_targets(cohort, [target])


def test_automatic_targets_have_30_events_and_under_a_fifth_of_all(cohort_of):
    # 500 events, so a fifth is 100.
    race = with_events({"a": 29, "b": 30, "c": 99, "d": 100, "e": 202, "NA": 40})
    assert automatic_targets(cohort_of({"race": race}, groups=["race"])) == ["race=b", "race=c"]


def test_six_automatic_targets_come_from_each_attribute_in_turn_and_from_its_smallest_groups(cohort_of):
    columns = {
        "race": with_events({"a": 40, "b": 50, "c": 410}),
        "age": with_events({25: 31, 35: 60, 45: 90, 55: 207, 65: 70, 75: 42}),
    }
    cohort = cohort_of(columns, groups={"race": "race", "age": {"column": "age", "bands": [30, 40, 50, 60, 70]}})
    assert automatic_targets(cohort) == ["age=<30", "race=a", "age=70+", "race=b", "age=30-39", "age=60-69"]


def test_automatic_targets_are_ordered_by_their_rows_and_not_by_their_events(cohort_of):
    # "a" has 170 rows with 35 events, and "b" 120 with 60.
    race = [*with_events({"a": 35, "b": 60, "c": 400}), *["a", "c"] * 100]
    died = np.append(np.arange(990) % 2, [0, 1] * 100)
    assert automatic_targets(cohort_of({"race": race, "died": died}, groups=["race"])) == ["race=b", "race=a"]


def test_automatic_targets_ignore_a_holdouts_test_rows(cohort_of):
    race = with_events({"a": 29, "b": 30, "c": 300})
    columns = {
        "race": np.tile(race, 2),
        "part": ["train"] * (len(race) - 2) + ["validation"] * 2 + ["test"] * len(race),
    }
    cohort = cohort_of(columns, groups=["race"], protocol={"kind": "holdout", "column": "part"})
    assert automatic_targets(cohort) == ["race=b"]


@pytest.mark.parametrize("kind", [pl.Float32, pl.Float64])
def test_a_value_saved_in_single_precision_reaches_its_own_edge(kind):
    rows = Rows(pl.DataFrame({"bmi": [24.8, 24.9, 25.0]}).cast(pl.Float32).cast(kind), np.arange(3))
    assert read_attribute(rows, "bmi", Grouping(column="bmi", bands=[24.9])).codes.tolist() == [0, 1, 1]
