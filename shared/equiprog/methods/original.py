"""No correction: what every method is compared with."""

from equiprog.data.partition import Training
from equiprog.methods.correction import Correction, Task


class Original(Correction):
    title = "Original"
    description = "No correction."
    is_baseline = explained = True

    def apply(self, task: Task) -> Training:
        return task.training
