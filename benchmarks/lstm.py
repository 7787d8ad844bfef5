"""The LSTM kernel against torch's own LSTM, on simulated stays of MIMIC's 76 columns."""

from collections.abc import Iterator

import numpy as np

from equiprog.arrays import Integers
from equiprog.data.inputs.passes import Passes
from equiprog.data.inputs.scaling import Scaling
from equiprog.data.inputs.sequences import Sequences
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Training
from equiprog.data.series import Channel, Series, Stays, runs
from equiprog.models.lstm.layer import GATES
from equiprog.models.lstm.network import LSTM, RecurrentNetwork
from equiprog.models.lstm.settings import LSTMSettings
from machine import Work, share_of_limit
from measuring import Cost, apart, cost, fastest
from rows import LEVEL, TWICE, Row, Setting

IHM, DECOMP = LSTMSettings(), LSTMSettings(hidden=(128,), dropout=0)
LEVELS = 2, 8, 12, 13, 12, *[0] * 12
FIRST_LABELLED_HOUR = 5
PEER_STAYS = 256  # torch is timed on a random sample of them

random = np.random.default_rng(0)


def simulated(lengths: Integers, hourly: bool) -> tuple[Sequences, Training]:
    lines = int(lengths.sum())
    values = [random.integers(count, size=lines) if count else random.normal(size=lines) for count in LEVELS]
    channels = tuple(Channel(name=str(at), levels=tuple(map(str, range(count)))) for at, count in enumerate(LEVELS))
    measured = random.random((lines, len(LEVELS))) < 0.4
    stays = Stays(channels, np.append(0, lengths.cumsum()), np.column_stack(values).astype(np.float32), measured)
    first = np.full_like(lengths, FIRST_LABELLED_HOUR) if hourly else lengths
    counts = lengths - first + 1
    series, rows = (
        Series(stays, np.arange(len(lengths)).repeat(counts), runs(first, counts), hourly),
        np.arange(counts.sum()),
    )
    static = TableInputs(np.zeros((len(rows), 0), np.float32), np.zeros((len(rows), 0), np.int32), 0)
    training = Training(rows, random.random(len(rows)) < 0.1, np.ones(len(rows)))
    return Sequences(series, Scaling.fit(series, rows), static), training


def kernel_cost(model: LSTMSettings, start: LSTM, inputs: Sequences, training: Training) -> Cost:
    network, passes = RecurrentNetwork(start, int(inputs.series.hours.max())), Passes.over(inputs.series, training.rows)
    network.train_in_order(inputs, training, passes, np.arange(1), model, random)  # loads the compiled code
    return cost(
        lambda: network.train_in_order(inputs, training, passes, random.permutation(len(passes)), model, random)
    )


def torch_seconds(model: LSTMSettings, start: LSTM, inputs: Sequences, training: Training) -> float:
    """For an epoch. It reads each stay once, as the kernel does, with a loss at every labelled hour.

    Its batches come ready made, and hold stays of like length, so that it reads little padding.
    """
    from torch.nn.functional import binary_cross_entropy_with_logits
    from torch.nn.utils.rnn import pad_sequence

    from tests.helpers.peers import TorchLstm, torch

    torch.set_flush_denormal(True)
    passes, batches = Passes.over(inputs.series, training.rows), []
    sample = random.permutation(len(passes))[: min(PEER_STAYS, len(passes)) // model.batch * model.batch]
    for own in sample[np.argsort(passes.hours[sample])].reshape(-1, model.batch):
        ((leaders, hours, served, ends),) = passes.bundles(own, model.batch)
        stays = pad_sequence(list(torch.tensor(inputs.lines(leaders, hours)).split(hours.tolist())), batch_first=True)
        labelled = hours.cumsum().searchsorted(ends, "right"), inputs.series.hours[served].astype(np.int64) - 1
        batches.append((stays, tuple(map(torch.tensor, labelled)), torch.tensor(training.outcome[served]).float()))

    def seconds(fused: bool) -> float:
        peer = TorchLstm(start, model.learning_rate, fused=fused)

        def train() -> None:
            for stays, labelled, outcome in batches:
                peer.step(binary_cross_entropy_with_logits(peer.logits(stays, model.dropout)[labelled], outcome))

        return fastest(train)

    return float(min(seconds(False), seconds(True)) * passes.hours.sum() / passes.hours[sample].sum())


def work_of(start: LSTM, lengths: Integers, batch: int) -> Work:
    """Of an epoch. The two halves of a bidirectional layer share no weight, and the gates' functions are left out."""
    weights = 0
    for layer, forwards in zip(start.layers, start.forwards, strict=True):
        weights += layer.size - GATES * 2 * forwards * (layer.shape[2] - forwards)
    first, hours = start.layers[0], lengths.sum()
    of_inputs = GATES * first.shape[2] * (len(first) - first.shape[2] - 1)
    return Work(hours * (3 * weights - of_inputs), len(lengths) / batch * weights, hours * 5 * len(LEVELS))


def row_of(name: str, model: LSTMSettings, lengths: Integers, hourly: bool, goal: float = TWICE) -> Row:
    inputs, training = simulated(lengths, hourly)
    start = LSTM.initial(inputs.columns, model.hidden, not hourly, random)
    ours = apart(kernel_cost, model, start, inputs, training)
    limit = share_of_limit(work_of(start, lengths, model.batch), ours.seconds)
    given = f"{name}; {len(lengths):,} stays of {lengths.mean():.0f} hours; {limit}"
    peer = "torch" + ", scaled" * (len(lengths) > PEER_STAYS)
    return Row("`lstm`, an epoch", given, ours, peer, apart(torch_seconds, model, start, inputs, training), goal)


def lstm_rows(setting: Setting) -> Iterator[Row]:
    yield row_of("`ihm`", IHM, np.full(setting.sized(4000, 64), 48), hourly=False, goal=4)
    # MIMIC-III's stays last about 50 hours at the median, and 80 on average.
    lengths = random.lognormal(np.log(50), 1, setting.sized(240, 8)).clip(FIRST_LABELLED_HOUR, 2000).astype(np.int64)
    yield row_of("`decomp`", DECOMP, lengths, hourly=True)
    lengths = np.full(setting.sized(640, 64), 48)
    yield row_of("2 layers of 64, batch 64", LSTMSettings(hidden=(64, 64), batch=64), lengths, hourly=False)
    # Here torch spends nearly all its time in oneDNN's own LSTM, whose products leave no room for twice its speed.
    yield row_of("1 layer of 256, batch 64", LSTMSettings(hidden=(256,), batch=64), lengths, hourly=False, goal=LEVEL)


SUPPLIERS = {"lstm": lstm_rows}
