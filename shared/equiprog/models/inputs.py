"""What a model reads."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Integers, Singles


@dataclass(frozen=True)
class Inputs:
    """Encoded rows. Each code names a one-hot column; the code `levels` is an unseen level, all zeros."""

    numbers: Singles
    codes: Integers
    levels: int

    @property
    def columns(self) -> int:
        return int(self.numbers.shape[1]) + self.levels

    def dense(self, rows: Integers) -> Singles:
        """These rows with their one-hot columns written out, for libraries that need a matrix."""
        count = self.numbers.shape[1]
        matrix = np.zeros((len(rows), self.columns), np.float32)
        matrix[:, :count] = self.numbers[rows]
        codes = self.codes[rows]
        row, variable = np.nonzero(codes < self.levels)
        matrix[row, count + codes[row, variable]] = 1
        return matrix
