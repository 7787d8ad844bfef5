"""The same network, with what a categorical variable's levels have in common moved into the bias.

Exactly one level is on in every row, so training is free to keep part of the bias in all levels' weights, and it
does. SHAP switches columns one at a time, and credits that part to each level: a variable of pure noise can then
rank beside the true risk factors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Float32Array, Floats, Integers
from equiprog.models.mlp.network import Weights


@dataclass(frozen=True)
class Centred:
    """It has one more column for each categorical variable, which is on where the level is unseen."""

    weights: Weights
    levels: Sequence[Integers]  # each categorical variable's columns

    @classmethod
    def of(cls, weights: Weights, levels: Sequence[Integers], background: Float32Array) -> "Centred":
        first, shares, unseen = weights[0].astype(np.float64), background.mean(axis=0), []
        for columns in levels:
            usual = (shares[columns, None] * first[columns]).sum(axis=0)
            first[columns] -= usual
            first[-1] += usual
            unseen.append(-usual)
        return cls([np.vstack([first[:-1], *unseen, first[-1]], dtype=np.float32), *weights[1:]], levels)

    def widened(self, rows: Float32Array) -> Float32Array:
        return np.column_stack([rows, *(1 - rows[:, columns].sum(axis=1) for columns in self.levels)])

    def narrowed(self, values: Floats) -> Floats:
        """An unseen level has no encoded column, so its value goes to the variable's first."""
        encoded, unseen = np.hsplit(values, [values.shape[1] - len(self.levels)])
        encoded[:, [columns[0] for columns in self.levels]] += unseen
        return encoded
