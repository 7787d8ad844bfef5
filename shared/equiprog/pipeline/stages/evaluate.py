"""The evaluate stage: models in; each fold's fit, its test predictions and their metrics out."""

from functools import partial

import numpy as np

from equiprog.data.groups import EVERYONE, OWN, ROUTED
from equiprog.errors import NotApplicable
from equiprog.evaluation.fitted import RoutedModel
from equiprog.evaluation.results import Evaluation, Predictions, score_groups
from equiprog.methods.base import FoldFit, Request
from equiprog.methods.registry import METHODS
from equiprog.models.trained import TrainedModel
from equiprog.pipeline.jobs import EvaluateJob, EveryGroupJob, RouteJob
from equiprog.pipeline.workspace import Workspace


def fit_folds(job: EvaluateJob, workspace: Workspace) -> list[FoldFit]:
    """Raises NotApplicable if a fold has no model, or if the method was refused and so corrected none."""
    fits = [
        METHODS[job.method].fit(workspace.fold(job.cohort, index, job.seed), job.request, models, workspace.store)
        for index, models in enumerate(job.folds)
    ]
    refusal = next((fit.refusal for fit in fits if fit.refusal), None)
    if refusal and all(candidate.units == 1 for fit in fits for candidate in fit.candidates):
        raise refusal
    return fits


def evaluate(job: EvaluateJob, workspace: Workspace) -> None:
    cohort = workspace.cohort(job.cohort)
    result = partial(Evaluation, method=job.method, target=job.request.target.name, model=job.model)
    try:
        fits = fit_folds(job, workspace)
    except NotApplicable as refusal:
        workspace.save_evaluation(job.key, result(not_applicable=refusal.reason, private_note=refusal.counts))
        return
    predictions = Predictions.on_test_rows(cohort, [fit.model for fit in fits])
    evaluation = result(
        private_note=" ".join(fit.counts for fit in fits if fit.counts),
        choices=[fit.choice for fit in fits],
        candidates=[candidate for fit in fits for candidate in fit.candidates],
    )
    original = workspace.evaluation(job.original)[0] if job.original else evaluation
    metrics = score_groups(cohort, predictions, job.groups, original.threshold_probability)
    workspace.save_evaluation(job.key, evaluation.model_copy(update={"metrics": metrics}), predictions)


def route(job: RouteJob, workspace: Workspace) -> None:
    workspace.save_evaluation(job.key, *routed(job, workspace))


def routed(job: RouteJob, workspace: Workspace) -> tuple[Evaluation, Predictions | None]:
    """A target on which the method could not run gets the original."""
    cohort, result = (
        workspace.cohort(job.cohort),
        partial(Evaluation, method=job.method, target=ROUTED, model=job.model),
    )
    original, uncorrected = workspace.evaluation(job.original)
    routes, refusals = [], []
    for group, key in job.routes:
        evaluation, predictions = workspace.evaluation(key)
        routes.append((group, uncorrected if evaluation.not_applicable else predictions))
        refusals.append(evaluation.not_applicable)
    if all(refusals):
        return result(not_applicable=refusals[0]), None
    deployed = RoutedModel([*routes, (EVERYONE, uncorrected)])
    predicted = deployed.predict(np.arange(len(uncorrected.row)), cohort.membership.take(uncorrected.row))
    predictions = Predictions(uncorrected.row, uncorrected.fold, *predicted)
    return result(metrics=score_groups(cohort, predictions, job.groups, original.threshold_probability)), predictions


def post_process_every_group(job: EveryGroupJob, workspace: Workspace) -> None:
    cohort, (original, tested) = workspace.cohort(job.cohort), workspace.evaluation(job.original)
    folds, metrics = [], []
    for choice in original.choices:
        fold, model = workspace.fold(job.cohort, choice.fold, 0), TrainedModel.load(workspace.store, choice.fit)
        scores = model.predictor.scores(cohort.inputs(fold.index, fold.validation.rows))
        folds.append((fold, model.decision, scores, np.flatnonzero(tested.fold == fold.index)))
    for group in job.groups:
        members, parts = cohort.members(group), []
        request = Request(method=job.method, target=group, threshold=job.threshold)
        for fold, common, scores, test in folds:
            decision = METHODS[job.method].decision_for(fold, request, scores[members[fold.validation.rows]], common)
            at = test[members[tested.row[test]]]
            parts.append(Predictions(tested.row[at], tested.fold[at], tested.score[at], *decision(tested.score[at])))
        metrics += score_groups(cohort, Predictions.joined(parts), [group], original.threshold_probability)
    workspace.save_evaluation(job.key, Evaluation(method=job.method, target=OWN, model=job.model, metrics=metrics))
