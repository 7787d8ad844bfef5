"""Which jobs can start now, and on which workers. A step costs as much as what changed, not as the whole plan."""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import NamedTuple, cast

from equiprog.pipeline.jobs import SERVICES, Experiment, Job, Service, Step, TrainJob

# Some tenths of a second of training: enough to hide the cost of a message, little to lose or to wait for.
BATCH_SAMPLES = 3_000_000
# Enough of the paper's networks that a GPU's kernels spend their time on arithmetic, and not on starting.
WIDEST_BUNDLE = 512
# How many cores a GPU counts as. On small tables it is limited by the core that validates after every epoch.
# If this is too low, the GPU just takes another bundle. If it is too high, the cores wait for the GPU at the end.
CORES_PER_GPU = 8


class Schedule:
    """A result that is not yet stored is waiting for others, ready, or held (it is being made, or failed for good)."""

    def __init__(self, experiments: Mapping[Experiment, int], steps: Iterable[Step], stored: Iterable[str]) -> None:
        done = set(stored)
        planned: dict[str, Experiment | Step] = {work.key: work for work in (*experiments, *steps)}
        self._pending = {key: work for key, work in planned.items() if key not in done}
        self._samples = {work.key: samples for work, samples in experiments.items() if work.key not in done}
        self._ready: dict[Service, OrderedDict[str, None]] = {service: OrderedDict() for service in SERVICES}
        self._by_shape: dict[Hashable | None, OrderedDict[str, None]] = defaultdict(OrderedDict)  # ready experiments
        self._networks = {work.key for work in experiments if work.shape and work.key not in done}
        self._widest = WIDEST_BUNDLE
        self._held: set[str] = set()
        self._unmet_needs: dict[str, int] = {}
        self._dependents: dict[str, list[str]] = defaultdict(list)
        self._samples_ready = 0
        self.planned = Counter(work.service for work in planned.values())
        self.left = Counter(work.service for work in self._pending.values())
        self.models_to_train = self.left["train"]
        self.samples_to_train = self.samples_left = sum(self._samples.values())
        for key, work in self._pending.items():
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

    @property
    def network_samples(self) -> int:
        return sum(self._samples[key] for key in self._networks)

    def take(self, service: Service, workers: int, networks: bool = True) -> Job | None:
        """The service's next job, if one can start. Without `networks`, it is a job of other models."""
        ready = self._ready[service] if networks else self._by_shape[None]
        # Batches shrink toward the end, so that the workers finish together.
        budget = min(BATCH_SAMPLES, self._samples_ready / (2 * workers))
        batch: list[Experiment] = []
        while ready:
            work = self._pending[next(iter(ready))]
            if not isinstance(work, Experiment):
                self.hold([work.key])
                return work
            if batch and (budget <= 0 or work.fold != batch[0].fold):
                break
            self.hold([work.key])
            batch.append(work)
            budget -= self._samples[work.key]
        return TrainJob(experiments=tuple(batch)) if batch else None

    def take_bundle(self, share: float, narrowest: int) -> TrainJob | None:
        """Networks of one shape, from any fold: this share of all that are left, within the limits of width."""
        same_shape = max((keys for shape, keys in self._by_shape.items() if shape), key=len, default=OrderedDict())
        width = max(narrowest, math.ceil(share * len(self._networks)))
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
                self._samples_ready -= self._samples.get(key, 0)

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
            self.left[self._pending.pop(key).service] -= 1
            self.samples_left -= self._samples.pop(key, 0)
            for dependent in self._dependents.pop(key, ()):
                self._unmet_needs[dependent] -= 1
                self._mark_if_ready(dependent)

    def _mark_if_ready(self, key: str) -> None:
        if self.lacks(key) and not self._unmet_needs[key] and key not in self._held:
            for ready in self._ready_lists(key):
                ready[key] = None
            self._samples_ready += self._samples.get(key, 0)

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
            share = CORES_PER_GPU / (CORES_PER_GPU * self.gpus + (self.cores if self.cores_train_networks else 0))
            return schedule.take_bundle(share, self.narrowest) or schedule.take(service, workers)
        # What no GPU can train goes first, so that it is not left for the end.
        job = schedule.take(service, workers, networks=False)
        return job or (schedule.take(service, workers) if self.cores_train_networks else None)
