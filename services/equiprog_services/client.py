"""What a user asks of the services. The store holds all of it, so no study depends on the command that began it."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from redis import RedisError

from equiprog.config.study import Study
from equiprog.errors import InputError, RunError
from equiprog.evaluation.results import Evaluation
from equiprog.pipeline.jobs import PreprocessJob, ReportJob, cohort_key, data_folder, source_key
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.report.files import JOB, ReportManifest
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore
from equiprog_services.worker.ledger import Ending, Ledger, Record, Submission, parsed
from equiprog_services.worker.messages import ID_PATTERN, Heartbeat, new_id
from equiprog_services.worker.redis_state import RedisState
from equiprog_services.worker.settings import ServiceSettings
from equiprog_services.worker.status import StudyStatus


class Client:
    def __init__(self, settings: ServiceSettings | None = None) -> None:
        self.settings = settings or ServiceSettings.from_environment()
        self._redis, self._store = RedisState(self.settings), self.settings.store()
        self._ledger = Ledger(self._store)

    def workers(self) -> list[Heartbeat]:
        try:
            return self._redis.workers()
        except RedisError as error:
            raise RunError(f"Cannot reach Redis: {error}") from None

    def submit(self, study: Study) -> str:
        # Imported here, so that the other commands start sooner.
        from equiprog.data.readers.registry import gather
        from equiprog.pipeline.plan import plan_study
        from equiprog.pipeline.stages.preprocess import read_cohort

        content = gather(study.data)
        checksum, now = PreprocessJob.of(content, study).checksum, datetime.now(UTC)
        submission = Submission(id=new_id(), submitted=now, study=study.without_folder(), checksum=checksum)
        # Refuse what `run` would refuse, before any patient data leaves the machine.
        job = submission.preprocess()
        plan_study(submission.study, job, read_cohort(content, job.settings))
        self.workers()
        # Registered first, so that `delete` can find whatever an upload that is cut short leaves.
        self._ledger.register(submission)
        try:
            self._claim_data(submission)
            if not self._store.has(source_key(checksum)):
                self._store.put(source_key(checksum), content)
            if not self._store.has(_reference(submission)):
                raise RunError(f"Study {submission.id} was deleted during its upload.")
            self._ledger.activate(submission.id)
        except BaseException:
            with suppress(RunError):
                self._remove(submission)
            raise
        self._redis.wake_coordinator()
        return submission.id

    def status(self, study: str) -> StudyStatus:
        return self._status(self._submission(study))

    def statuses(self) -> list[StudyStatus]:
        return [self._status(submission) for submission in self._ledger.submissions()]

    def results(self, study: str) -> Ending:
        status, ending = self.status(study), self._ledger.ending(study)
        if not (ending and ending.report):
            problem = f"Study {study} has no results: its state is {status.state}."
            raise RunError("\n".join([problem, *status.failure_lines()]))
        if not self._store.has(ending.report):
            raise RunError(f"The report of study {study} is no longer in the store. Submit the study again.")
        return ending

    def fetch(self, study: str, out: Path) -> list[str]:
        """Write the results folder, and return the report's summary."""
        ending = self.results(study)
        with ResultsFolder(out) as folder:
            report, files = artifacts.load(self._store, ending.report, ReportManifest)
            self._copy_for_export(ReportJob.model_validate_json(files[JOB].tobytes()), DirectoryStore(folder.store))
            folder.publish({name: file.tobytes() for name, file in files.items()}, ending.run_record.encode())
        return report.summary

    def _copy_for_export(self, job: ReportJob, local: DirectoryStore) -> None:
        """The cohort, the test results and the folds' chosen models, which `export` reads."""

        def copy(keys: Iterable[str]) -> None:
            for key in keys:
                # A lost result must not cost the user the report; `export` names the lack, or trains a model again.
                with suppress(KeyError):
                    local.put(key, self._store.get(key))

        copy([cohort_key(job.cohort), *job.needs])
        for key in filter(local.has, job.evaluations):
            with suppress(RunError):
                copy(choice.fit for choice in artifacts.load(local, key, Evaluation)[0].choices if choice.fit)
        if local.has(cohort_key(job.cohort)):
            local.keep_only(job.cohort)

    def cancel(self, study: str) -> StudyStatus:
        status = self.status(study)
        # Deactivated first, since a full store can still delete.
        self._ledger.deactivate(study)
        self._redis.wake_coordinator()
        with suppress(RunError):
            self._ledger.end(study, Ending(status=status if status.ended else status.ending_as("cancelled")))
        return self.status(study)

    def delete(self, study: str) -> list[str]:
        """Returns the other studies that use its data. If there are any, the data stays."""
        self.cancel(study)
        return self._remove(self._submission(study))

    def _submission(self, study: str) -> Submission:
        if re.fullmatch(ID_PATTERN, study) and (submission := self._ledger.submission(study)):
            return submission
        raise InputError(f"No study has the id {study!r}. `equiprog status` lists them.")

    def _status(self, submission: Submission) -> StudyStatus:
        active = self._ledger.is_active(submission.id)
        if ending := self._ledger.ending(submission.id):
            return ending.status
        status = submission.status("waiting" if active else "uploading")
        try:
            if published := self._redis.get_status(submission.id):
                status = parsed(StudyStatus, published, f"The status of study {submission.id}")
                if not active and not status.ended:
                    return status.ending_as("cancelled")
            return status.with_notes(self._redis.workers()) if active and not status.ended else status
        except RedisError:
            return status.model_copy(update={"notes": ["Redis cannot be reached"]})

    # `submit` writes its reference and then looks for tombstones; `delete` writes its tombstone and then looks
    # for references. So at least one sees the other, and no data is deleted that a study needs.

    def _claim_data(self, submission: Submission) -> None:
        data = data_folder(submission.checksum)
        self._ledger.write(_reference(submission), Record())
        deadline = time.monotonic() + 2 * self.settings.lease_seconds
        while deleting := self._ledger.names(f"tombstones/{data}"):
            if time.monotonic() > deadline:
                raise RunError(f"This data is being deleted. Finish with `equiprog delete {deleting[0]}`, then submit.")
            time.sleep(self.settings.tick_seconds)

    def _remove(self, submission: Submission) -> list[str]:
        data, study = data_folder(submission.checksum), submission.id
        tombstone = f"tombstones/{data}/{study}"
        self._ledger.deactivate(study)
        self._store.delete(_reference(submission))
        others = self._ledger.users_of(data)
        if not others:
            try:
                # A full store takes no tombstone, but it takes no new study either, and deleting must still work.
                with suppress(RunError):
                    self._ledger.write(tombstone, Record())
                self._wait_for_workers(data, study)
                others = self._ledger.users_of(data)
                if not others:
                    self._store.clear(data)
            except RedisError as error:
                raise RunError(f"Cannot reach Redis to see if a worker still writes: {error}") from None
            finally:
                self._store.delete(tombstone)
        self._ledger.erase(study)
        with suppress(RedisError):
            self._redis.delete_status(study)
        return others

    def _wait_for_workers(self, data: str, study: str) -> None:
        if self._ledger.open_attempts(study):
            # If Redis has just lost its data, a running job has no lease until its next heartbeat.
            time.sleep(2 * self.settings.heartbeat_seconds)
        while self._redis.in_use(data) and not self._ledger.users_of(data):
            time.sleep(self.settings.tick_seconds)


def _reference(submission: Submission) -> str:
    return f"references/{data_folder(submission.checksum)}/{submission.id}"
