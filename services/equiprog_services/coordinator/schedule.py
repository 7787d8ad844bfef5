"""Which of a plan's jobs can start now. The cost of each step follows what changed, not the size of the plan."""

from collections import defaultdict, deque
from collections.abc import Iterable

from equiprog.jobs import EvaluateJob, Job, ReportJob, RouteJob, TrainJob
from equiprog_services.coordinator.plan import Plan

# Some tenths of a second of training: enough to hide the cost of a message, little to lose or to wait for.
ENVELOPE_VISITS = 3_000_000


class Schedule:
    def __init__(self, plan: Plan, done: Iterable[str]) -> None:
        self._plan, stored = plan, set(done)
        self._untrained = deque(experiment for experiment in plan.experiments if experiment.key not in stored)
        self._visits = {experiment.key: plan.experiments[experiment] for experiment in self._untrained}
        self.models_to_train = len(self._untrained)
        self.visits_to_train = self.visits_left = self._visits_unsent = sum(self._visits.values())
        self.finished = plan.report.key in stored
        self._ready: deque[EvaluateJob | RouteJob | ReportJob] = deque()
        self._lacking: dict[str, int] = {}
        self._dependents: dict[str, list[EvaluateJob | RouteJob | ReportJob]] = defaultdict(list)
        later: list[EvaluateJob | RouteJob | ReportJob] = [*plan.evaluations, plan.report]
        for job in (job for job in later if job.key not in stored):
            needs = job.needs - stored
            self._lacking[job.key] = len(needs)
            for key in needs:
                self._dependents[key].append(job)
            if not needs:
                self._ready.append(job)

    @property
    def models_left(self) -> int:
        return len(self._visits)

    def take(self, workers: int) -> Job | None:
        """The next job to start, if one can."""
        if not self._untrained:
            return self._ready.popleft() if self._ready else None
        # Envelopes shrink toward the end, so that the workers finish together.
        room = min(ENVELOPE_VISITS, self._visits_unsent / (2 * workers))
        experiments = [self._untrained.popleft()]
        visits = self._plan.experiments[experiments[0]]
        while self._untrained and visits < room and self._untrained[0].fold == experiments[0].fold:
            experiments.append(self._untrained.popleft())
            visits += self._plan.experiments[experiments[-1]]
        self._visits_unsent -= visits
        return TrainJob(experiments=tuple(experiments))

    def record(self, keys: Iterable[str]) -> None:
        """These results are stored."""
        for key in keys:
            self.visits_left -= self._visits.pop(key, 0)
            self.finished |= key == self._plan.report.key
            for job in self._dependents.pop(key, ()):
                self._lacking[job.key] -= 1
                if not self._lacking[job.key]:
                    self._ready.append(job)
