"""Replicated oversampling: every event as many times as brings the classes nearest to balance."""

import numpy as np

from equiprog.data.partition import Training
from equiprog.errors import NotApplicable
from equiprog.methods.correction import Correction, Task


class Oversample(Correction):
    title = "Replicated oversampling"
    description = "Repeats every event until the classes are about even."

    def apply(self, task: Task) -> Training:
        task.imbalance()
        times = round(len(task.non_events) / len(task.events))
        if times == 1:
            raise NotApplicable("the classes are so near to balance that it would add no rows")
        return task.training.with_copies(np.tile(task.events, times - 1))

    def size(self, rows: int, events: int, units: int) -> int:
        return 2 * (rows - events)
