"""The audit's 18 metrics against four of them in Fairlearn's MetricFrame, each with its bootstrap."""

import sys
from collections.abc import Iterator
from functools import partial

import polars as pl

import equiprog
from equiprog.evaluation.bootstrap import WIDTH
from measuring import Cost, Failed, apart, command_cost, cost, fastest
from rows import Row, Setting
from tests.helpers.environment import EQUIPROG
from tests.helpers.scores import fairlearn_frame, simulated_scores

THRESHOLD, PEER_DRAWS, PEER_ROWS = 0.3, 4, 50_000
PEER = "Fairlearn, 4 metrics of the 18, scaled"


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
