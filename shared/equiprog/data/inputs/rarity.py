"""Whether enough training patients share a value for a model to record it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equiprog.arrays import Integers, Mask
from equiprog.data.patients import patients_by_code


@dataclass(frozen=True)
class PatientCounter:
    """Over rows or time steps. A value is common if `min_cell` patients have it, and one at least."""

    patient: Integers  # by row
    min_cell: int

    def take(self, rows: Integers) -> "PatientCounter":
        return PatientCounter(self.patient[rows], self.min_cell)

    @cached_property
    def _most_rows(self) -> int:
        return int(np.bincount(self.patient).max(initial=1))

    def common(self, masks: Mask) -> Mask:  # mask × row
        enough, doubtful = self._by_rows(np.count_nonzero(masks, axis=1))
        for place in np.flatnonzero(doubtful):
            enough[place] = len(np.unique(self.patient[masks[place]])) >= self.min_cell
        return enough

    def common_levels(self, codes: Integers, levels: int) -> Mask:
        enough, doubtful = self._by_rows(np.bincount(codes, minlength=levels))
        if doubtful.any():
            rows = doubtful[codes]
            enough[doubtful] = patients_by_code(self.patient[rows], codes[rows], levels)[doubtful] >= self.min_cell
        return enough

    def _by_rows(self, counts: Integers) -> tuple[Mask, Mask]:
        """Which have rows enough, and which of those may yet have too few patients. Counting those needs a sort."""
        enough = counts >= max(1, self.min_cell)
        return enough, enough & (counts <= (self.min_cell - 1) * self._most_rows)
