import copy
from functools import cache

import numpy as np
import pytest
from imblearn.over_sampling import ADASYN, SMOTE
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from scipy import stats
from scipy.spatial.distance import cdist

from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.errors import NotApplicable
from equiprog.methods.correction import Correction, Task
from equiprog.methods.neighbours.result import KEPT
from equiprog.methods.neighbours.search import search
from equiprog.methods.registry import METHODS

NAMES = [name for name, method in METHODS.items() if isinstance(method, Correction)]
BALANCING = ["undersample", "nearmiss1", "nearmiss3", "distant", "oversample", "smote", "adasyn", "gamma"]
UNITS = 4


def mixed_table(rows, numbers=3, levels=(3, 12), rate=0.2, seed=0):
    """Inputs, of which every other row trains, with censoring weights."""
    random = np.random.default_rng(seed)
    codes = random.integers(levels, size=(2 * rows, len(levels))) + np.cumsum([0, *levels])[:-1]
    inputs = TableInputs(
        random.normal(size=(2 * rows, numbers)).astype(np.float32), codes.astype(np.int32), sum(levels)
    )
    return inputs, Training(np.arange(1, 2 * rows, 2), random.random(rows) < rate, random.uniform(1, 2, rows))


def line(non_events, events):
    """Rows with one number each."""
    values = np.array([*non_events, *events], np.float32)
    inputs = TableInputs(values[:, None], np.zeros((len(values), 0), np.int32), 0)
    return inputs, Training(np.arange(len(values)), np.arange(len(values)) >= len(non_events), np.ones(len(values)))


def task_for(name, inputs, training, target=None, seed=0):
    method = METHODS[name]
    if target is None or not method.targeted:
        target = np.ones(len(training.rows), bool)
    neighbours = {kind: search(kind, inputs, training.take(np.flatnonzero(target))) for kind in method.searches}
    return Task(training, target, UNITS if method.targeted else 1, np.random.default_rng(seed), neighbours)


def corrected(name, *arguments, **options):
    return METHODS[name].apply(task_for(name, *arguments, **options))


def matrix_of(inputs, training):
    return inputs.sparse(training.rows, training.blend).toarray()


def contents(training):
    return [training.rows, training.outcome, training.weight, *(training.blend or ())]


@cache
def case():
    inputs, training = mixed_table(600)
    return inputs, training, inputs.codes[training.rows, 0] == 0


@pytest.mark.parametrize("name", NAMES)
class TestEveryCorrection:
    def test_uses_training_rows_only_with_their_own_outcomes(self, name):
        _, training, _ = case()
        result, events = corrected(name, *case()), training.rows[training.outcome]
        assert np.isin(result.rows, training.rows).all()
        for rows in result.rows, result.blend.partner if result.blend else result.rows:
            np.testing.assert_array_equal(result.outcome, np.isin(rows, events))
        assert np.isin(events, result.rows).all()

    def test_is_seeded_and_leaves_its_inputs_untouched(self, name):
        task = task_for(name, *case())
        before = copy.deepcopy(task)
        np.testing.assert_equal(contents(METHODS[name].apply(task)), contents(corrected(name, *case())))
        np.testing.assert_equal(contents(task.training), contents(before.training))
        np.testing.assert_equal(task.target, before.target)
        for kind, found in task.neighbours.items():
            np.testing.assert_equal(vars(found), vars(before.neighbours[kind]))

    def test_carries_censoring_weights_through(self, name):
        inputs, training, target = case()
        plain = corrected(name, inputs, Training(training.rows, training.outcome, np.ones(600)), target)
        result = corrected(name, inputs, training, target)
        censoring = training.weight[result.rows // 2]
        if result.blend:
            censoring = censoring + result.blend.share.clip(0, 1) * (
                training.weight[result.blend.partner // 2] - censoring
            )
        # Reweighting balances the weighted classes, so its factors move a little.
        np.testing.assert_allclose(result.weight, plain.weight * censoring, rtol=0.05 if name == "reweight" else 1e-12)

    def test_foretells_its_size(self, name):
        task = task_for(name, *case())
        expected = METHODS[name].size(600, len(task.events), task.units)
        assert len(METHODS[name].apply(task).rows) == pytest.approx(expected, rel=0.1)

    @pytest.mark.parametrize(("events", "non_events"), [(1, 1), (1, 8), (3, 4), (5, 20), (6, 1), (6, 20), (20, 2)])
    def test_runs_or_gives_a_reason_on_few_identical_rows(self, name, events, non_events):
        try:
            result = corrected(name, *line([0] * non_events, [0] * events))
        except NotApplicable as refusal:
            reason = refusal.reason
        else:
            reason = "none needed"
            assert 0 < result.outcome.sum() < len(result.rows)
            assert result.blend is None or (result.blend.partner[result.outcome] >= non_events).all()
        assert reason[0].islower()


@pytest.mark.parametrize("name", NAMES)
def test_only_whole_class_samplers_refuse_a_commoner_event(name):
    inputs, training = mixed_table(200, rate=0.7)
    if name in BALANCING:
        with pytest.raises(NotApplicable, match="not the rarer outcome"):
            corrected(name, inputs, training)
    else:
        assert corrected(name, inputs, training).outcome.sum() >= training.outcome.sum()


@pytest.mark.parametrize("name", ["undersample", "smote", "adasyn", "gamma", "dp-smote", "dp-gamma", "dp-random"])
def test_another_seed_gives_other_rows(name):
    first, second = (matrix_of(case()[0], corrected(name, *case(), seed=seed)) for seed in (0, 1))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("numbers", "levels", "by_tree"),
    [
        *((*shape, False) for shape in [(5, (3, 300)), (40, ()), (0, (2, 3, 4)), (2, (70_000,)), (3, ()), (0, (900,))]),
        *((*shape, True) for shape in [(3, ()), (2, (3, 20)), (0, (2, 3, 4)), (0, (2,))]),
    ],
)
@pytest.mark.parametrize("kind", ["events", "across"])
def test_the_search_equals_sorting_every_distance(kind, numbers, levels, by_tree, monkeypatch):
    monkeypatch.setattr("equiprog.methods.neighbours.search.tree_is_faster", lambda table, outcome: by_tree)
    # Over 512 events take two tiles.
    # Categories alone give many ties, which the earlier row must win.
    inputs, training = mixed_table(1501, numbers, levels, rate=0.4)
    matrix, outcome = inputs.sparse(training.rows), training.outcome
    matrix = matrix[:, np.unique(matrix.indices)].toarray()
    distances = cdist(matrix, matrix)
    distances[~np.outer(outcome, outcome) if kind == "events" else np.equal.outer(outcome, outcome)] = np.inf
    order = np.argsort(distances - np.eye(len(outcome)), kind="stable")[:, :KEPT]
    found, expected = search(kind, inputs, training), np.take_along_axis(distances, order, axis=1)
    np.testing.assert_allclose(found.distances, expected, rtol=1e-5)
    np.testing.assert_array_equal(found.positions[np.isfinite(expected)], order[np.isfinite(expected)])


def library_seed():
    return np.random.default_rng(0).integers(2**32)


@pytest.mark.parametrize(
    ("name", "sampler"),
    [
        ("undersample", RandomUnderSampler(random_state=library_seed())),
        ("nearmiss1", NearMiss(version=1)),
        ("nearmiss3", NearMiss(version=3)),
    ],
)
def test_undersampling_keeps_the_rows_that_imbalanced_learn_keeps_of_the_dense_matrix(name, sampler):
    inputs, training, _ = case()
    sampler.fit_resample(inputs.dense(training.rows), training.outcome)
    np.testing.assert_array_equal(corrected(name, *case()).rows, np.sort(training.rows[sampler.sample_indices_]))


@pytest.mark.parametrize(
    ("name", "kind"), [("smote", SMOTE), ("adasyn", ADASYN), ("dp-smote", SMOTE), ("dp-adasyn", ADASYN)]
)
def test_synthetic_rows_are_those_that_imbalanced_learn_makes_of_the_dense_matrix(name, kind):
    inputs, training, target = case()
    source, strategy = training, "auto"
    if name.startswith("dp-"):
        source = training.take(np.flatnonzero(target))
        strategy = {1: UNITS * int(source.outcome.sum())}
    sampler = kind(sampling_strategy=strategy, random_state=library_seed())
    expected, _ = sampler.fit_resample(inputs.dense(source.rows), source.outcome.astype(int))
    matrix = matrix_of(inputs, corrected(name, *case()))
    np.testing.assert_array_equal(matrix[:600], inputs.dense(training.rows))
    np.testing.assert_allclose(matrix[600:], expected[len(source.rows) :], atol=1e-5)
    assert ((matrix[600:, 3:] > 0.1) & (matrix[600:, 3:] < 0.9)).any()


def test_gamma_draws_as_defined():
    # The four nearest events of 0 are 0, 1, 3 and 7. Those of 100 are 100, 15, 7 and 3.
    inputs, training = line(range(200, 20_206), [0, 1, 3, 7, 15, 100])
    result = corrected("gamma", inputs, training)
    assert result.outcome.sum() == 20_006
    made = slice(len(training.rows), None)
    start, end = (inputs.numbers[rows[made], 0] for rows in (result.rows, result.blend.partner))
    assert set(end[start == 0]) == {0, 1, 3, 7}
    assert set(end[start == 100]) == {100, 15, 7, 3}
    assert np.mean(start == 100) == pytest.approx(1 / 6, abs=0.01)
    assert np.mean(start == end) == pytest.approx(1 / 4, abs=0.01)
    moved = start != end
    drawn = (matrix_of(inputs, result)[made, 0] - start)[moved] / (end - start)[moved] + 0.125
    assert stats.kstest(drawn, stats.gamma(2, scale=0.125).cdf).pvalue > 0.01


def test_dp_gamma_makes_whole_units_of_the_targets_own_events():
    _, training, target = case()
    result, unit = corrected("dp-gamma", *case()), training.rows[target & training.outcome]
    assert len(result.rows) == 600 + (UNITS - 1) * len(unit)
    assert np.isin([result.rows[600:], result.blend.partner[600:]], unit).all()


def test_distant_keeps_the_furthest_from_three_events():
    # Summed distances to the nearest three events: 51 has 1 + 49 + 50, -20 has 63, 110 has 10 + 108 + 109,
    # 99 has 1 + 97 + 98, 30 has 87, and 5 has 12. By the nearest one alone, 99 would be the first to go.
    inputs, training = line([51, -20, 110, 99, 30, 5], [0, 1, 2, 100])
    assert inputs.numbers[corrected("distant", inputs, training).rows, 0].tolist() == [51, 110, 99, 30, 0, 1, 2, 100]


def test_oversampling_repeats_every_event_alike():
    # 11 / 3 rounds to 4.
    assert np.bincount(corrected("oversample", *line(range(11), range(3))).rows).tolist() == [1] * 11 + [4] * 3


def test_reweighting_gives_the_papers_weights():
    result = corrected("reweight", *line(range(873), range(127)))
    assert set(result.weight[result.outcome].round(2)) == {3.94}
    assert set(result.weight[~result.outcome].round(2)) == {0.57}


def test_dp_copies_and_dp_reweight_weighs_the_targets_events():
    table, target = line(range(3), range(3)), np.array([1, 0, 0, 1, 1, 0], bool)
    assert np.bincount(corrected("dp", *table, target).rows).tolist() == [1, 1, 1, UNITS, UNITS, 1]
    assert corrected("dp-reweight", *table, target).weight.tolist() == [1, 1, 1, UNITS, UNITS, 1]


def test_dp_random_adds_as_many_events_as_dp_but_from_everyone():
    _, training, target = case()
    result = corrected("dp-random", *case())
    assert len(result.rows) == len(corrected("dp", *case()).rows)
    assert result.outcome[600:].all()
    assert target[result.rows[600:] // 2].mean() == pytest.approx(target[training.outcome].mean(), abs=0.12)


@pytest.mark.parametrize(
    ("name", "non_events", "events", "reason", "counts"),
    [
        ("smote", range(60), range(4), "it needs 6 events among the training rows", "It has 4."),
        ("gamma", range(60), range(3), "it needs 4 events among the training rows", "It has 3."),
        ("nearmiss1", range(60), range(2), "it needs 3 events among the training rows", "It has 2."),
        ("adasyn", range(1, 42, 2), range(2, 42, 2), "it would add no rows", ""),
        ("adasyn", range(60), range(900, 910), "no event has a non-event among its nearest training rows", ""),
        ("oversample", range(21), range(20), "the classes are so near to balance that it would add no rows", ""),
    ],
)
def test_a_refusal_gives_its_reason_and_keeps_the_counts_apart(name, non_events, events, reason, counts):
    with pytest.raises(NotApplicable) as refusal:
        corrected(name, *line(non_events, events))
    assert (refusal.value.reason, refusal.value.counts) == (reason, counts)


def test_nearmiss3_says_when_it_keeps_too_few():
    inputs, training = line(range(1, 101), range(200, 210))
    result = corrected("nearmiss3", inputs, training)
    assert inputs.numbers[result.rows[~result.outcome], 0].tolist() == [98, 99, 100]
    assert METHODS["nearmiss3"].shortfall(10, 3)[1] == "It was asked for 10 non-events and kept 3."
    assert METHODS["nearmiss3"].shortfall(10, 10) is None
