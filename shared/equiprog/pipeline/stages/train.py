"""The train service: experiments in, models out. It never reads a test row's outcome."""

from equiprog.models.trained import CPU, train
from equiprog.pipeline.jobs import TrainJob
from equiprog.pipeline.stages.runs import assign
from equiprog.pipeline.workspace import Workspace


def train_models(job: TrainJob, workspace: Workspace) -> None:
    waiting = list(job.experiments)
    if job.stacked and workspace.device:
        from equiprog.pipeline.stages.stacking import train_stacked

        waiting = train_stacked(waiting, workspace, workspace.device)
    for experiment in waiting:
        if assignment := assign(experiment, workspace):
            train(assignment.run)
            assignment.save(CPU)
