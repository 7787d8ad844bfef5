"""One network's importance to the whole cohort, against shap's permutation explainer with the same effort a row.

shap is timed on a few rows, once it has compiled its own loops.
"""

from collections.abc import Iterator

import numpy as np

from equiprog.arrays import Float32Array, Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE
from equiprog.explain.explainers import BACKGROUND_SAMPLES, PERMUTATIONS, dense_matrix
from equiprog.explain.variables import measure_importance
from equiprog.models.mlp.network import Weights
from equiprog.models.mlp.predictor import MLP
from equiprog.models.mlp.settings import MLPSettings
from folds import Fold, simulated_cohort
from measuring import Cost, apart, cost, fastest
from rows import Row, Setting
from shapes import SMALL, Shape
from tests.helpers.tables import cohort_of, seer_sized_cohort, support2_study

PEER_ROWS = 3
ONE_SPLIT = {"kind": "holdout", "repeats": 1}
# Small enough for the activations to stay in the processor's cache.
BLOCK_ROWS = 1024


def dense_scores(weights: Weights, matrix: Float32Array) -> Floats:
    from scipy.special import expit

    logits = np.empty(len(matrix))
    for start in range(0, len(matrix), BLOCK_ROWS):
        signal = matrix[start : start + BLOCK_ROWS]
        for layer in weights:
            signal = signal @ layer[:-1]
            signal += layer[-1]
            if layer is not weights[-1]:
                np.maximum(signal, 0, out=signal)
        logits[start : start + BLOCK_ROWS] = signal[:, 0]
    return expit(logits)


def importance_cost(cohort: Cohort, network: MLP) -> tuple[Cost, int]:
    """With the number of rows explained."""
    (whole,) = measure_importance(cohort, [network], [EVERYONE], 0)  # loads the compiled code
    return cost(lambda: measure_importance(cohort, [network], [EVERYONE], 0)), whole.rows


def shap_seconds_a_row(cohort: Cohort, network: MLP) -> float:
    import shap

    inputs = cohort.inputs(0, np.arange(BACKGROUND_SAMPLES // PERMUTATIONS + PEER_ROWS))
    background, rows = np.split(dense_matrix(inputs), [-PEER_ROWS])
    explainer = shap.PermutationExplainer(lambda matrix: dense_scores(network.weights, matrix), background, seed=0)

    def explain(row: Float32Array) -> None:
        # It skips the columns in which the row and the background agree.
        varying = (~np.isclose(row, background)).any(axis=0).sum()
        explainer(row[None], max_evals=PERMUTATIONS * (2 * varying + 1), silent=True)

    explain(rows[0])
    return fastest(lambda: [explain(row) for row in rows]) / PEER_ROWS


def row_of(name: str, cohort: Cohort) -> Row:
    network = next(MLP.train(MLPSettings(), Fold.of(name, cohort).data())).snapshot()
    ours, rows = apart(importance_cost, cohort, network)
    seconds = rows * shap_seconds_a_row(cohort, network)
    return Row("importance", f"{name}; {rows} rows explained", ours, "shap's PermutationExplainer, scaled", seconds)


def importance_rows(setting: Setting) -> Iterator[Row]:
    for shape in SMALL, Shape(500, 999, 1).at(setting):
        yield row_of(str(shape), simulated_cohort(shape, protocol=ONE_SPLIT))
    rows = setting.sized(20_000, 2000)
    yield row_of(f"SEER-sized, {rows:,} rows", seer_sized_cohort(rows, protocol=ONE_SPLIT))
    yield row_of("SUPPORT2", cohort_of(support2_study(setting.folder, protocol=ONE_SPLIT)))


SUPPLIERS = {"importance": importance_rows}
