"""The audit against Fairlearn's MetricFrame: the same values, time for each bootstrap draw, and memory at scale.

python benchmarks/audit.py [--rows 100000] [--large 5000000]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import equiprog
from equiprog.scoring.draws import DRAWS
from measuring import command_cost, fastest, print_table

THRESHOLD, PEER_DRAWS = 0.3, 10


def simulated_scores(rows):
    random = np.random.default_rng(0)
    risk = 1 / (1 + np.exp(1.5 - 1.3 * random.normal(size=rows)))
    return pl.DataFrame(
        {
            "died": (random.random(rows) < risk).astype(np.int8),
            "risk": risk,
            "race": pl.Series(list("abcde")).gather(random.choice(5, rows, p=[0.5, 0.2, 0.15, 0.1, 0.05])),
            "sex": pl.Series(["female", "male"]).gather(random.integers(2, size=rows)),
            "age": random.integers(18, 95, rows),
        }
    )


def fairlearn_frame(table, attribute, threshold, only=None, **bootstrap):
    from fairlearn.metrics import MetricFrame, selection_rate, true_negative_rate, true_positive_rate
    from sklearn import metrics

    def of_flags(metric, **options):
        return lambda outcome, risk: metric(outcome, (risk >= threshold).astype(int), **options)

    shared = {
        "recall_c1": of_flags(true_positive_rate),
        "recall_c0": of_flags(true_negative_rate),
        "flag_rate": of_flags(selection_rate),
        "precision_c1": of_flags(metrics.precision_score),
        "precision_c0": of_flags(metrics.precision_score, pos_label=0),
        "f1_c1": of_flags(metrics.f1_score),
        "f1_c0": of_flags(metrics.f1_score, pos_label=0),
        "accuracy": of_flags(metrics.accuracy_score),
        "balanced_accuracy": of_flags(metrics.balanced_accuracy_score),
        "mcc": of_flags(metrics.matthews_corrcoef),
        "roc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
    }
    return MetricFrame(
        metrics={name: shared[name] for name in only or shared},
        y_true=table["died"].to_numpy(),
        y_pred=table["risk"].to_numpy(),
        sensitive_features=table[attribute].to_numpy(),
        **bootstrap,
    )


def speed(rows):
    table = simulated_scores(rows)

    def ours():
        return equiprog.audit(table, "died", "risk", "race", threshold=THRESHOLD).metrics

    found, frame = ours(), fairlearn_frame(table, "race", THRESHOLD)
    values = {(group, metric): value for group, metric, value in found.select("group", "metric", "value").rows()}
    worst = max(abs(values[place] - value) for place, value in frame.by_group.stack().items())
    print(f"Largest difference from Fairlearn over {frame.by_group.size} values: {worst:.1e}\n")
    each, lines = fastest(ours) / DRAWS, []
    for only in None, ("recall_c1", "recall_c0", "precision_c1", "roc"):
        bootstrap = {"n_boot": PEER_DRAWS, "ci_quantiles": [0.025, 0.975], "random_state": 0}
        # Its pass over the rows as observed counts as one more draw. Our whole audit is charged to our draws.
        seconds = fastest(lambda: fairlearn_frame(table, "race", THRESHOLD, only, **bootstrap), 1) / (PEER_DRAWS + 1)  # noqa: B023
        lines.append(
            [f"Fairlearn, {len(only or frame.overall)} metrics", f"{1000 * seconds:.1f}", f"{seconds / each:.0f}"]
        )
    print_table(
        [f"{rows:,} rows", "ms a draw", "Times equiprog's"], ["equiprog, 18 metrics", f"{1000 * each:.2f}", "1"], *lines
    )


def memory(rows):
    with tempfile.TemporaryDirectory() as folder:
        simulated_scores(rows).write_csv(file := Path(folder, "scores.csv"))
        options = f"--outcome died --score risk --group race sex --threshold {THRESHOLD}".split()
        start = "import sys; from equiprog_services.coordinator.cli import main; sys.exit(main())"
        cost = command_cost(sys.executable, "-c", start, "audit", file, *options, "--out", Path(folder, "out"))
    print_table(["Rows", "Seconds", "Peak GB"], [f"{rows:,}", f"{cost.seconds:.0f}", f"{cost.peak_bytes / 1e9:.2f}"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--large", type=int, default=5_000_000)
    arguments = parser.parse_args()
    speed(arguments.rows)
    memory(arguments.large)
