"""Replicated oversampling: every C1 row as many times as brings the classes nearest to balance."""

import numpy as np

from equiprog.corrections.base import Correction, Task
from equiprog.errors import NotApplicable
from equiprog.partition import Training


class Oversample(Correction):
    title = "Replicated oversampling"

    def apply(self, task: Task) -> Training:
        task.imbalance()
        times = round(len(task.non_events) / len(task.events))
        if times == 1:
            raise NotApplicable("the classes are so near to balance that it would add no rows")
        return task.training.with_copies(np.tile(task.events, times - 1))

    def size(self, rows: int, events: int, units: int) -> int:
        return 2 * (rows - events)
