"""Which function does which job."""

from importlib import import_module

from equiprog.pipeline.jobs import Job
from equiprog.pipeline.workspace import Workspace


def handle(job: Job, workspace: Workspace) -> None:
    """Store the job's results. Its stage is imported only now: a train worker should not wait for table readers."""
    module, function = job.handler
    getattr(import_module(f"equiprog.pipeline.stages.{module}"), function)(job, workspace)
