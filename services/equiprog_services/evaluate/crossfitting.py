"""Combining each fold's cross-fitted models, and testing the result."""

from statistics import median_low
from typing import Any, cast

import numpy as np

from equiprog.cohort.groups import Group
from equiprog.cohort.model import Cohort
from equiprog.corrections import CORRECTIONS
from equiprog.corrections.crossfit import Crossfit
from equiprog.crossfit.ensemble import Ensemble, fit_ensemble
from equiprog.crossfit.members import Member, Parts
from equiprog.crossfit.mixture import Mixture
from equiprog.errors import NotApplicable
from equiprog.jobs import CrossfitJob
from equiprog.scoring.evaluation import Choice, Evaluation, Predictions, score_groups, trade_off_of
from equiprog.store import artifacts
from equiprog_services.workspace import Workspace


def evaluate_crossfit(job: CrossfitJob, workspace: Workspace) -> None:
    cohort, choices, parts = workspace.cohort(job.cohort), [], []
    try:
        for fold in range(len(job.members)):
            ensemble, choice = combine(job, fold, workspace)
            choices.append(choice)
            parts.append(_test(ensemble, cohort, fold))
    except NotApplicable as refusal:
        refused = Evaluation(method=job.method, target="", model=job.model, not_applicable=refusal.reason)
        artifacts.save(workspace.store, job.key, refused, vars(Predictions.none()))
        return
    predictions = Predictions.joined(parts)
    original, _ = artifacts.load(workspace.store, job.original, Evaluation)
    metrics = score_groups(cohort, predictions, job.groups, trade_off_of(original.choices))
    tested = Evaluation(method=job.method, target="", model=job.model, metrics=metrics, choices=choices)
    artifacts.save(workspace.store, job.key, tested, vars(predictions))


def combine(job: CrossfitJob, fold: int, workspace: Workspace) -> tuple[Ensemble, Choice]:
    """No test row's outcome is read here."""
    cohort, inputs = workspace.cohort(job.cohort), workspace.inputs(job.cohort, fold)
    members = [[Member.load(workspace.store, key) for key in kinds] for kinds in job.members[fold]]
    parts, method = Parts.of(cohort, fold, job.seed), cast(Crossfit, CORRECTIONS[job.method])
    ensemble = fit_ensemble(cohort, inputs, parts, members, job.targets, job.threshold, method.equal_recall)
    mixture, epoch = ensemble.mixture, median_low(kinds[0].manifest.epoch for kinds in members)
    return ensemble, Choice(fold=fold, units=1, epoch=epoch, threshold=mixture.threshold, note=_note(mixture), fit="")


def _test(ensemble: Ensemble, cohort: Cohort, fold: int) -> Predictions:
    test = cohort.partition(fold).test
    risks, flagged = ensemble(cohort.inputs(fold, test), lambda group: cohort.members(group)[test])
    # Calibration is part of the model, so its score is its risk.
    return Predictions(test, np.full(len(test), fold, np.int16), risks, risks, flagged)


def _note(mixture: Mixture) -> str:
    changes: dict[str, list[tuple[Group, Any]]] = {
        "an expert serves": mixture.experts,
        "the threshold is lower for": mixture.lowered,
    }
    return "; ".join(f"{what} {', '.join(group.name for group, _ in own)}" for what, own in changes.items() if own)
