import itertools

import numpy as np
import pytest

from equiprog.data.groups import EVERYONE, Group
from equiprog.disclosure.small_cells import Counts, NestedGroups, SmallCells


def one_attribute(*counts, spared=()):
    groups = {Group.of(("race", str(place))): Counts(*pair) for place, pair in enumerate(counts)}
    spared = [group for group in groups if int(group.label) in spared]
    hidden = SmallCells(11, spared).hidden({EVERYONE: Counts(*np.sum(counts, axis=0)), **groups})
    return [place for place, group in enumerate(groups) if group in hidden]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([(11, 11), (0, 40), (500, 900)], []),
        # One small group is the total less the others, so the next smallest goes too.
        ([(10, 80), (60, 200), (500, 900)], [0, 1]),
        ([(80, 10), (60, 200), (500, 900)], [0, 1]),
        # Two small groups cover each other, unless their sum is small too.
        ([(6, 80), (5, 80), (500, 900)], [0, 1]),
        ([(6, 80), (4, 80), (500, 900)], [0, 1, 2]),
        # A group without events is no cover.
        ([(3, 80), (0, 20), (30, 200)], [0, 2]),
    ],
)
def test_which_groups_are_hidden(counts, expected):
    assert one_attribute(*counts) == expected


def test_a_target_is_the_last_to_cover_for_another_group():
    assert one_attribute((10, 80), (60, 200), (500, 900), spared=[1]) == [0, 2]
    assert one_attribute((10, 80), (60, 200), spared=[1]) == [0, 1]


def test_min_cell_zero_shows_everything():
    counts = {EVERYONE: Counts(1, 0), Group.of(("race", "a")): Counts(1, 0)}
    assert not SmallCells(0).hidden(counts)


def cross_table(shape, tables):
    """Each group of the tables, as the finest cells that it sums."""
    cells = np.array(list(np.ndindex(shape)))
    return {
        Group.of(*((f"a{axis}", str(label)) for axis, label in zip(axes, labels, strict=True))): np.all(
            cells[:, list(axes)] == labels, axis=1
        ).astype(float)
        for axes in [(), *((axis,) for axis in range(len(shape))), *tables]
        for labels in itertools.product(*(range(shape[axis]) for axis in axes))
    }


@pytest.mark.parametrize(
    ("shape", "tables"),
    [
        ((5, 2), []),
        ((4, 2), [(0, 1)]),
        ((5, 5), [(0, 1)]),
        ((3, 3, 2), [(0, 1), (1, 2)]),
        ((3, 2, 2), [(0, 1, 2), (0, 1)]),
    ],
)
def test_no_sum_or_difference_of_shown_counts_gives_a_small_one(shape, tables):
    random, sums, size, small_groups = np.random.default_rng(0), cross_table(shape, tables), np.prod(shape), 0
    for _ in range(150):
        rare = random.random(size) < random.choice([0.1, 0.3, 0.9])
        events = np.where(rare, random.integers(1, 11, size), random.integers(11, 150, size))
        small_groups += check_small_counts_are_hidden(sums, events)
    assert small_groups > 5


def test_a_cell_that_links_two_blocks_of_small_cells_is_covered():
    # Every row and column hides two cells or more. Yet the first two rows less the first two columns leave the 9.
    events = np.array([[7, 7, 90, 90], [7, 7, 9, 90], [90, 90, 7, 7], [90, 90, 7, 7]])
    assert check_small_counts_are_hidden(cross_table((4, 4), [(0, 1)]), events.ravel()) == 9


def test_no_small_count_follows_from_a_coarser_attribute():
    random, small_groups = np.random.default_rng(0), 0
    fine = {Group.of(("fine", str(place))): row for place, row in enumerate(np.eye(7))}
    for _ in range(150):
        region = random.integers(3, size=7)
        coarse = {Group.of(("coarse", str(place))): 1.0 * (region == place) for place in set(region)}
        nests = [
            NestedGroups(whole, [part for part in fine if fine[part] @ row], True) for whole, row in coarse.items()
        ]
        events = np.where(random.random(7) < 0.3, random.integers(1, 11, 7), random.integers(11, 150, 7))
        small_groups += check_small_counts_are_hidden({EVERYONE: np.ones(7)} | fine | coarse, events, nests)
    assert small_groups > 100


def check_small_counts_are_hidden(sums, events, nests=()):
    counts = {group: Counts(int(row @ events), int(row.sum() * 300)) for group, row in sums.items()}
    hidden = SmallCells(11, nests=nests).hidden(counts)
    published = np.array([row * (group not in hidden) for group, row in sums.items()])
    small = [group for group in sums if counts[group].some < 11]
    for group in small:
        assert group in hidden
        # A count can be worked out if and only if its row is a linear combination of the published rows.
        assert np.linalg.matrix_rank([*published, sums[group]]) > np.linalg.matrix_rank(published), group.name
    return len(small)
