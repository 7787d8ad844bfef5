"""docker-compose.yml, really run: `make test-compose`. It has a project, ports and volumes of its own."""

import json
import os
import subprocess
from ipaddress import ip_network
from pathlib import Path

import pytest

from equiprog.demo import simulate_cohort
from equiprog.pipeline.jobs import SERVICES
from equiprog_services.worker.messages import new_id
from tests.helpers.cluster import free_port, wait_for
from tests.helpers.environment import EQUIPROG

from .stack import STUDY, make_certificates

ROOT = Path(__file__).parents[2]
# Long enough to scale and to kill in the middle of it.
LONG_STUDY = STUDY.replace("{hidden: [4], epochs: 2}", "{epochs: 600}").replace("{folds: 3}", "{folds: 10}")


class Project:
    def __init__(self, **environment):
        names = {"COMPOSE_PROJECT_NAME": f"equiprog-test-{new_id()}", "COMPOSE_FILE": "docker-compose.yml"}
        ports = {"EQUIPROG_REDIS_PORT": str(free_port()), "EQUIPROG_S3_PORT": str(free_port())}
        self.environment = os.environ | names | ports | environment

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.compose("--profile", "cli", "down", "--volumes", "--rmi", "local")

    def run(self, *command, folder=ROOT):
        done = subprocess.run(command, cwd=folder, env=self.environment, capture_output=True, text=True, input="")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def compose(self, *arguments):
        return self.run("docker", "compose", *arguments)

    def equiprog(self, folder, *arguments):
        return self.run(ROOT / "deploy" / "equiprog", *arguments, folder=folder)

    def containers(self, *services):
        return json.loads(self.run("docker", "inspect", *self.compose("ps", "--quiet", *services).split()))


def write_study(folder, rows, text):
    simulate_cohort(rows).with_columns(name=0).write_csv(folder / "cohort.csv")
    (folder / "study.yaml").write_text(text)
    subprocess.run([EQUIPROG, "run", "study.yaml", "--out", "local"], cwd=folder, check=True)


def assert_same_as_local(results):
    for name in "metrics.csv", "selection.csv":
        assert (results / name).read_bytes() == (results.parent / "local" / name).read_bytes()
    assert {path.stat().st_uid for path in (results, *results.rglob("*"))} == {os.getuid()}


def test_up_submit_scale_kill_fetch_down_and_up(tmp_path):
    write_study(tmp_path, 10_000, LONG_STUDY)
    with Project() as project:
        project.compose("up", "--build", "--wait")
        containers = project.containers()
        assert [container["State"]["Health"]["Status"] for container in containers] == ["healthy"] * (len(SERVICES) + 2)
        assert {container["Config"]["User"] for container in containers} == {"10001:10001"}
        published = [
            port for container in containers for port in (container["HostConfig"]["PortBindings"] or {}).values()
        ]
        assert [binding["HostIp"] for (binding,) in published] == ["127.0.0.1"] * 2

        study = project.equiprog(tmp_path, "submit", "study.yaml").strip()
        wait_for(lambda: f"study={study}" in project.compose("logs", "train"))
        project.compose("up", "--detach", "--no-deps", "--scale", "train=3", "train")
        trainers = project.containers("train")
        assert len(trainers) == 3
        project.run("docker", "kill", min(trainers, key=lambda container: container["Created"])["Id"])
        assert f"study={study} is done" not in project.compose("logs", "coordinator")
        wait_for(lambda: f"study={study} is done" in project.compose("logs", "coordinator"), 900)
        logs = project.compose("logs", "train")
        assert len({line.split()[0] for line in logs.splitlines() if "is done" in line}) == 3
        project.equiprog(tmp_path, "fetch", study, "--out", "fetched")
        assert_same_as_local(tmp_path / "fetched")

        secret = project.compose("exec", "-T", "train", "cat", "/credentials/s3-secret-key")
        assert len(secret) == 40
        assert secret not in project.compose("logs") + json.dumps(project.containers())

        project.compose("down")
        project.compose("up", "--wait")
        assert json.loads(project.equiprog(tmp_path, "status", study, "--json"))["state"] == "done"
        project.equiprog(tmp_path, "submit", "study.yaml", "--out", "again")
        assert_same_as_local(tmp_path / "again")
        assert json.loads((tmp_path / "again" / "run.json").read_text())["models_trained"] == 0


def test_workers_of_another_project_join_over_tls(tmp_path):
    """The two projects share no network, and meet at this machine's address on Docker's own bridge."""
    write_study(tmp_path, 600, STUDY)
    (bridge,) = json.loads(Project().run("docker", "network", "inspect", "bridge"))
    host = str(ip_network(bridge["IPAM"]["Config"][0]["Subnet"])[1])
    certificates = make_certificates(tmp_path / "certificates", f"DNS:minio,IP:{host}")
    (certificates / "private.key").chmod(0o644)
    files = os.pathsep.join(["docker-compose.yml", "deploy/compose.tls.yml"])
    with (
        Project(COMPOSE_FILE=files, EQUIPROG_LISTEN=host, EQUIPROG_CERTIFICATES=str(certificates)) as main,
        Project(COMPOSE_FILE="deploy/compose.workers.yml", EQUIPROG_HOST=host, EQUIPROG_JOIN=f"{tmp_path}/join") as far,
    ):
        main.compose("up", "--build", "--wait")
        main.compose("stop", "train")
        main.run(ROOT / "deploy" / "invite", host, tmp_path / "join")
        far.compose("up", "--build", "--wait")
        main.equiprog(tmp_path, "submit", "study.yaml", "--out", "results")
        assert_same_as_local(tmp_path / "results")
        assert "is done" in far.compose("logs", "train")


@pytest.mark.parametrize("base", ["docker-compose.yml", "deploy/compose.workers.yml"])
def test_the_gpu_override_fits(base):
    given = {"EQUIPROG_HOST": "host", "EQUIPROG_JOIN": "join"}
    project = Project(COMPOSE_FILE=os.pathsep.join([base, "deploy/compose.gpu.yml"]), **given)
    train = json.loads(project.compose("config", "--format", "json"))["services"]["train"]
    assert train["build"]["target"] == "cuda"
    assert train["deploy"]["replicas"] == 2
    assert train["environment"]["EQUIPROG_GPU_LOCKS"] in [volume["target"] for volume in train["volumes"]]
