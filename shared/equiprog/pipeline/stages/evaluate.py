"""The evaluate service: models in; the chosen units, test predictions and metrics out."""

from functools import partial
from typing import cast

import numpy as np

from equiprog.arrays import Array
from equiprog.data.groups import OWN, ROUTED
from equiprog.errors import NotApplicable
from equiprog.evaluation.results import Evaluation, Predictions, score_groups, threshold_probability_of
from equiprog.methods.base import PostProcessor
from equiprog.methods.registry import METHODS
from equiprog.models.trained import load_fit
from equiprog.pipeline.jobs import EvaluateJob, EveryGroupJob, RouteJob
from equiprog.pipeline.stages.choosing import choose_folds
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def evaluate(job: EvaluateJob, workspace: Workspace) -> None:
    cohort = workspace.cohort(job.cohort)
    result = partial(Evaluation, method=job.method, target=job.target.name, model=job.model)
    try:
        chosen = choose_folds(job, cohort, workspace.store)
    except NotApplicable as refusal:
        refused = result(not_applicable=refusal.reason, private_note=refusal.counts)
        artifacts.save(workspace.store, job.key, refused, vars(Predictions.none()))
        return
    parts = []
    for fold, own in enumerate(chosen):
        test = cohort.partition(fold).test
        parts.append(Predictions.of(fold, test, own.fit.scores(cohort.inputs(fold, test)), own.fit.decision))
    predictions, choices = Predictions.joined(parts), [own.choice for own in chosen]
    original = artifacts.load(workspace.store, job.original, Evaluation)[0].choices if job.original else choices
    tested = result(
        private_note=" ".join(own.counts for own in chosen if own.counts),
        metrics=score_groups(cohort, predictions, job.groups, threshold_probability_of(original)),
        choices=choices,
        candidates=[candidate for own in chosen for candidate in own.candidates],
    )
    artifacts.save(workspace.store, job.key, tested, vars(predictions))


def route(job: RouteJob, workspace: Workspace) -> None:
    artifacts.save(workspace.store, job.key, *routed(job, workspace))


def routed(job: RouteJob, workspace: Workspace) -> tuple[Evaluation, dict[str, Array]]:
    cohort, refusals = workspace.cohort(job.cohort), []
    uncorrected, columns = artifacts.load(workspace.store, job.original, Evaluation)
    original = columns
    for target, key in reversed(job.routes):
        members = cohort.members(target)[columns["row"]]
        evaluation, own = artifacts.load(workspace.store, key, Evaluation)
        if evaluation.not_applicable:
            refusals.append(evaluation.not_applicable)
            own = original
        columns = {name: np.where(members, own[name], column) for name, column in columns.items()}
    result = partial(Evaluation, method=job.method, target=ROUTED, model=job.model)
    if len(refusals) == len(job.routes):
        return result(not_applicable=refusals[-1]), vars(Predictions.none())
    metrics = score_groups(cohort, Predictions(**columns), job.groups, threshold_probability_of(uncorrected.choices))
    return result(metrics=metrics), columns


def decide_own(job: EveryGroupJob, workspace: Workspace) -> None:
    cohort, method = workspace.cohort(job.cohort), cast(PostProcessor, METHODS[job.method])
    original, tested = artifacts.load(workspace.store, job.original, Evaluation)
    folds = []
    for choice in original.choices:
        fit, validation = load_fit(workspace.store, choice.fit), cohort.validation(choice.fold)
        scores = fit.scores(cohort.inputs(choice.fold, validation.rows))
        folds.append((fit.decision, validation, scores, np.flatnonzero(tested["fold"] == choice.fold)))
    metrics = []
    for group in job.groups:
        members, parts = cohort.members(group), []
        for fold, (decision, validation, scores, test) in enumerate(folds):
            if cohort.may_read(group) and not validation.lacking(members):
                own = validation.of(members), scores[members[validation.rows]]
                decision = method.decide(*own, decision, job.threshold)
            at = test[members[tested["row"][test]]]
            parts.append(Predictions.of(fold, tested["row"][at], tested["score"][at], decision))
        metrics += score_groups(cohort, Predictions.joined(parts), [group], threshold_probability_of(original.choices))
    result = Evaluation(method=job.method, target=OWN, model=job.model, metrics=metrics)
    artifacts.save(workspace.store, job.key, result, vars(Predictions.none()))
