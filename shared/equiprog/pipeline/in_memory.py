"""A study's jobs in this process, with nothing written to disk. It suits a study that trains nothing."""

from equiprog.data.cohort.cohort import Cohort
from equiprog.evaluation.results import Evaluation, Predictions
from equiprog.pipeline.workspace import Workspace


class MemoryStore:
    def __init__(self) -> None:
        self._objects: dict[str, bytes] = {}
        self.get, self.has = self._objects.__getitem__, self._objects.__contains__

    def put(self, key: str, content: bytes) -> bool:
        return self._objects.setdefault(key, content) is content


class MemoryWorkspace(Workspace):
    """It holds its one cohort and the predictions as they are, since storing them would copy each twice."""

    def __init__(self, cohort: Cohort) -> None:
        super().__init__(MemoryStore())  # type: ignore[arg-type]  # jobs neither list nor delete
        self._cohort = cohort
        self._evaluations: dict[str, tuple[Evaluation, Predictions]] = {}

    def cohort(self, folder: str) -> Cohort:
        return self._cohort

    def evaluation(self, key: str) -> tuple[Evaluation, Predictions]:
        return self._evaluations[key]

    def save_evaluation(self, key: str, evaluation: Evaluation, predictions: Predictions | None = None) -> None:
        self._evaluations[key] = evaluation, predictions or Predictions.none()
