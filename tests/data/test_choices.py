"""One attribute in several columns, or with several answers in a cell."""

import numpy as np
import polars as pl
import pytest

import equiprog
from equiprog.data.cohort.cross_tables import refuse_large_tables
from equiprog.data.cohort.targets import resolve_targets
from equiprog.data.groups import Membership
from equiprog.data.readers.reading import Reading
from equiprog.data.settings import Grouping
from equiprog.errors import InputError
from equiprog.exported.new_rows import Layout, NewRows
from tests.data.test_row_meaning import refusal
from tests.helpers.study_reading import group_sizes

# Of each five patients: two White, one Black, one both, and one with no answer.
WHITE, BLACK = np.tile([1, 1, 0, 1, 0], 6), np.tile([0, 0, 1, 1, 0], 6)
SIZES = {"White": 12, "Black": 6, "Black;White": 6, "(missing)": 6}
LAYOUTS = {
    "raw": ({"race___1": WHITE, "race___2": BLACK}, {1: "White", 2: "Black"}),
    "labels": (
        {f"Race (choice={n})": np.where(v, "Checked", "Unchecked") for n, v in [("White", WHITE), ("Black", BLACK)]},
        {},
    ),
    "options": ({f"Race (choice={n})": np.where(v, n, "") for n, v in [("White", WHITE), ("Black", BLACK)]}, {}),
    "indicators": ({"race_White": WHITE == 1, "race_Black": BLACK == 1}, {}),
    "PostgreSQL": (
        {"race_1": np.where(WHITE, "t", "f"), "race_2": np.where(BLACK, "t", "f")},
        {1: "White", 2: "Black"},
    ),
    "Qualtrics": ({"race_1": np.where(WHITE, 1, -99), "race_2": np.where(BLACK, 1, -99)}, {1: "White", 2: "Black"}),
    "unknown in one": (
        {"race_White": WHITE, "race_Black": ["No", "No", "Yes", "Yes", "Unknown"] * 6, "race_Asian": 0 * WHITE},
        {},
    ),
    "numbered": ({"RACE1": ["White", "White", "Black", "White", ""] * 6, "RACE2": ["", "", "", "Black", ""] * 6}, {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_several_columns_are_one_attribute_in_a_study_and_in_new_rows(cohort_of, layout):
    columns, rename = LAYOUTS[layout]
    grouping = {"column": "race", "rename": rename}
    cohort = cohort_of(columns, groups={"race": grouping})
    assert group_sizes(cohort, "race") == SIZES
    assert set(cohort.manifest.attributes["race"].inputs) == set(columns)
    blind = cohort_of(columns, groups={"race": grouping}, group_blind="race").manifest
    assert [*blind.number_names, *blind.levels] == ["sex"]
    labels = cohort.manifest.attributes["race"].labels
    model_reads = Layout(numbers=[], levels={}, attributes={"race": (Grouping(**grouping), labels)})
    assert labels[NewRows.read(Reading(pl.DataFrame(columns)[3]), model_reads).groups.codes[0, 0]] == "Black;White"


@pytest.mark.parametrize(
    "columns",
    [
        {"race1": 2 - WHITE, "race2": 2 - BLACK},
        {"race1": WHITE, "race2": np.tile([0, 0, 1, 1, 3], 6), "race3": 0 * WHITE},
    ],
)
def test_boxes_in_codes_of_their_own_are_neither_answers_nor_left_out(cohort_of, columns):
    assert "unclear which values are a tick" in refusal(cohort_of, columns, groups=["race"])
    model_reads = Layout(numbers=[], levels={}, attributes={"race": (Grouping(column="race"), ["1", "2", "1;2"])})
    with pytest.raises(InputError, match="unclear which values are a tick"):
        NewRows.read(Reading(pl.DataFrame(columns)), model_reads)
    data = {"path": "a.csv", "missing": {"race1": [2], "race2": [2, 3]}}
    sizes = group_sizes(cohort_of(columns, groups=["race"], data=data), "race")
    assert sizes == {"1": 12, "2": 6, "1;2": 6, "(missing)": 6}


@pytest.mark.parametrize("written", ['["{}","{}"]', "['{}', '{}']", "{{{},{}}}", "{};#{}", "{};\u200b{}"])
def test_a_list_of_answers_is_one_group_in_any_order(cohort_of, written):
    columns = {"race": [written.format("Black", "White"), written.format("White", "Black"), "[]"] * 6}
    assert sorted(group_sizes(cohort_of(columns, groups=["race"]), "race").values()) == [6, 12]


def test_a_polars_column_of_lists_holds_several_answers():
    frame = pl.DataFrame({"race": [["White", "Black"], ["Black", "White"], ["White"]] * 4, "died": [0, 1] * 6})
    found = equiprog.audit(frame.with_columns(risk=0.1 + pl.int_range(12) / 20), "died", "risk", "race", threshold=0.3)
    sizes = found.metrics.filter(metric="recall_c1", attribute="race").select("group", "n").rows()
    assert sizes == [("Black;White", 8), ("White", 4)]


def test_numbered_answers_that_nobody_gave_are_no_boxes(cohort_of):
    columns = LAYOUTS["numbered"][0] | {"RACE3": [""] * 30, "RACE4": [""] * 30}
    assert group_sizes(cohort_of(columns, groups=["race"]), "race") == SIZES


def test_one_checkbox_does_not_pass_for_the_attribute(cohort_of):
    columns = LAYOUTS["raw"][0]
    assert "one of 2 checkboxes" in refusal(cohort_of, columns, groups={"race": "race___1"})
    assert group_sizes(cohort_of(columns, groups={"white": "race___1"}), "white") == {"0": 12, "1": 18}


@pytest.mark.parametrize("separator", [";", "; ", "|", ", ", "\n"])
def test_the_order_of_answers_does_not_split_a_group(cohort_of, separator):
    both, turned = f"Black{separator}White", f"White{separator}Black"
    columns = {"race": [both, turned, "White"] * 6}
    cohort = cohort_of(columns, groups=["race"])
    assert group_sizes(cohort, "race") == {both: 12, "White": 6}
    assert resolve_targets(cohort, [f"race={turned}"])[0].label == both
    for rename, sizes in ({turned: "Two"}, {"Two": 12}), ({both: "a", turned: "b"}, {"a": 6, "b": 6}):
        renamed = cohort_of(columns, groups={"race": {"column": "race", "rename": rename}})
        assert group_sizes(renamed, "race") == sizes | {"White": 6}


def test_labels_whose_order_matters_stay_apart(cohort_of):
    labels = ["3+4", "4+3", "pos/neg", "neg/pos"]
    assert group_sizes(cohort_of({"kind": labels * 3}, groups=["kind"]), "kind") == dict.fromkeys(labels, 3)


@pytest.mark.parametrize(("side", "accepted", "stops"), [(10, False, 0), (11, False, 1), (11, True, 0), (93, True, 1)])
def test_a_cross_table_has_a_limit(side, accepted, stops):
    labels = list(map(str, range(side)))
    membership = Membership({"a": labels, "b": labels}, np.array(np.divmod(np.arange(side**2), side)))
    if stops:
        with pytest.raises(InputError, match=f"'a & b' has {side**2:,} groups"):
            refuse_large_tables(membership, [("a", "b")], accepted)
    else:
        refuse_large_tables(membership, [("a", "b")], accepted)
