"""A network's scores as a background row turns into an explained row, one column at a time.

A step moves only the first layer's sum, by one row of weights, and a column in which the two rows agree is no
step at all. So a walk costs the same however many one-hot columns lie unused.
"""

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.data.inputs.table import TableInputs
from equiprog.kernels.compiler import compiled
from equiprog.models.mlp.network import Network, Weights

# Room for the first layer's sums that wait for the other layers, at least one explained row's.
WAITING_SUMS = 2**22


class Permutations:
    """From several background rows to each explained row. `weights` may be a lone output layer."""

    def __init__(self, weights: Weights, rows: Float32Array, background: Float32Array, partners: int) -> None:
        self._first, *self._rest = weights
        self._rows, self._background = rows, background
        self.columns = np.flatnonzero(np.ptp(np.vstack([rows, background]), axis=0))
        # Two rows differ only where one of them is not zero.
        differing = sum(int(np.count_nonzero(side, axis=1).max()) for side in (rows, background))
        steps_per_row, width = partners * (2 * min(differing, len(self.columns)) + 1), self._first.shape[1]
        self._block = min(len(rows), max(1, WAITING_SUMS // (steps_per_row * width)))
        self._sums = np.empty((self._block * steps_per_row, width), np.float32)
        self._network = None
        if len(self._rest) > 1:
            self._network = Network(self._rest, TableInputs(self._sums, np.zeros((len(self._sums), 0), np.int32), 0))

    def mean_scores(self, switches: Integers, partners: Integers) -> Floats:
        """step × row, at the start and after each switch; `partners` is row × the background rows to start from.

        A switch, an index into `columns`, gives that column the explained row's value, or takes it back.
        """
        blocks, columns = [], self.columns[switches]
        for start in range(0, len(self._rows), self._block):
            rows, own = self._rows[start : start + self._block], partners[start : start + self._block]
            steps, ends = _walk(self._first, rows, self._background, own, columns, self._sums)
            blocks.append(_average(self._scores(len(steps)), steps, ends, len(switches) + 1))
        return np.hstack(blocks)

    def _scores(self, count: int) -> Floats:
        sums = self._sums[:count]
        if self._rest:
            np.maximum(sums, 0, out=sums)
        if self._network:
            return self._network.scores(np.arange(count))
        # The kernel takes no network without a hidden layer.
        logits = np.einsum("ru,u->r", sums, self._rest[0][:-1, 0]) + self._rest[0][-1] if self._rest else sums[:, 0]
        return np.asarray(0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2))


@compiled
def _walk(
    first: Float32Array,
    rows: Float32Array,
    background: Float32Array,
    partners: Integers,
    columns: Integers,
    sums: Float32Array,
) -> tuple[Integers, Integers]:
    """Fill `sums`, walk after walk. Return the step of each, and where each walk ends."""
    width, count = first.shape[1], 0
    steps, ends = np.empty(len(sums), np.int32), np.empty(partners.shape, np.int64)
    # Doubles, so that taking back a wild value leaves no rounding error behind.
    current = np.empty(width)
    signs, switched = np.empty(len(columns)), np.zeros(rows.shape[1], np.bool_)
    for step, column in enumerate(columns):
        signs[step], switched[column] = -1.0 if switched[column] else 1.0, not switched[column]
    moving, moves = np.zeros(len(columns) + 1, np.int64), np.zeros(len(columns) + 1)
    for row in range(len(rows)):
        for partner in range(partners.shape[1]):
            start, end = background[partners[row, partner]], rows[row]
            for unit in range(width):
                current[unit] = first[-1, unit]
            for column in range(len(start)):
                if start[column] != 0:
                    for unit in range(width):
                        current[unit] += np.float64(start[column]) * first[column, unit]
            # Listed first, without a branch: whether a column differs cannot be predicted.
            length = 1
            for step, column in enumerate(columns):
                moving[length], moves[length] = step + 1, signs[step] * (np.float64(end[column]) - start[column])
                length += end[column] != start[column]
            for position in range(length):
                column, move = columns[moving[position] - 1], moves[position]
                for unit in range(width):
                    current[unit] += move * first[column, unit]
                    sums[count, unit] = current[unit]
                steps[count] = moving[position]
                count += 1
            ends[row, partner] = count
    return steps[:count], ends


@compiled
def _average(scores: Floats, steps: Integers, ends: Integers, length: int) -> Floats:
    """A walk keeps its score between its own steps, so changes are summed over walks, then over steps."""
    rows, partners = ends.shape
    means, position = np.zeros((length, rows)), 0
    for row in range(rows):
        for end in ends[row]:
            before = 0.0
            while position < end:
                means[steps[position], row] += (scores[position] - before) / partners
                before = scores[position]
                position += 1
    for step in range(1, length):
        for row in range(rows):
            means[step, row] += means[step - 1, row]
    return means
