"""What the coordinator and the workers tell each other. None of it is patient data."""

import secrets
from typing import Annotated, NewType

from pydantic import Field

from equiprog.pipeline.jobs import SERVICES, Job, Message, Service, content_id, is_bundle, result_keys

ID_PATTERN = r"^[0-9a-f]{12}$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]
IF_SET = Field(exclude_if=lambda value: not value)

# Each service has a queue. Train workers that have the stacked trainer share another.
# And each service has one for short jobs, which `short_jobs.py` serves while its workers have long ones.
Queue = NewType("Queue", str)
GPU_QUEUE = Queue("gpu")
# In seconds. No other study waits for a slow job. A long one is no job for a helper, and starts one in advance.
SLOW_JOB, LONG_JOB = 2.0, 5.0


def queue_of(service: Service, for_gpu: bool = False, short: bool = False) -> Queue:
    return GPU_QUEUE if for_gpu else Queue(f"{service}-short" if short else service)


QUEUES = (*(queue_of(service, short=short) for short in (False, True) for service in SERVICES), GPU_QUEUE)


def new_id() -> str:
    return secrets.token_hex(6)


class Delivery(Message):
    """One message of a job, without the job's settings. A job that is sent again gets a new delivery."""

    id: Id
    study: Id
    service: Service
    keys: tuple[str, ...]  # of its results, in the order in which they are made
    for_gpu: bool = False
    bundle: bool = False
    short: Annotated[bool, IF_SET] = False  # it went to the queue for short jobs
    seconds: Annotated[float, IF_SET] = 0  # an estimate, for one core

    @property
    def queue(self) -> Queue:
        return queue_of(self.service, self.for_gpu, self.short)

    @property
    def data_folder(self) -> str:
        return "/".join(self.keys[0].split("/")[:2])

    @property
    def lease(self) -> str:
        """The same for every delivery of the job. It starts with the data's folder, so `delete` can wait for it."""
        return f"{self.data_folder}/{content_id(self.keys)}"

    def __str__(self) -> str:
        return f"study={self.study} job={self.id}"


class JobMessage(Message):
    """The body of a Celery message."""

    id: Id
    study: Id
    job: Annotated[Job, Field(discriminator="kind")]
    for_gpu: bool = False
    short: bool = False
    seconds: float = 0
    low_priority: bool = False  # its study is large, so it leaves the cores to the jobs of small ones

    def delivery(self) -> Delivery:
        keys, sent = tuple(result_keys(self.job)), self.model_dump(exclude={"job", "low_priority"})
        return Delivery(service=self.job.service, keys=keys, bundle=is_bundle(self.job), **sent)


class JobOutcome(Message):
    """A job that is not done and has no cause was handed back, which uses no attempt."""

    delivery_id: Id
    done: bool = False
    cause: str = ""
    seconds: float = 0
    device: str = ""  # that trained a bundle
    damaged: tuple[str, ...] = ()  # results that it needs, and that must be made again


class Heartbeat(Message):
    """What a live worker says of itself. `equiprog workers --json` prints these fields."""

    name: str
    service: Service
    version: str
    gpu: str = ""  # the one that it holds
    device: str = "cpu"
    narrowest_bundle: int = 0  # that it takes, if it has the stacked trainer
    doing: str = ""
    factories: Annotated[tuple[str, ...], IF_SET] = ()  # of estimators, that it may import
    short: Annotated[bool, IF_SET] = False  # a worker's helper, which is not listed

    @property
    def queue(self) -> Queue:
        return queue_of(self.service, bool(self.narrowest_bundle), self.short)
