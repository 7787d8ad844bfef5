"""One submitted study, as the coordinator follows it."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from equiprog.errors import RunError
from equiprog.pipeline.jobs import SERVICES, WORK_VERSION, Service
from equiprog.pipeline.plan import Plan, plan_study
from equiprog.pipeline.run_record import run_record, stage_name
from equiprog.pipeline.schedule import Schedule
from equiprog.pipeline.workspace import Workspace
from equiprog.report.files import ReportManifest
from equiprog.store import artifacts
from equiprog_services.coordinator.status import Ending, Failure, Stage, State, StudyStatus
from equiprog_services.worker.ledger import FailedAttempt, Ledger, Submission

ATTEMPTS = 3
FAILURES_LISTED = 20
PACE_SAMPLES = 60


@dataclass(frozen=True)
class Planning:
    plan: Plan
    schedule: Schedule
    models_lacking_at_first: int


class Tracker:
    """Its schedule has the preprocess job alone, until the cohort is there to plan from."""

    def __init__(self, submission: Submission, ledger: Ledger) -> None:
        self.submission, self._ledger, self._preprocess = submission, ledger, submission.preprocess()
        self.schedule = Schedule({}, [self._preprocess], filter(ledger.store.has, [self._preprocess.key]))
        self.planning: Planning | None = None
        self.seconds: dict[str, float] = defaultdict(float)
        self.most_workers = 0
        self.devices: set[str] = set()
        self._causes: dict[str, dict[str, str]] = defaultdict(dict)  # by result and ticket
        self._failed: dict[str, Failure] = {}
        self._aborted: Failure | None = None
        self._pace: deque[tuple[float, int]] = deque(maxlen=PACE_SAMPLES)
        for failure in ledger.failures(submission.id):
            self.count_failure(failure)

    @property
    def awaits_plan(self) -> bool:
        return self.schedule.finished and not self.planning and not self._aborted

    def make_plan(self) -> Planning:
        """Slow, so it runs beside the tick, and changes nothing here."""
        store, folder = self._ledger.store, self._preprocess.folder
        with self._ledger.planning(self.submission.id) as deaths:
            if deaths >= ATTEMPTS:
                raise RunError(f"The coordinator died {deaths} times in planning it, most likely for lack of memory.")
            plan = plan_study(self.submission.study, self._preprocess, Workspace(store).cohort(folder))
            schedule = Schedule(plan.experiments, [self._preprocess, *plan.steps], store.keys(folder))
        lacking = self._ledger.models_lacking_at_first(self.submission.id, schedule.models_to_train)
        return Planning(plan, schedule, lacking)

    def adopt(self, planning: Planning) -> None:
        self.planning, self.schedule = planning, planning.schedule
        for key in self._causes:
            self._give_up_if_due(key)

    def abort(self, step: str, cause: str) -> None:
        """One of the coordinator's own steps has failed."""
        self._aborted = self._aborted or Failure(job=step, attempts=1, cause=cause)

    def count_failure(self, failure: FailedAttempt) -> None:
        self._causes[failure.key][failure.ticket] = failure.cause
        self._give_up_if_due(failure.key)

    def _give_up_if_due(self, key: str) -> None:
        causes = list(self._causes[key].values())
        if len(causes) >= ATTEMPTS and self.schedule.lacks(key):
            self._failed[key] = Failure(job=self.schedule.work(key).title, attempts=len(causes), cause=causes[-1])
            self.schedule.hold([key])

    def settle(self, stored: list[str], undone: Iterable[str]) -> None:
        for key in stored:
            self._failed.pop(key, None)
        self.schedule.record(stored)
        self.schedule.release(key for key in undone if key not in self._failed)

    @property
    def finished(self) -> bool:
        return bool(self.planning) and self.schedule.finished and not self._aborted

    def status(self, under_way: set[Service]) -> StudyStatus:
        """`under_way` names the services that have been sent something that this study lacks."""
        schedule = self.schedule
        needs = [service for service in SERVICES if service in under_way or schedule.ready(service)]
        failed = Counter(schedule.work(key).service for key in self._failed)
        stages = {
            stage_name(service): Stage(planned=planned, done=planned - schedule.left[service], failed=failed[service])
            for service in SERVICES
            if (planned := schedule.planned[service])
        }
        lacked = self.planning.models_lacking_at_first if self.planning else 0
        state: State = "done" if self.finished else "running" if needs or self.awaits_plan else "failed"
        return StudyStatus.of(self.submission, state).model_copy(
            update={
                "version": WORK_VERSION,
                "stages": stages,
                "models_trained": max(0, lacked - schedule.left["train"]),
                "share_trained": self._share_trained(),
                "seconds_left": self._seconds_left(),
                "failures": list(islice(filter(None, [*self._failed.values(), self._aborted]), FAILURES_LISTED)),
                "blocked": schedule.count_blocked_by(self._failed),
                "needs": needs,
            }
        )

    def _share_trained(self) -> float:
        return 1 - self.schedule.visits_left / (self.schedule.visits_to_train or 1) if self.planning else 0

    def _seconds_left(self) -> float | None:
        """Of training, at the pace of the last ticks, so that it follows workers as they come and go."""
        if not (left := self.schedule.visits_left):
            return None
        if not self._pace or self._pace[-1][1] != left:
            self._pace.append((time.monotonic(), left))
        (then, left_then), (now, _) = self._pace[0], self._pace[-1]
        return left * (now - then) / (left_then - left) if left_then > left else None

    def ending(self, status: StudyStatus) -> Ending:
        if not (self.finished and self.planning):
            return Ending(status=status.ending_as("failed"))
        plan = self.planning.plan
        report, _ = artifacts.load(self._ledger.store, plan.report.key, ReportManifest)
        seconds = self.seconds | {"total": (datetime.now(UTC) - self.submission.submitted).total_seconds()}
        record = run_record(plan, report, status.models_trained, self.most_workers, seconds, self.devices)
        return Ending(status=status, report=plan.report.key, run_record=record.decode())
