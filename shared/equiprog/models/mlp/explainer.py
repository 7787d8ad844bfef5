"""SHAP values of an MLP, as a background sample turns into an explained row one column at a time.

Switching a column moves only the first layer's sum, by one row of weights, and a column in which the two rows agree
is skipped. So a permutation costs the same however many one-hot columns are unused.
"""

from collections.abc import Sequence

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.inputs.table import TableInputs
from equiprog.explain import explainers
from equiprog.explain.explainers import Background, Explainer, dense_matrix, draw_background, permutation_values
from equiprog.kernels.compiler import compiled
from equiprog.models.mlp.network import DenseNetwork, Weights

# So many of the first layer's sums are buffered for the other layers, or else one explained row's.
BUFFERED_SUMS = 2**22


def network_explainer(weights: Weights, background: Background) -> Explainer:
    """`weights` may be a lone output layer, which is a logistic regression."""
    samples = dense_matrix(background.inputs)
    centred = CentredNetwork(weights, background.levels, samples)
    samples = centred.widened(samples)

    def shap_values(rows: ModelInputs, random: np.random.Generator) -> Floats:
        return centred.narrowed(network_values(centred.weights, samples, centred.widened(dense_matrix(rows)), random))

    return Explainer(background.table_variables, shap_values)


class CentredNetwork:
    """The same network, with what a categorical variable's levels have in common moved into the bias.

    Exactly one level is on in every row, so training keeps part of the bias in all levels' weights. SHAP would credit
    that part to each level, and a variable of pure noise could rank beside the true risk factors.
    """

    def __init__(self, weights: Weights, levels: Sequence[Integers], background: Float32Array) -> None:
        first, shares, unseen = weights[0].astype(np.float64), background.mean(axis=0), []
        for columns in levels:
            mean = (shares[columns, None] * first[columns]).sum(axis=0)
            first[columns] -= mean
            first[-1] += mean
            unseen.append(-mean)
        self.weights = [np.vstack([first[:-1], *unseen, first[-1]], dtype=np.float32), *weights[1:]]
        self._levels = levels

    def widened(self, rows: Float32Array) -> Float32Array:
        """With one more column for each categorical variable, which is on where the level is unseen."""
        return np.column_stack([rows, *(1 - rows[:, columns].sum(axis=1) for columns in self._levels)])

    def narrowed(self, values: Floats) -> Floats:
        """An unseen level has no encoded column, so its value goes to the variable's first."""
        encoded, unseen = np.hsplit(values, [values.shape[1] - len(self._levels)])
        encoded[:, [columns[0] for columns in self._levels]] += unseen
        return encoded


def network_values(
    weights: Weights,
    background: Float32Array,
    rows: Float32Array,
    random: np.random.Generator,
    permutations: int = explainers.PERMUTATIONS,
    samples: int = explainers.BACKGROUND_SAMPLES,
) -> Floats:
    """row × column. Each permutation has its own share of a row's background samples."""
    values, network = np.zeros(rows.shape), _MaskedNetwork(weights, rows, background, samples // permutations)
    if len(network.columns):
        drawn = np.hsplit(draw_background(len(background), len(rows), random, samples), permutations)
        values[:, network.columns] = permutation_values(
            lambda switches, nth: network.mean_scores(switches, drawn[nth]), len(network.columns), permutations, random
        )
    return values


class _MaskedNetwork:
    """Scores mixtures of each explained row and its background samples, without building them."""

    def __init__(self, weights: Weights, rows: Float32Array, background: Float32Array, samples: int) -> None:
        self._first, *self._rest = weights
        self._rows, self._background = rows, background
        self.columns = np.flatnonzero(np.ptp(np.vstack([rows, background]), axis=0))
        # Two rows differ only where one of them is not zero.
        differing = sum(int(np.count_nonzero(side, axis=1).max()) for side in (rows, background))
        steps_per_row, width = samples * (2 * min(differing, len(self.columns)) + 1), self._first.shape[1]
        self._block = min(len(rows), max(1, BUFFERED_SUMS // (steps_per_row * width)))
        self._sums = np.empty((self._block * steps_per_row, width), np.float32)
        self._network = None
        if len(self._rest) > 1:
            self._network = DenseNetwork(
                self._rest, TableInputs(self._sums, np.zeros((len(self._sums), 0), np.int32), 0)
            )

    def mean_scores(self, switches: Integers, samples: Integers) -> Floats:
        """step × row, at the start and after each switch; `samples` is row × the background rows to start from.

        A switch, an index into `columns`, gives that column the explained row's value, or takes it back.
        """
        blocks, columns = [], self.columns[switches]
        for start in range(0, len(self._rows), self._block):
            rows, drawn = self._rows[start : start + self._block], samples[start : start + self._block].copy()
            steps, ends = _first_layer_sums(self._first, rows, self._background, drawn, columns, self._sums)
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
def _first_layer_sums(
    first: Float32Array,
    rows: Float32Array,
    background: Float32Array,
    samples: Integers,
    columns: Integers,
    sums: Float32Array,
) -> tuple[Integers, Integers]:
    """Fill `sums` for each row and sample in turn. Return each sum's step, and where each sample's sums end."""
    width, count = first.shape[1], 0
    steps, ends = np.empty(len(sums), np.int32), np.empty(samples.shape, np.int64)
    # Doubles, so that taking back an extreme value leaves no rounding error behind.
    current = np.empty(width)
    signs, switched = np.empty(len(columns)), np.zeros(rows.shape[1], np.bool_)
    for step, column in enumerate(columns):
        signs[step], switched[column] = -1.0 if switched[column] else 1.0, not switched[column]
    moving, moves = np.zeros(len(columns) + 1, np.int64), np.zeros(len(columns) + 1)
    for row in range(len(rows)):
        for sample in range(samples.shape[1]):
            start, end = background[samples[row, sample]], rows[row]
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
            ends[row, sample] = count
    return steps[:count], ends


@compiled
def _average(scores: Floats, steps: Integers, ends: Integers, length: int) -> Floats:
    """A skipped step changes no score, so changes are summed over samples, then accumulated over steps."""
    rows, samples = ends.shape
    means, position = np.zeros((length, rows)), 0
    for row in range(rows):
        for end in ends[row]:
            before = 0.0
            while position < end:
                means[steps[position], row] += (scores[position] - before) / samples
                before = scores[position]
                position += 1
    for step in range(1, length):
        for row in range(rows):
            means[step, row] += means[step - 1, row]
    return means
