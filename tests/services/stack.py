"""A cluster with a tiny study, and the means to disturb it."""

import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from equiprog.config.study_file import load_study
from equiprog.demo import simulate_cohort
from equiprog.pipeline.jobs import PreprocessJob
from equiprog.pipeline.local import run_locally
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.preprocess import read_cohort
from equiprog.report.files import FILE_NAMES
from equiprog.store import artifacts
from equiprog_services.worker.ledger import Ledger
from equiprog_services.worker.messages import QUEUES
from equiprog_services.worker.redis_state import RedisState
from tests.helpers.cluster import Cluster, wait_for

FAULTY = (sys.executable, Path(__file__).with_name("faulty_service.py"))
USUAL = ("coordinator", "preprocess", "train-1", "train-2", "evaluate", "explain")
STUDY = """\
data: cohort.csv
outcome: died
exclude: [name]
groups: [sex]
targets: [sex=female]
methods: [dp]
units: [1, 2, 3, 4]
model: {hidden: [4], epochs: 2}
protocol: {folds: 3}
explain: false
"""
PATIENT_NAME = "Simulated-Patient"


def unavailable(reason):
    """What a developer's machine may lack, CI must have."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"NOT TESTED. {reason}")


def files_of(results):
    return {name: (results / name).read_bytes() for name in FILE_NAMES if (results / name).exists()}


def on_small_disk(folder, size):
    """The start of a command that sees a disk of this size at `folder`."""
    folder.mkdir(exist_ok=True)
    prefix = ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"', folder]
    if sys.platform != "linux" or subprocess.run([*prefix, "true"]).returncode:
        unavailable("A disk that can be filled needs Linux with user namespaces.")
    return prefix


def make_certificates(folder, names):
    folder.mkdir()
    new = "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"
    authority = "-subj", "/CN=test authority", "-keyout", "ca.key", "-out", "ca.crt"
    server = (
        "-subj",
        "/CN=equiprog",
        "-keyout",
        "private.key",
        "-out",
        "public.crt",
        "-CA",
        "ca.crt",
        "-CAkey",
        "ca.key",
    )
    extensions = "-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"
    for options in (*authority, "-addext", "keyUsage=keyCertSign"), (*server, *extensions):
        subprocess.run([*new, *options], cwd=folder, check=True, capture_output=True)
    return folder


class Stack(Cluster):
    def __init__(self, folder, **settings):
        # A tenth of the usual times.
        super().__init__(folder, **{"lease_seconds": 3, "tick_seconds": 0.1} | settings)
        self.faults, self.study_file = folder / "faults", folder / "study.yaml"
        self.faults.mkdir()
        self.ledger, self.redis_state = Ledger(self.store), RedisState(self.settings)
        table = simulate_cohort(600)
        table.with_columns(name=PATIENT_NAME + table["marker_1"].cast(str)).write_csv(folder / "cohort.csv")
        self.study_file.write_text(STUDY)
        self.study = load_study(self.study_file)
        content = self.study.data.path.read_bytes()
        self.preprocess = PreprocessJob.of(content, self.study)
        self.plan = plan_study(self.study, self.preprocess, read_cohort(content, self.preprocess.settings))
        self.models = [experiment.key for experiment in self.plan.experiments]
        run_locally(self.study, folder / "undisturbed", workers=1)
        self.undisturbed = files_of(folder / "undisturbed")

    def restore(self):
        """The usual servers and services, with nothing stored."""
        self.stop(*(name for name in self.processes if not self.is_up(name) or name not in (*USUAL, "redis", "minio")))
        for name, start in ("redis", self.start_redis), ("minio", self.start_minio):
            if name not in self.processes:
                start()
        for file in self.faults.iterdir():
            file.unlink()
        for study in self.ledger.studies():
            self.client.delete(study)
        # A job of the last test may have begun since.
        (self.faults / "begun").unlink(missing_ok=True)
        for name in USUAL:
            if name not in self.processes:
                self.serve(name, FAULTY)
        self.wait_for_services()

    def fault(self, kind, key):
        path = self.faults / f"{kind}-{key.rpartition('/')[2]}"
        path.touch()
        return path

    def held(self, count=1):
        """The ids of the job processes that have reached a hold, the first first."""
        wait_for(lambda: len(list(self.faults.glob("held-*"))) >= count)
        marks = sorted(self.faults.glob("held-*"), key=lambda mark: mark.stat().st_mtime)
        return [int(mark.name.removeprefix("held-")) for mark in marks]

    def service_of(self, pid):
        return next(name for name, process in self.processes.items() if process.pid == os.getpgid(pid))

    def submit_and_hold(self, key=None):
        """Returns once a job is in the middle of making this result, by default a model halfway through."""
        hold = self.fault("hold", key or self.models[len(self.models) // 2])
        study = self.client.submit(self.study)
        return study, hold, self.held()[0]

    def wait_for_renewals(self, key, count):
        """Until the expiry of this key in Redis has been put off so many times."""
        seen = set()

        def renewed():
            seen.add(self.redis.pexpiretime(f"equiprog:{self.settings.s3_bucket}:{key}"))
            return sum(expiry > 0 for expiry in seen) > count

        wait_for(renewed)

    def wait_for_tick(self):
        """The coordinator renews its leadership at the start of a tick, so two renewals enclose a whole one."""
        self.wait_for_renewals("leader", 2)

    def wait_for_heartbeats(self, name, count=2):
        """Between two heartbeats, a worker checks whether its job is still wanted."""
        self.wait_for_renewals(f"worker:{socket.gethostname()}-{self.processes[name].pid}", count)

    def wait_until_idle(self):
        """Until the coordinator has had its chance to send more, and no job is queued or running."""
        self.wait_for_tick()
        wait_for(lambda: not any(self.redis.llen(self.redis_state.queue_name(queue)) for queue in QUEUES))
        for name in USUAL:
            if name != "coordinator":
                self.wait_for_heartbeats(name, 1)
        wait_for(lambda: not any(worker.doing for worker in self.client.workers()))

    def begun(self):
        return Counter((self.faults / "begun").read_text().split())

    def ended(self, study):
        def status_if_ended():
            status = self.client.status(study)
            return status if status.ended else None

        return wait_for(status_if_ended)

    def only_attempt(self, study):
        """The held job's delivery, once every other job has finished."""

        def attempt_if_alone():
            deliveries = self.ledger.open_attempts(study)
            return deliveries[0] if len(deliveries) == 1 else None

        return wait_for(attempt_if_alone)

    def causes(self, study):
        return [failure.cause for failure in self.ledger.failures(study)]

    def assert_whole(self):
        """Every stored result can be read to its end."""
        for key in self.store.keys(self.preprocess.folder):
            artifacts.load(self.store, key, artifacts.Manifest)

    def assert_completes(self, study):
        status = self.ended(study)
        assert status.state == "done", status
        self.client.fetch(study, self.folder / study)
        assert files_of(self.folder / study) == self.undisturbed
        self.assert_whole()
        return status
