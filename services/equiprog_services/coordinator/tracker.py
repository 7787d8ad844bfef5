"""One submitted study, as the coordinator tracks it."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from concurrent.futures import Future
from datetime import UTC, datetime
from itertools import islice

from equiprog.errors import RunError
from equiprog.pipeline.costs import costs
from equiprog.pipeline.jobs import SERVICES, WORK_VERSION, Service
from equiprog.pipeline.plan import Plan, plan_study
from equiprog.pipeline.run_record import run_record, stage_name
from equiprog.pipeline.schedule import Cost, Schedule
from equiprog.pipeline.workspace import Workspace
from equiprog.report.files import ReportManifest
from equiprog.store import artifacts
from equiprog_services.worker.ledger import Ending, FailedAttempt, Ledger, Submission
from equiprog_services.worker.status import Failure, StageProgress, State, StudyStatus

ATTEMPTS = 3
FAILURES_LISTED = 20
PACE_SAMPLES = 60
DIED = "Its process died, most likely for lack of memory."


class Tracker:
    """Its schedule has the preprocess job alone, until the cohort is there to plan from."""

    def __init__(self, submission: Submission, ledger: Ledger) -> None:
        self.submission, self._ledger, self._preprocess = submission, ledger, submission.preprocess()
        self._reading = Cost(self._preprocess, submission.reading_seconds)
        self.served: dict[str, float] = defaultdict(float)  # estimated seconds that it has had, by service
        self.seconds: dict[str, float] = defaultdict(float)
        self.most_workers = self._models_to_train = 0
        self.devices: set[str] = set()
        self._causes: dict[str, dict[str, str]] = defaultdict(dict)  # by result and delivery
        self._failed: dict[str, Failure] = {}
        self._aborted: Failure | None = None
        self._pace: deque[tuple[float, float]] = deque(maxlen=PACE_SAMPLES)
        self.start_over()
        for failure in ledger.failures(submission.id):
            self.count_failure(failure)

    def start_over(self) -> None:
        """Forget which results are stored, so that planning looks again."""
        stored = list(filter(self._ledger.store.has, [self._preprocess.key]))
        self._plan: Plan | None = None
        self.plan_future: Future[tuple[Plan, Schedule, int]] | None = None
        self._set_schedule(Schedule([self._reading], stored))

    def may_need(self, key: str) -> bool:
        return key.startswith(f"{self._preprocess.folder}/")

    @property
    def awaits_plan(self) -> bool:
        return self.schedule.finished and not self._plan and not self._aborted

    def make_plan(self) -> tuple[Plan, Schedule, int]:
        """Slow, so it runs in another thread, and changes nothing here. Returns the arguments of `set_plan`."""
        store, folder = self._ledger.store, self._preprocess.folder
        with self._ledger.planning(self.submission.id) as deaths:
            if deaths >= ATTEMPTS:
                raise RunError(f"The coordinator died {deaths} times in planning it, most likely for lack of memory.")
            cohort = Workspace(store).cohort(folder)
            plan = plan_study(self.submission.study, self._preprocess, cohort)
            if store.has(plan.report.key):
                # No job will read these now, and `fetch` copies them for `export`.
                artifacts.discard_damaged(store, plan.report.needs)
            schedule = Schedule([self._reading, *costs(plan, cohort)], store.keys(folder))
        return plan, schedule, self._ledger.models_lacking_at_first(self.submission.id, schedule.models_to_train)

    def set_plan(self, plan: Plan, schedule: Schedule, models_lacking_at_first: int) -> None:
        self._plan, self._models_to_train = plan, models_lacking_at_first
        self._set_schedule(schedule)

    def _set_schedule(self, schedule: Schedule) -> None:
        self.schedule, self._failed = schedule, {}
        self._seconds_to_train = schedule.seconds_by_service["train"]
        for key in self._causes:
            self._fail_if_out_of_attempts(key)

    def abort(self, step: str, cause: str) -> None:
        """One of the coordinator's own steps has failed."""
        self._aborted = self._aborted or Failure(job=step, attempts=1, cause=cause)

    def count_failure(self, failure: FailedAttempt) -> None:
        self._causes[failure.key][failure.delivery_id] = failure.cause
        self._fail_if_out_of_attempts(failure.key)

    def _fail_if_out_of_attempts(self, key: str) -> None:
        causes = list(self._causes[key].values())
        if len(causes) >= ATTEMPTS and self.schedule.lacks(key):
            self._failed[key] = Failure(job=self.schedule.work(key).title, attempts=len(causes), cause=causes[-1])
            self.schedule.hold([key])

    def record(self, stored: list[str], missing: Iterable[str]) -> None:
        for key in stored:
            self._failed.pop(key, None)
        self.schedule.record(stored)
        self.schedule.release(key for key in missing if key not in self._failed)

    @property
    def finished(self) -> bool:
        return bool(self._plan) and self.schedule.finished and not self._aborted

    def status(self, running: set[Service]) -> StudyStatus:
        """`running` names the services that have been sent something that this study lacks."""
        schedule = self.schedule
        needs = [service for service in SERVICES if service in running or schedule.ready(service)]
        failed = Counter(schedule.work(key).service for key in self._failed)
        planned, done = schedule.planned, schedule.planned - schedule.left
        stages = {
            stage_name(service): StageProgress(planned=planned[service], done=done[service], failed=failed[service])
            for service in SERVICES
            if planned[service]
        }
        state: State = "done" if self.finished else "running" if needs or self.awaits_plan else "failed"
        return self.submission.status(state).model_copy(
            update={
                "version": WORK_VERSION,
                "stages": stages,
                "models_trained": max(0, self._models_to_train - schedule.left["train"]),
                "share_trained": 1 - schedule.seconds_by_service["train"] / (self._seconds_to_train or 1)
                if self._plan
                else 0,
                "share_done": schedule.share_done if self._plan else 0,
                "killed": self._killed(),
                "seconds_left": self._seconds_left(),
                "failures": list(islice(filter(None, [*self._failed.values(), self._aborted]), FAILURES_LISTED)),
                "blocked": schedule.count_blocked_by(self._failed),
                "needs": needs,
            }
        )

    def _killed(self) -> dict[str, int]:
        deaths = (key for key, causes in self._causes.items() for cause in causes.values() if cause == DIED)
        return dict(Counter(map(stage_name, filter(None, map(self.schedule.service_of.get, deaths)))))

    def _seconds_left(self) -> float | None:
        """At the pace of the last ticks, so that it follows workers as they come and go."""
        left = self.schedule.seconds_left
        if self.schedule.finished or not self._plan:
            return None
        if not self._pace or self._pace[-1][1] != left:
            self._pace.append((time.monotonic(), left))
        (then, left_then), (now, _) = self._pace[0], self._pace[-1]
        return left * (now - then) / (left_then - left) if left_then > left else None

    def ending(self, status: StudyStatus) -> Ending:
        if not (self.finished and self._plan):
            return Ending(status=status.ending_as("failed"))
        report, _ = artifacts.load(self._ledger.store, self._plan.report.key, ReportManifest)
        seconds = self.seconds | {"total": (datetime.now(UTC) - self.submission.submitted).total_seconds()}
        record = run_record(self._plan, report, status.models_trained, self.most_workers, seconds, self.devices)
        return Ending(status=status, report=self._plan.report.key, run_record=record.decode())
