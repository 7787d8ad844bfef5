"""Sharing a study's training between cores and GPUs."""

from typing import NamedTuple

from equiprog.pipeline.jobs import Job, Service
from equiprog.pipeline.schedule import Schedule

# How many cores a GPU counts as. On small tables it is limited by the core that validates after every epoch.
# If this is too low, the GPU just takes another bundle. If it is too high, the cores wait for the GPU at the end.
CORES_PER_GPU = 8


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
