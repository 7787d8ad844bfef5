"""Combining each fold's cross-fitted models, and testing the result."""

from statistics import median_low
from typing import Any, cast

import numpy as np

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import Group
from equiprog.errors import NotApplicable
from equiprog.evaluation.results import Choice, Evaluation, Predictions, score_groups, threshold_probability_of
from equiprog.methods.crossfit.ensemble import Ensemble, fit_ensemble
from equiprog.methods.crossfit.members import InnerFolds, Member
from equiprog.methods.crossfit.method import Crossfit
from equiprog.methods.crossfit.mixture import Mixture
from equiprog.methods.registry import METHODS
from equiprog.pipeline.jobs import CrossfitJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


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
    metrics = score_groups(cohort, predictions, job.groups, threshold_probability_of(original.choices))
    tested = Evaluation(method=job.method, target="", model=job.model, metrics=metrics, choices=choices)
    artifacts.save(workspace.store, job.key, tested, vars(predictions))


def combine(job: CrossfitJob, fold: int, workspace: Workspace) -> tuple[Ensemble, Choice]:
    """No test row's outcome is read here."""
    cohort, inputs = workspace.cohort(job.cohort), workspace.inputs(job.cohort, fold)
    members = [[Member.load(workspace.store, key) for key in kinds] for kinds in job.members[fold]]
    parts, method = InnerFolds.of(cohort, fold, job.seed), cast(Crossfit, METHODS[job.method])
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
