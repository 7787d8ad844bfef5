"""The LSTM kernel, held to torch's own LSTM."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits

from equiprog.data.inputs.passes import Passes
from equiprog.data.series import runs
from equiprog.evaluation.threshold_rule import DecisionRule
from equiprog.models.base import TrainingData
from equiprog.models.logistic.settings import LogisticSettings
from equiprog.models.lstm.network import LSTM, RecurrentNetwork
from equiprog.models.lstm.settings import LSTMSettings
from tests.helpers.peers import TorchLstm
from tests.helpers.simulated_series import simulated_ward, ward_cohort
from tests.helpers.training import fit

torch.set_num_threads(1)


def stream(seed=0):
    return np.random.default_rng(seed)


def flat(weights):
    return np.concatenate([*(layer.ravel() for layer in weights.layers), weights.output])


def ragged_cohort(stays, hourly):
    table, series = simulated_ward(stays, hourly, hours=9)
    return ward_cohort(table, series if hourly else replace(series, hours=stream().integers(1, 10, stays)))


def prefix(inputs, row, hours=None):
    return torch.tensor(inputs.time_steps(np.array([row]), np.array([hours or inputs.series.hours[row]])))[None]


def train_peer(peer, inputs, training, model, order):
    """Torch reads every row's own prefix anew, so it knows nothing of shared passes, reversed time or padding."""
    passes = Passes.over(inputs.series, training.rows)
    served = np.split(passes.positions, passes.bounds[1:-1])
    for batch in np.split(order, range(model.batch, len(order), model.batch)):
        positions, logits = np.concatenate([served[item] for item in batch]), []
        for position in positions:
            stay = prefix(inputs, training.rows[position])
            if training.blend:
                partner = prefix(inputs, training.blend.partner[position], stay.shape[1])
                stay = torch.lerp(stay, partner, training.blend.share[position])
            logits.append(peer.logits(stay)[0, -1])
        outcome, weight = (torch.tensor(array[positions]).float() for array in (training.outcome, training.weight))
        loss = binary_cross_entropy_with_logits(torch.stack(logits), outcome, weight, reduction="sum")
        peer.step(loss / (len(batch) * len(training.rows) / len(passes)))


def train_both(inputs, training, model, bidirectional, epochs=2):
    start = LSTM.initial(inputs.columns, model.hidden, bidirectional, stream())
    network, peer = RecurrentNetwork(start, 9), TorchLstm(start, model.learning_rate)
    passes = Passes.over(inputs.series, training.rows)
    for epoch in range(epochs):
        order = stream(epoch).permutation(len(passes))
        network.train_in_order(inputs, training, passes, order, model, stream())
        train_peer(peer, inputs, training, model, order)
    return start, network.weights(), peer


@pytest.mark.parametrize(
    ("hidden", "bidirectional", "hourly", "batch"),
    [
        ((16, 16), True, False, 2),
        ((38, 6, 19), True, False, 7),
        ((1,), False, False, 5),
        ((35,), False, True, 6),
        ((5, 17), False, True, 3),
    ],
)
def test_training_follows_torch_step_for_step(hidden, bidirectional, hourly, batch):
    cohort = ragged_cohort(60 if hourly else 150, hourly)
    inputs, training = cohort.inputs(0), cohort.training(0)
    training = replace(training, weight=stream().uniform(0.2, 3, len(training.rows)))
    events = np.flatnonzero(training.outcome)
    training = (
        training.with_copies(np.tile(events, 2))
        if hourly
        else training.with_blends(events, events[::-1], stream().random(len(events)))
    )
    model = LSTMSettings(hidden=hidden, dropout=0, batch=batch, learning_rate=0.003)
    start, trained, peer = train_both(inputs, training, model, bidirectional)
    assert np.abs(flat(trained) - flat(start)).max() > 0.02
    assert np.abs(flat(trained) - flat(peer.weights())).max() < 1e-4
    rows = cohort.partition(0).test
    with torch.no_grad():
        expected = [torch.sigmoid(peer.logits(prefix(inputs, row))[0, -1]).item() for row in rows]
    assert trained.scores(cohort.inputs(0, rows)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("hidden", "count"), [((16, 16), 7_569), ((128,), 105_089)])
def test_the_papers_networks_have_the_papers_parameters(hidden, count):
    start = LSTM.initial(76, hidden, True, stream())
    assert sum(parameter.numel() for parameter in TorchLstm(start).trained) == count
    last = start.layers[-1]
    recurrent = last[-hidden[-1] - 1 : -1].reshape(hidden[-1], -1)
    assert recurrent @ recurrent.T == pytest.approx(np.eye(hidden[-1]), abs=1e-5)
    assert last[-1].mean(axis=1).tolist() == [0, 1, 0, 0]


def test_dropout_has_one_mask_for_all_hours_and_torchs_mean_gradient():
    cohort = ward_cohort(*simulated_ward(60, hours=9))
    inputs, single = cohort.inputs(0), cohort.training(0).take(np.array([0]))
    start = LSTM.initial(inputs.columns, (6, 4), True, stream())

    def first_step(training, seed):
        # So faint a gradient is far below Adam's epsilon, which makes the step proportional to it.
        network, passes = RecurrentNetwork(start, 9), Passes.over(inputs.series, training.rows)
        model = LSTMSettings(dropout=0.3, batch=1024, learning_rate=1)
        faint = replace(training, weight=training.weight * 1e-9)
        network.train_in_order(inputs, faint, passes, np.arange(len(passes)), model, stream(seed))
        return network.weights()

    # A column that is dropped in every hour leaves its weights unchanged.
    unchanged = [(first_step(single, seed).layers[0][0] == start.layers[0][0]).all() for seed in range(300)]
    assert np.mean(unchanged) == pytest.approx(0.3, abs=0.08)

    many = single.take(np.zeros(1024, int))
    gradient = np.mean([flat(start) - flat(first_step(many, seed)) for seed in range(20)], axis=0) * 1e-7 / 1e-9
    torch.manual_seed(0)
    peer = TorchLstm(start)
    logits = peer.logits(prefix(inputs, single.rows[0]).expand(20_000, -1, -1), 0.3)[:, -1]
    binary_cross_entropy_with_logits(logits, torch.full_like(logits, single.outcome[0])).backward()
    for parameter in peer.trained:
        parameter.data = parameter.grad
    expected = flat(peer.weights())
    assert np.linalg.norm(gradient - expected) < 0.03 * np.linalg.norm(expected)


def test_a_copy_replays_its_stay_up_to_the_last_copied_hour():
    _, series = simulated_ward(2, hourly=True)
    series = replace(series, stay=np.array([0, 0, 0, 0, 1, 1]), hours=np.array([1, 2, 3, 4, 2, 1]))
    rows = np.array([0, 1, 2, 3, 4, 5, 1, 2, 1, 2])
    passes = Passes.over(series, rows)
    (bundle,) = passes.bundles(np.arange(len(passes)))
    assert bundle.hours.tolist() == [4, 2, 3, 3]
    assert rows[bundle.served].tolist() == [0, 1, 2, 3, 5, 4, 1, 2, 1, 2]
    assert bundle.ends.tolist() == [0, 1, 2, 3, 4, 5, 7, 8, 10, 11]


def fitted(cohort, model):
    validation = cohort.validation(0)
    data = TrainingData(cohort.inputs(0), cohort.training(0), validation.rows, stream(1), stream(2))
    return fit(model, data, validation, np.ones(len(validation.rows), bool), DecisionRule())


@pytest.mark.parametrize("kind", ["lstm", "logistic"])
def test_later_measurements_leave_an_hours_score_unchanged(kind):
    cohort = ward_cohort(*simulated_ward(600, hourly=True))
    model = fitted(
        cohort, LSTMSettings(epochs=5, learning_rate=0.01) if kind == "lstm" else LogisticSettings()
    ).predictor
    rows, stays = cohort.partition(0).test, cohort.series.stays
    before, hours = model.scores(cohort.inputs(0, rows)), cohort.series.hours[rows]
    assert roc_auc_score(cohort.outcome[rows], before) > 0.9
    later = runs(stays.bounds[:-1] + 5, (np.diff(stays.bounds) - 5).clip(0))
    stays.values[later], stays.measured[later] = [150, 2, -9], ~stays.measured[later]
    after = model.scores(cohort.inputs(0, rows))
    assert (after == before).tolist() == (hours <= 5).tolist()


def test_training_stops_once_validation_loss_has_not_fallen_for_patience_epochs():
    cohort, model = (
        ward_cohort(*simulated_ward(150)),
        LSTMSettings(dropout=0, epochs=40, patience=3, learning_rate=0.02),
    )
    validation = cohort.validation(0)
    epochs = LSTM.train(
        model, TrainingData(cohort.inputs(0), cohort.training(0), validation.rows, stream(1), stream(2))
    )
    losses = [log_loss(validation.outcome, epoch.scores) for epoch in epochs]
    last = next(epoch for epoch in range(3, 40) if min(losses[epoch - 2 : epoch + 1]) >= min(losses[: epoch - 2]))
    assert len(fitted(cohort, model).manifest.history) == last + 1 < 40


def test_wild_values_give_finite_scores():
    cohort = ward_cohort(*simulated_ward(60))
    model = fitted(cohort, LSTMSettings(epochs=1))
    cohort.series.stays.values[::2, 0], cohort.series.stays.values[::3, 2] = 3e38, -3e38
    assert np.isfinite(model.predictor.scores(cohort.inputs(0))).all()
