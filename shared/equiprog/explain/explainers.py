"""What explaining needs of a model, and SHAP values by permutation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers, Mask
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.inputs.table import TableInputs

# Each explained row is compared with this many background samples, shared out among this many permutations.
BACKGROUND_SAMPLES, PERMUTATIONS = 32, 4


class Background(NamedTuple):
    inputs: ModelInputs  # training rows, in random order
    table_variables: Integers  # the variable behind each column of `inputs.table`
    series_variables: Integers  # and behind each column of one time step
    levels: Sequence[Integers]  # each categorical variable's columns in `inputs.table`, in the order of its codes


class Explainer(NamedTuple):
    variables: Integers  # behind each column that it explains
    # row × column. A row's values add up to its score less the mean score of its background samples.
    shap_values: Callable[[ModelInputs, np.random.Generator], Floats]


class Explainable(Protocol):
    def explainer(self, background: Background) -> Explainer: ...


def dense_matrix(inputs: ModelInputs) -> Float32Array:
    return inputs.table.dense(np.arange(len(inputs.table.numbers)))


def permutation_explainer(scores: Callable[[TableInputs], Floats], background: Background) -> Explainer:
    """For any model of a table. A variable is switched whole, so the model never sees two of its levels at once."""
    table, variables = background.inputs.table, background.table_variables
    number_columns = np.arange(table.numbers.shape[1])
    code_columns = [columns[0] for columns in background.levels[: table.codes.shape[1]]]

    def shap_values(inputs: ModelInputs, random: np.random.Generator) -> Floats:
        rows = inputs.table
        drawn = np.hsplit(draw_background(len(table.numbers), len(rows.numbers), random), PERMUTATIONS)

        def mean_score(mask: Mask, samples: Integers) -> Floats:
            numbers = np.where(mask[number_columns], rows.numbers[:, None], table.numbers[samples])
            codes = np.where(mask[code_columns], rows.codes[:, None], table.codes[samples])
            mixed = TableInputs(np.concatenate(numbers), np.concatenate(codes), table.levels)
            return np.asarray(scores(mixed).reshape(samples.shape).mean(axis=1))

        def mean_scores(masks: Mask, permutation: int) -> Floats:
            return np.array([mean_score(mask, drawn[permutation]) for mask in masks])

        return variable_values(mean_scores, variables, PERMUTATIONS, random)

    return Explainer(variables, shap_values)


def draw_background(size: int, rows: int, random: np.random.Generator, samples: int = BACKGROUND_SAMPLES) -> Integers:
    """row × sample, among `size` background rows. Each row has its own, so that the draw's luck averages out."""
    return np.asarray((random.integers(size, size=(rows, 1)) + np.arange(samples)) % size)


def variable_values(
    mean_scores: Callable[[Mask, int], Floats], variables: Integers, permutations: int, random: np.random.Generator
) -> Floats:
    """row × column, where a variable's columns are switched together and share its value evenly.

    `mean_scores` is as below, but is given step × column: whether the column then has the explained row's value.
    """
    _, variable, widths = np.unique(variables, return_inverse=True, return_counts=True)

    def masked_scores(switches: Integers, permutation: int) -> Floats:
        switched = np.append(-1, switches)[:, None] == variable  # the first step switches nothing
        return mean_scores(np.logical_xor.accumulate(switched), permutation)

    return np.asarray((permutation_values(masked_scores, len(widths), permutations, random) / widths)[:, variable])


def permutation_values(
    mean_scores: Callable[[Integers, int], Floats], features: int, permutations: int, random: np.random.Generator
) -> Floats:
    """row × feature: its mean gain over random permutations, in which each is switched on and then off.

    Given the features to switch and the permutation's number, `mean_scores` returns step × row: the scores at the
    start and after each switch. shap's permutation explainer gives the same estimate from the same seed.
    """
    seeded, gains = np.random.RandomState(int(random.integers(2**32))), []
    for permutation in range(permutations):
        order = seeded.permutation(features)
        on, off = np.split(np.diff(mean_scores(np.tile(order, 2), permutation), axis=0), 2)
        gains.append((on - off)[order.argsort()] / 2)
    return np.asarray(np.mean(gains, axis=0).T)
