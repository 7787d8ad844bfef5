"""What a model reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from equiprog.arrays import Array, Float32Array, Integers
from equiprog.data.inputs.raw import RawInputs
from equiprog.data.partition import Blend


@dataclass(frozen=True)
class TableInputs:
    """Encoded rows. Each code names a one-hot column; the code `levels` is an unseen level, all zeros."""

    numbers: Float32Array
    codes: Integers
    levels: int
    raw: RawInputs | None = None  # the same rows, where the study has a model that reads them unencoded

    def __post_init__(self) -> None:
        # The kernels read both through bare pointers.
        object.__setattr__(self, "numbers", np.ascontiguousarray(self.numbers, np.float32))
        object.__setattr__(self, "codes", np.ascontiguousarray(self.codes, np.int32))

    @property
    def columns(self) -> int:
        return int(self.numbers.shape[1]) + self.levels

    @property
    def table(self) -> "TableInputs":
        """What a model for tables reads. Of a series, that is its summaries."""
        return self

    def take(self, rows: Integers) -> "TableInputs":
        raw = self.raw and self.raw.take(rows)
        return TableInputs(self.numbers.take(rows, axis=0), self.codes.take(rows, axis=0), self.levels, raw)

    flattened = take  # these rows, as distances between them are measured

    def dense(self, rows: Integers) -> Float32Array:
        """These rows with their one-hot columns written out, for libraries that need a matrix."""
        count = self.numbers.shape[1]
        matrix = np.zeros((len(rows), self.columns), np.float32)
        matrix[:, :count] = self.numbers[rows]
        codes = self.codes[rows]
        row, variable = np.nonzero(codes < self.levels)
        matrix[row, count + codes[row, variable]] = 1
        return matrix

    def sparse(self, rows: Integers, blend: Blend | None = None) -> Any:
        """The same matrix in SciPy's CSR form, which also holds synthetic rows."""
        from scipy.sparse import diags

        if blend is not None:
            kept, moved = (diags(share.astype(np.float32)) for share in (1 - blend.share, blend.share))
            return (kept @ self.sparse(rows) + moved @ self.sparse(blend.partner)).sorted_indices()
        return sparse_matrix(self.numbers.take(rows, 0), self.codes.take(rows, 0), self.levels)


def sparse_matrix(numbers: Array, codes: Integers, levels: int) -> Any:
    """The numbers, in their own precision, and then the levels one-hot."""
    from scipy.sparse import csr_matrix

    rows, count = numbers.shape
    values = np.hstack([numbers, codes < levels], dtype=numbers.dtype)
    columns = np.hstack([np.tile(np.arange(count, dtype=np.int32), (rows, 1)), count + codes])
    held = values != 0
    ends = np.append(0, held.sum(axis=1).cumsum())
    return csr_matrix((values[held], columns[held], ends), (rows, count + levels))
