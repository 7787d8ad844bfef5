"""Logistic regression and LightGBM, against their libraries' own fits of a matrix that is ready made."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from equiprog.arrays import Floats
from equiprog.models.kind import ModelKind
from equiprog.models.lightgbm import LightGBMSettings
from equiprog.models.logistic.linear import Linear
from equiprog.models.logistic.settings import LogisticSettings
from equiprog.models.registry import MODEL_KINDS
from folds import Fold, seer_sized, simulated, support2
from measuring import Cost, apart, cost, fastest
from rows import LEVEL, Row, Setting
from shapes import SMALL, Shape

# Losses count as equal within this share, which allows for the peer's float32.
SAME_LOSS = 1e-5
# Newton's method with so many columns, and a dense matrix with so few of them in use, are far from the fastest.
MOST_NEWTON_COLUMNS, LEAST_DENSITY = 500, 0.1
TREES = LightGBMSettings(trees=50)


def fit_cost(fold: Fold, model: ModelKind) -> Cost:
    def fit(own: Fold) -> None:
        list(MODEL_KINDS[model.kind].predictor().train(model, own.data()))

    fit(fold.first(300))  # loads the compiled code and the libraries
    return cost(lambda: fit(fold))


def matrices(fold: Fold) -> list[object]:
    sparse = fold.inputs.sparse(fold.training.rows)
    density = sparse.nnz / math.prod(sparse.shape)
    return [sparse.toarray()] * (density > LEAST_DENSITY) + [sparse] * (density < 1 - LEAST_DENSITY)


def fastest_solver(fold: Fold) -> tuple[str, float]:
    """Each solver gets the loosest tolerance at which it reaches our loss."""
    from sklearn.linear_model import LogisticRegression

    outcome, layouts = fold.training.outcome, matrices(fold)

    def loss(coefficients: Floats) -> float:
        logits, slopes = layouts[0] @ coefficients[:-1] + coefficients[-1], coefficients[:-1]
        return float((np.logaddexp(0, logits) - outcome * logits).sum() + slopes @ slopes / 2)

    goal = loss(next(Linear.train(LogisticSettings(), fold.data())).snapshot().coefficients) * (1 + SAME_LOSS)
    solvers = ["newton-cholesky"] * (fold.inputs.columns <= MOST_NEWTON_COLUMNS) + ["lbfgs", "newton-cg", "liblinear"]
    best = math.inf, ""
    for solver, matrix in product(solvers, layouts):
        for tolerance in 1e-2, 1e-3, 1e-4, 1e-5, 1e-6:
            peer = LogisticRegression(solver=solver, tol=tolerance, max_iter=10_000)
            seconds = fastest(lambda peer=peer, matrix=matrix: peer.fit(matrix, outcome))
            if seconds > best[0] or loss(np.append(peer.coef_, peer.intercept_).astype(float)) <= goal:
                best = min(best, (seconds, solver))
                break
    return f"scikit-learn's fastest solver to the same loss, {best[1]}", best[0]


def logistic_rows(setting: Setting) -> Iterator[Row]:
    def row(fold: Fold) -> Row:
        return Row("`logistic`", fold.name, apart(fit_cost, fold, LogisticSettings()), *fastest_solver(fold))

    yield row(simulated(SMALL))
    yield row(seer_sized(setting, 50_000))
    yield row(simulated(Shape(2000, 4999, 1).at(setting)))
    yield row(support2(setting))


def lightgbm_seconds(fold: Fold) -> float:
    import lightgbm

    parameters = {"objective": "binary", "num_leaves": TREES.leaves, "learning_rate": TREES.learning_rate}
    parameters |= {"num_threads": 1, "verbosity": -1}
    return min(
        fastest(lambda own=own: lightgbm.train(parameters, lightgbm.Dataset(own, fold.training.outcome), TREES.trees))
        for own in matrices(fold)
    )


def lightgbm_rows(setting: Setting) -> Iterator[Row]:
    for fold in simulated(SMALL), seer_sized(setting, 50_000):
        ours, given = apart(fit_cost, fold, TREES), f"{fold.name}; {TREES.trees} trees"
        yield Row("`lightgbm`", given, ours, "`lightgbm.train`", lightgbm_seconds(fold), LEVEL)


SUPPLIERS = {"logistic": logistic_rows, "lightgbm": lightgbm_rows}
