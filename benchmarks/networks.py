"""An epoch of the MLP and of the LSTM, against torch and scikit-learn.

The peers are timed on a sample, with their dense batches ready made. Torch is not charged for shuffling.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from benchmarks.harness import PARITY, Context, Peer, Row, cost, fastest
from benchmarks.inputs import LONG, SMALL, STUDY_MODELS, Shape, labelled_fold, training_data
from benchmarks.machine import share_of_limit
from equiprog.arrays import Integers
from equiprog.data.inputs.encoding import Scaling
from equiprog.data.inputs.rarity import PatientCounter
from equiprog.data.inputs.sequences import Sequences
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.data.series import Channel, Series, Stays, runs
from equiprog.models.base import TrainingData
from equiprog.models.grid import paper_sweep
from equiprog.models.lstm.network import LSTM
from equiprog.models.lstm.settings import LSTMSettings
from equiprog.models.mlp.network import initial_weights
from equiprog.models.mlp.settings import MLPSettings
from tests.helpers.tables import SEER_ROWS

PEER_BATCHES, PEER_EPOCHS, PEER_STAYS = 100, 3, 256
PAPER_GOAL = 35  # for the paper's network, on tables like the paper's
CHANNEL_LEVELS = 2, 8, 12, 13, 12, *[0] * 12  # MIMIC-III's, which make 76 columns
FIRST_LABELLED_HOUR = 5


class NextEpoch:
    """Each call trains one more epoch."""

    def __init__(self, model: MLPSettings | LSTMSettings, data: TrainingData) -> None:
        self.model, self.data, self.epochs = model, data, None

    def __call__(self) -> None:
        self.epochs = self.epochs or self.model.predictor().train(self.model, self.data)
        next(self.epochs)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """They would slow the peers' Adam, and the kernels avoid them too."""
    import torch

    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@flushing_denormals()
def mlp_peer(model: MLPSettings, inputs: TableInputs, sample: Training, rows: int) -> Peer:
    """The faster of torch and scikit-learn on the sample, with its time for so many rows."""
    from tests.helpers.peers import TorchNetwork, sklearn_network

    matrix, weights = inputs.dense(sample.rows), initial_weights(inputs.columns, model.hidden, np.random.default_rng(0))
    with warnings.catch_warnings(action="ignore"):  # that so few epochs do not converge
        fit = partial(sklearn_network(model.hidden, model.batch, PEER_EPOCHS).fit, matrix, sample.outcome)
        peers = [Peer(fastest(fit) / PEER_EPOCHS, "scikit-learn")]
    for fused in False, True:
        train = TorchNetwork(weights, model.learning_rate, model.dropout, fused=fused).train_in_order
        peers.append(Peer(fastest(partial(train, matrix, sample.outcome, sample.weight, model.batch)), "torch"))
    seconds, name = min(peers)
    return Peer(seconds * rows / len(matrix), f"{name}, scaled" if rows > len(matrix) else name)


def mlp_work(model: MLPSettings, inputs: TableInputs, training: Training) -> tuple[float, float]:
    """An epoch's multiply-adds and updates. A level's weights are updated only in the batches that hold it."""
    rows, variables = len(training.rows), inputs.codes.shape[1]
    widths = np.array([inputs.numbers.shape[1], *model.hidden, 1])
    weights = widths[:-1] * widths[1:]
    codes = inputs.codes[training.rows[: PEER_BATCHES * model.batch]]
    levels = np.mean([len(np.unique(batch)) for batch in np.array_split(codes, math.ceil(len(codes) / model.batch))])
    multiply_adds = rows * (3 * weights.sum() - weights[0] + 2 * variables * widths[1])
    return multiply_adds, rows / model.batch * (weights.sum() + widths[1:].sum() + levels * widths[1])


def mlp_row(label: str, data: TrainingData, model: MLPSettings, goal: float = 2, batches: int = PEER_BATCHES) -> Row:
    ours, rows = cost(NextEpoch(model, data)), len(data.training.rows)
    peer = mlp_peer(model, data.inputs, data.training.take(np.arange(min(rows, batches * model.batch))), rows)
    label += f"; {len(model.hidden)} layers of {model.hidden[0]}, batch {model.batch}"
    note = share_of_limit(ours.seconds, *mlp_work(model, data.inputs, data.training))
    return Row("`mlp`, an epoch", label, ours, peer, goal, model.epochs * STUDY_MODELS, note)


def support2_rows(context: Context) -> Iterator[Row]:
    row = partial(mlp_row, *labelled_fold("SUPPORT2", context))
    yield row(MLPSettings(), PAPER_GOAL)
    yield from map(row, [MLPSettings(batch=256), MLPSettings(hidden=(512, 512)), MLPSettings(hidden=(64,) * 24)])
    yield row(MLPSettings(hidden=(512, 512), batch=256), batches=16)


def simulated_rows(context: Context) -> Iterator[Row]:
    yield mlp_row(*labelled_fold(SEER_ROWS, context), MLPSettings(), PAPER_GOAL)
    for shape in SMALL, LONG, Shape(20_000, 4, 1), Shape(4000, 4999, 1):
        yield mlp_row(*labelled_fold(shape, context), MLPSettings())


def sweep_rows(context: Context) -> Iterator[Row]:
    label, data = labelled_fold("SUPPORT2", context)
    models = paper_sweep(MLPSettings())[: context.sized(27, 2)]
    rows = sorted((mlp_row(label, data, model, batches=30) for model in models), key=lambda row: row.ratio)
    for rank, row in ("worst", rows[0]), ("best", rows[-1]):
        # Which network it is varies from run to run, so that goes in the note.
        note = f"{row.input.partition('; ')[2]}; {row.note}"
        yield row._replace(interface=f"`mlp`, the {rank} of the paper's 27", input=label, note=note)


def simulated_stays(lengths: Integers, hourly: bool, random: np.random.Generator) -> TrainingData:
    steps = int(lengths.sum())
    values = [random.integers(count, size=steps) if count else random.normal(size=steps) for count in CHANNEL_LEVELS]
    channels = tuple(Channel(str(index), tuple(map(str, range(count)))) for index, count in enumerate(CHANNEL_LEVELS))
    measured = random.random((steps, len(channels))) < 0.4
    stays = Stays(channels, np.append(0, lengths.cumsum()), np.column_stack(values).astype(np.float32), measured)
    first_label = np.full_like(lengths, FIRST_LABELLED_HOUR) if hourly else lengths
    labels = lengths - first_label + 1
    series = Series(stays, np.arange(len(lengths)).repeat(labels), runs(first_label, labels), hourly)
    rows = np.arange(labels.sum())
    static = TableInputs(np.zeros((len(rows), 0), np.float32), np.zeros((len(rows), 0), np.int32), 0)
    training = Training(rows, random.random(len(rows)) < 0.1, np.ones(len(rows)))
    return training_data(Sequences(series, Scaling.fit(series, rows, PatientCounter(rows, 0)), static), training)


@flushing_denormals()
def lstm_peer(model: LSTMSettings, initial: LSTM, columns: int, lengths: Integers, hourly: bool) -> Peer:
    """Torch reads each stay once, as the kernel does. Its batches hold stays of like length, to save padding."""
    import torch

    from tests.helpers.peers import TorchLstm

    size = min(PEER_STAYS, len(lengths)) // model.batch * model.batch
    sample, batches = np.sort(np.random.default_rng(0).choice(lengths, size, replace=False)), []
    for last in torch.tensor(sample).reshape(-1, model.batch, 1):
        hours = torch.arange(1, int(last.max()) + 1)
        labelled = torch.where((hours >= (FIRST_LABELLED_HOUR if hourly else last)) & (hours <= last))
        outcome = (torch.rand(len(labelled[0])) < 0.1).float()
        batches.append((torch.randn(model.batch, len(hours), columns), labelled, outcome))

    def train(network: TorchLstm) -> None:
        for stays, labelled, outcome in batches:
            logits = network.logits(stays, model.dropout)[labelled]
            network.step(torch.nn.functional.binary_cross_entropy_with_logits(logits, outcome))

    networks = [TorchLstm(initial, model.learning_rate, fused=fused) for fused in (False, True)]
    seconds = min(fastest(partial(train, network)) for network in networks)
    return Peer(float(seconds * lengths.sum() / sample.sum()), "torch, scaled" if size < len(lengths) else "torch")


def lstm_work(model: LSTMSettings, initial: LSTM, columns: int, lengths: Integers) -> tuple[float, float]:
    """The two directions of a layer share no weight, and the gates' activation functions are left out."""
    layers = zip(initial.layers, model.hidden, initial.forwards, strict=True)
    weights = sum(layer.size - 4 * 2 * forward * (width - forward) for layer, width, forward in layers)
    return lengths.sum() * (3 * weights - 4 * model.hidden[0] * columns), len(lengths) / model.batch * weights


def lstm_rows(context: Context) -> Iterator[Row]:
    random = np.random.default_rng(0)

    def row(label: str, model: LSTMSettings, lengths: Integers, hourly: bool = False, goal: float = 2) -> Row:
        data = simulated_stays(lengths, hourly, random)
        ours, columns = cost(NextEpoch(model, data)), data.inputs.columns
        initial = LSTM.initial(columns, model.hidden, not hourly, random)
        label += f"; {len(lengths):,} stays of {lengths.mean():.0f} hours"
        peer = lstm_peer(model, initial, columns, lengths, hourly)
        note = share_of_limit(ours.seconds, *lstm_work(model, initial, columns, lengths))
        return Row("`lstm`, an epoch", label, ours, peer, goal, model.epochs * STUDY_MODELS, note)

    yield row("`ihm`", LSTMSettings(), np.full(context.sized(4000, 64), 48), goal=4)
    # MIMIC-III's stays last about 50 hours at the median, and 80 on average.
    lengths = random.lognormal(np.log(50), 1, context.sized(240, 8)).clip(FIRST_LABELLED_HOUR, 2000).astype(np.int64)
    yield row("`decomp`", LSTMSettings(hidden=(128,), dropout=0), lengths, hourly=True)
    lengths = np.full(context.sized(640, 64), 48)
    yield row("2 layers of 64, batch 64", LSTMSettings(hidden=(64, 64), batch=64), lengths)
    # Here torch spends nearly all its time in oneDNN's LSTM, whose products leave no room for twice its speed.
    yield row("1 layer of 256, batch 64", LSTMSettings(hidden=(256,), batch=64), lengths, goal=PARITY)


BENCHMARKS = {
    "mlp-support2": support2_rows,
    "mlp-simulated": simulated_rows,
    "mlp-sweep": sweep_rows,
    "lstm": lstm_rows,
}
