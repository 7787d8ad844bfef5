"""Double Prioritized correction (Afrose et al. 2022): copy the target's events."""

import numpy as np

from equiprog.data.partition import Training
from equiprog.methods.correction import Correction, Task


class DoublePrioritized(Correction):
    title = "DP"
    spelt_out = "Double Prioritized correction"
    description = "Adds copies of the target's events to the training rows."
    featured = explained = True
    targeted = True

    def apply(self, task: Task) -> Training:
        return task.training.with_copies(np.tile(task.events, task.units - 1))


class DpRandom(Correction):
    """DP's control: as many further events, drawn from everyone. If it does as well, the group did not matter."""

    title = "DP with random events"
    description = "As DP, with copies of anyone's events. If it does as well, the group is not what matters."
    targeted = True

    def apply(self, task: Task) -> Training:
        everyones = np.flatnonzero(task.training.outcome)
        units = [task.random.choice(everyones, len(task.events), replace=False) for _ in range(task.units - 1)]
        return task.training.with_copies(np.array(units, np.int64).ravel())
