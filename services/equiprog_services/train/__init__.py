"""The train service: experiments in, models out. It never reads a test row's outcome."""

from equiprog.jobs import TrainJob
from equiprog.models.fitting import CPU, teach
from equiprog_services.train.courses import assign
from equiprog_services.workspace import Workspace


def train(job: TrainJob, workspace: Workspace) -> None:
    waiting = list(job.experiments)
    if job.stacked and workspace.device:
        from equiprog_services.train.stacking import train_stacked

        waiting = train_stacked(waiting, workspace, workspace.device)
    for experiment in waiting:
        if assignment := assign(experiment, workspace):
            teach(assignment.course)
            assignment.save(CPU)
