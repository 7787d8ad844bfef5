"""No correction: what every method is compared with."""

from equiprog.corrections.base import Correction, Task
from equiprog.partition import Training


class Original(Correction):
    title = "Original"

    def apply(self, task: Task) -> Training:
        return task.training
