"""The train service: experiments in, models out. It never reads a test row's outcome."""

from equiprog.corrections import CORRECTIONS
from equiprog.jobs import Experiment, TrainJob
from equiprog.models.fitting import Fit, fit
from equiprog.models.mlp import initial_weights
from equiprog.store import artifacts
from equiprog.streams import random_stream
from equiprog_services.workspace import Workspace


def train(job: TrainJob, workspace: Workspace) -> None:
    for experiment in job.experiments:
        if not workspace.store.has(experiment.key):
            model = _run(experiment, workspace)
            artifacts.save(workspace.store, experiment.key, model.manifest, model.arrays())


def _run(experiment: Experiment, workspace: Workspace) -> Fit:
    seed, fold = experiment.seed, experiment.fold
    cohort, inputs = workspace.cohort(experiment.cohort), workspace.inputs(experiment.cohort, fold)
    training, validation, members = (
        cohort.training(fold),
        cohort.validation(fold),
        cohort.members(experiment.target),
    )
    # Every model of a fold starts from the same weights, so that comparisons are paired.
    start = initial_weights(inputs.columns, experiment.model.hidden, random_stream(seed, "weights", fold))
    random = random_stream(seed, "training", fold, experiment.method, experiment.target.name, experiment.units)
    corrected = CORRECTIONS[experiment.method].apply(training, members[training.rows], experiment.units, random)
    return fit(
        start,
        inputs,
        corrected,
        validation,
        members[validation.rows],
        experiment.model,
        experiment.threshold,
        random,
    )
