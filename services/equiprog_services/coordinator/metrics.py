"""The backlog, for Prometheus and for whatever adds workers. Every label's value is one of ours, never a user's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server

from equiprog.errors import RunError
from equiprog.pipeline.jobs import SERVICES
from equiprog.pipeline.schedule import Schedule
from equiprog_services.worker.messages import Delivery, Heartbeat

POOLS = [*product(SERVICES, ["cpu"]), ("train", "gpu")]
STATES, CAUSES = ("ready", "running"), ("error", "killed")


class Metrics:
    """Every series is always there, since a scaler must be able to tell no work from no answer."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        pool, work = ["service", "device"], ["service", "device", "state"]
        self._jobs = Gauge("equiprog_jobs", "Jobs, with each model as one", work, registry=registry)
        self._seconds = Gauge("equiprog_job_seconds", "Their estimated seconds on one core", work, registry=registry)
        self._workers = Gauge("equiprog_workers", "Workers of this version", pool, registry=registry)
        self._studies = Gauge("equiprog_studies", "Studies that are running", registry=registry)
        self._failures = Counter("equiprog_failures", "Attempts that failed", [*pool, "cause"], registry=registry)
        for (service, device), cause in product(POOLS, CAUSES):
            self._failures.labels(service, device, cause)

    def serve(self, port: int) -> None:
        try:
            start_http_server(port, registry=self.registry)
        except OSError as error:
            raise RunError(f"Cannot serve metrics on port {port}: {error.strerror}.") from None

    def update(self, schedules: Sequence[Schedule], sent: Iterable[Delivery], workers: Sequence[Heartbeat]) -> None:
        """Ready work is on `gpu` if a GPU could train it, though a core may take it too."""
        work: dict[tuple[str, str, str], list[tuple[int, float]]] = defaultdict(list)
        for schedule, service, networks in product(schedules, SERVICES, (False, True)):
            work[service, _device(networks), "ready"].append(schedule.backlog(service, networks))
        for delivery in sent:
            work[delivery.service, _device(delivery.bundle), "running"].append((len(delivery.keys), delivery.seconds))
        pools = [(worker.service, _device(bool(worker.narrowest_bundle))) for worker in workers if not worker.short]
        for pool in POOLS:
            self._workers.labels(*pool).set(pools.count(pool))
            for state in STATES:
                self._jobs.labels(*pool, state).set(sum(count for count, _ in work[*pool, state]))
                self._seconds.labels(*pool, state).set(sum(seconds for _, seconds in work[*pool, state]))
        self._studies.set(len(schedules))

    def count_failure(self, delivery: Delivery, killed: bool) -> None:
        self._failures.labels(delivery.service, _device(delivery.bundle), CAUSES[killed]).inc()


def _device(gpu: bool) -> str:
    return "gpu" if gpu else "cpu"
