"""Sharing a study's training between cores and GPUs."""

from typing import NamedTuple

from equiprog.pipeline.jobs import Job, Service
from equiprog.pipeline.schedule import Schedule

# How many cores a GPU is reckoned to equal. On small tables its own core, which judges every epoch, sets its pace.
# Too low a figure only brings it back for another bundle; too high a one leaves the cores waiting for it.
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
            share = CORES_PER_GPU / (CORES_PER_GPU * self.gpus + self.cores * self.cores_train_networks)
            return schedule.take_bundle(share, self.narrowest) or schedule.take(service, workers)
        # What no GPU can train goes first, so that it is not left for the end.
        job = schedule.take(service, workers, networks=False)
        return job or (schedule.take(service, workers) if self.cores_train_networks else None)
