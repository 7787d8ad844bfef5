"""Real Redis, MinIO and services, as processes on free loopback ports. The tests use it too."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import redis
import urllib3
from filelock import FileLock

from equiprog.pipeline.jobs import SERVICES
from equiprog_services.client import Client
from equiprog_services.worker.settings import ServiceSettings
from tests.helpers.environment import EQUIPROG, Skipped

PROGRAMS = ("redis-server", "minio")
INSTALLED = Path(sys.prefix) / "servers"


class NoServers(Skipped):
    pass


@cache
def server_programs() -> dict[str, str]:
    """From PATH, or else from conda-forge, installed beside the Python packages."""
    path = os.pathsep.join([os.environ["PATH"], str(INSTALLED / "bin")])
    with FileLock(f"{INSTALLED}.lock"):
        installer = shutil.which("micromamba") or shutil.which("conda")
        if installer and not all(shutil.which(name, path=path) for name in PROGRAMS):
            source = "--override-channels", "--channel", "conda-forge"
            subprocess.run([installer, "create", "-qy", "--prefix", INSTALLED, *source, "redis-server", "minio-server"])
    found = {name: program for name in PROGRAMS if (program := shutil.which(name, path=path))}
    if len(found) < len(PROGRAMS):
        raise NoServers("Put redis-server and minio on PATH, or micromamba, which can install them.")
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_for(condition: Callable[[], Any], seconds: float = 120) -> Any:
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not so after {seconds} s")
        time.sleep(0.05)
    return answer


class Cluster:
    def __init__(self, folder: Path, certificates: Path | None = None, **settings: Any) -> None:
        """With `certificates`, a folder of ca.crt, public.crt and private.key, the servers speak only TLS."""
        self.folder, self._certificates = folder, certificates
        self._redis_port, self._minio_port = free_port(), free_port()
        self.password, tls = secrets.token_hex(16), "s" if certificates else ""
        self.settings = ServiceSettings(
            redis_url=f"redis{tls}://:{self.password}@127.0.0.1:{self._redis_port}/0",
            s3_url=f"http{tls}://127.0.0.1:{self._minio_port}",
            s3_access_key="equiprog",
            s3_secret_key=self.password,
            ca_file=certificates and certificates / "ca.crt",
            **settings,
        )
        given = self.settings.model_dump(mode="json", exclude_none=True)
        self.environment = os.environ | {f"EQUIPROG_{name.upper()}": str(value) for name, value in given.items()}
        self.redis = redis.from_url(str(self.settings.redis_url), **self.settings.redis_tls)
        self.client, self.store = Client(self.settings), self.settings.store()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            self.start_redis()
            self.start_minio()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self.processes)

    def start(self, name: str, command: Sequence[Any], **environment: str) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                env=self.environment | environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self, *names: str) -> None:
        """As when a container is gone: all of its processes at once, with no warning."""
        for process in map(self.processes.pop, names):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def is_up(self, name: str) -> bool:
        return name in self.processes and self.processes[name].poll() is None

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def start_redis(self) -> None:
        listen: list[Any] = ["--port", self._redis_port]
        if folder := self._certificates:
            listen = ["--port", 0, "--tls-port", self._redis_port, "--tls-auth-clients", "no"]
            listen += ["--tls-cert-file", folder / "public.crt", "--tls-key-file", folder / "private.key"]
        options = "--bind", "127.0.0.1", "--save", "", "--requirepass", self.password
        self.start("redis", [server_programs()["redis-server"], *listen, *options])

        def answers() -> bool:
            with suppress(redis.ConnectionError):
                return bool(self.redis.ping())
            return False

        wait_for(answers)

    def start_minio(self, disk: str = "store", through: Sequence[Any] = ()) -> None:
        address, certificates = f"127.0.0.1:{self._minio_port}", self._certificates or self.folder / "no-certificates"
        command = [server_programs()["minio"], "server", disk, "--address", address, "--certs-dir", certificates]
        account = {"MINIO_ROOT_USER": self.settings.s3_access_key, "MINIO_ROOT_PASSWORD": self.password}
        self.start("minio", [*through, *command], MINIO_UPDATE="off", MINIO_BROWSER="off", **account)
        http = urllib3.PoolManager(retries=False, ca_certs=self.settings.ca_file and str(self.settings.ca_file))

        def answers() -> bool:
            with suppress(urllib3.exceptions.HTTPError):
                return http.request("GET", f"{self.settings.s3_url}/minio/health/cluster").status == 200
            return False

        wait_for(answers)

    def serve(self, name: str, program: Sequence[Any] = (EQUIPROG, "serve"), **environment: str) -> None:
        """`name` is a service's, perhaps followed by a dash and more."""
        self.start(name, [*program, name.partition("-")[0]], **environment)

    def wait_for_services(self) -> None:
        """Until the services that are listed as running are those that were started."""
        started = Counter(name.partition("-")[0] for name in self.processes)
        expected = Counter({service: started[service] for service in SERVICES})

        def all_listed() -> bool:
            # A worker that was just killed stays listed for a while, and could be counted for its successor.
            workers = self.client.workers()
            alive = all(Path("/proc", worker.name.rpartition("-")[2]).exists() for worker in workers)
            return alive and Counter(worker.service for worker in workers) == expected

        wait_for(all_listed, 300)

    def command(self, *arguments: Any, **environment: str) -> subprocess.CompletedProcess[str]:
        command = [EQUIPROG, *map(str, arguments)]
        return subprocess.run(command, env=self.environment | environment, capture_output=True, text=True, timeout=900)
