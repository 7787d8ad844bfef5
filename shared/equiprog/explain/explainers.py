"""SHAP values of a model's score, by encoded column."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.models.base import Predictor
from equiprog.models.lightgbm import Trees
from equiprog.models.logistic.linear import Linear
from equiprog.models.mlp.centring import Centred
from equiprog.models.mlp.network import MLP, Weights
from equiprog.models.mlp.permutations import Permutations

# Each explained row meets this many background rows, shared out among this many orders of the columns.
PARTNERS, ORDERS = 32, 4

# Dense rows in; row × column out. A row's values add up to its score less the mean score of its partners.
Explainer: TypeAlias = Callable[[Float32Array, np.random.Generator], Floats]


def explainer_of(predictor: Predictor, background: Float32Array, levels: Sequence[Integers]) -> Explainer:
    """`background` holds training rows in random order, and `levels` each categorical variable's columns."""
    match predictor:
        case MLP(weights):
            return _network_explainer(weights, background, levels)
        case Linear(coefficients):
            # shap's linear explainer would explain the logit, and so put this kind on a scale of its own.
            return _network_explainer([coefficients[:, None].astype(np.float32)], background, levels)
        case Trees():
            return _tree_explainer(predictor.booster, background[:PARTNERS])
    raise TypeError(f"There is no explainer for {type(predictor).__name__}.")


def _tree_explainer(booster: Any, background: Float32Array) -> Explainer:
    import shap  # takes seconds, which the other kinds are spared

    explainer = shap.TreeExplainer(booster, background.astype(np.float64), model_output="probability")
    # shap compares in single precision. A threshold rounded up would send a row that lies on it the wrong way.
    exact = explainer.model.thresholds
    rounded = exact.astype(np.float32)
    exact[:] = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
    return lambda rows, _: np.asarray(explainer.shap_values(rows))


def _network_explainer(weights: Weights, background: Float32Array, levels: Sequence[Integers]) -> Explainer:
    centred = Centred.of(weights, levels, background)
    background = centred.widened(background)
    return lambda rows, random: centred.narrowed(
        network_values(centred.weights, background, centred.widened(rows), random)
    )


def network_values(
    weights: Weights,
    background: Float32Array,
    rows: Float32Array,
    random: np.random.Generator,
    orders: int = ORDERS,
    partners: int = PARTNERS,
) -> Floats:
    """row × column, with a set of partners for each order."""
    values, walks = np.zeros(rows.shape), Permutations(weights, rows, background, partners // orders)
    if not (count := len(walks.columns)):
        return values
    # With partners of its own for each row, the luck of the draw averages out over the rows.
    drawn = (random.integers(len(background), size=(len(rows), 1)) + np.arange(partners)) % len(background)
    sets = [np.ascontiguousarray(own) for own in np.hsplit(drawn, orders)]
    values[:, walks.columns] = permutation_values(
        lambda switches, which: walks.mean_scores(switches, sets[which]), count, orders, random
    )
    return values


def permutation_values(
    walk: Callable[[Integers, int], Floats], count: int, orders: int, random: np.random.Generator
) -> Floats:
    """row × switch: its mean gain over random orders of the `count` switches, each turned on and then off.

    Given the switches and the order's number, `walk` returns step × row: the scores at the start and after each.
    This is the estimate of shap's permutation explainer, which draws the same orders from the same seed.
    """
    seeded, gains = np.random.RandomState(int(random.integers(2**32))), []
    for which in range(orders):
        order = seeded.permutation(count)
        on, off = np.split(np.diff(walk(np.tile(order, 2), which), axis=0), 2)
        gains.append((on - off)[order.argsort()] / 2)
    return np.asarray(np.mean(gains, axis=0).T)
