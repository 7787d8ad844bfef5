"""SHAP values of an LSTM. A variable is switched whole: all its columns, in all hours at once."""

from typing import Any

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.inputs.sequences import Sequences
from equiprog.explain.explainers import variable_values

# Each explained row is compared with this many background stays, each in a permutation of its own.
BACKGROUND_STAYS = 8


def draw_background_stays(background: Sequences, hours: Integers, random: np.random.Generator) -> Integers:
    """row × sample, among the background's stays that lasted as many hours, or else among its longest."""
    lengths = np.diff(background.series.stays.bounds)[background.series.stay]
    longest_first = np.argsort(-lengths, kind="stable")
    choices = (lengths >= hours[:, None]).sum(axis=1).clip(min(BACKGROUND_STAYS, len(lengths)))[:, None]
    return np.asarray(longest_first[(random.integers(choices) + np.arange(BACKGROUND_STAYS)) % choices])


def series_values(
    model: Any,
    background: Sequences,
    rows: Sequences,
    samples: Integers,
    variables: Integers,
    random: np.random.Generator,
) -> Floats:
    """row × column. `variables` gives each column's variable, whose value its columns share evenly.

    A row's values add up to its score less the mean score of its background `samples` after as many hours.
    """
    hours, network = rows.series.hours.astype(np.int64), model.network(rows)

    def masked_scores(masks: Mask, permutation: int) -> Floats:
        switched, scores = masks[1:] != masks[:-1], np.empty((len(masks), len(hours)))
        for row in range(len(hours)):
            length = hours[row, None]
            explained = rows.time_steps(np.array([row]), length)
            sample = background.time_steps(samples[row, permutation, None], length)
            # A variable in which the two agree, such as a test that neither had, is skipped.
            changes = np.append(True, switched @ (explained != sample).any(axis=0))
            mixed, lengths = np.where(masks[changes, None], explained, sample), length.repeat(changes.sum())
            scored = network.scores_at(mixed.reshape(-1, len(variables)), lengths, lengths.cumsum() - 1)
            scores[:, row] = scored[changes.cumsum() - 1]
        return scores

    return variable_values(masked_scores, variables, samples.shape[1], random)
