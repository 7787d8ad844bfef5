"""No correction: what every method is compared with."""

import numpy as np

from equiprog.arrays import Mask
from equiprog.corrections.base import Correction
from equiprog.partition import Training


class Original(Correction):
    title = "Original"

    def apply(self, training: Training, target: Mask, units: int, random: np.random.Generator) -> Training:
        return training
