import numpy as np
import pytest
import torch
from scipy.stats import ttest_ind

from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Blend, Training
from equiprog.models.base import pack_samples
from equiprog.models.mlp.network import DenseNetwork, initial_weights
from tests.helpers.peers import TorchNetwork

torch.set_num_threads(1)


def table(rows, numbers, levels, seed):
    """Inputs with rare levels and a few unseen ones, an outcome that depends on them, and row weights."""
    random = np.random.default_rng(seed)
    codes = np.zeros((rows, len(levels)), np.int32)
    for variable, count in enumerate(levels):
        codes[:, variable] = sum(levels[:variable]) + np.minimum(random.zipf(1.4, rows), count) - 1
    codes[random.random(codes.shape) < 0.02] = sum(levels)
    inputs = TableInputs(random.normal(size=(rows, numbers)).astype(np.float32), codes, sum(levels))
    logit = inputs.dense(np.arange(rows)) @ random.normal(0, 0.7, inputs.columns)
    return inputs, random.random(rows) < 1 / (1 + np.exp(np.median(logit) - logit)), random.uniform(0.5, 2, rows)


def train_both(inputs, outcome, weight, hidden, batch, epochs=1):
    random, rows = np.random.default_rng(1), np.arange(len(outcome))
    start = initial_weights(inputs.columns, hidden, random)
    ours, reference = DenseNetwork(start, inputs, batch), TorchNetwork(start)
    for _ in range(epochs):
        ours.train_in_order(pack_samples(Training(rows, outcome, weight)), 0.001, 0.0, random)
        reference.train_in_order(inputs.dense(rows), outcome, weight, batch)
    return start, ours, reference


@pytest.mark.parametrize(
    ("numbers", "levels", "hidden", "batch"),
    [
        (12, [3, 8, 200], [20, 20], 20),
        (7, [], [5], 8),
        (0, [4, 50], [33, 17, 3], 7),
        (40, [2, 300], [50, 64, 50], 32),
        (3, [6], [20], 1),
        (270, [5], [137, 9], 2),
        (2, [3], [24], 261),
    ],
)
def test_weights_follow_torch_for_200_steps(numbers, levels, hidden, batch):
    # Two epochs of 100 steps, each ending in a short batch.
    inputs, outcome, weight = table(100 * batch - batch // 2, numbers, levels, seed=0)
    start, ours, reference = train_both(inputs, outcome, weight, hidden, batch, epochs=2)
    for before, layer, expected in zip(start, ours.weights(), reference.weights(), strict=True):
        assert np.abs(expected - before).max() > 0.01
        np.testing.assert_allclose(layer, expected, atol=1e-4, rtol=0)
    rows = np.arange(len(outcome))
    np.testing.assert_allclose(ours.scores(rows), reference.scores(inputs.dense(rows)), atol=1e-5)


@pytest.mark.parametrize(
    ("numbers", "levels", "hidden", "batch"),
    [(12, [3, 8, 200], [20, 20], 20), (7, [], [5], 8), (0, [4, 50], [40, 3], 7)],
)
@pytest.mark.parametrize("synthetic", [0.5, 1])
def test_synthetic_rows_follow_torch_for_200_steps(numbers, levels, hidden, batch, synthetic):
    inputs, outcome, weight = table(200 * batch - 3, numbers, levels, seed=0)
    random, rows = np.random.default_rng(1), np.arange(len(outcome))
    # Gamma's shares fall outside 0 to 1.
    blend = Blend(
        random.permutation(rows), random.uniform(-0.2, 1.2, len(rows)) * (random.random(len(rows)) < synthetic)
    )
    matrix = inputs.dense(rows) + blend.share[:, None] * (inputs.dense(blend.partner) - inputs.dense(rows))
    start = initial_weights(inputs.columns, hidden, random)
    ours, reference = DenseNetwork(start, inputs, batch), TorchNetwork(start)
    ours.train_in_order(pack_samples(Training(rows, outcome, weight, blend)), 0.001, 0.0, random)
    reference.train_in_order(matrix, outcome, weight, batch)
    for before, layer, expected in zip(start, ours.weights(), reference.weights(), strict=True):
        assert np.abs(expected - before).max() > 0.01
        np.testing.assert_allclose(layer, expected, atol=1e-4, rtol=0)


def test_rare_levels_still_follow_torch_when_they_wait_many_steps():
    inputs, outcome, weight = table(6000, 2, [500], seed=3)
    _, ours, reference = train_both(inputs, outcome, weight, [8], batch=4)
    np.testing.assert_allclose(ours.weights()[0], reference.weights()[0], atol=1e-4, rtol=0)


def test_levels_move_like_one_hot_numbers_past_the_end_of_the_decay_table():
    # As numbers, the columns take every step at once. Late on, a rare level waits thousands of steps.
    random, count = np.random.default_rng(0), 300
    inputs = TableInputs(np.zeros((count, 0), np.float32), np.arange(count, dtype=np.int32)[:, None], count)
    as_numbers = TableInputs(np.eye(count, dtype=np.float32), np.zeros((count, 0), np.int32), 0)
    rows = np.minimum(random.zipf(1.4, 140_000), count) - 1
    outcome, weight = random.random(len(rows)) < random.random(count)[rows], np.ones(len(rows))
    # Large biases keep every unit active, so that rounding cannot switch one and part the two runs.
    start = initial_weights(inputs.columns, [21], random)
    start[0][-1] = 5
    networks = DenseNetwork(start, inputs, 1), DenseNetwork(start, as_numbers, 1)
    for network in networks:
        network.train_in_order(pack_samples(Training(rows, outcome, weight)), 0.0001, 0.0, random)
    deferred, exact = (network.weights()[0] for network in networks)
    assert np.median(np.abs(exact - start[0])) > 0.01
    np.testing.assert_allclose(deferred, exact, atol=1e-4, rtol=0)


def test_no_level_falls_further_behind_than_the_decay_table_reaches():
    # Every batch holds exactly four levels, so the spare one is never needed to fill their list.
    inputs = TableInputs(np.zeros((4, 0), np.float32), np.arange(4, dtype=np.int32)[:, None], 4)
    rows, random = np.arange(20_000) % 4, np.random.default_rng(0)
    network = DenseNetwork(initial_weights(4, [4], random), inputs, 4)
    network.train_in_order(pack_samples(Training(rows, rows < 2, np.ones(len(rows)))), 0.001, 0.0, random)
    assert np.delete(network._buffers.next_step, 4).tolist() == [5001] * 5  # all but the unseen level


def test_weights_survive_the_kernels_layout():
    inputs, _, _ = table(5, 3, [4, 9], seed=0)
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape).astype(np.float32) for shape in [(17, 37), (38, 5), (6, 1)]]
    for layer, expected in zip(DenseNetwork(weights, inputs).weights(), weights, strict=True):
        np.testing.assert_array_equal(layer, expected)


def test_dropout_zeroes_its_share_of_units_independently():
    # One step on one row moves an active unit's bias unless dropout zeroed it.
    inputs, width, dropout = TableInputs(np.ones((1, 1), np.float32), np.zeros((1, 0), np.int32), 0), 100, 0.3
    start = [np.ones((2, width), np.float32), np.full((width + 1, 1), 0.001, np.float32)]
    random, dropped = np.random.default_rng(0), []
    for _ in range(1000):
        network = DenseNetwork(start, inputs, batch=1)
        network.train_in_order(pack_samples(Training(np.zeros(1), np.ones(1), np.ones(1))), 0.01, dropout, random)
        dropped.append(network.weights()[0][-1] == 1)
    assert np.mean(dropped) == pytest.approx(dropout, abs=0.005)
    assert np.sum(dropped, axis=1).var() == pytest.approx(width * dropout * (1 - dropout), rel=0.15)


def test_with_dropout_the_trained_networks_are_distributed_like_torchs():
    inputs, outcome, weight = table(1000, 10, [5, 20], seed=2)
    rows, matrix = np.arange(1000), inputs.dense(np.arange(1000))
    start = initial_weights(inputs.columns, [20, 20], np.random.default_rng(0))

    def statistics(scores, weights):
        loss = -np.log(np.where(outcome, scores, 1 - scores)).mean()
        return [loss, scores.mean(), scores.std(), *(np.linalg.norm(layer) for layer in weights)]

    def ours(seed, dropout):
        network, random = DenseNetwork(start, inputs, 20), np.random.default_rng(seed)
        for _ in range(2):
            network.train_in_order(pack_samples(Training(rows, outcome, weight)), 0.003, dropout, random)
        return statistics(network.scores(rows), network.weights())

    def reference(seed):
        torch.manual_seed(seed)
        network = TorchNetwork(start, 0.003, dropout=0.3)
        for _ in range(2):
            network.train_in_order(matrix, outcome, weight, 20)
        return statistics(network.scores(matrix), network.weights())

    expected = [reference(seed) for seed in range(30)]
    assert ttest_ind([ours(seed, 0.3) for seed in range(100)], expected).pvalue.min() > 0.001
    # The comparison is sharp enough to notice a wrong rate.
    assert ttest_ind([ours(seed, 0.2) for seed in range(100)], expected).pvalue.min() < 1e-6
