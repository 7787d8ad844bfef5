"""The real service, whose jobs can be held or killed through files in the folder `faults`."""

import hashlib
import os
import signal
import sys
import time
from pathlib import Path

import equiprog.pipeline.jobs

# Before anything else imports it.
equiprog.pipeline.jobs.WORK_VERSION = os.environ.get("PRETEND_VERSION", equiprog.pipeline.jobs.WORK_VERSION)

FAULTS = Path("faults")


def handle_with_faults(job, workspace):
    from equiprog.pipeline.handlers import handle

    parts = [job]
    if isinstance(job, equiprog.pipeline.jobs.TrainJob):
        parts = [equiprog.pipeline.jobs.TrainJob(experiments=(experiment,)) for experiment in job.experiments]
    for part in parts:
        (key,) = equiprog.pipeline.jobs.result_keys(part)
        if workspace.store.has(key):
            continue
        with (FAULTS / "begun").open("a") as begun:
            print(key, file=begun)
        name = key.rpartition("/")[2]
        if (FAULTS / f"kill-{name}").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        if (FAULTS / f"raise-{name}").exists():
            raise ValueError((FAULTS / f"raise-{name}").read_text())
        if (FAULTS / f"damage-{name}").exists():
            workspace.store.put(key, b"damaged")
        if (hold := FAULTS / f"hold-{name}").exists():
            (FAULTS / f"held-{os.getpid()}").touch()
            if hold.read_text() == "in compiled code":
                hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # heeds no signal, and takes many minutes
            while hold.exists():
                time.sleep(0.02)
        handle(part, workspace)


if __name__ == "__main__":
    if os.environ.get("MISREAD_JOBS"):
        from equiprog_services.worker import work
        from equiprog_services.worker.messages import Delivery

        work.JobMessage = Delivery
    if os.environ.get("DIE_IN_PLANNING"):
        from equiprog_services.coordinator import tracker

        tracker.plan_study = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    if os.environ.get("SPAWN"):
        import billiard

        billiard.set_start_method("spawn", force=True)  # as on macOS
    if seconds := os.environ.get("SECONDS_PER_MODEL"):
        from equiprog.pipeline import costs

        costs.PER_MODEL = float(seconds)
    from equiprog_services.coordinator.serve import serve
    from equiprog_services.worker.settings import ServiceSettings

    sys.exit(serve(sys.argv[1], ServiceSettings.from_environment(), handle_with_faults, *map(float, sys.argv[2:])))
