"""SHAP values of an LSTM. A variable is switched whole: all its columns, in all hours at once."""

import numpy as np

from equiprog.arrays import Floats, Integers
from equiprog.data.inputs.sequences import Sequences
from equiprog.explain.explainers import permutation_values
from equiprog.models.lstm.network import LSTM, RecurrentNetwork

# Each explained row meets this many background stays, each with an order of the variables to itself.
PARTNERS = 8


def draw_partners(background: Sequences, hours: Integers, random: np.random.Generator) -> Integers:
    """row × partner, among the background's stays that lasted as many hours, or else among its longest."""
    lengths = np.diff(background.series.stays.bounds)[background.series.stay]
    longest_first = np.argsort(-lengths, kind="stable")
    choices = (lengths >= hours[:, None]).sum(axis=1).clip(min(PARTNERS, len(lengths)))[:, None]
    return np.asarray(longest_first[(random.integers(choices) + np.arange(PARTNERS)) % choices])


def series_values(
    model: LSTM,
    background: Sequences,
    rows: Sequences,
    partners: Integers,
    owners: Integers,
    random: np.random.Generator,
) -> Floats:
    """row × column. `owners` gives each column's variable, whose value its columns share evenly.

    A row's values add up to its score less the mean score of its partners after as many hours.
    """
    _, variable, widths = np.unique(owners, return_inverse=True, return_counts=True)
    hours = rows.series.hours.astype(np.int64)
    network = RecurrentNetwork(model, int(hours.max()))

    def walks(switches: Integers, which: int) -> Floats:
        switched = np.vstack([np.zeros_like(widths), np.eye(len(widths), dtype=np.int64)[switches]]).cumsum(axis=0)
        own_columns, scores = switched[:, variable] % 2 == 1, np.empty((len(switches) + 1, len(hours)))
        for row in range(len(hours)):
            length = hours[row, None]
            own, other = rows.lines(np.array([row]), length), background.lines(partners[row, which, None], length)
            # A variable in which the two agree, such as a test that neither had, is no step at all.
            steps = np.append(True, np.bincount(variable, (own != other).any(axis=0))[switches] > 0)
            mixed, lengths = np.where(own_columns[steps, None], own, other), length.repeat(steps.sum())
            scored = network.scores_at(mixed.reshape(-1, len(owners)), lengths, lengths.cumsum() - 1)
            scores[:, row] = scored[steps.cumsum() - 1]
        return scores

    return np.asarray((permutation_values(walks, len(widths), partners.shape[1], random) / widths)[:, variable])
