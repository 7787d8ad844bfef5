"""Simulated scores, and Fairlearn's audit of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl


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
