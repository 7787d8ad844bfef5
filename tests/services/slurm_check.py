"""deploy/workers.sbatch on a one-node Slurm of the check's own: `make test-slurm`, as root."""

import os
import secrets
import socket
import subprocess
import sys

import pytest

from equiprog.models.mlp.settings import MLPSettings
from equiprog.pipeline.local import run_locally
from tests.helpers.cluster import free_port, wait_for
from tests.helpers.environment import ROOT

from .stack import files_of

CONFIGURATION = """\
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=3 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def slurm(stack, tmp_path):
    host, path = socket.gethostname().partition(".")[0], tmp_path / "slurm.conf"
    path.write_text(CONFIGURATION.format(host=host, controller=free_port(), node=free_port(), folder=tmp_path))
    (tmp_path / "key").write_bytes(secrets.token_bytes(64))
    files = (f"--{name}-file={tmp_path / name}" for name in ("key", "pid", "seed"))
    stack.start("munge", ["munged", "--foreground", "--force", f"--socket={tmp_path}/munge", *files])
    wait_for((tmp_path / "munge").exists)
    for daemon in "slurmctld", "slurmd":
        stack.start(daemon, [daemon, "-D"], SLURM_CONF=str(path))

    def command(*words):
        environment = stack.environment | {"SLURM_CONF": str(path)}
        return subprocess.check_output(list(map(str, words)), env=environment, cwd=tmp_path, text=True).strip()

    wait_for(lambda: command("sinfo", "--noheader", "--format=%t") == "idle")
    yield command
    command("scancel", f"--user={os.getuid()}")
    stack.stop("slurmd", "slurmctld", "munge")


def test_an_array_finishes_a_study_with_one_task_cancelled_and_leaves_the_queue_empty(slurm, stack, tmp_path):
    stack.stop("train-1", "train-2")
    study = stack.study.model_copy(update={"model": MLPSettings(epochs=500), "units": tuple(range(1, 21))})
    study_id, install = stack.client.submit(study), os.environ.get("EQUIPROG_TEST_IMAGE", sys.prefix)
    array = slurm("sbatch", "--parsable", "--array=1-3", ROOT / "deploy/workers.sbatch", install, 10)

    def all_busy():
        return sum(bool(worker.doing) for worker in stack.client.workers() if worker.service == "train") == 3

    wait_for(lambda: stack.client.status(study_id).models_trained >= 3 and all_busy(), 300)
    slurm("scancel", f"{array}_2")
    wait_for(lambda: stack.client.status(study_id).ended, 900)
    assert (stack.client.status(study_id).state, stack.causes(study_id)) == ("done", [])
    wait_for(lambda: not slurm("squeue", "--noheader"))
    states = slurm("squeue", "--noheader", "--states=all", "--sort=i", "--format=%T").split()
    assert sorted(states) == ["CANCELLED", "COMPLETED", "COMPLETED"]
    stack.client.fetch(study_id, tmp_path / "shared")
    run_locally(study, tmp_path / "local", workers=1)
    assert files_of(tmp_path / "shared") == files_of(tmp_path / "local") != {}
