"""Importance against the paper's set-up: shap's KernelExplainer with 100 background rows and 100 explained rows.

Both explain one model, the original network of a holdout split of SUPPORT2, on one thread. KernelExplainer's
values depend on how the weights share the bias with one-hot columns, though no score does. So it is run on the
centred weights that equiprog explains, and on the weights as trained.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shap
from scipy.stats import spearmanr

from benchmarks.harness import fastest, on_cores, print_table
from benchmarks.inputs import ONE_SPLIT
from benchmarks.other_models import dense_scores
from equiprog.config.study_file import load_study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE
from equiprog.explain.explainers import dense_matrix
from equiprog.explain.variables import by_variable, column_variables, level_columns, measure_importance
from equiprog.models.base import TrainingData
from equiprog.models.mlp.explainer import CentredNetwork
from equiprog.models.mlp.predictor import MLP
from tests.helpers.tables import cohort_of, support2_study
from tests.helpers.training import fit

PAPER_ROWS = 100


def by_kernel(cohort: Cohort, network: MLP, seed: int, rows: int, centre: bool) -> np.ndarray:
    random, partition = np.random.default_rng(seed), cohort.partition(0)
    background = dense_matrix(cohort.inputs(0, random.permutation(partition.training)[:PAPER_ROWS]))
    explained = dense_matrix(cohort.inputs(0, random.permutation(partition.test)[:rows]))
    np.random.seed(seed)  # noqa: NPY002
    model = CentredNetwork(network.weights, level_columns(cohort, 0) if centre else [], background)
    explainer = shap.KernelExplainer(lambda matrix: dense_scores(model.weights, matrix), model.widened(background))
    # Since shap 0.47 the default `l1_reg` sets all but ten of a row's values to zero.
    values = model.narrowed(explainer.shap_values(model.widened(explained), l1_reg=False, silent=True))
    return by_variable(cohort, column_variables(cohort, 0), np.abs(values).mean(axis=0))


def by_equiprog(cohort: Cohort, network: MLP) -> np.ndarray:
    (importance,) = measure_importance(cohort, [network], [EVERYONE], 0)
    return np.transpose([(variable.shap_sum, variable.shap_avg) for variable in importance.variables])


def agreement_rows(study_file: Path, rows: int) -> Iterator[list[str]]:
    """Spearman's correlations over variables: of shap_sum, then of shap_avg."""
    cohort, study = cohort_of(study_file), load_study(study_file)
    validation, random = cohort.validation(0), np.random.default_rng(0)
    data = TrainingData(cohort.inputs(0), cohort.training(0), validation.rows, random, random)
    network = fit(study.model, data, validation, np.ones(len(validation.rows), bool), study.decision_rule).predictor
    references = [by_kernel(cohort, network, 0, rows, centre) for centre in (True, False)]
    for name, explain in {
        "equiprog": partial(by_equiprog, cohort, network),
        "Kernel on centred weights, with other rows": partial(by_kernel, cohort, network, 1, rows, True),
    }.items():
        values = explain()
        correlations = [map(spearmanr, values, reference) for reference in references]
        shown = [", ".join(f"{result.statistic:.2f}" for result in pair) for pair in correlations]
        yield [name, f"{fastest(explain):.2g}", *shown]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=PAPER_ROWS, help="how many rows KernelExplainer explains")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder, on_cores(1):
        header = "explainer", "seconds", "with Kernel on centred weights", "with Kernel on the weights as trained"
        print_table(header, agreement_rows(support2_study(Path(folder), protocol=ONE_SPLIT), rows))
