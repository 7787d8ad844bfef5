"""The audit's 18 metrics against four of them in Fairlearn's MetricFrame, each with its bootstrap."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import equiprog
from equiprog.scoring.draws import WIDTH
from measuring import EQUIPROG, Cost, Failed, apart, command_cost, cost, fastest
from rows import Row, Setting

THRESHOLD, PEER_DRAWS, PEER_ROWS = 0.3, 4, 50_000
PEER = "Fairlearn, 4 metrics of the 18, scaled"


def simulated_scores(rows: int) -> pl.DataFrame:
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


def fairlearn_frame(
    table: pl.DataFrame, attribute: str, threshold: float, only: Sequence[str] = (), **bootstrap: Any
) -> Any:
    from fairlearn.metrics import MetricFrame, selection_rate, true_negative_rate, true_positive_rate
    from sklearn import metrics

    def of_flags(metric: Any, **options: Any) -> Any:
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


def audited(table: pl.DataFrame) -> pl.DataFrame:
    return equiprog.audit(table, "died", "risk", "race", threshold=THRESHOLD).metrics


def fairlearn_seconds(rows: int) -> float:
    """Its pass over the rows as observed counts as one more draw."""
    table = simulated_scores(min(rows, PEER_ROWS))
    values = {(group, name): value for group, name, value in audited(table).select("group", "metric", "value").rows()}
    frame = partial(fairlearn_frame, table, "race", THRESHOLD, ("recall_c1", "recall_c0", "precision_c1", "roc"))
    if any(abs(values[place] - value) > 1e-9 for place, value in frame().by_group.stack().items()):
        raise Failed("The audit and Fairlearn disagree.")
    seconds = fastest(partial(frame, n_boot=PEER_DRAWS, ci_quantiles=[0.025, 0.975], random_state=0))
    return seconds * WIDTH / (PEER_DRAWS + 1) * rows / table.height


def function_cost(rows: int) -> Cost:
    audited(simulated_scores(300))
    table = simulated_scores(rows)
    return cost(lambda: audited(table))


def audit_rows(setting: Setting) -> Iterator[Row]:
    for rows in 500, setting.sized(100_000, 600):
        yield Row("`audit()`", f"{rows:,} rows", apart(function_cost, rows), PEER, fairlearn_seconds(rows))
    file, options = setting.folder / "scores.csv", f"--outcome died --score risk --group race --threshold {THRESHOLD}"
    start_up = command_cost(sys.executable, "-c", "import fairlearn.metrics").seconds
    for rows in 500, setting.sized(2_000_000, 600):
        simulated_scores(rows).write_csv(file)
        ours = command_cost(EQUIPROG, "audit", file, *options.split(), "--out", setting.folder / "results")
        yield Row("`audit`", f"{rows:,} rows", ours, PEER, start_up + fairlearn_seconds(rows))


SUPPLIERS = {"audit": audit_rows}
