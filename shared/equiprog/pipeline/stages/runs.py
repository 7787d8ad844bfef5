"""From an experiment to what a trainer is given, and from there to the store."""

from collections.abc import Callable
from typing import NamedTuple, cast

from equiprog.errors import NotApplicable
from equiprog.methods.base import Correction, Task
from equiprog.methods.crossfit.members import InnerFolds, Member
from equiprog.methods.registry import METHODS
from equiprog.models.base import TrainingData
from equiprog.models.callbacks import EarlyStopping, EpochCallback, PaperRule, TrainingRun
from equiprog.models.trained import Fit, save_fit
from equiprog.pipeline.jobs import Experiment
from equiprog.pipeline.workspace import Workspace
from equiprog.streams import random_stream


class Assignment(NamedTuple):
    run: TrainingRun[EpochCallback]
    save: Callable[[str], None]  # once it is taught, with the name of the device


def assign(experiment: Experiment, workspace: Workspace) -> Assignment | None:
    """None where nothing is left to train: its result is stored, or its method refuses and that is now stored."""
    store, key = workspace.store, experiment.key
    if store.has(key):
        return None
    try:
        if experiment.part is None:
            whole = _course(experiment, workspace)
            return Assignment(whole, lambda device: save_fit(store, key, Fit.of(whole, device)))
        member = _member_course(experiment, experiment.part, workspace)
        return Assignment(member, lambda device: Member.of(member, device).save(store, key))
    except NotApplicable as refusal:
        save_fit(store, key, refusal)
        return None


def _member_course(experiment: Experiment, part: int, workspace: Workspace) -> TrainingRun[EarlyStopping]:
    folder, seed, fold = experiment.cohort, experiment.seed, experiment.fold
    parts = workspace.kept((folder, fold, "parts"), lambda: InnerFolds.of(workspace.cohort(folder), fold, seed))
    # Each part starts from its own weights, so that their errors cancel.
    held_out, random = parts.held_out(part), random_stream(seed, "member", fold, part)
    data = TrainingData(workspace.inputs(folder, fold), parts.training(part), held_out.rows, random, random)
    return TrainingRun(experiment.model, data, EarlyStopping(experiment.model, held_out))


def _course(experiment: Experiment, workspace: Workspace) -> TrainingRun[PaperRule]:
    seed, fold, method = experiment.seed, experiment.fold, cast(Correction, METHODS[experiment.method])
    cohort, inputs = workspace.cohort(experiment.cohort), workspace.inputs(experiment.cohort, fold)
    if method.searches and cohort.why_no_distances:
        raise NotApplicable(cohort.why_no_distances)
    training, validation, members = cohort.training(fold), cohort.validation(fold), cohort.members(experiment.target)
    neighbours = dict(zip(method.searches, map(workspace.neighbours, experiment.neighbours), strict=False))
    # Not by the target's name: the same patients get the same correction, whatever they are called.
    random = random_stream(seed, "training", fold, experiment.method, experiment.units)
    corrected = method.apply(Task(training, members[training.rows], experiment.units, random, neighbours))
    data = TrainingData(inputs, corrected, validation.rows, random_stream(seed, "weights", fold), random)
    callback = PaperRule(experiment.model, validation, members[validation.rows], experiment.threshold)
    return TrainingRun(experiment.model, data, callback)
