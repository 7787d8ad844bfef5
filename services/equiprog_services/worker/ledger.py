"""The store's records of submitted studies, from which a coordinator can rebuild all that it knows.

submissions/STUDY                      the study, and its data's checksum
active/STUDY                           present from the end of the upload to the study's end
progress/STUDY/planned                 how many models it lacked at first
progress/STUDY/plannings/ID            present while it is planned, and for good if that killed the coordinator
progress/STUDY/attempts/DELIVERY       present from before a job starts until it is accounted for
progress/STUDY/failures/DELIVERY       an attempt that failed
endings/STUDY                          done, failed or cancelled; the first one written stands
references/data/DATA/STUDY             present while the study needs that data
tombstones/data/DATA/STUDY             present while that data is being deleted, for that study
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Literal, TypeVar

from pydantic import AwareDatetime, ConfigDict, Field

from equiprog.config.study import StoredStudy
from equiprog.pipeline.jobs import Checksum, Message, PreprocessJob, source_key
from equiprog.store import Store, records
from equiprog.store.records import DamagedRecord
from equiprog_services.worker.messages import Delivery, Id, new_id
from equiprog_services.worker.status import State, StudyStatus

Kind = TypeVar("Kind", bound=Message)


class Record(Message):
    # An alias is the name under which a field is stored.
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format_version: Literal[1] = 1


class Submission(Record):
    id: Id
    submitted: AwareDatetime
    study: StoredStudy
    checksum: Checksum
    reading_seconds: float = 0  # that its cohort took to read where it was submitted

    def preprocess(self) -> PreprocessJob:
        return PreprocessJob(checksum=self.checksum, settings=self.study.cohort_settings())

    def status(self, state: State) -> StudyStatus:
        return StudyStatus(id=self.id, name=self.study.name, submitted=self.submitted, state=state)


class Planned(Record):
    models_to_train: int


class Attempt(Record):
    delivery: Annotated[Delivery, Field(alias="ticket")]


class FailedAttempt(Record):
    delivery_id: Annotated[Id, Field(alias="ticket")]
    key: str  # the result that it was making
    cause: str


class Ending(Record):
    status: StudyStatus
    report: str = ""  # its key
    run_record: str = ""


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store

    def write(self, key: str, record: Record) -> bool:
        return self.store.put(key, records.dump(record))

    def read(self, key: str, kind: type[Kind]) -> Kind | None:
        """Raises DamagedRecord or NewerFormat."""
        with suppress(KeyError):
            return records.parse(kind, self.store.get(key), f"The store's record {key}")
        return None

    def _read_progress(self, key: str, kind: type[Kind]) -> Kind | None:
        """A damaged record of progress is dropped, which costs at most an attempt more or a count."""
        try:
            return self.read(key, kind)
        except DamagedRecord:
            self.store.delete(key)
            return None

    def _read_all(self, folder: str, kind: type[Kind]) -> list[Kind]:
        return [record for key in self.store.keys(folder) if (record := self._read_progress(key, kind))]

    def names(self, folder: str) -> list[str]:
        return [key.rpartition("/")[2] for key in self.store.keys(folder)]

    def register(self, submission: Submission) -> None:
        self.write(f"submissions/{submission.id}", submission)

    def is_registered(self, study: str) -> bool:
        return self.store.has(f"submissions/{study}")

    def submission(self, study: str) -> Submission | None:
        return self.read(f"submissions/{study}", Submission)

    def studies(self) -> list[str]:
        return self.names("submissions")

    def uploading(self) -> set[str]:
        """In the order in which a study passes through these, so that one that moves on meanwhile is left out."""
        return set(self.studies()) - set(self.active()) - set(self.names("endings"))

    def activate(self, study: str) -> None:
        self.write(f"active/{study}", Record())

    def deactivate(self, study: str) -> None:
        self.store.delete(f"active/{study}")

    def is_active(self, study: str) -> bool:
        return self.store.has(f"active/{study}")

    def active(self) -> list[str]:
        return self.names("active")

    def add_reference(self, data_folder: str, study: str) -> None:
        self.write(f"references/{data_folder}/{study}", Record())

    def has_reference(self, data_folder: str, study: str) -> bool:
        return self.store.has(f"references/{data_folder}/{study}")

    def drop_reference(self, data_folder: str, study: str) -> None:
        self.store.delete(f"references/{data_folder}/{study}")

    def users_of(self, data_folder: str) -> list[str]:
        return self.names(f"references/{data_folder}")

    def data_of(self, study: str) -> list[str]:
        """Its data's folder, from the names of the references alone. Empty before its upload."""
        references = (key.removeprefix("references/").rpartition("/") for key in self.store.keys("references"))
        return [folder for folder, _, user in references if user == study]

    def add_tombstone(self, data_folder: str, study: str) -> None:
        self.write(f"tombstones/{data_folder}/{study}", Record())

    def drop_tombstone(self, data_folder: str, study: str) -> None:
        self.store.delete(f"tombstones/{data_folder}/{study}")

    def tombstones(self, data_folder: str) -> list[str]:
        """The studies for which this data is being deleted."""
        return self.names(f"tombstones/{data_folder}")

    @contextmanager
    def planning(self, study: str) -> Iterator[int]:
        """Yields how many times a coordinator has died in planning this study."""
        folder = f"progress/{study}/plannings"
        deaths, key = len(self.names(folder)), f"{folder}/{new_id()}"
        self.write(key, Record())
        try:
            yield deaths
        finally:
            self.store.delete(key)

    def models_lacking_at_first(self, study: str, lacking_now: int) -> int:
        key = f"progress/{study}/planned"
        if earlier := self._read_progress(key, Planned):
            return earlier.models_to_train
        self.write(key, Planned(models_to_train=lacking_now))
        return lacking_now

    def open_attempt(self, delivery: Delivery) -> None:
        self.write(_attempt_key(delivery), Attempt(delivery=delivery))

    def was_attempted(self, delivery: Delivery) -> bool:
        return self.store.has(_attempt_key(delivery))

    def close_attempt(self, delivery: Delivery) -> None:
        self.store.delete(_attempt_key(delivery))

    def open_attempts(self, study: str) -> list[Delivery]:
        return [attempt.delivery for attempt in self._read_all(f"progress/{study}/attempts", Attempt)]

    def add_failure(self, study: str, failure: FailedAttempt) -> None:
        self.write(f"progress/{study}/failures/{failure.delivery_id}", failure)

    def failures(self, study: str) -> list[FailedAttempt]:
        return self._read_all(f"progress/{study}/failures", FailedAttempt)

    def end(self, study: str, ending: Ending) -> None:
        self.write(f"endings/{study}", ending)
        self.retire(study)

    def has_ended(self, study: str) -> bool:
        return self.store.has(f"endings/{study}")

    def retire(self, study: str) -> None:
        """The uploaded file may hold names and other excluded columns, so it goes with the last study that reads it."""
        for folder in self.data_of(study):
            if all(user == study or self.has_ended(user) for user in self.users_of(folder)):
                self.store.delete(source_key(folder.removeprefix("data/")))
        self.deactivate(study)

    def ending(self, study: str) -> Ending | None:
        return self.read(f"endings/{study}", Ending)

    def erase(self, study: str) -> None:
        self.store.clear(f"progress/{study}")
        self.store.delete(f"submissions/{study}")
        self.store.delete(f"endings/{study}")


def _attempt_key(delivery: Delivery) -> str:
    return f"progress/{delivery.study}/attempts/{delivery.id}"
