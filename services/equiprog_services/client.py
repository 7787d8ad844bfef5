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
from equiprog.pipeline.compaction import compact
from equiprog.pipeline.jobs import PreprocessJob, ReportJob, cohort_key, data_folder, source_key
from equiprog.pipeline.results_folder import ResultsFolder
from equiprog.report.files import JOB, ReportManifest
from equiprog.store import artifacts, records
from equiprog.store.directory import DirectoryStore
from equiprog.store.records import DamagedRecord, NewerFormat
from equiprog_services.worker.ledger import Ending, Ledger, Submission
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

    def submit(self, study: Study, content: bytes | None = None) -> str:
        """`content` stands for the study's data file."""
        # Imported here, so that the other commands start sooner.
        from equiprog.data.readers.registry import gather
        from equiprog.pipeline.own_estimators import refuse_unserved
        from equiprog.pipeline.plan import plan_study
        from equiprog.pipeline.stages.preprocess import read_cohort

        content = gather(study.data) if content is None else content
        checksum, now = PreprocessJob.of(content, study).checksum, datetime.now(UTC)
        submission = Submission(id=new_id(), submitted=now, study=study.without_folder(), checksum=checksum)
        # Refuse what `run` would refuse, before any patient data leaves the machine.
        job, started = submission.preprocess(), time.perf_counter()
        plan_study(submission.study, job, read_cohort(content, job.settings))
        submission = submission.model_copy(update={"reading_seconds": time.perf_counter() - started})
        fitting = [worker for worker in self.workers() if worker.service in ("train", "explain")]
        refuse_unserved(study.models.values(), [worker.factories for worker in fitting])
        with self._redis.uploading(submission.id):
            self._upload(submission, content)
        self._redis.wake_coordinator()
        return submission.id

    def _upload(self, submission: Submission, content: bytes) -> None:
        study, source = submission.id, source_key(submission.checksum)
        # Registered first, so that `delete` and the coordinator can find whatever an upload that is cut short leaves.
        self._ledger.register(submission)
        try:
            self._claim_data(submission)
            if not self._holds(source, content):
                self._store.put(source, content)
            if not self._ledger.has_reference(data_folder(submission.checksum), study):
                raise RunError(f"Study {study} was deleted during its upload.")
            self._ledger.activate(study)
        except BaseException as error:
            try:
                self._remove(study, [data_folder(submission.checksum)])
            except RunError:
                raise RunError(f"{error} To remove what was uploaded: `equiprog delete {study}`.".lstrip()) from None
            raise

    def _holds(self, key: str, content: bytes) -> bool:
        """A copy that differs is damaged, and is removed."""
        with suppress(KeyError):
            if self._store.get(key) == content:
                return True
            self._store.delete(key)
        return False

    def status(self, study: str) -> StudyStatus:
        try:
            if re.fullmatch(ID_PATTERN, study) and (status := self._status(study)):
                return status
        except DamagedRecord as error:
            return _unreadable(study, f"{error} Delete the study, and submit it again.")
        raise InputError(f"No study has the id {study!r}. `equiprog status` lists them.")

    def statuses(self) -> list[StudyStatus]:
        found = []
        for study in self._ledger.studies():
            try:
                found.append(self.status(study))
            except NewerFormat as error:
                found.append(_unreadable(study, str(error)))
            except InputError:
                continue  # deleted meanwhile
        return sorted(found, key=lambda status: status.submitted or datetime.max.replace(tzinfo=UTC))

    def results(self, study: str) -> Ending:
        status = self.status(study)
        if status.state == "unreadable":
            raise RunError(*status.notes)
        ending = self._ledger.ending(study)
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
            job = records.parse(ReportJob, files[JOB].tobytes(), f"The report of study {study}")
            self._copy_for_export(job, local := DirectoryStore(folder.store))
            folder.publish({name: file.tobytes() for name, file in files.items()}, ending.run_record.encode())
            compact(local, job)
        return report.summary

    def _copy_for_export(self, job: ReportJob, local: DirectoryStore) -> None:
        """The cohort, the test results and the folds' chosen models, which `export` reads."""

        def copy(keys: Iterable[str]) -> None:
            # A lost result must not cost the user the report; `export` names the lack, or trains a model again.
            for key in artifacts.discard_damaged(local, keys):
                with suppress(KeyError):
                    local.put(key, self._store.get(key))
                artifacts.discard_damaged(local, [key])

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
        return self._remove(study, self._ledger.data_of(study) or self._unreferenced_data(study))

    def _unreferenced_data(self, study: str) -> list[str]:
        """Of a study that has no reference, as after a `delete` that was cut short."""
        try:
            submission = self._ledger.submission(study)
        except DamagedRecord:
            folders = {"/".join(key.split("/")[:2]) for key in self._store.keys("data")}
            return [folder for folder in folders if not self._ledger.users_of(folder)]
        return [data_folder(submission.checksum)] if submission else []

    def _status(self, study: str) -> StudyStatus | None:
        active = self._ledger.is_active(study)
        if not self._ledger.is_registered(study):
            return None
        if ending := self._ledger.ending(study):
            return ending.status
        if not (submission := self._ledger.submission(study)):
            return None
        status = submission.status("waiting" if active else "uploading")
        try:
            if published := self._redis.get_status(submission.id):
                status = records.parse(StudyStatus, published, f"The status of study {submission.id}")
                if not active and not status.ended:
                    return status.ending_as("cancelled")
            return status.with_notes(self._redis.workers()) if active and not status.ended else status
        except RedisError:
            return status.model_copy(update={"notes": ["Redis cannot be reached"]})

    # `submit` writes its reference and then looks for tombstones; `delete` writes its tombstone and then looks
    # for references. So at least one sees the other, and no data is deleted that a study needs.

    def _claim_data(self, submission: Submission) -> None:
        data = data_folder(submission.checksum)
        self._ledger.add_reference(data, submission.id)
        deadline = time.monotonic() + 2 * self.settings.lease_seconds
        while deleting := self._ledger.tombstones(data):
            if time.monotonic() > deadline:
                raise RunError(f"This data is being deleted. Finish with `equiprog delete {deleting[0]}`, then submit.")
            time.sleep(self.settings.tick_seconds)

    def _remove(self, study: str, folders: list[str]) -> list[str]:
        self._ledger.retire(study)
        others = [other for data in folders for other in self._release(data, study)]
        self._ledger.erase(study)
        with suppress(RedisError):
            self._redis.delete_status(study)
        return others

    def _release(self, data: str, study: str) -> list[str]:
        """Remove the data unless other studies use it, and return those."""
        self._ledger.drop_reference(data, study)
        others = self._ledger.users_of(data)
        if not others:
            try:
                # A full store takes no tombstone, but it takes no new study either, and deleting must still work.
                with suppress(RunError):
                    self._ledger.add_tombstone(data, study)
                self._wait_for_workers(data, study)
                others = self._ledger.users_of(data)
                if not others:
                    self._store.clear(data)
            except RedisError as error:
                raise RunError(f"Cannot reach Redis to see if a worker still writes: {error}") from None
            finally:
                self._ledger.drop_tombstone(data, study)
        return others

    def _wait_for_workers(self, data: str, study: str) -> None:
        if self._ledger.open_attempts(study):
            # If Redis has just lost its data, a running job has no lease until its next heartbeat.
            time.sleep(2 * self.settings.heartbeat_seconds)
        while self._redis.in_use(data) and not self._ledger.users_of(data):
            time.sleep(self.settings.tick_seconds)


def _unreadable(study: str, cause: str) -> StudyStatus:
    return StudyStatus(id=study, name="", submitted=None, state="unreadable", notes=[cause])
