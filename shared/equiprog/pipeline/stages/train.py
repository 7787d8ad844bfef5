"""The train stage: experiments in, models out. It never reads a test row's outcome."""

from equiprog.models.trained import TrainedModel, train
from equiprog.pipeline.jobs import TrainJob
from equiprog.pipeline.stages.training_runs import training_run
from equiprog.pipeline.workspace import Workspace


def train_models(job: TrainJob, workspace: Workspace) -> None:
    waiting = list(job.experiments)
    if job.stacked and workspace.device:
        from equiprog.pipeline.stages.stacking import train_stacked  # brings torch

        waiting = train_stacked(waiting, workspace, workspace.device)
    for experiment in waiting:
        if run := training_run(experiment, workspace):
            train(run)
            TrainedModel.of(run).save(workspace.store, experiment.key)
