"""Double Prioritized correction (Afrose et al. 2022): copy the rows that are both in the target and C1."""

import numpy as np

from equiprog.arrays import Mask
from equiprog.corrections.base import Correction
from equiprog.partition import Training


class DoublePrioritized(Correction):
    title = "DP"
    targeted = True

    def apply(self, training: Training, target: Mask, units: int, random: np.random.Generator) -> Training:
        unit = np.flatnonzero(target & training.outcome)
        taken = np.concatenate([np.arange(len(training.rows)), np.tile(unit, units - 1)])
        return Training(training.rows[taken], training.outcome[taken], training.weight[taken])
