"""Importance against the paper's set-up: shap's KernelExplainer with 100 background rows and 100 explained rows.

Both explain one model, the original network of a holdout split of SUPPORT2, on one thread. KernelExplainer's
values depend on how the weights share the bias with one-hot columns, though no score does. So it is run on the
centred weights that equiprog explains, and on the weights as trained.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import shap
from scipy.stats import spearmanr
from threadpoolctl import threadpool_limits

from equiprog.config.study_file import load_study
from equiprog.data.groups import EVERYONE
from equiprog.explain.explainers import dense_matrix
from equiprog.explain.variables import by_variable, column_variables, level_columns, measure_importance
from equiprog.models.base import TrainingData
from equiprog.models.mlp.explainer import CentredNetwork
from equiprog.models.trained import fit
from importance import ONE_SPLIT, dense_scores
from measuring import print_table
from tests.helpers.tables import cohort_of, support2_study

PAPER_ROWS = 100


def original_network(cohort, study):
    validation, random = cohort.validation(0), np.random.default_rng(0)
    data = TrainingData(cohort.inputs(0), cohort.training(0), validation.rows, random, random)
    return fit(study.model, data, validation, np.ones(len(validation.rows), bool), study.threshold).predictor


def by_kernel(cohort, network, seed, rows, centre, l1_reg=False):
    random, partition = np.random.default_rng(seed), cohort.partition(0)
    background = dense_matrix(cohort.inputs(0, random.permutation(partition.training)[:PAPER_ROWS]))
    explained = dense_matrix(cohort.inputs(0, random.permutation(partition.test)[:rows]))
    np.random.seed(seed)  # noqa: NPY002
    model = CentredNetwork(network.weights, level_columns(cohort, 0) if centre else [], background)
    explainer = shap.KernelExplainer(lambda matrix: dense_scores(model.weights, matrix), model.widened(background))
    values = model.narrowed(explainer.shap_values(model.widened(explained), l1_reg=l1_reg, silent=True))
    return by_variable(cohort, column_variables(cohort, 0), np.abs(values).mean(axis=0))


def by_equiprog(cohort, network, seed):
    (whole,) = measure_importance(cohort, [network], [EVERYONE], seed)
    return np.transpose([(variable.shap_sum, variable.shap_avg) for variable in whole.variables])


def clocked(action, *arguments):
    started = time.perf_counter()
    return action(*arguments), time.perf_counter() - started


def agreement(values, reference):
    return ", ".join(f"{spearmanr(own, other).statistic:.3f}" for own, other in zip(values, reference, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=PAPER_ROWS, help="how many rows KernelExplainer explains")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        study_file = support2_study(Path(folder), protocol=ONE_SPLIT)
        cohort, study = cohort_of(study_file), load_study(study_file)
    network = original_network(cohort, study)
    by_equiprog(cohort, network, 0)  # loads the compiled code
    runs = {
        "Kernel, centred": clocked(by_kernel, cohort, network, 0, rows, True),
        "Kernel, centred, other rows": clocked(by_kernel, cohort, network, 1, rows, True),
        "Kernel, as trained": clocked(by_kernel, cohort, network, 0, rows, False),
        # Since shap 0.47 the default sets all but ten of a row's values to zero.
        "Kernel, as trained, ten columns a row": clocked(
            by_kernel, cohort, network, 0, rows, False, "num_features(10)"
        ),
        "equiprog": clocked(by_equiprog, cohort, network, 0),
        "equiprog, other rows": clocked(by_equiprog, cohort, network, 1),
    }
    (centred, _), (as_trained, reference_seconds) = runs["Kernel, centred"], runs["Kernel, as trained"]
    print("Spearman correlations are over variables: of shap_sum, then of shap_avg.\n")
    print_table(
        ["explainer", "seconds", "times as fast", "with Kernel, centred", "with Kernel, as trained", "all shap_sum"],
        *(
            [
                name,
                f"{seconds:.3f}",
                f"{reference_seconds / seconds:.1f}",
                agreement(values, centred),
                agreement(values, as_trained),
                f"{values[0].sum():.3f}",
            ]
            for name, (values, seconds) in runs.items()
        ),
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
