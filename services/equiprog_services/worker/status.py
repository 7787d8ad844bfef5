"""How a submitted study stands."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from pydantic import AwareDatetime

from equiprog.pipeline.jobs import Message, Service
from equiprog_services.worker.messages import Heartbeat, Id

State = Literal["uploading", "waiting", "running", "done", "failed", "cancelled", "unreadable"]


class StageProgress(Message):
    planned: int
    done: int
    failed: int


class Failure(Message):
    job: str
    attempts: int
    cause: str


class StudyStatus(Message):
    id: Id
    name: str
    submitted: AwareDatetime | None  # unknown if its record cannot be read
    state: State
    version: str = ""  # of the work, which workers must match
    stages: dict[str, StageProgress] = {}
    models_trained: int = 0  # since it was submitted; the others were found in the store
    share_trained: float = 0  # of the training that it lacked, by cost
    share_done: float = 0  # of all the work that it lacked
    seconds_left: float | None = None
    killed: dict[str, int] = {}  # how often a job's process has died, by stage
    failures: list[Failure] = []
    blocked: int = 0  # jobs that cannot run because one that they need has failed
    needs: list[Service] = []  # the services that have work from it now
    notes: list[str] = []

    @property
    def ended(self) -> bool:
        return self.state in ("done", "failed", "cancelled", "unreadable")

    def ending_as(self, state: State) -> "StudyStatus":
        return self.model_copy(update={"state": state, "seconds_left": None, "needs": [], "notes": []})

    def with_notes(self, workers: Sequence[Heartbeat]) -> "StudyStatus":
        """A copy whose notes name the services that the study is waiting for, and those whose jobs are being killed."""
        notes = []
        for service in dict.fromkeys(["coordinator", *self.needs]):
            name = service if service == "coordinator" else f"{service} worker"
            versions = sorted({worker.version for worker in workers if worker.service == service})
            if not versions:
                notes.append(f"no {name} is running")
            elif self.version and self.version not in versions:
                notes.append(f"no {name} of version {self.version} is running, only of version {', '.join(versions)}")
        for stage, count in self.killed.items():
            if self.stages.get(stage) and self.stages[stage].done < self.stages[stage].planned:
                times = "once" if count == 1 else f"{count:,} times"
                notes.append(f"a job of the {stage} stage was killed {times}, most likely for lack of memory")
        return self.model_copy(update={"notes": notes})

    def headline(self) -> str:
        submitted = self.submitted.astimezone().strftime("%Y-%m-%d %H:%M") if self.submitted else ""
        parts = [self.id, f"{submitted:16}", f"{self.state:9}", self.name]
        if train := self.stages.get("train"):
            parts.append(f"{train.done:,} of {train.planned:,} models")
        if self.seconds_left is not None and not self.notes:
            parts.append(f"{timedelta(seconds=round(self.seconds_left))} left")
        return "  ".join([*parts, *(f"({note})" for note in self.notes)])

    def stage_lines(self) -> list[str]:
        return [
            f"  {name:10} {stage.done:,} of {stage.planned:,}" + (f", {stage.failed:,} failed" if stage.failed else "")
            for name, stage in self.stages.items()
        ]

    def failure_lines(self) -> list[str]:
        lines = [f"  {failed.job} failed (attempts: {failed.attempts}): {failed.cause}" for failed in self.failures]
        unlisted = sum(stage.failed for stage in self.stages.values()) - len(self.failures)
        if unlisted > 0:
            lines.append(f"  Other jobs that failed: {unlisted:,}")
        return lines + ([f"  Jobs blocked by a failure: {self.blocked:,}"] if self.blocked else [])
