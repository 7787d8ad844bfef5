"""Whom each of a method's models would serve, with which risks and from which threshold.

It reads only the study's test results, so `run.json` states the very thresholds that `export` gives its models.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import routing
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.partition import TRAIN, Validation
from equiprog.errors import NotApplicable
from equiprog.evaluation.deployment import Recalibration, matching_threshold
from equiprog.evaluation.results import Evaluation, Predictions
from equiprog.evaluation.selection import TOLERANCE
from equiprog.methods.base import Fold, Request
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.methods.repairs.original import stated_risk
from equiprog.models.formula import Formula
from equiprog.models.given_score import as_baseline
from equiprog.pipeline.jobs import ReportJob
from equiprog.pipeline.workspace import Workspace
from equiprog.results import StudyResults

# With fewer test rows left to it by earlier targets, a target is measured on all its rows.
FEWEST_ROWS = 30
# Among fewer events, sensitivity is too noisy to set a threshold by, and the flag rate stands in for it.
MANY_EVENTS = 300


@dataclass(frozen=True)
class DeployedRoute:
    """A row takes the first route whose group it is in. The last is everyone's."""

    group: Group
    name: str  # as `predict` gives it
    source: Evaluation  # whose fold models it stands for
    target: Group  # that they were trained for
    rows: Mask  # of the cohort, on which its model is put on their scale
    recalibration: Recalibration | None  # of their risks; None where they were calibrated out of fold already
    threshold: float
    tested: Predictions  # the study's flags, with the risks that this route states
    moved: bool = False  # the method inflated its risks, so the threshold that the folds chose means another risk
    formula: Formula | None = None  # of a given score, fitted on all rows


def with_all_rows_training(cohort: Cohort, min_cell: int) -> Cohort:
    """Rare levels are pooled even where the study did not pool them: under a preset, or in 0.1.0."""
    manifest = cohort.manifest.model_copy(update={"folds": 1, "cross_validated": False, "pooled_under": min_cell})
    return replace(cohort, manifest=manifest, part=np.full_like(cohort.part, TRAIN), encoders=(), scalings=())


def median_units(evaluation: Evaluation) -> int:
    return median_low(choice.units for choice in evaluation.choices)


class Deployment:
    """Of one model of a study's grid."""

    def __init__(self, results: StudyResults, job: ReportJob, workspace: Workspace, label: str) -> None:
        self._results, self._cohort, self._workspace = results, results.cohort, workspace
        named = zip(results.evaluations, job.evaluations, strict=True)
        self._keys = {(found.method, found.target): key for found, key in named if found.model == label}
        self._original = as_baseline(self._cohort, *self._tested(ORIGINAL, EVERYONE))[0]
        self._repeats = 1 if self._cohort.manifest.cross_validated else self._cohort.manifest.folds

    def recommended(self) -> tuple[str, list[Group]]:
        """The method, and the targets that it is recommended for, in the study's order."""
        advice = self._results.recommendation
        if advice is None:
            return ORIGINAL, []
        order, targets = [*self._results.targets, *advice.targets], advice.targets
        if METHODS[advice.method].targeted:
            # Under `group_blind` it was judged with every route, and not only those of the targets that it helps.
            judged = next(verdicts for verdicts in self._results.judgements if verdicts.method == advice.method)
            targets = [target.group for target in judged.served]
        return advice.method, sorted(targets, key=order.index)

    def routes(self, method: str, targets: Sequence[Group]) -> list[DeployedRoute]:
        """`targets` get a model of their own, if the method has any. Raises NotApplicable where it was not tested."""
        shared = self._score_routes if self._cohort.manifest.score else self._shared_routes
        if not METHODS[method].targeted:
            return shared(method)
        (common,), routes = shared(ORIGINAL), []
        left = np.ones_like(self._cohort.outcome)
        for group, target in routing(self._cohort, targets):
            # Earlier targets may have taken all its rows.
            if (left & self._cohort.members(group)).any():
                routes.append(self._target_route(method, group, target, self._served(group, left), common))
            left &= ~self._cohort.members(group)
        return routes if routes and routes[-1].group == EVERYONE else [*routes, common]

    def _score_routes(self, method: str, target: Group = EVERYONE) -> list[DeployedRoute]:
        """A formula is fitted once more, on all rows. The folds' formulas stand in for it in the figures."""
        study, (source, tested) = self._results.study, self._tested(method, target)
        cohort = with_all_rows_training(self._cohort, study.min_cell)
        seen = Fold(cohort, 0, study.seed).untested
        request = Request(method=method, target=target, rule=study.decision_rule, targets=tuple(self._results.targets))
        formula, rows = METHODS[method].formula(cohort, seen, request), cohort.members(target)
        threshold = formula.threshold if formula else stated_risk(cohort, seen, study.threshold)
        if threshold is None:
            threshold = self._threshold(tested, rows)
        name = f"{method} for {target.name}" if target != EVERYONE else method
        tested = self._original if method == ORIGINAL else tested
        return [DeployedRoute(target, name, source, target, rows, None, threshold, tested, formula=formula)]

    def _shared_routes(self, method: str) -> list[DeployedRoute]:
        """One model for everyone, after any targets that its folds flagged from a lower risk."""
        source, tested = self._tested(method, EVERYONE)
        everyone = np.ones_like(self._cohort.outcome)
        # A fold with no one stored model is an ensemble, which was calibrated on all the rows that it saw.
        recalibration = self._recalibration(tested, everyone) if source.choices[0].fit else None
        below = tested.risk < np.array([choice.threshold for choice in source.choices])[tested.fold] - TOLERANCE
        below &= tested.flagged
        lowered = self._lowered(tested, below)
        tested = replace(tested, risk=recalibration(tested.risk)) if recalibration else tested
        routes, left = [], everyone.copy()
        for group in *lowered, EVERYONE:
            if group != EVERYONE and not (left & self._cohort.members(group))[tested.row[below]].any():
                continue
            stated = self._results.study.threshold.risk if group == EVERYONE else None
            threshold = self._threshold(tested, self._served(group, left)) if stated is None else stated
            routes.append(DeployedRoute(group, method, source, EVERYONE, everyone, recalibration, threshold, tested))
            left &= ~self._cohort.members(group)
        *lower, common = routes
        lower = [route for route in lower if route.threshold < common.threshold]
        return [*sorted(lower, key=lambda route: route.threshold), common]

    def _lowered(self, tested: Predictions, below: Mask) -> list[Group]:
        """The targets that explain the flags `below` the common threshold, the one that has the lowest first.

        A fold that lowers a target's threshold flags all its rows from there up, which one that overlaps it lacks.
        """
        lowered = {}
        for target in filter(self._cohort.may_read, self._results.targets):
            members = self._cohort.members(target)[tested.row]
            for fold in np.unique(tested.fold[below & members]):
                rows = members & (tested.fold == fold)
                if tested.flagged[rows & (tested.risk >= tested.risk[rows & below].min())].all():
                    lowered[target] = self._threshold(tested, self._cohort.members(target))
                    break
        return sorted(lowered, key=lowered.__getitem__)

    def _target_route(self, name: str, group: Group, target: Group, rows: Mask, common: DeployedRoute) -> DeployedRoute:
        method, (source, tested) = METHODS[name], self._tested(name, target)
        # A median of one unit is the original, whatever some folds chose.
        if all(choice.note for choice in source.choices) if method.post_processes else median_units(source) == 1:
            return replace(common, group=group)
        if not rows[tested.row].any():
            raise NotApplicable(f"no test row is of {target.name}")
        if self._cohort.manifest.score:
            return self._score_routes(name, target)[0]
        if method.post_processes:
            # The original's risks are the same scores, without the noise of a few validation rows in each fold.
            recalibration = common.recalibration if method.risks_of else self._recalibration(self._original, rows)
            route = replace(common, group=group, name=f"{name} for {target.name}", recalibration=recalibration)
            tested = replace(self._original, flagged=tested.flagged)
        else:
            name, recalibration = (
                f"{name} for {target.name} at {median_units(source)} units",
                self._recalibration(tested, rows),
            )
            route = DeployedRoute(group, name, source, target, rows, recalibration, 0, tested, moved=group != EVERYONE)
        assert recalibration
        tested = replace(tested, risk=recalibration(tested.risk))
        stated = None if route.moved else self._results.study.threshold.risk
        return replace(route, tested=tested, threshold=self._threshold(tested, rows) if stated is None else stated)

    def _tested(self, method: str, target: Group) -> tuple[Evaluation, Predictions]:
        evaluation, predictions = self._workspace.evaluation(self._keys[method, target.name])
        if evaluation.not_applicable:
            raise NotApplicable(evaluation.not_applicable)
        return evaluation, predictions

    def _served(self, group: Group, left: Mask) -> Mask:
        members = self._cohort.members(group)
        return members & left if (members & left)[self._original.row].sum() >= FEWEST_ROWS else members

    def _recalibration(self, tested: Predictions, members: Mask) -> Recalibration:
        cohort, at = self._cohort, members[tested.row]
        rows = tested.row[at]
        # The study is over, so its test rows may now calibrate what is put to use.
        held_out = Validation(rows, cohort.outcome[rows], cohort.weight[rows])
        return Recalibration.fit(held_out, tested.risk[at], self._original.risk[at], self._repeats)

    def _threshold(self, tested: Predictions, members: Mask) -> float:
        """The one that catches as many events as the folds' thresholds did, or that flags as many rows."""
        cohort, at = self._cohort, members[tested.row]
        events = at & cohort.outcome[tested.row]
        if events.sum() / self._repeats >= MANY_EVENTS and self._results.study.threshold.flag_rate is None:
            at = events
        return matching_threshold(tested.risk[at], tested.flagged[at], cohort.weight[tested.row[at]])


def recommendation_record(results: StudyResults, job: ReportJob, workspace: Workspace) -> dict[str, Any]:
    """What `export` writes by default, as `run.json` has it."""
    deployment = Deployment(results, job, workspace, results.evaluations[0].model)
    method, targets = deployment.recommended()
    thresholds = {
        route.group.name or route.group.label: route.threshold for route in deployment.routes(method, targets)
    }
    return {"method": method, "targets": [target.name for target in targets], "thresholds": thresholds}
