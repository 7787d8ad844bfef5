"""`boost` against MCGrad on five existing scores: held-out log loss, calibration by group, and CPU time.

MCGrad would change this project's libraries, so install `mcgrad` and equiprog in an environment of their own.
"""

import argparse
import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from mcgrad.methods import MCGrad
from sklearn import metrics

from benchmarks.existing_scores import SCORES, Scored
from benchmarks.harness import print_table
from benchmarks.in_memory import held_out_predictions
from equiprog.arrays import Floats
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.readers.frames import parquet_of
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.intervals import ALPHA
from equiprog.evaluation.results import Predictions
from equiprog.evaluation.sample import measure
from equiprog.evaluation.verdicts import holm
from equiprog.pipeline.stages.preprocess import read_cohort
from tests.helpers.environment import REAL_DATA

HEADINGS = ["Score", "Rows", "Events", "Original", "`boost`", "MCGrad", "`boost`, s", "MCGrad, s", "Share of its time"]
HEADINGS += ["Groups", "Worse calibrated", "Better calibrated"]


def by_mcgrad(scored: Scored, cohort: Cohort) -> Floats:
    """With its defaults, on the same folds and features, in the order of `Predictions`."""
    numbers = [column for column in cohort.manifest.number_names if scored.table[column].dtype.kind in "if"]
    categories = [name for name in (*cohort.manifest.number_names, *cohort.manifest.levels) if name not in numbers]
    names = {"categorical_feature_column_names": categories, "numerical_feature_column_names": numbers}
    table = scored.table.iloc[cohort.row].reset_index(drop=True).astype({"event": int})
    for column in categories:
        table[column] = table[column].astype(str).fillna("missing")
    # As `boost` does for itself. A few patients with a risk of exactly 0 or 1 would decide the log loss.
    table["risk"], risks = table["risk"].clip(0.001, 0.999), []
    for fold in range(cohort.manifest.folds):
        tested = cohort.part == fold
        risks.append(MCGrad().fit(table[~tested], "risk", "event", **names).predict(table[tested], "risk", **names))
    return np.concatenate(risks)


def check_original(scored: Scored, study: Study, cohort: Cohort) -> None:
    predictions, _ = study.models[""].evaluate(cohort, "original", study.threshold)
    found, _ = measure(predictions.sample(cohort, scored.threshold))
    event, risk = scored.table["event"], scored.table["risk"]
    expected = {
        "roc": metrics.roc_auc_score(event, risk),
        "average_precision": metrics.average_precision_score(event, risk),
        "brier": metrics.brier_score_loss(event, risk),
        "recall_c1": metrics.recall_score(event, risk >= scored.threshold),
        "precision_c1": metrics.precision_score(event, risk >= scored.threshold),
        "mcc": metrics.matthews_corrcoef(event, risk >= scored.threshold),
    }
    np.testing.assert_allclose([found[name][0] for name in expected], list(expected.values()), rtol=1e-9)


def calibration_tests(cohort: Cohort, ours: Predictions, theirs: Predictions) -> Iterator[float]:
    """For each group, how much further our observed/expected and our slope are from 1, in bootstrap standard errors."""
    for group in cohort.audited_groups([])[1:]:
        members = cohort.members(group)
        if cohort.outcome[members].sum() >= FEWEST_EVENTS:
            first, second = (measure(each.sample(cohort, 0.5).take(members[each.row]))[0] for each in (ours, theirs))
            for name in "observed_expected", "calibration_slope":
                further = np.abs(first[name] - 1) - np.abs(second[name] - 1)
                yield float(further[0] / np.nanstd(further[1:]))


def row(name: str, folds: int, seed: int) -> list[object]:
    scored = SCORES[name](REAL_DATA)
    features = [column for column in scored.table if column not in ("event", "risk", scored.patient)]
    keys = {"methods": ["boost"], "features": features, "protocol": {"folds": folds}, "seed": seed}
    study = Study.model_validate(scored.study | keys)
    cohort = read_cohort(parquet_of(scored.table), study.cohort_settings())
    check_original(scored, study, cohort)
    start = time.process_time()
    ours = held_out_predictions("boost", study, cohort)
    between = time.process_time()
    theirs = replace(ours, risk=by_mcgrad(scored, cohort))
    seconds, peer_seconds = between - start, time.process_time() - between
    risks = cohort.scores["risk"][ours.row], ours.risk, theirs.risk
    losses = [f"{metrics.log_loss(cohort.outcome[ours.row], risk):.4f}" for risk in risks]
    further = np.array(list(calibration_tests(cohort, ours, theirs)))
    worse, better = (sum(p < ALPHA for p in holm([NormalDist().cdf(z) for z in sign * further])) for sign in (-1, 1))
    times = [f"{seconds:.2f}", f"{peer_seconds:.2f}", f"{seconds / peer_seconds:.2f}"]
    return [name, len(cohort.row), int(cohort.outcome.sum()), *losses, *times, len(further) // 2, worse, better]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", nargs="*", default=list(SCORES), help=f"any of: {', '.join(SCORES)}")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1, help="of the folds; `boost` was developed on 0")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    row("seer_breast", 3, 0)  # so that neither side's time includes its imports
    print_table(HEADINGS, [row(name, options.folds, options.seed) for name in options.scores])


if __name__ == "__main__":
    main()
