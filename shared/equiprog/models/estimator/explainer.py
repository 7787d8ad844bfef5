"""SHAP values of the user's own columns, by permutation."""

from typing import Any

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.inputs.raw import RawInputs
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.explain.explainers import PERMUTATIONS, Explainer, draw_background, variable_values
from equiprog.models.estimator.calls import event_probabilities, one_thread

# A call to a pipeline takes milliseconds however few its rows, so each gets about this many cells.
CELLS_PER_CALL = 1_000_000


def raw_explainer(estimator: Any, background: RawInputs) -> Explainer:
    count = background.numbers.shape[1]
    variables = np.arange(count + background.codes.shape[1])

    def shap_values(inputs: ModelInputs, random: np.random.Generator) -> Floats:
        explained = inputs.table.raw
        assert explained
        drawn = background.rows[draw_background(len(background.rows), len(explained.rows), random)]

        def mean_scores(masks: Mask, permutation: int) -> Floats:
            samples = np.hsplit(drawn, PERMUTATIONS)[permutation]
            steps = max(1, CELLS_PER_CALL // (samples.size * len(variables)))
            return np.vstack(
                [scores_at(masks[first : first + steps], samples) for first in range(0, len(masks), steps)]
            )

        def scores_at(masks: Mask, samples: Any) -> Floats:
            """step × row. The arrays are step × row × sample × variable."""
            own, switched = explained.rows[:, None], masks[:, None, None]
            numbers = np.where(switched[..., :count], explained.numbers[own], background.numbers[samples])
            codes = np.where(switched[..., count:], explained.codes[own], background.codes[samples])
            rows = np.arange(len(masks) * samples.size)
            flat = (part.reshape(len(rows), part.shape[-1]) for part in (numbers, codes))
            scores = event_probabilities(estimator, RawInputs(background.columns, next(flat), next(flat), rows))
            return np.asarray(scores.reshape(len(masks), *samples.shape).mean(axis=2))

        with one_thread():
            return variable_values(mean_scores, variables, PERMUTATIONS, random)

    return Explainer(variables, shap_values)
