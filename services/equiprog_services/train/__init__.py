"""The train service: experiments in, models out. It never reads a test row's outcome."""

from typing import cast

from equiprog.corrections import CORRECTIONS
from equiprog.corrections.base import Correction, Task
from equiprog.errors import NotApplicable
from equiprog.jobs import Experiment, TrainJob
from equiprog.models.base import Lesson
from equiprog.models.fitting import Fit, fit, save_fit
from equiprog.streams import random_stream
from equiprog_services.workspace import Workspace


def train(job: TrainJob, workspace: Workspace) -> None:
    for experiment in job.experiments:
        if not workspace.store.has(experiment.key):
            save_fit(workspace.store, experiment.key, _run(experiment, workspace))


def _run(experiment: Experiment, workspace: Workspace) -> Fit | NotApplicable:
    seed, fold, method = experiment.seed, experiment.fold, cast(Correction, CORRECTIONS[experiment.method])
    cohort, inputs = workspace.cohort(experiment.cohort), workspace.inputs(experiment.cohort, fold)
    if method.searches and cohort.manifest.hourly:
        return NotApplicable("it needs distances between rows, and the rows of an hourly task differ in length")
    training, validation, members = cohort.training(fold), cohort.validation(fold), cohort.members(experiment.target)
    neighbours = dict(zip(method.searches, map(workspace.neighbours, experiment.neighbours), strict=False))
    random = random_stream(seed, "training", fold, experiment.method, experiment.target.name, experiment.units)
    try:
        corrected = method.apply(Task(training, members[training.rows], experiment.units, random, neighbours))
    except NotApplicable as refusal:
        return refusal
    lesson = Lesson(inputs, corrected, validation.rows, random_stream(seed, "weights", fold), random)
    return fit(experiment.model, lesson, validation, members[validation.rows], experiment.threshold)
