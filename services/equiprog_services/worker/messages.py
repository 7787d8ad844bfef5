"""What the coordinator and the workers tell each other. None of it is patient data."""

import secrets
from typing import Annotated

from pydantic import Field

from equiprog.jobs import Job, Message, Service, content_id, result_keys

ID_PATTERN = r"^[0-9a-f]{12}$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]


def new_id() -> str:
    return secrets.token_hex(6)


class Ticket(Message):
    """One sending of a job."""

    id: Id
    study: Id
    service: Service
    keys: tuple[str, ...]  # of its results, in the order in which they are made

    @property
    def lease(self) -> str:
        """The same for every sending of the job. It starts with the data's folder, so `delete` can wait for it."""
        return "/".join([*self.keys[0].split("/")[:2], content_id(self.keys)])

    def __str__(self) -> str:
        return f"study={self.study} job={self.id}"


class Order(Message):
    """The body of a Celery message."""

    id: Id
    study: Id
    job: Annotated[Job, Field(discriminator="kind")]

    def ticket(self) -> Ticket:
        return Ticket(id=self.id, study=self.study, service=self.job.service, keys=tuple(result_keys(self.job)))


class Outcome(Message):
    """A job that is not done and has no cause was handed back, which uses no attempt."""

    ticket: Id
    done: bool = False
    cause: str = ""
    seconds: float = 0


class Presence(Message):
    """A worker that is alive."""

    name: str
    service: Service
    version: str
    gpu: str = ""  # the one that it holds
    doing: str = ""
