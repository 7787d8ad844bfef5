"""The train service: experiments in, models out. It never reads a test row's outcome."""

from typing import cast

from equiprog.corrections import CORRECTIONS
from equiprog.corrections.base import Correction, Task
from equiprog.crossfit.members import Member, Parts
from equiprog.errors import NotApplicable
from equiprog.jobs import Experiment, TrainJob
from equiprog.models.base import Lesson
from equiprog.models.epochs import ByLoss, Course
from equiprog.models.fitting import CPU, Fit, fit, save_fit, teach
from equiprog.streams import random_stream
from equiprog_services.workspace import Workspace


def train(job: TrainJob, workspace: Workspace) -> None:
    for experiment in job.experiments:
        if workspace.store.has(experiment.key):
            continue
        try:
            if experiment.part is None:
                save_fit(workspace.store, experiment.key, _run(experiment, workspace))
            else:
                _run_part(experiment, experiment.part, workspace).save(workspace.store, experiment.key)
        except NotApplicable as refusal:
            save_fit(workspace.store, experiment.key, refusal)


def _run_part(experiment: Experiment, part: int, workspace: Workspace) -> Member:
    folder, seed, fold = experiment.cohort, experiment.seed, experiment.fold
    parts = workspace.kept((folder, fold, "parts"), lambda: Parts.of(workspace.cohort(folder), fold, seed))
    # Each part starts from its own weights, so that their errors cancel.
    held_out, random = parts.held_out(part), random_stream(seed, "member", fold, part)
    lesson = Lesson(workspace.inputs(folder, fold), parts.training(part), held_out.rows, random, random)
    teach(course := Course(experiment.model, lesson, ByLoss(experiment.model, held_out)))
    return Member.of(course, CPU)


def _run(experiment: Experiment, workspace: Workspace) -> Fit:
    seed, fold, method = experiment.seed, experiment.fold, cast(Correction, CORRECTIONS[experiment.method])
    cohort, inputs = workspace.cohort(experiment.cohort), workspace.inputs(experiment.cohort, fold)
    if method.searches and cohort.why_no_distances:
        raise NotApplicable(cohort.why_no_distances)
    training, validation, members = cohort.training(fold), cohort.validation(fold), cohort.members(experiment.target)
    neighbours = dict(zip(method.searches, map(workspace.neighbours, experiment.neighbours), strict=False))
    # Not by the target's name: the same patients get the same correction, whatever they are called.
    random = random_stream(seed, "training", fold, experiment.method, experiment.units)
    corrected = method.apply(Task(training, members[training.rows], experiment.units, random, neighbours))
    lesson = Lesson(inputs, corrected, validation.rows, random_stream(seed, "weights", fold), random)
    return fit(experiment.model, lesson, validation, members[validation.rows], experiment.threshold)
