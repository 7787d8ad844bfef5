"""The stacked trainer on CPU tensors, held to plain torch and to the kernel, and to what a CUDA graph demands."""

import gc
import subprocess
import sys
import weakref
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from equiprog.data.inputs import passes
from equiprog.data.partition import Training, Validation
from equiprog.models.base import TrainingData
from equiprog.models.callbacks import EarlyStopping, TrainingRun
from equiprog.models.gpu import replay
from equiprog.models.gpu.training import train_together
from equiprog.models.lstm import stacked as lstm
from equiprog.models.lstm.network import LSTM
from equiprog.models.lstm.settings import LSTMSettings
from equiprog.models.mlp import stacked as mlp
from equiprog.models.mlp.network import initial_weights
from equiprog.models.mlp.settings import MLPSettings
from equiprog.models.trained import train
from tests.helpers.padding import hours_run_per_true_hour, with_packed_batches
from tests.helpers.peers import TorchLstm, TorchNetwork
from tests.helpers.simulated_series import simulated_ward, ward_cohort
from tests.models.test_kernel import table
from tests.models.test_lstm import flat, prefix, stream, train_peer

CPU = torch.device("cpu")


class Recorder:
    """A callback that keeps every epoch."""

    def __init__(self):
        self.scores, self.predictors = [], []

    def on_epoch_end(self, epoch):
        self.scores.append(epoch.scores)
        self.predictors.append(epoch.snapshot())
        return True


def corrected(training, nth, hourly=False):
    """As they are, with weighted copies, or with synthetic rows: three lengths of epoch."""
    events = np.flatnonzero(training.outcome)
    if nth % 3 == 1 or (nth % 3 and hourly):
        longer = training.with_copies(np.tile(events, nth))
        return replace(longer, weight=stream(nth).uniform(0.2, 3, len(longer.rows)))
    return training.with_blends(events, events[::-1], stream().uniform(-0.2, 1.2, len(events))) if nth % 3 else training


def table_runs(models, shapes=((5, [3, 40]), (3, [4, 30]))):
    """On folds that differ in their numbers and levels."""
    folds, runs = [table(400, *shape, seed=fold) for fold, shape in enumerate(shapes)], []
    for nth, model in enumerate(models):
        inputs, outcome, weight = folds[nth % len(folds)]
        rows = np.arange(293 + nth)
        training = corrected(Training(rows, outcome[rows], weight[rows]), nth)
        runs.append(
            TrainingRun(
                model, TrainingData(inputs, training, np.arange(len(rows), 400), stream(), stream(nth)), Recorder()
            )
        )
    return runs


def series_runs(models, cohort):
    folds, runs = [cohort.inputs(fold) for fold in range(2)], []
    for nth, model in enumerate(models):
        training, validation_rows = (
            corrected(cohort.training(nth % 2), nth, cohort.series.hourly),
            cohort.validation(nth % 2),
        )
        runs.append(
            TrainingRun(
                model, TrainingData(folds[nth % 2], training, validation_rows.rows, stream(), stream(nth)), Recorder()
            )
        )
    return runs


def trained(runs, epochs=2):
    """The stack, its predictors, and the order in which each model met its own items in each epoch."""
    stack, orders = runs[0].model.stacked_trainer()(runs, CPU), []
    for _ in range(epochs):
        stack.train(order := stack.draw(np.ones(len(runs), bool)))
        orders.append([items[items > 0] - items[items > 0].min() for items in order.items])
    return stack, [stack.predictor(stack.weights(), nth) for nth in range(len(runs))], zip(*orders, strict=True)


def callbacks_after_training(runs):
    train_together(runs, "cpu", lambda _: None)
    return [run.callback for run in runs]


@pytest.mark.parametrize(
    ("shapes", "hidden", "batch"),
    [
        (((5, [3, 40]), (3, [4, 30])), (20, 20), 20),
        (((7, []), (6, [])), (1,), 8),
        (((0, [4, 50]),), (33, 17, 3), 7),
        (((2, [5]),), (6,), 1000),
    ],
)
def test_stacked_mlps_follow_torch_step_for_step(shapes, hidden, batch, monkeypatch):
    monkeypatch.setattr(mlp, "MOST_CELLS", 30_000)
    rates = 0.001, 0.002, 0.003
    runs = table_runs(
        [MLPSettings(hidden=hidden, batch=batch, dropout=0, learning_rate=rate) for rate in rates], shapes
    )
    stack, predictors, orders = trained(runs)
    for run, predictor, epochs, scores in zip(runs, predictors, orders, stack.scores(), strict=True):
        inputs, training = run.data.inputs, run.data.training
        start, matrix = initial_weights(inputs.columns, hidden, stream()), inputs.sparse(training.rows, training.blend)
        peer = TorchNetwork(start, run.model.learning_rate)
        for order in epochs:
            assert sorted(order) == list(range(len(training.rows)))
            peer.train_in_order(matrix.toarray()[order], training.outcome[order], training.weight[order], batch)
        for before, layer, expected in zip(start, predictor.weights, peer.weights(), strict=True):
            assert np.abs(expected - before).max() > 0.001
            np.testing.assert_allclose(layer, expected, atol=2e-5, rtol=0)
        np.testing.assert_allclose(scores, peer.scores(inputs.dense(run.data.validation_rows)), atol=1e-5)


def test_stacked_mlps_are_the_kernels_own_with_shuffling_and_dropout():
    models = [
        MLPSettings(dropout=0.1, epochs=3),
        MLPSettings(dropout=0.4, epochs=1),
        MLPSettings(dropout=0.2, epochs=2),
        MLPSettings(dropout=0, epochs=2),
    ]
    for together, alone in zip(callbacks_after_training(table_runs(models)), table_runs(models), strict=True):
        train(alone)
        np.testing.assert_allclose(together.scores, alone.callback.scores, atol=1e-5)
        for ours, kernels in zip(together.predictors, alone.callback.predictors, strict=True):
            for layer, expected in zip(ours.weights, kernels.weights, strict=True):
                np.testing.assert_allclose(layer, expected, atol=1e-4, rtol=0)


def mixed_cohort(hourly):
    """Its folds differ in their static columns, and its stays in their lengths."""
    rows, series = simulated_ward(45, hourly, hours=9)
    if not hourly:
        series = replace(series, hours=stream().integers(1, 10, 45))
    units = np.where(
        series.stay < 2, np.char.add("rare", series.stay.astype(str)), np.array(["a", "b"])[series.stay % 2]
    )
    return ward_cohort(rows.with_columns(unit=units), series)


@pytest.mark.parametrize(("hidden", "hourly", "batch"), [((6, 4, 5), False, 2), ((1,), False, 5), ((5, 3), True, 3)])
def test_stacked_lstms_follow_torch_step_for_step(hidden, hourly, batch, monkeypatch):
    monkeypatch.setattr(lstm, "HOURS_AT_ONCE", 9)
    monkeypatch.setattr(lstm, "MOST_CELLS", 5000)
    runs = series_runs(
        [LSTMSettings(hidden=hidden, batch=batch, dropout=0, learning_rate=0.003)] * 3, mixed_cohort(hourly)
    )
    assert len({run.data.inputs.columns for run in runs}) == 2
    stack, predictors, orders = trained(runs)
    for run, predictor, epochs, scores in zip(runs, predictors, orders, stack.scores(), strict=True):
        start = LSTM.initial(run.data.inputs.columns, hidden, not hourly, stream())
        peer = TorchLstm(start, 0.003)
        for order in epochs:
            train_peer(peer, run.data.inputs, run.data.training, run.model, order)
        assert np.abs(flat(predictor) - flat(start)).max() > 0.01
        assert np.abs(flat(predictor) - flat(peer.weights())).max() < 1e-4
        assert scores == pytest.approx(predictor.scores(run.data.inputs)[run.data.validation_rows], abs=1e-5)


@pytest.mark.parametrize(
    ("hidden", "hourly", "batch"), [((6, 4, 5), False, 6), ((40,), False, 1000), ((5, 3), True, 3)]
)
def test_stacked_lstms_are_the_kernels_own_with_shuffling_and_dropout(hidden, hourly, batch, monkeypatch):
    monkeypatch.setattr(passes, "BUNDLE_STEPS", 70)
    cohort, rates = mixed_cohort(hourly), (0.3, 0.5, 0.1, 0)
    models = [LSTMSettings(hidden=hidden, batch=batch, dropout=rate, epochs=3, learning_rate=0.01) for rate in rates]
    for together, alone in zip(
        callbacks_after_training(series_runs(models, cohort)), series_runs(models, cohort), strict=True
    ):
        train(with_packed_batches(alone))
        np.testing.assert_allclose(together.scores, alone.callback.scores, atol=1e-4)


def test_uneven_stays_run_little_more_than_their_true_hours():
    rows, series = simulated_ward(6000, hours=120)
    series = replace(series, hours=stream().lognormal(2.5, 0.7, 6000).clip(1, 120).astype(int))
    cohort = ward_cohort(rows, series)
    data = (
        TrainingData(cohort.inputs(nth % 3), cohort.training(nth % 3), np.arange(9), stream(), stream(nth))
        for nth in range(9)
    )
    assert hours_run_per_true_hour([TrainingRun(LSTMSettings(), each, None) for each in data]) < 1.3


def test_packing_keeps_every_stay_mixes_long_and_short_batches_and_leaves_even_stays_alone():
    _, even = simulated_ward(203, hours=40)
    order, uneven = stream().permutation(203), replace(even, hours=stream().integers(1, 41, 203))
    assert (passes.Passes.over(even, np.arange(203)).packed(order, 8) == order).all()
    packed = passes.Passes.over(uneven, np.arange(203)).packed(order, 8)
    assert sorted(packed) == list(range(203))
    hours = uneven.hours[packed[:200]].reshape(25, 8)
    assert np.ptp(hours, axis=1).max() <= 4
    assert all(np.ptp(hours[first : first + 3]) > 15 for first in range(23))


def test_stacked_lstm_dropout_gives_torchs_mean_gradient():
    cohort = ward_cohort(*simulated_ward(60, hours=5))
    inputs, many = cohort.inputs(0), cohort.training(0).take(np.zeros(1024, int))
    # So faint a gradient is far below Adam's epsilon, which makes the step proportional to it.
    faint, model = replace(many, weight=many.weight * 1e-9), LSTMSettings(hidden=(6, 4), batch=1024, learning_rate=1)
    runs = [
        TrainingRun(model, TrainingData(inputs, faint, many.rows[:1], stream(), stream(seed)), None)
        for seed in range(20)
    ]
    start = LSTM.initial(inputs.columns, model.hidden, True, stream())
    gradient = np.mean([flat(start) - flat(network) for network in trained(runs, 1)[1]], axis=0) * 1e-7 / 1e-9
    torch.manual_seed(0)
    peer = TorchLstm(start)
    logits = peer.logits(prefix(inputs, many.rows[0]).expand(20_000, -1, -1), model.dropout)[:, -1]
    binary_cross_entropy_with_logits(logits, torch.full_like(logits, many.outcome[0])).backward()
    for parameter in peer.trained:
        parameter.data = parameter.grad
    assert np.linalg.norm(gradient - flat(peer.weights())) < 0.03 * np.linalg.norm(flat(peer.weights()))


KINDS = {
    "mlp": lambda: table_runs([MLPSettings(hidden=(6, 5), batch=8, epochs=epochs) for epochs in (2, 3, 2)]),
    "lstm": lambda: series_runs([LSTMSettings(hidden=(4, 3), batch=2, epochs=3)] * 3, mixed_cohort(hourly=False)),
    "hourly": lambda: series_runs([LSTMSettings(hidden=(3,), batch=2, epochs=3)] * 3, mixed_cohort(hourly=True)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_does_not_depend_on_those_stacked_with_it(kind):
    for together, run in zip(callbacks_after_training(KINDS[kind]()), KINDS[kind](), strict=True):
        np.testing.assert_allclose(together.scores, callbacks_after_training([run])[0].scores, atol=1e-5)


def test_each_model_stops_and_is_finished_when_its_own_callback_says():
    def runs():
        for run in table_runs([MLPSettings(epochs=30, learning_rate=rate, dropout=0) for rate in (0.002, 0.03, 0.01)]):
            rows, (_, outcome, weight) = run.data.validation_rows, table(400, 5, [3, 40], seed=0)
            yield replace(run, callback=EarlyStopping(run.model, Validation(rows, outcome[rows], weight[rows])))

    together, finished, best = list(runs()), [], []
    train_together(together, "cpu", finished.append)
    for run in runs():
        train(run)
        best.append(run.callback.best()[0])
    assert [run.callback.best()[0] for run in together] == best
    assert finished == np.argsort(best, kind="stable").tolist() != [0, 1, 2]


class Graph(TorchDispatchMode):
    """A CUDA graph's rules on the CPU: recording does no work, and a replay repeats operations on the same memory."""

    made = []

    def __init__(self):
        super().__init__()
        self.operations, self.overwritten, self.replays = [], [], 0
        self.made.append(self)

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        assert not {torch.Tag.data_dependent_output, torch.Tag.nondeterministic_seeded} & {*operation.tags}, operation
        assert operation is not torch.ops.aten.lift_fresh.default, "It would be copied from the host"
        assert operation is not torch.ops.aten.bmm.default or arguments[0].shape[2] > 1, "It would need a C compiler"
        if operation._schema.is_mutable:
            written = options.get("out", arguments[0])
            self.overwritten.append((written, written.clone()))
        result = operation(*arguments, **options)
        if not operation.is_view:
            self.operations.append((operation, arguments, options, result))
        return result

    @contextmanager
    def recording(self, stream):
        with self:
            yield
        for tensor, before in reversed(self.overwritten):
            tensor.copy_(before)

    def replay(self):
        self.replays += 1
        for operation, arguments, options, result in self.operations:
            for place, value in zip(tree_leaves(result), tree_leaves(operation(*arguments, **options)), strict=True):
                place.copy_(value)


@pytest.fixture
def graphs(monkeypatch):
    def start():
        monkeypatch.setattr(Graph, "made", [])
        monkeypatch.setattr(replay, "RECORDING", {"cpu"})
        for name, fake in {"CUDAGraph": Graph, "graph": Graph.recording, "current_stream": lambda: None}.items():
            monkeypatch.setattr(torch.cuda, name, fake)
        return Graph.made

    return start


@pytest.mark.parametrize("kind", KINDS)
def test_replaying_recorded_steps_gives_the_same_bits(kind, graphs, monkeypatch):
    monkeypatch.setattr(lstm, "HOURS_AT_ONCE", 9)
    plain, made = callbacks_after_training(KINDS[kind]()), graphs()
    for replayed, expected in zip(callbacks_after_training(KINDS[kind]()), plain, strict=True):
        np.testing.assert_array_equal(replayed.scores, expected.scores)
    assert max(graph.replays for graph in made) > 3
    assert len(made) == 1 if kind == "mlp" else 1 < len(made) <= 9


def test_the_graphs_of_a_failed_stack_are_gone_before_the_next_records(graphs):
    def lose_the_store(_):
        error = OSError()  # held by its own traceback's frame, as urllib3's errors are
        raise error

    made, alive = graphs(), []
    gc.disable()
    try:
        with suppress(OSError):
            train_together(KINDS["mlp"](), "cpu", lose_the_store)
        earlier = weakref.ref(made.pop())
        train_together(KINDS["mlp"](), "cpu", lambda _: alive.append(earlier()))
    finally:
        gc.enable()
    assert alive == [None] * 3


def test_a_step_of_the_papers_network_is_under_25_operations(graphs):
    made = graphs()
    callbacks_after_training(table_runs([MLPSettings(batch=8, epochs=1)] * 2))
    assert len(made[0].operations) / mlp.STEPS_AT_ONCE < 25


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_reads_no_value_and_touches_no_tensor_of_the_host(kind, monkeypatch):
    """Fake tensors have a device and a shape and no values, and refuse to be mixed with the CPU's."""
    monkeypatch.setattr(replay, "RECORDING", set())
    monkeypatch.setattr(mlp, "STEPS_AT_ONCE", 2)
    monkeypatch.setattr(lstm, "HOURS_AT_ONCE", 9)
    runs = KINDS[kind]()
    with FakeTensorMode(allow_non_fake_inputs=True):
        stack = runs[0].model.stacked_trainer()(runs, torch.device("meta"))
        order = stack.draw(np.ones(3, bool))
        stack.train(type(order)(*(array[:, : stack._stride] for array in order)))
        with pytest.raises(RuntimeError, match=r"numpy\(\)"):
            stack.scores()
        with pytest.raises(RuntimeError, match="device"):
            stack._weights + torch.ones(stack._weights.shape)


ONLY_THREE_LIBRARIES = """
import re, runpy, sys
from importlib.metadata import packages_distributions, requires

def needed(name):
    names = [re.match(r"[\\w.-]+", line)[0] for line in requires(name) or () if ";" not in line]
    return {name.lower().replace("_", "-")}.union(*map(needed, names))

allowed = needed("numba") | needed("torch") | {"equiprog"}
for module, owners in packages_distributions().items():
    if not allowed & {owner.lower().replace("_", "-") for owner in owners}:
        sys.modules.setdefault(module, None)
assert sys.modules["pydantic"] is sys.modules["scipy"] is sys.modules["sklearn"] is None
sys.argv[1:] = "--device", "cpu", "--small"
runpy.run_module("gpu", run_name="__main__")
"""


def test_the_gpu_benchmark_runs_with_only_numpy_numba_and_torch():
    benchmarks = Path(__file__).parents[2] / "benchmarks"
    program = f"import sys; sys.path.append({str(benchmarks.parent)!r})" + ONLY_THREE_LIBRARIES
    done = subprocess.run([sys.executable, "-c", program], cwd=benchmarks, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (done.stdout.count("\nok "), done.stdout.count("× |\n")) == (8, 2)
