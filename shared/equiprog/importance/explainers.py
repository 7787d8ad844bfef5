"""SHAP values of a model's score, by encoded column, from the `shap` library."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias
from unittest.mock import patch

import numpy as np
import shap

from equiprog.arrays import Floats, Integers, Mask, Singles
from equiprog.importance.centring import Centred
from equiprog.importance.walks import Walks
from equiprog.models.base import Predictor
from equiprog.models.logistic import Linear
from equiprog.models.mlp import Perceptron, Weights
from equiprog.models.trees import Trees

# Each explained row meets this many background rows, shared out among this many orders of the columns.
PARTNERS, ORDERS = 32, 4
PLAIN = {"main_effects": False, "error_bounds": False, "batch_size": None, "outputs": None, "silent": True}

# Dense rows in; row × column out. A row's values add up to its score less the mean score of its partners.
Explainer: TypeAlias = Callable[[Singles, np.random.Generator], Floats]

_one_at_a_time = threading.Lock()


def explainer_of(predictor: Predictor, background: Singles, levels: Sequence[Integers]) -> Explainer:
    """`background` holds training rows in random order, and `levels` each categorical variable's columns."""
    match predictor:
        case Perceptron(weights):
            return _network_explainer(weights, background, levels)
        case Linear(coefficients):
            # shap's linear explainer would explain the logit, and so put this kind on a scale of its own.
            return _network_explainer([coefficients[:, None].astype(np.float32)], background, levels)
        case Trees():
            return _tree_explainer(predictor.booster, background[:PARTNERS])
    raise TypeError(f"There is no explainer for {type(predictor).__name__}.")


def _tree_explainer(booster: Any, background: Singles) -> Explainer:
    explainer = shap.TreeExplainer(booster, background.astype(np.float64), model_output="probability")
    # shap compares in single precision. A threshold rounded up would send a row that lies on it the wrong way.
    exact = explainer.model.thresholds
    rounded = exact.astype(np.float32)
    exact[:] = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
    return lambda rows, _: np.asarray(explainer.shap_values(rows))


def _network_explainer(weights: Weights, background: Singles, levels: Sequence[Integers]) -> Explainer:
    centred = Centred.of(weights, levels, background)
    background = centred.widened(background)
    return lambda rows, random: centred.narrowed(
        network_values(centred.weights, background, centred.widened(rows), random)
    )


def network_values(
    weights: Weights,
    background: Singles,
    rows: Singles,
    random: np.random.Generator,
    orders: int = ORDERS,
    partners: int = PARTNERS,
) -> Floats:
    """row × column, with a set of partners for each order."""
    values, walks = np.zeros(rows.shape), Walks(weights, rows, background, partners // orders)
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
    """row × switch, by shap's permutation explainer, which tries each order of `count` switches forwards and backwards.

    Given the switches and the order's number, `walk` returns step × row: the scores at the start and after each.
    The explainer's cost is per call, so it is shown all rows at once, as the outputs of one model. What it takes
    for inputs are the orders' numbers; SHAP values are linear, so theirs can be averaged.
    """

    def model(switches: Integers, which: Integers) -> Floats:
        return walk(switches[1:], which[0])

    with _lean_shap():
        explainer = shap.PermutationExplainer(model, _Switches(count), seed=int(random.integers(2**32)))
        results = (explainer.explain_row(which, max_evals=2 * count + 1, **PLAIN) for which in np.arange(orders))
        return np.asarray(np.transpose(sum(result["values"] for result in results)) / orders)


class _Switches:
    """A masker that builds no rows. It hands on shap's list of columns to switch, whose first entry is a blank."""

    supports_delta_masking = True

    def __init__(self, columns: int) -> None:
        self.shape = 1, columns

    def __call__(self, switches: Integers, which: int) -> tuple[tuple[Integers, Integers], Mask]:
        return (switches, np.full(len(switches), which)), np.ones((len(switches), 1), np.bool_)


@contextmanager
def _lean_shap() -> Iterator[None]:
    """Spare each process seconds of compiling shap's mean over background rows, which the walks have taken already.

    Also put back NumPy's global generator, which shap seeds and draws from.
    """

    def keep_means(means: Floats, _: Floats, outputs: Floats, *unused: object) -> None:
        means[:] = outputs

    with _one_at_a_time, patch("shap.utils._masked_model._build_fixed_output", keep_means):
        state = np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
