"""Checks the stacked trainer on a GPU, and times a DP grid beside torch eager on that GPU and the CPU's kernel.

It needs only numpy, numba and torch, and simulates its data. In the project's folder:

    PYTHONPATH=shared python -m benchmarks.gpu [--device cpu] [--small]
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from equiprog.data.inputs.encoding import Scaling
from equiprog.data.inputs.rarity import PatientCounter
from equiprog.data.inputs.sequences import Sequences
from equiprog.data.inputs.table import TableInputs
from equiprog.data.partition import Partition, Training, Validation
from equiprog.data.series import Channel, Series, Stays
from equiprog.models.base import Epoch, TrainingData
from equiprog.models.callbacks import PaperRule, TrainingRun
from equiprog.models.gpu.training import train_together
from equiprog.models.lstm.network import LSTM
from equiprog.models.lstm.stacked import StackedLSTMs
from equiprog.models.mlp.network import initial_weights
from equiprog.models.mlp.predictor import MLP
from equiprog.models.mlp.stacked import StackedMLPs
from tests.helpers.padding import with_packed_batches
from tests.helpers.peers import TorchLstm, TorchNetwork

# A study's settings are pydantic models, of which the trainers read only these attributes.
MLP_SETTINGS = {"kind": "mlp", "hidden": (20, 20), "dropout": 0.1, "batch": 20, "learning_rate": 0.001}
MLP_SETTINGS |= {"predictor": lambda: MLP, "stacked_trainer": lambda: StackedMLPs}
LSTM_SETTINGS = MLP_SETTINGS | {"kind": "lstm", "hidden": (16, 16), "dropout": 0.3, "batch": 8, "bidirectional": None}
LSTM_SETTINGS |= {"predictor": lambda: LSTM, "stacked_trainer": lambda: StackedLSTMs}
PAPERS_RULE: Any = SimpleNamespace(risk=None, recall=None, flag_rate=None, grid=None, calibration="logistic")
UNITS = 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20
EAGER_STEPS, TOLERANCE = 300, 1e-3


class Grid(NamedTuple):
    rows: int
    numbers: int
    variables: int  # categorical, of 16 levels each
    folds: int
    targets: int
    epochs: int
    hours: int = 0  # of a series, which an LSTM then reads
    ragged: bool = False

    def runs(self) -> list[TrainingRun[Any]]:
        """Each fold's original, and each of its targets at every unit count. A target has 4% of the rows."""
        random, rows = np.random.default_rng(0), np.arange(self.rows)
        codes = random.integers(16, size=(self.rows, self.variables)) + 16 * np.arange(self.variables)
        numbers = random.standard_normal((self.rows, self.numbers), np.float32)
        outcome, weight = numbers[:, 0] + random.logistic(size=self.rows) > 1, np.ones(self.rows)
        model: Any = SimpleNamespace(**LSTM_SETTINGS if self.hours else MLP_SETTINGS, epochs=self.epochs)
        series, runs = self._series(random) if self.hours else None, []
        for fold in range(self.folds):
            parts = Partition(rows // 25 % 10, fold, (fold + 1) % 10)
            table = TableInputs(numbers, codes.astype(np.int32), 16 * self.variables)
            inputs = (
                Sequences(series, Scaling.fit(series, parts.training, PatientCounter(rows, 0)), table)
                if series
                else table
            )
            training = Training(parts.training, outcome[parts.training], weight[parts.training])
            validation = Validation(parts.validation, outcome[parts.validation], weight[parts.validation])
            for target, units in [(0, 1), *product(range(self.targets), UNITS)]:
                unit = np.flatnonzero(training.outcome & (training.rows % 25 == target))
                streams = map(np.random.default_rng, (fold, [fold, target, units]))
                data = TrainingData(inputs, training.with_copies(np.tile(unit, units - 1)), validation.rows, *streams)
                # All validation rows choose the epoch, which costs more than a target's would.
                runs.append(TrainingRun(model, data, PaperRule(model, validation, validation.rows >= 0, PAPERS_RULE)))
        return runs

    def _series(self, random: np.random.Generator) -> Series:
        """With as many columns as the MIMIC-III benchmark has."""
        levels = (0,) * 12 + (2, 8, 12, 13, 12)
        channels = tuple(Channel(str(at), tuple(map(str, range(count)))) for at, count in enumerate(levels))
        draws = random.random((self.rows * self.hours, len(levels)), np.float32)
        values = np.where(levels, np.floor(draws * levels), draws).astype(np.float32)
        stays = Stays(channels, self.hours * np.arange(self.rows + 1), values, draws < 0.3)
        hours = np.minimum(random.geometric(0.4 if self.ragged else 1e-9, self.rows), self.hours)
        return Series(stays, np.arange(self.rows), hours, hourly=False)


GRIDS = {
    "SUPPORT2-sized": Grid(9_000, 45, 3, folds=6, targets=6, epochs=25),
    "SEER-sized": Grid(300_000, 4, 60, folds=2, targets=6, epochs=25),
    "`ihm`-sized": Grid(20_000, 1, 0, folds=2, targets=6, epochs=5, hours=48),
}
SMALL_GRIDS = {
    "small table": Grid(1000, 5, 2, folds=2, targets=1, epochs=3),
    "small series": Grid(250, 1, 1, folds=1, targets=1, epochs=2, hours=12, ragged=True),
}


class Scores(list[Any]):
    """A callback that keeps every epoch's scores."""

    def on_epoch_end(self, epoch: Epoch) -> bool:
        self.append(epoch.scores)
        self.last = epoch.snapshot()
        return True


def stacked(grid: Grid, device: str) -> list[TrainingRun[Scores]]:
    runs = [TrainingRun(run.model, run.data, Scores()) for run in grid.runs()[::7]]
    train_together(runs, device, lambda _: None)
    return runs


def in_kernel(run: TrainingRun[Any]) -> Iterator[Epoch]:
    return run.model.predictor().train(run.model, run.data)


def checks(device: str) -> Iterator[tuple[str, float, float]]:
    """What is compared, the largest difference in any score, and the largest that is allowed."""
    for name, grid in SMALL_GRIDS.items():
        runs = stacked(grid, device)
        ours = np.array([run.callback for run in runs])
        for other, against, limit in (device, "a second run", 0.0), ("cpu", "CPU tensors", TOLERANCE):
            yield f"{name}: {against}", np.abs(ours - [run.callback for run in stacked(grid, other)]).max(), limit
        stored = [run.callback.last.scores(run.data.inputs)[run.data.validation_rows] for run in runs]
        yield f"{name}: the kernel's scores with the same weights", np.abs(ours[:, -1] - stored).max(), TOLERANCE
        same_batches = [with_packed_batches(run) if grid.hours else run for run in grid.runs()[::7]]
        alone = [[epoch.scores for epoch in in_kernel(run)] for run in same_batches]
        yield f"{name}: the kernel's own training", np.abs(ours - alone).max(), TOLERANCE


def recovers_from_lack_of_memory() -> bool:
    """With 1 MB to spare it must raise MemoryError, and keep nothing."""
    torch.cuda.empty_cache()
    before, whole = torch.cuda.memory_allocated(), torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**20) / whole)
    try:
        stacked(GRIDS["SUPPORT2-sized"], "cuda")
    except MemoryError:
        return torch.cuda.memory_allocated() <= before
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    return False


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def eager_seconds_per_row(run: TrainingRun[Any], device: str) -> float:
    """With fused Adam, on batches that are ready on the device. It is charged for no shuffling and no selection."""
    model, data, inputs = run.model, run.data, run.data.inputs
    rows = data.training.rows[: EAGER_STEPS * model.batch]
    if isinstance(inputs, Sequences):
        peer = TorchLstm(LSTM.initial_for(model, data), fused=True)
        torch.nn.ModuleList([peer.layers, peer.output]).to(device)
        given = inputs.time_steps(rows, np.full(len(rows), inputs.series.hours.max())).reshape(
            len(rows), -1, inputs.columns
        )
    else:
        peer = TorchNetwork(
            initial_weights(inputs.columns, model.hidden, data.init_random), dropout=model.dropout, fused=True
        )
        peer.model.to(device)
        given = inputs.dense(rows)
    columns = given, data.training.outcome[: len(rows)]
    batches = [torch.tensor(array, dtype=torch.float32, device=device).split(model.batch) for array in columns]

    def train() -> float:
        for batch, outcome in zip(*batches, strict=True):
            peer.adam.zero_grad()
            logits = peer.logits(batch, model.dropout) if isinstance(inputs, Sequences) else peer.model(batch)
            (loss := binary_cross_entropy_with_logits(logits[:, -1], outcome)).backward()
            peer.adam.step()
        return float(loss.detach())  # which waits for the device

    return min(seconds(train) for _ in range(3)) / len(rows)


def timings(name: str, grid: Grid, device: str) -> list[str]:
    """Ours is the whole grid, from upload to the chosen epochs. The others' rates come from its first model."""
    runs = grid.runs()
    rows = grid.epochs * sum(len(run.data.training.rows) for run in runs)
    ours = seconds(lambda: train_together(runs, device, lambda position: runs[position].callback.best()))
    first = grid._replace(folds=1, targets=0, epochs=3).runs()[0]
    epochs = in_kernel(first)
    epoch_seconds = min(seconds(lambda: first.callback.on_epoch_end(next(epochs))) for _ in range(3))
    kernel = epoch_seconds / len(first.data.training.rows)
    others = [rows * rate for rate in (eager_seconds_per_row(first, device), kernel)]
    return [
        name,
        str(len(runs)),
        *(f"{taken:,.2f}" for taken in (ours, *others)),
        *(f"{other / ours:,.1f}×" for other in others),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="time only tiny grids, to see that the script runs")
    options = parser.parse_args()
    if (device := options.device) == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU. `--device cpu --small` runs the same code on CPU tensors.")
    torch.set_num_threads(1)
    print(f"torch {torch.__version__} on {torch.cuda.get_device_name() if device == 'cuda' else 'CPU tensors'}\n")
    verdicts = {f"{name} (differs by {found:.1e})": found <= limit for name, found, limit in checks(device)}
    if device == "cuda":
        verdicts["running out of memory"] = recovers_from_lack_of_memory()
    print(*(f"{'ok' if passed else 'FAILED':6} {name}" for name, passed in verdicts.items()), sep="\n", flush=True)
    print("\n| DP grid | models | stacked, s | eager, s | one core's kernel, s | eager / stacked | kernel / stacked |")
    print("| --- " * 7 + "|")
    for name, grid in (SMALL_GRIDS if options.small else GRIDS).items():
        print("|", " | ".join(timings(name, grid, device)), "|", flush=True)
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
