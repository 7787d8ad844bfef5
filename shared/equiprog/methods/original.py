"""No correction: what every method is compared with."""

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Training, Validation
from equiprog.methods.base import Request
from equiprog.methods.correction import Correction, Task
from equiprog.methods.repairs.original import untouched
from equiprog.models.formula import Formula


class Original(Correction):
    title = "Original"
    description = "No correction."
    is_baseline = explained = takes_score = True

    def apply(self, task: Task) -> Training:
        return task.training

    def formula(self, cohort: Cohort, seen: Validation, request: Request) -> Formula:
        return untouched(cohort, seen, request.rule)
