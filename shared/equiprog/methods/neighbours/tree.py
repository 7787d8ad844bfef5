"""The same neighbours by SciPy's k-d tree, whose time grows about as the rows do where the variables are few."""

from typing import Any

import numpy as np

from equiprog.arrays import Float32Array, Integers, Mask
from equiprog.data.inputs.table import TableInputs
from equiprog.methods.neighbours.result import KEPT, Neighbours, Search

# Each variable about doubles a query's time, which must stay under that of measuring every pair.
ROWS_AT_NO_VARIABLE, MOST_COLUMNS = 2000, 64
QUERIES_AT_ONCE = 2**14


def tree_is_faster(table: TableInputs, outcome: Mask) -> bool:
    variables, smaller_class = table.numbers.shape[1] + table.codes.shape[1], min(outcome.sum(), (~outcome).sum())
    return bool(0 < table.columns <= MOST_COLUMNS and int(smaller_class) >= ROWS_AT_NO_VARIABLE * 2**variables)


def search_by_tree(kind: Search, table: TableInputs, outcome: Mask) -> Neighbours:
    """Each class must have at least `KEPT` rows."""
    # Unlike in the model's matrix, a level with no column of its own is as far from the others as any level is.
    one_hot = [codes[:, None] == np.unique(codes) for codes in table.codes.T]
    points = np.hstack([table.numbers, *one_hot], dtype=np.float32)
    events, others = np.flatnonzero(outcome), np.flatnonzero(~outcome)
    positions = np.zeros((len(points), KEPT), np.int32)
    distances = np.full(positions.shape, np.inf, np.float32)
    for rows, among in [(events, events)] if kind == "events" else [(events, others), (others, events)]:
        # In a tree's order, one query after another reads the same memory.
        in_order = rows[_tree(points[rows]).indices]
        positions[in_order], distances[in_order] = _nearest(points, in_order, among)
    if kind == "events":
        # An event comes first, though an earlier one may be equal to it. The distances stay: all that move are zero.
        found = positions[events]
        without_itself = np.argsort(found == events[:, None], axis=1, kind="stable")[:, :-1]
        positions[events] = np.column_stack([events, np.take_along_axis(found, without_itself, axis=1)])
    return Neighbours(positions, distances)


def _tree(points: Float32Array) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, leafsize=32, balanced_tree=False)


def _nearest(points: Float32Array, rows: Integers, among: Integers) -> tuple[Integers, Float32Array]:
    import polars as pl

    # Of many equal rows only the earliest can be neighbours, and the rest would make every query a long tie.
    frame = pl.DataFrame(points[among], orient="row")
    copies_before = frame.select(pl.int_range(pl.len()).over(frame.columns))
    among = among[copies_before.to_series().to_numpy() < KEPT]
    tree, batches = _tree(points[among]), np.split(rows, range(QUERIES_AT_ONCE, len(rows), QUERIES_AT_ONCE))
    places, distances = zip(*(_query(tree, points[batch], KEPT + 1) for batch in batches), strict=True)
    return among[np.concatenate(places)], np.concatenate(distances)


def _query(tree: Any, queries: Float32Array, count: int) -> tuple[Integers, Float32Array]:
    """The tree breaks ties as it likes. So it is asked for more, until the last that it gives is past the tie."""
    distances, places = tree.query(queries, count)
    tied = np.flatnonzero(distances[:, KEPT - 1] == distances[:, -1])
    order = np.lexsort((places, distances))[:, :KEPT]
    places, distances = np.take_along_axis(places, order, axis=1), distances[:, :KEPT].astype(np.float32)
    if tied.size:
        places[tied], distances[tied] = _query(tree, queries[tied], 4 * count)
    return places, distances
