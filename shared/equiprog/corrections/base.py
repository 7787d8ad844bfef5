"""What a correction is."""

from abc import ABC, abstractmethod

import numpy as np

from equiprog.arrays import Mask
from equiprog.partition import Training


class Correction(ABC):
    title: str
    # A targeted correction is fitted for each target and unit count; the others once a fold.
    targeted: bool = False

    @abstractmethod
    def apply(self, training: Training, target: Mask, units: int, random: np.random.Generator) -> Training:
        """The rows to train on. `target` marks the target's members among `training`'s rows."""
