"""SHAP values of the user's own columns, by permutation."""

from typing import Any

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.inputs.raw import RawInputs
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.explain.explainers import PERMUTATIONS, Explainer, draw_background, variable_values
from equiprog.models.estimator.calls import event_probabilities
from equiprog.threads import one_thread

# A call to a pipeline takes milliseconds however few its rows, so each gets about this many cells.
CELLS_PER_CALL = 1_000_000


def raw_explainer(estimator: Any, background: RawInputs) -> Explainer:
    variables = np.arange(background.numbers.shape[1] + background.codes.shape[1])

    def shap_values(inputs: ModelInputs, random: np.random.Generator) -> Floats:
        assert inputs.table.raw
        rows = inputs.table.raw.rows
        drawn = np.hsplit(background.rows[draw_background(len(background.rows), len(rows), random)], PERMUTATIONS)

        def mean_scores(masks: Mask, permutation: int) -> Floats:
            samples = drawn[permutation]
            scores = _mixed_scores(estimator, background, masks, rows.repeat(samples.shape[1]), samples.ravel())
            return np.asarray(scores.reshape(len(masks), *samples.shape).mean(axis=2))

        with one_thread():
            return variable_values(mean_scores, variables, PERMUTATIONS, random)

    return Explainer(variables, shap_values)


def _mixed_scores(estimator: Any, table: RawInputs, masks: Mask, rows: Integers, samples: Integers) -> Floats:
    """step × pair of rows of the cohort. Where a step's mask is set a variable is the row's, and else the sample's."""
    count = table.numbers.shape[1]
    first, second = (np.hstack([table.numbers[side], table.codes[side]]) for side in (rows, samples))
    differs = (first != second) & ~(np.isnan(first) & np.isnan(second))
    # Two patients often share a category or a gap. Switching that changes nothing, so the last score stands.
    is_new = np.vstack([np.ones(len(rows), np.bool_), differs.T[(masks[1:] ^ masks[:-1]).argmax(axis=1)]])
    (step, pair), scores, size = np.nonzero(is_new), np.zeros(is_new.shape), max(1, CELLS_PER_CALL // masks.shape[1])
    for start in range(0, len(step), size):
        steps, pairs = step[start : start + size], pair[start : start + size]
        cells = np.where(masks[steps], first[pairs], second[pairs])
        mixed = RawInputs(table.columns, cells[:, :count], cells[:, count:].astype(np.intp), np.arange(len(cells)))
        scores[steps, pairs] = event_probabilities(estimator, mixed)
    latest = np.maximum.accumulate(is_new * np.arange(len(masks))[:, None])
    return np.take_along_axis(scores, latest, axis=0)
