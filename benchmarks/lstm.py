"""The LSTM kernel against torch's own LSTM, on one thread at batch 8, on simulated stays of MIMIC's 76 columns."""

from collections.abc import Callable

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from equiprog.arrays import Integers
from equiprog.cohort.scaling import Scaling
from equiprog.models.inputs import Inputs
from equiprog.models.lstm import Recurrent, RecurrentNetwork
from equiprog.models.passes import Passes
from equiprog.models.sequences import Sequences
from equiprog.models.settings import Lstm
from equiprog.partition import Training
from equiprog.series import Channel, Series, Stays, runs
from measuring import fastest, print_table
from peers import TorchLstm

IHM, DECOMP = Lstm(), Lstm(hidden=(128,), dropout=0)
LEVELS = 2, 8, 12, 13, 12, *[0] * 12
FIRST_LABELLED_HOUR = 5
PEER_ROWS = 480  # torch is timed on a random sample of the rows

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
    static = Inputs(np.zeros((len(rows), 0), np.float32), np.zeros((len(rows), 0), np.int32), 0)
    training = Training(rows, random.random(len(rows)) < 0.1, np.ones(len(rows)))
    return Sequences(series, Scaling.fit(series, rows), static), training


def kernel_epoch(model: Lstm, start: Recurrent, inputs: Sequences, training: Training) -> Callable[[], None]:
    network, passes = RecurrentNetwork(start, int(inputs.series.hours.max())), Passes.over(inputs.series, training.rows)
    return lambda: network.train_in_order(inputs, training, passes, random.permutation(len(passes)), model, random)


def torch_seconds(model: Lstm, start: Recurrent, inputs: Sequences, training: Training) -> float:
    """For an epoch. Its batches come ready made, and hold rows of like length, so that it reads little padding."""
    rows = random.choice(training.rows, PEER_ROWS, replace=False)
    batches = []
    for own in rows[np.argsort(inputs.series.hours[rows])].reshape(-1, model.batch):
        hours = inputs.series.hours[own]
        stays = pad_sequence(list(torch.tensor(inputs.lines(own, hours)).split(hours.tolist())), batch_first=True)
        batches.append((stays, torch.tensor(hours - 1), torch.tensor(training.outcome[own]).float()))

    def seconds(fused: bool) -> float:
        peer, slots = TorchLstm(start, model.learning_rate, fused=fused), torch.arange(model.batch)

        def train() -> None:
            for stays, last, outcome in batches:
                peer.step(binary_cross_entropy_with_logits(peer.logits(stays, model.dropout)[slots, last], outcome))

        return fastest(train)

    share = inputs.series.hours[rows].sum() / inputs.series.hours.sum()
    return float(min(seconds(False), seconds(True)) / share)


def compare(name: str, model: Lstm, lengths: Integers, hourly: bool) -> list[str]:
    inputs, training = simulated(lengths, hourly)
    start = Recurrent.initial(inputs.columns, model.hidden, not hourly, random)
    kernel, peer = (
        fastest(kernel_epoch(model, start, inputs, training), 5),
        torch_seconds(model, start, inputs, training),
    )
    return [name, *(f"{seconds / len(lengths) * 1e6:,.0f}" for seconds in (kernel, peer)), f"{peer / kernel:.1f}×"]


def main() -> None:
    # MIMIC-III's stays last about 50 hours at the median, and 80 on average.
    lengths = random.lognormal(np.log(50), 1, 240).clip(FIRST_LABELLED_HOUR, 2000).astype(np.int64)
    print_table(
        ["An epoch, µs a stay", "kernel", "torch", "torch / kernel"],
        compare("`ihm`: 48 hours", IHM, np.full(4000, 48), hourly=False),
        compare(
            f"`decomp`: {lengths.mean():.0f} hours on average; torch reads each prefix", DECOMP, lengths, hourly=True
        ),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    with threadpool_limits(1):
        main()
