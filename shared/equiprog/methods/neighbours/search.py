"""Exact nearest neighbours over the encoded columns, without writing the one-hot ones out.

Two rows that differ in a category differ in two one-hot columns, so their squared distance is that of
their numbers plus twice the count of unequal codes.
"""

import numpy as np

from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training
from equiprog.methods.neighbours.all_pairs import search_pairs
from equiprog.methods.neighbours.result import KEPT, Neighbours, Search


def search(kind: Search, inputs: ModelInputs, training: Training) -> Neighbours:
    """Among training rows, where every level is a seen one."""
    events, table = np.flatnonzero(training.outcome), inputs.flattened(training.rows)
    others = events if kind == "events" else np.flatnonzero(~training.outcome)
    positions = np.zeros((len(training.rows), KEPT), np.int32)
    squares = np.full(positions.shape, np.inf, np.float32)
    if kind == "events":
        positions[events, 0], squares[events, 0] = events, 0
    search_pairs(table, events, others, positions, squares)
    return Neighbours(positions, np.sqrt(squares))
