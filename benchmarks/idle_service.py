"""A real service whose jobs only wait and then store an empty result."""

import os
import sys
import time

from equiprog.pipeline.jobs import Job, result_keys
from equiprog.pipeline.workspace import Workspace
from equiprog_services.coordinator.serve import serve
from equiprog_services.worker.settings import ServiceSettings


def wait_and_store(job: Job, workspace: Workspace) -> None:
    started = time.time()
    time.sleep(float(os.environ["JOB_SECONDS"]))
    print("busy", started, time.time(), flush=True, file=sys.__stdout__)
    for key in result_keys(job):
        workspace.store.put(key, b"")


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1], ServiceSettings.from_environment(), wait_and_store))
