"""An epoch of the MLP kernel, and whole DP studies, against torch and scikit-learn.

The peers are timed on the first rows, with their dense matrix ready made. Torch is not charged for shuffling.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from equiprog.models.base import pack_samples
from equiprog.models.grid import paper_sweep
from equiprog.models.mlp.network import DenseNetwork, initial_weights
from equiprog.models.mlp.settings import MLPSettings
from folds import Fold, seer_sized, simulated, support2
from machine import Work, share_of_limit
from measuring import Cost, apart, command_cost, cost, fastest
from rows import TWICE, Row, Setting
from shapes import BRIEF, LONG, SMALL, Shape
from studies import PEER as STUDY_PEER
from studies import peer_training
from tests.helpers.environment import EQUIPROG
from tests.helpers.tables import SEER_ROWS, SEER_STUDY, seer_sized_table, support2_study, write_study

PEER_BATCHES, PEER_EPOCHS = 100, 3
PAPERS_GOAL, STUDY_GOAL = 35, 25


def epoch_costs(fold: Fold, models: Sequence[MLPSettings]) -> list[Cost]:
    def epoch_cost(model: MLPSettings) -> Cost:
        random, training = np.random.default_rng(0), fold.training
        network = DenseNetwork(initial_weights(fold.inputs.columns, model.hidden, random), fold.inputs, model.batch)
        samples = pack_samples(training)
        network.train_epoch(samples[:1], model.learning_rate, model.dropout, random)  # loads the compiled code
        return cost(lambda: network.train_epoch(samples, model.learning_rate, model.dropout, random))

    return [epoch_cost(model) for model in models]


def fastest_peer(fold: Fold, model: MLPSettings, batches: int) -> tuple[str, float]:
    """With its seconds for an epoch."""
    from sklearn.exceptions import ConvergenceWarning

    from tests.helpers.peers import TorchNetwork, sklearn_network, torch

    # Denormal numbers would slow the peers' Adam, and the kernel avoids them too.
    torch.set_flush_denormal(True)
    sample = fold.first(batches * model.batch).training
    matrix, start = (
        fold.inputs.dense(sample.rows),
        initial_weights(fold.inputs.columns, model.hidden, np.random.default_rng(0)),
    )

    def in_torch(fused: bool) -> float:
        peer = TorchNetwork(start, model.learning_rate, model.dropout, fused=fused)
        return fastest(lambda: peer.train_in_order(matrix, sample.outcome, sample.weight, model.batch))

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        in_sklearn = fastest(
            lambda: sklearn_network(model.hidden, model.batch, PEER_EPOCHS).fit(matrix, sample.outcome)
        )
    torch_seconds = min(in_torch(False), in_torch(True))
    torch.set_flush_denormal(False)
    seconds, name = min((torch_seconds, "torch"), (in_sklearn / PEER_EPOCHS, "scikit-learn"))
    scale = len(fold.training.rows) / len(matrix)
    return name + ", scaled" * (scale > 1), seconds * scale


def work_of(fold: Fold, model: MLPSettings) -> Work:
    """Of an epoch. A level is updated only in the batches that hold it."""
    inputs, rows = fold.inputs, len(fold.training.rows)
    widths, variables = np.array([inputs.numbers.shape[1], *model.hidden, 1]), inputs.codes.shape[1]
    weights = widths[:-1] * widths[1:]
    batches = np.array_split(
        fold.first(PEER_BATCHES * model.batch).training.rows, min(PEER_BATCHES, -(-rows // model.batch))
    )
    levels = np.mean([len(np.unique(inputs.codes[batch])) for batch in batches])
    return Work(
        rows * (3 * weights.sum() - weights[0] + 2 * variables * widths[1]),
        rows / model.batch * (weights.sum() + widths[1:].sum() + levels * widths[1]),
        rows * 4 * (widths[0] + variables),
    )


def epoch_rows(
    fold: Fold, models: Sequence[MLPSettings], goal: float = TWICE, batches: int = PEER_BATCHES
) -> Iterator[Row]:
    for model, ours in zip(models, apart(epoch_costs, fold, models), strict=True):
        network = f"{len(model.hidden)} layers of {model.hidden[0]}, batch {model.batch}"
        given = f"{fold.name}; {network}; {share_of_limit(work_of(fold, model), ours.seconds)}"
        yield Row("`mlp`, an epoch", given, ours, *fastest_peer(fold, model, batches), goal)


def simulated_rows(setting: Setting) -> Iterator[Row]:
    yield from epoch_rows(seer_sized(setting), [MLPSettings()], PAPERS_GOAL)
    for shape in SMALL, LONG.at(setting), Shape(20_000, 4, 1).at(setting), Shape(4000, 4999, 1).at(setting):
        yield from epoch_rows(simulated(shape), [MLPSettings()])


def support2_rows(setting: Setting) -> Iterator[Row]:
    fold = support2(setting).first(setting.sized(10_000))
    yield from epoch_rows(fold, [MLPSettings()], PAPERS_GOAL)
    yield from epoch_rows(
        fold, [MLPSettings(batch=256), MLPSettings(hidden=(512, 512)), MLPSettings(hidden=(64,) * 24)]
    )
    yield from epoch_rows(fold, [MLPSettings(hidden=(512, 512), batch=256)], batches=16)


def sweep_rows(setting: Setting) -> Iterator[Row]:
    fold, models = support2(setting).first(setting.sized(10_000, 60)), paper_sweep(MLPSettings())
    rows = sorted(epoch_rows(fold, models, batches=30), key=lambda row: row.ratio)
    yield rows[0]._replace(interface="`mlp`, the worst of the paper's 27")
    yield rows[-1]._replace(interface="`mlp`, the best of the paper's 27")


def study_rows(setting: Setting) -> Iterator[Row]:
    folder, only_dp = setting.folder, {"methods": ["dp"], "explain": False}
    # Leaves the kernels compiled, as all but a user's first study finds them.
    command_cost(EQUIPROG, "run", support2_study(folder, **only_dp, **BRIEF), "--out", folder / "first")
    small = support2_study(folder, **only_dp, **(BRIEF if setting.scale < 1 else {}))
    seer_sized_table(rows := setting.sized(SEER_ROWS, 2000)).write_parquet(folder / SEER_STUDY["data"])
    short = {"units": [1, 20], "targets": ["race=level 4"], "model": {"epochs": 2}}
    large = write_study(folder / "large.yaml", SEER_STUDY | only_dp | short)
    for name, study, goal in ("SUPPORT2", small, STUDY_GOAL), (f"SEER-sized, {rows:,} rows, 2 epochs", large, TWICE):
        ours = command_cost(EQUIPROG, "run", study, "--out", results := folder / study.stem, "--workers", "1")
        models, seconds = apart(peer_training, results)
        yield Row("`run`, DP alone", f"{name}; {models} networks", ours, STUDY_PEER, seconds, goal)


SUPPLIERS = {
    "mlp-support2": support2_rows,
    "mlp-simulated": simulated_rows,
    "mlp-sweep": sweep_rows,
    "run-dp": study_rows,
}
