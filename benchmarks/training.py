"""The MLP kernel and a whole study against torch and scikit-learn, on one thread at batch 20."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from equiprog.cohort.model import Cohort
from equiprog.jobs import PreprocessJob
from equiprog.models.mlp import Network, initial_weights, visits_of
from equiprog.study import Mlp
from equiprog.study_file import load_study
from equiprog_services.coordinator.plan import plan_study
from measuring import EQUIPROG, command_cost, fastest, print_table
from peers import TorchNetwork, sklearn_network
from tables import SEER_STUDY, cohort_of, seer_sized_cohort, seer_sized_table, support2_study, write_study

MODEL = Mlp()
PEER_ROWS, PEER_EPOCHS = 40_000, 3
LARGE_STUDIES = {
    "DP in ten folds": {"methods": ["dp"]},
    "DP and crossfit on one split": {"protocol": {"kind": "holdout", "repeats": 1}},
}


def seconds_per_row(cohort: Cohort) -> dict[str, float]:
    """The peers get their dense matrix ready made, and torch is not charged for shuffling."""
    random, inputs, training = np.random.default_rng(0), cohort.inputs(0), cohort.training(0)
    start = initial_weights(inputs.columns, MODEL.hidden, random)
    network, visits = Network(start, inputs, MODEL.batch), visits_of(training.rows, training.outcome, training.weight)
    kernel = fastest(lambda: network.train_epoch(visits, MODEL.learning_rate, MODEL.dropout, random), 5) / len(visits)
    matrix, outcome = inputs.dense(training.rows[:PEER_ROWS]), training.outcome[:PEER_ROWS]

    def in_torch(fused: bool) -> float:
        peer = TorchNetwork(start, MODEL.learning_rate, MODEL.dropout, fused=fused)
        return fastest(lambda: peer.train_in_order(matrix, outcome, np.ones(len(matrix)), MODEL.batch))

    in_sklearn = fastest(lambda: sklearn_network(MODEL.hidden, MODEL.batch, PEER_EPOCHS).fit(matrix, outcome))
    return {
        "kernel": kernel,
        "torch": min(in_torch(False), in_torch(True)) / len(matrix),
        "scikit-learn": in_sklearn / PEER_EPOCHS / len(matrix),
    }


def main(folder: Path) -> None:
    study_file = support2_study(folder)
    support2 = cohort_of(study_file)
    times = {"SUPPORT2": seconds_per_row(support2), "SEER-sized": seconds_per_row(seer_sized_cohort())}
    peer = {name: min(own["torch"], own["scikit-learn"]) for name, own in times.items()}
    print_table(
        ["Training, µs a row", *times["SUPPORT2"], "faster peer / kernel"],
        *(
            [name, *(f"{seconds * 1e6:.2f}" for seconds in own.values()), f"{peer[name] / own['kernel']:.0f}×"]
            for name, own in times.items()
        ),
    )

    study = load_study(study_file)
    # The peer is charged for the original and DP alone, though the study also trains crossfit's models.
    study = study.model_copy(update={"methods": ("original", "dp")})
    plan = plan_study(study, PreprocessJob(checksum="0" * 64, settings=study.cohort_settings()), support2)
    peer_training = sum(plan.experiments.values()) * peer["SUPPORT2"]
    seer_sized_table().write_parquet(folder / SEER_STUDY["data"])
    # Run first, so that the study below finds every kernel compiled, as all but a user's first does.
    memory = []
    for name, settings in LARGE_STUDIES.items():
        large = write_study(folder / "large.yaml", SEER_STUDY | {"units": [1, 20], "model": {"epochs": 2}} | settings)
        peak = command_cost(EQUIPROG, "run", large, "--out", folder / "large", "--workers", "1").peak_bytes
        memory.append([f"SEER-sized, {name}: peak memory of one process that does every job", f"{peak / 1e9:.2f} GB"])
    whole = command_cost(EQUIPROG, "run", study_file, "--out", folder / "support2", "--workers", "1", one_core=True)
    print_table(
        ["Whole studies", "measured"],
        ["The default SUPPORT2 study, start-up to report on one core", f"{whole.seconds:.1f} s"],
        [
            f"The faster peer's training of DP's {len(plan.experiments)} models, at its rate above",
            f"{peer_training:.0f} s",
        ],
        ["Peer / equiprog", f"{peer_training / whole.seconds:.0f}×"],
        *memory,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    torch.set_num_threads(1)
    # Denormal numbers would slow the peers' Adam, and the kernel avoids them too.
    torch.set_flush_denormal(True)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        main(Path(scratch))
