"""Which jobs can start now, and on which workers. A step costs as much as what changed, not as the whole plan."""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple, cast

from equiprog.pipeline.jobs import SERVICES, Experiment, Job, Service, Step, TrainJob

# Enough training to hide the cost of a message, and little to lose or to wait for.
BATCH_SECONDS = 1.0
# Enough of the paper's networks that a GPU's kernels spend their time on arithmetic, and not on starting.
WIDEST_BUNDLE = 512
# How many cores a GPU counts as until its pace is measured. If this is too low, it just takes another bundle.
CORES_PER_UNTRIED_GPU = 4


class Cost(NamedTuple):
    work: Experiment | Step
    seconds: float  # an estimate, for one core


class Schedule:
    """A result that is not yet stored is waiting for others, ready, or held (it is being made, or failed for good)."""

    def __init__(self, costs: Iterable[Cost], stored: Iterable[str]) -> None:
        done, planned = set(stored), {cost.work.key: cost for cost in costs}
        self._pending = {key: cost.work for key, cost in planned.items() if key not in done}
        self._seconds = {key: cost.seconds for key, cost in planned.items()}
        self._ready: dict[Service, OrderedDict[str, None]] = {service: OrderedDict() for service in SERVICES}
        self._by_shape: dict[Hashable | None, OrderedDict[str, None]] = defaultdict(OrderedDict)  # ready experiments
        self._networks = {key for key, work in self._pending.items() if isinstance(work, Experiment) and work.shape}
        self._widest = WIDEST_BUNDLE
        self._held: set[str] = set()
        self._unmet_needs: dict[str, int] = {}
        self._dependents: dict[str, list[str]] = defaultdict(list)
        self._seconds_ready: dict[tuple[Service, bool], float] = defaultdict(float)  # by whether a GPU could train it
        # Of networks, by whether they were stacked: the seconds that were estimated, and those that they took.
        self._estimated, self._measured = [0.0, 0.0], [0.0, 0.0]
        self.service_of: dict[str, Service] = {key: cost.work.service for key, cost in planned.items()}
        self.planned = Counter(self.service_of.values())
        self.left = Counter(work.service for work in self._pending.values())
        self.models_to_train = self.left["train"]
        self.seconds_to_do, self.seconds_by_service = self.seconds(self._pending), dict.fromkeys(SERVICES, 0.0)
        for key, work in self._pending.items():
            self.seconds_by_service[work.service] += self._seconds[key]
            needs = work.needs - done
            self._unmet_needs[key] = len(needs)
            for need in needs:
                self._dependents[need].append(key)
            self._mark_if_ready(key)

    @property
    def finished(self) -> bool:
        return not self._pending

    def lacks(self, key: str) -> bool:
        return key in self._pending

    def work(self, key: str) -> Experiment | Step:
        return self._pending[key]

    def count_blocked_by(self, keys: Iterable[str]) -> int:
        blocked, reached = set[str](), set(keys)
        while reached:
            reached = {dependent for key in reached for dependent in self._dependents.get(key, ())} - blocked
            blocked |= reached
        return sum(map(self.lacks, blocked))

    def ready(self, service: Service) -> int:
        return len(self._ready[service])

    def seconds(self, keys: Iterable[str]) -> float:
        return sum(self._seconds.get(key, 0) for key in keys)

    @property
    def seconds_left(self) -> float:
        return sum(self.seconds_by_service.values())

    @property
    def network_seconds(self) -> float:
        return self.seconds(self._networks)

    @property
    def share_done(self) -> float:
        return 1 - self.seconds_left / self.seconds_to_do if self._pending else 1

    def next_seconds(self, service: Service) -> float:
        """Of the result that would be made first, if one is ready."""
        return self.seconds(islice(self._ready[service], 1))

    def backlog(self, service: Service, networks: bool) -> tuple[int, float]:
        """How many results are ready, and their seconds: those that a GPU could train, or the others."""
        stackable = self.ready(service) - len(self._by_shape[None]) if service == "train" else 0
        count = stackable if networks else self.ready(service) - stackable
        return count, self._seconds_ready[service, networks] if count else 0

    def time_job(self, keys: Sequence[str], stacked: bool, seconds: float) -> None:
        """Call this before `record`, with what the job really took."""
        if seconds and self._networks.issuperset(keys):
            self._estimated[stacked] += self.seconds(keys)
            self._measured[stacked] += seconds

    @property
    def cores_per_gpu(self) -> float | None:
        """Networks trained in a second, against a core's. Until a core is timed too, the estimates stand for it."""
        core, gpu = (done / took if took else None for done, took in zip(self._estimated, self._measured, strict=True))
        return gpu and gpu / (core or 1)

    def take(self, service: Service, workers: int, networks: bool = True) -> Job | None:
        """The service's next job, if one can start. Without `networks`, it is a job of other models."""
        ready = self._ready[service] if networks else self._by_shape[None]
        # Batches shrink toward the end, so that the workers finish together.
        budget = min(
            BATCH_SECONDS,
            (self._seconds_ready["train", True] + self._seconds_ready["train", False]) / (2 * max(workers, 1)),
        )
        batch: list[Experiment] = []
        while ready:
            work = self._pending[next(iter(ready))]
            if not isinstance(work, Experiment):
                self.hold([work.key])
                return work
            if batch and (budget < self._seconds[work.key] or work.fold != batch[0].fold):
                break
            self.hold([work.key])
            batch.append(work)
            budget -= self._seconds[work.key]
        return TrainJob(experiments=tuple(batch)) if batch else None

    def take_bundle(self, share: float, narrowest: int) -> TrainJob | None:
        """Networks of one shape, from any fold: this share of all that are left, within the limits of width."""
        same_shape = max((keys for shape, keys in self._by_shape.items() if shape), key=len, default=OrderedDict())
        width = math.ceil(share * len(self._networks))
        if self.cores_per_gpu is None:
            width = max(narrowest, width)
        keys = list(islice(same_shape, min(width, self._widest)))
        if len(keys) < narrowest:
            return None
        self.hold(keys)
        return TrainJob(experiments=cast(tuple[Experiment, ...], tuple(map(self.work, keys))), stacked=True)

    def halve_bundles(self, failed_width: int) -> None:
        self._widest = min(self._widest, failed_width // 2)

    def hold(self, keys: Iterable[str]) -> None:
        for key in filter(self.lacks, keys):
            self._held.add(key)
            if key in self._ready[self._pending[key].service]:
                for ready in self._ready_lists(key):
                    del ready[key]
                self._seconds_ready[self._pending[key].service, key in self._networks] -= self._seconds[key]

    def release(self, keys: Iterable[str]) -> None:
        """These were held and are not done: they may be taken again."""
        for key in filter(self._held.__contains__, keys):
            self._held.remove(key)
            self._mark_if_ready(key)

    def record(self, keys: Iterable[str]) -> None:
        """These results are stored."""
        for key in filter(self.lacks, keys):
            self.hold([key])
            self._held.remove(key)
            self._networks.discard(key)
            service = self._pending.pop(key).service
            self.left[service] -= 1
            self.seconds_by_service[service] -= self._seconds[key]
            for dependent in self._dependents.pop(key, ()):
                self._unmet_needs[dependent] -= 1
                self._mark_if_ready(dependent)

    def _mark_if_ready(self, key: str) -> None:
        if self.lacks(key) and not self._unmet_needs[key] and key not in self._held:
            for ready in self._ready_lists(key):
                ready[key] = None
            self._seconds_ready[self._pending[key].service, key in self._networks] += self._seconds[key]

    def _ready_lists(self, key: str) -> list[OrderedDict[str, None]]:
        work = self._pending[key]
        ready = self._ready[work.service]
        return [ready, self._by_shape[work.shape]] if isinstance(work, Experiment) else [ready]


class WorkerCapacity(NamedTuple):
    """The workers that can take a job. One that has the stacked trainer counts as a GPU, whatever its device."""

    cores: int
    gpus: int = 0
    narrowest: int = 1  # of the bundles that its GPUs take
    cores_train_networks: bool = True

    def take(self, schedule: Schedule, service: Service, for_gpu: bool = False) -> Job | None:
        workers = self.cores + self.gpus
        if service != "train" or not self.gpus:
            return schedule.take(service, workers)
        if for_gpu:
            pace = schedule.cores_per_gpu or CORES_PER_UNTRIED_GPU
            # Its worker trains on its own core once that has proved faster, unless the user named the device.
            if pace < 1 and self.narrowest > 1:
                return schedule.take(service, workers)
            share = pace / (pace * self.gpus + (self.cores if self.cores_train_networks else 0))
            return schedule.take_bundle(share, self.narrowest) or schedule.take(service, workers)
        # What no GPU can train goes first, so that it is not left for the end.
        job = schedule.take(service, workers, networks=False)
        return job or (schedule.take(service, workers) if self.cores_train_networks else None)
