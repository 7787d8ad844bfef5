"""Exact nearest neighbours over the encoded columns, without writing the one-hot ones out.

Two rows that differ in a category differ in two one-hot columns, so their squared distance is that of
their numbers plus twice the count of unequal codes.
"""

import numpy as np

from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training
from equiprog.methods.kd_tree import search_trees
from equiprog.methods.neighbours.all_pairs import search_pairs
from equiprog.methods.neighbours.result import KEPT, Neighbours, Search

# A tree rules most rows out only where they far outnumber the corners of the space.
TREE_EVENTS_A_CORNER = 100


def search(kind: Search, inputs: ModelInputs, training: Training) -> Neighbours:
    """Among training rows, where every level is a seen one."""
    events, own = np.flatnonzero(training.outcome), inputs.flattened(training.rows)
    others = events if kind == "events" else np.flatnonzero(~training.outcome)
    positions = np.zeros((len(training.rows), KEPT), np.int32)
    squares = np.full(positions.shape, np.inf, np.float32)
    if kind == "events":
        positions[events, 0], squares[events, 0] = events, 0
    variables = own.numbers.shape[1] + own.codes.shape[1]
    by_tree = variables and min(len(events), len(others)) > TREE_EVENTS_A_CORNER << variables
    (search_trees if by_tree else search_pairs)(own, events, others, positions, squares)
    return Neighbours(positions, np.sqrt(squares))
