"""The evaluate service: models in; the chosen units, test predictions and metrics out."""

import numpy as np

from equiprog.cohort.groups import EVERYONE, ROUTED
from equiprog.jobs import EvaluateJob, RouteJob
from equiprog.models.fitting import Fit, load_fit
from equiprog.scoring.evaluation import Candidate, Choice, Evaluation, Predictions, score_groups
from equiprog.scoring.selection import choose, figures
from equiprog.store import artifacts
from equiprog_services.workspace import Workspace


def evaluate(job: EvaluateJob, workspace: Workspace) -> None:
    cohort = workspace.cohort(job.cohort)
    choices, candidates, columns = [], [], []
    for fold, offered in enumerate(job.folds):
        models, rivals = _candidates(job, fold, workspace)
        best = choose([rival.figures for rival in rivals]) if len(rivals) > 1 else 0
        model, winner, test = models[best], rivals[best], cohort.partition(fold).test
        scores = model.scores(cohort.inputs(fold, test))
        columns.append((test, np.full(len(test), fold, np.int16), scores, *model.decision(scores)))
        candidates += rivals
        choices.append(
            Choice(
                fold=fold,
                units=winner.units,
                epoch=winner.epoch,
                threshold=model.decision.threshold,
                note=offered.note,
                fit=offered.models[winner.units],
            )
        )
    predictions = Predictions(*map(np.concatenate, zip(*columns, strict=True)))
    metrics = score_groups(cohort, predictions, job.groups)
    result = Evaluation(
        method=job.method,
        target=job.target.name,
        model=job.model,
        metrics=metrics,
        choices=choices,
        candidates=candidates,
    )
    artifacts.save(workspace.store, job.key, result, vars(predictions))


def _candidates(job: EvaluateJob, fold: int, workspace: Workspace) -> tuple[list[Fit], list[Candidate]]:
    cohort, models, candidates = workspace.cohort(job.cohort), [], []
    for units, key in job.folds[fold].models.items():
        model = load_fit(workspace.store, key)
        epoch, history = model.manifest.epoch, dict(enumerate(model.manifest.history, 1))
        if units == 1 and job.target != EVERYONE:
            # One unit is the original model at its own epoch, which has yet to be judged on this target.
            validation = cohort.validation(fold)
            scores, members = model.scores(cohort.inputs(fold, validation.rows)), cohort.members(job.target)
            history = {epoch: figures(validation, scores, model.decision, members[validation.rows])}
        models.append(model)
        candidates.append(Candidate(fold=fold, units=units, epoch=epoch, history=history))
    return models, candidates


def route(job: RouteJob, workspace: Workspace) -> None:
    cohort, (_, columns) = (
        workspace.cohort(job.cohort),
        artifacts.load(workspace.store, job.original, Evaluation),
    )
    for target, key in reversed(job.routes):
        members = cohort.members(target)[columns["row"]]
        _, own = artifacts.load(workspace.store, key, Evaluation)
        columns = {name: np.where(members, own[name], column) for name, column in columns.items()}
    metrics = score_groups(cohort, Predictions(**columns), job.groups)
    artifacts.save(
        workspace.store,
        job.key,
        Evaluation(method=job.method, target=ROUTED, model=job.model, metrics=metrics),
        columns,
    )
