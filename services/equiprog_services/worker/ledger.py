"""The store's records of submitted studies, from which a coordinator can rebuild all that it knows.

submissions/STUDY                      the study, and its data's checksum
active/STUDY                           present from the end of the upload to the study's end
progress/STUDY/planned                 how many models it lacked at first
progress/STUDY/plannings/ID            present while it is planned, and for good if that killed the coordinator
progress/STUDY/attempts/DELIVERY       present from before a job starts until it is accounted for
progress/STUDY/failures/DELIVERY       an attempt that failed
endings/STUDY                          done, failed or cancelled; the first one written stands
references/data/DATA/STUDY             present while the study needs that data
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Literal, TypeVar

from pydantic import AwareDatetime, ConfigDict, Field, ValidationError

from equiprog.config.study import StoredStudy
from equiprog.pipeline.jobs import Checksum, Message, PreprocessJob
from equiprog.store import Store
from equiprog.store.artifacts import NewerFormat, refuse_newer
from equiprog_services.worker.messages import Delivery, Id, new_id
from equiprog_services.worker.status import State, StudyStatus

Kind = TypeVar("Kind", bound=Message)


def parsed(kind: type[Kind], text: bytes, name: str) -> Kind:
    """Invalid text is taken to be newer: a later release may add a study's key or a method, and keep the format."""
    refuse_newer(text, name)
    try:
        return kind.model_validate_json(text)
    except ValidationError:
        raise NewerFormat(f"{name} comes from a later version of equiprog. Upgrade to that version.") from None


class Record(Message):
    # An alias is the name under which a field is stored.
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format_version: Literal[1] = 1


class Submission(Record):
    id: Id
    submitted: AwareDatetime
    study: StoredStudy
    checksum: Checksum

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
        return self.store.put(key, record.model_dump_json().encode())

    def read(self, key: str, kind: type[Kind]) -> Kind | None:
        with suppress(KeyError):
            return parsed(kind, self.store.get(key), f"The store's record {key}")
        return None

    def _read_all(self, folder: str, kind: type[Kind]) -> list[Kind]:
        return [record for key in self.store.keys(folder) if (record := self.read(key, kind))]

    def names(self, folder: str) -> list[str]:
        return [key.rpartition("/")[2] for key in self.store.keys(folder)]

    def register(self, submission: Submission) -> None:
        self.write(f"submissions/{submission.id}", submission)

    def submission(self, study: str) -> Submission | None:
        return self.read(f"submissions/{study}", Submission)

    def submissions(self) -> list[Submission]:
        return sorted(self._read_all("submissions", Submission), key=lambda submission: submission.submitted)

    def activate(self, study: str) -> None:
        self.write(f"active/{study}", Record())

    def deactivate(self, study: str) -> None:
        self.store.delete(f"active/{study}")

    def is_active(self, study: str) -> bool:
        return self.store.has(f"active/{study}")

    def active(self) -> list[str]:
        return self.names("active")

    def users_of(self, data_folder: str) -> list[str]:
        return self.names(f"references/{data_folder}")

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
        if earlier := self.read(key, Planned):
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
        self.deactivate(study)

    def ending(self, study: str) -> Ending | None:
        return self.read(f"endings/{study}", Ending)

    def erase(self, study: str) -> None:
        self.store.clear(f"progress/{study}")
        self.store.delete(f"submissions/{study}")
        self.store.delete(f"endings/{study}")


def _attempt_key(delivery: Delivery) -> str:
    return f"progress/{delivery.study}/attempts/{delivery.id}"
