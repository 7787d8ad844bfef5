"""Logistic regression and LightGBM against their libraries' fits of a ready matrix, and importance against shap."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from benchmarks.harness import PARITY, Context, Peer, Row, cost, fastest
from benchmarks.inputs import ONE_SPLIT, SMALL, STUDY_MODELS, Shape, labelled_cohort, labelled_fold, training_data
from equiprog.arrays import Float32Array, Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE
from equiprog.explain.explainers import BACKGROUND_SAMPLES, PERMUTATIONS, dense_matrix
from equiprog.explain.variables import measure_importance
from equiprog.models.base import Predictor, TrainingData
from equiprog.models.kind import ModelKind
from equiprog.models.lightgbm import LightGBMSettings
from equiprog.models.logistic.settings import LogisticSettings
from equiprog.models.mlp.network import Weights
from equiprog.models.mlp.predictor import MLP
from equiprog.models.mlp.settings import MLPSettings

# Losses count as equal within this share, which allows for the peer's float32.
SAME_LOSS = 1e-5
# Newton's method on more columns, and a dense matrix with fewer of its cells in use, are far from the fastest.
MAX_NEWTON_COLUMNS, MIN_DENSITY = 500, 0.1
SHAP_ROWS = 3
BLOCK_ROWS = 1024  # few enough for the activations to stay in the processor's cache


def fit(model: ModelKind, data: TrainingData) -> Predictor:
    *_, last_epoch = model.predictor().train(model, data)
    return last_epoch.snapshot()


def peer_matrices(data: TrainingData) -> list[object]:
    sparse = data.inputs.sparse(data.training.rows)
    density = sparse.nnz / math.prod(sparse.shape)
    matrices = [sparse.toarray()] if density > MIN_DENSITY else []
    return [*matrices, sparse] if density < 1 - MIN_DENSITY else matrices


def fastest_solver(data: TrainingData) -> Peer:
    """Each solver gets the loosest tolerance at which it reaches our loss."""
    from sklearn.linear_model import LogisticRegression

    outcome, matrices = data.training.outcome, peer_matrices(data)

    def loss(coefficients: Floats) -> float:
        logits, slopes = matrices[0] @ coefficients[:-1] + coefficients[-1], coefficients[:-1]
        return float((np.logaddexp(0, logits) - outcome * logits).sum() + slopes @ slopes / 2)

    our_loss, best = loss(fit(LogisticSettings(), data).coefficients), Peer(math.inf, "")
    newton = ["newton-cholesky"] if data.inputs.columns <= MAX_NEWTON_COLUMNS else []
    for solver, matrix in product([*newton, "lbfgs", "newton-cg", "liblinear"], matrices):
        for tolerance in 1e-2, 1e-3, 1e-4, 1e-5, 1e-6:
            peer = LogisticRegression(solver=solver, tol=tolerance, max_iter=10_000)
            seconds = fastest(partial(peer.fit, matrix, outcome))
            converged = loss(np.append(peer.coef_, peer.intercept_).astype(float)) <= our_loss * (1 + SAME_LOSS)
            if converged or seconds > best.seconds:
                best = min(best, Peer(seconds, f"scikit-learn, {solver}"))
                break
    return best


def logistic_rows(context: Context) -> Iterator[Row]:
    for source in SMALL, 50_000, Shape(2000, 4999, 1), "SUPPORT2":
        label, data = labelled_fold(source, context)
        ours = cost(partial(fit, LogisticSettings(), data))
        yield Row("`logistic`", label, ours, fastest_solver(data), calls=STUDY_MODELS)


def lightgbm_rows(context: Context) -> Iterator[Row]:
    import lightgbm

    model = LightGBMSettings(trees=50)
    parameters = {"objective": "binary", "num_leaves": model.leaves, "learning_rate": model.learning_rate}
    parameters |= {"num_threads": 1, "verbosity": -1}

    def train(matrix: object, outcome: object) -> None:
        lightgbm.train(parameters, lightgbm.Dataset(matrix, outcome), model.trees)

    for source in SMALL, 50_000:
        label, data = labelled_fold(source, context)
        seconds = min(fastest(partial(train, matrix, data.training.outcome)) for matrix in peer_matrices(data))
        ours, peer = cost(partial(fit, model, data)), Peer(seconds, "`lightgbm.train`")
        yield Row("`lightgbm`", f"{label}; {model.trees} trees", ours, peer, PARITY, STUDY_MODELS)


def dense_scores(weights: Weights, matrix: Float32Array) -> Floats:
    from scipy.special import expit

    logits = np.empty(len(matrix))
    for start in range(0, len(matrix), BLOCK_ROWS):
        activations = matrix[start : start + BLOCK_ROWS]
        for layer in weights:
            activations = activations @ layer[:-1]
            activations += layer[-1]
            if layer is not weights[-1]:
                np.maximum(activations, 0, out=activations)
        logits[start : start + BLOCK_ROWS] = activations[:, 0]
    return expit(logits)


def shap_seconds_per_row(cohort: Cohort, network: MLP) -> float:
    """With as many permutations and background samples a row as ours."""
    import shap

    inputs = cohort.inputs(0, np.arange(BACKGROUND_SAMPLES // PERMUTATIONS + SHAP_ROWS))
    background, rows = np.split(dense_matrix(inputs), [-SHAP_ROWS])
    explainer = shap.PermutationExplainer(lambda matrix: dense_scores(network.weights, matrix), background, seed=0)

    def explain(row: Float32Array) -> None:
        # It skips the columns in which the row and the background agree.
        varying = (~np.isclose(row, background)).any(axis=0).sum()
        explainer(row[None], max_evals=PERMUTATIONS * (2 * varying + 1), silent=True)

    explain(rows[0])  # shap compiles its loops
    return fastest(lambda: [explain(row) for row in rows]) / SHAP_ROWS


def importance_rows(context: Context) -> Iterator[Row]:
    for source in SMALL, Shape(500, 999, 1), 20_000, "SUPPORT2":
        label, cohort = labelled_cohort(source, context, protocol=ONE_SPLIT)
        network = fit(MLPSettings(epochs=1), training_data(cohort.inputs(0), cohort.training(0)))
        explain = partial(measure_importance, cohort, [network], [EVERYONE], 0)
        rows = explain()[0].rows
        peer = Peer(rows * shap_seconds_per_row(cohort, network), "shap's PermutationExplainer, scaled")
        yield Row("importance", f"{label}; {rows} rows explained", cost(explain), peer)


BENCHMARKS = {"logistic": logistic_rows, "lightgbm": lightgbm_rows, "importance": importance_rows}
