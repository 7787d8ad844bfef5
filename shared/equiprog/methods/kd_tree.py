"""The search where columns are few: a k-d tree whose leaves are strips. A category's code is one more coordinate.

SciPy's and scikit-learn's trees know no categories, and break ties by their own layout.
"""

import math
from typing import NamedTuple

import numpy as np

from equiprog.arrays import Float32Array, Integers
from equiprog.data.inputs.table import TableInputs
from equiprog.kernels.compiler import compiled
from equiprog.kernels.simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    load,
    magnitude,
    multiply_add,
    pointer,
    splat,
    store,
    where_above,
)
from equiprog.methods.neighbours.result import KEPT

# A box's distance is rounded otherwise than a row's, and must never come out above it.
SAFELY_UNDER = np.float32(0.9999)


class _Tree(NamedTuple):
    """Node 1 is the root, and node n has the children 2n and 2n + 1."""

    low: Float32Array  # node × column: the box around its rows
    high: Float32Array
    earliest: Integers  # by node, of its rows
    rows: Integers  # leaf × lane; -1 for none
    leaves: Float32Array  # leaf × column × lane
    filled: int  # the lanes that a leaf uses


def search_trees(
    own: TableInputs, events: Integers, others: Integers, positions: Integers, squares: Float32Array
) -> None:
    points, numbers = np.hstack([own.numbers, own.codes], dtype=np.float32), own.numbers.shape[1]
    trees = [_grow(points, rows, numbers) for rows in ([events] if others is events else [events, others])]
    for tree, asking in zip(trees, reversed(trees), strict=True):
        # In their own tree's order, so that one row after another reads the same leaves.
        _search(tree, points, numbers, asking.rows[asking.rows >= 0], positions, squares)


def _grow(points: Float32Array, rows: Integers, numbers: int) -> _Tree:
    """Halves every node of a level at once, across its widest column. Repeated rows make the leaves equal."""
    depth, width = ((len(rows) - 1) // LANES).bit_length(), points.shape[1]
    places = np.arange(math.ceil(len(rows) / 2**depth) * 2**depth)
    columns, low, high = np.ascontiguousarray(points[rows[places % len(rows)]].T), [], []
    for level in range(depth + 1):
        nodes = columns.reshape(width, 1 << level, -1)
        low.append(nodes.min(axis=2).T)
        high.append(nodes.max(axis=2).T)
        if level < depth:
            spread, size = high[-1] - low[-1], nodes.shape[2]
            spread[:, numbers:] = np.sqrt(2) * (spread[:, numbers:] > 0)
            each = np.arange(len(spread))
            order = (nodes[spread.argmax(axis=1), each].argpartition(size // 2) + size * each[:, None]).ravel()
            places, columns = places[order], columns.take(order, axis=1)
    held, real = (own.reshape(1 << depth, -1) for own in (rows[places % len(rows)], places < len(rows)))
    earliest = [held.min(axis=1).reshape(1 << level, -1).min(axis=1) for level in range(depth + 1)]
    by_lane, leaves = np.full((len(held), LANES), -1), np.zeros((len(held), width, LANES), np.float32)
    by_lane[:, : held.shape[1]] = np.where(real, held, -1)
    leaves[:, :, : held.shape[1]] = nodes.swapaxes(0, 1)
    # The first level stands in for node 0 as well.
    lows, highs, firsts = (np.ascontiguousarray(np.concatenate([own[0], *own])) for own in (low, high, earliest))
    return _Tree(lows, highs, firsts, by_lane, leaves, held.shape[1])


@compiled
def _search(
    tree: _Tree, points: Float32Array, numbers: int, asking: Integers, positions: Integers, squares: Float32Array
) -> None:
    waiting, bounds = np.empty(64, np.int64), np.empty(64, np.int64)
    nearest, offered, measured = np.empty(KEPT, np.int64), np.empty(LANES, np.int64), np.empty(LANES, np.float32)
    first_leaf, width = len(tree.leaves), points.shape[1]
    lows, highs, leaves, rows = pointer(tree.low), pointer(tree.high), pointer(tree.leaves), pointer(tree.rows)
    for row in asking:
        point = advance(pointer(points), row * width)
        nearest[:] = _rank(np.inf, 0)
        waiting[0], bounds[0], count = 1, 0, 1
        while count:
            count -= 1
            node, furthest = waiting[count], nearest[KEPT - 1]
            if bounds[count] >= furthest:
                continue
            if node < first_leaf:
                for side in range(2):
                    child = 2 * node + side
                    square = _to_box(point, advance(lows, child * width), advance(highs, child * width), numbers, width)
                    offered[side] = _rank(square, tree.earliest[child])
                nearer = int(offered[1] < offered[0])
                waiting[count], bounds[count] = 2 * node + 1 - nearer, offered[1 - nearer]
                waiting[count + 1], bounds[count + 1] = 2 * node + nearer, offered[nearer]
                count += 2
                continue
            first, near = (node - first_leaf) * LANES, 0
            store(pointer(measured), 0, _to_leaf(point, advance(leaves, first * width), numbers, width))
            # No branches from here on: the processor would guess most of them wrong.
            for lane in range(tree.filled):
                other = rows[first + lane]
                pointer(offered)[near] = rank = _rank(measured[lane], other)
                near += (rank < furthest) & (other >= 0) & (other != row)
            for rank in offered[:near]:
                for at in range(KEPT):
                    nearest[at], rank = min(nearest[at], rank), max(nearest[at], rank)
        # Within one class, the row itself has the first place already.
        taken = int(squares[row, 0] == 0)
        for at in range(KEPT - taken):
            positions[row, taken + at] = nearest[at] & 0xFFFFFFFF
            squares[row, taken + at] = np.int32(nearest[at] >> 32).view(np.float32)


@compiled
def _rank(square: float | np.float32, row: int) -> np.int64:
    """One number that orders rows by distance, and the earlier first at a tie."""
    return np.int64(np.float32(square).view(np.int32)) << 32 | row


@compiled
def _to_box(point: Pointer, low: Pointer, high: Pointer, numbers: int, width: int) -> np.float32:
    square = zero = np.float32(0)
    for column in range(width):
        gap = max(low[column] - point[column], point[column] - high[column], zero)
        square += gap * gap if column < numbers else np.float32(2 * (gap > 0))
    return square * SAFELY_UNDER


@compiled
def _to_leaf(point: Pointer, leaf: Pointer, numbers: int, width: int) -> Vector:
    squares = unequal = zero = splat(0.0)
    for column in range(width):
        gap = load(leaf, column * LANES) - splat(point[column])
        if column < numbers:
            squares = multiply_add(gap, gap, squares)
        else:
            unequal = unequal + where_above(magnitude(gap), zero, splat(2.0))
    return squares + unequal
