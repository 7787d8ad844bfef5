"""Methods that keep the original model, and change how a group's scores become risks and flags."""

from abc import abstractmethod

from equiprog.arrays import Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Validation
from equiprog.errors import NotApplicable
from equiprog.evaluation.fitted import CalibratedModel
from equiprog.evaluation.results import Choice
from equiprog.evaluation.selection import Decision
from equiprog.evaluation.threshold_rule import DecisionRule
from equiprog.methods.base import (
    ORIGINAL,
    Complexity,
    Fold,
    FoldFit,
    FoldPlan,
    Method,
    Request,
    StoredModels,
    TrainingOptions,
    needs_original,
    original_candidate,
    target_scores,
    why_unvalidated,
)
from equiprog.methods.repairs.original import score_of, stated_risk, untouched
from equiprog.models.formula import Formula
from equiprog.models.trained import TrainedModel
from equiprog.store import Store


class PostProcessor(Method):
    targeted = post_processes = keeps_order = takes_score = True
    section = "thresholds"
    complexity = Complexity.CALIBRATIONS

    @abstractmethod
    def decide(self, group: Validation, scores: Floats, original: Decision, rule: DecisionRule) -> Decision:
        """`group` is the group's validation rows, which hold both classes, and `scores` the original model's."""

    def adjust(
        self, group: Validation, scores: Floats, original: Formula, rule: DecisionRule, risk: float | None
    ) -> Formula:
        """As `decide`, for a given score. `risk` is the one that the threshold in use stands for, if there is one."""
        raise NotApplicable("it has no form for a given score")

    def formula(self, cohort: Cohort, seen: Validation, request: Request) -> Formula:
        original, members = untouched(cohort, seen, request.rule), cohort.members(request.target)
        if seen.lacking(members) or not cohort.may_read(request.target):
            return original
        group, risk = seen.of(members), stated_risk(cohort, seen, request.rule)
        return self.adjust(group, score_of(cohort)[1][group.rows], original, request.rule, risk)

    def plan(self, fold: Fold, request: Request, options: TrainingOptions) -> FoldPlan:
        if fold.cohort.manifest.score:
            lacking = fold.untested.lacking(fold.cohort.members(request.target))
            return FoldPlan([], f"the target has no {lacking} outside the test rows" if lacking else "")
        return FoldPlan([needs_original(fold, request, options)], why_unvalidated(fold, request.target))

    def fit(self, fold: Fold, request: Request, models: StoredModels, store: Store) -> FoldFit:
        if not fold.cohort.may_read(request.target):
            raise NotApplicable("it would read an attribute in `group_blind`")
        name = ORIGINAL if models.note else f"{request.method} for {request.target.name}"
        if fold.cohort.manifest.score:
            formula = self.formula(fold.cohort, fold.untested, request)
            return FoldFit(formula, name, Choice.of_repair(fold.index, formula.threshold, models.note))
        (key,) = models.keys
        original = TrainedModel.load(store, key)
        scores, epoch = target_scores(original, fold, request.target), original.manifest.epoch
        decision = self.decision_for(fold, request, scores, original.decision)
        return FoldFit(
            CalibratedModel(original.predictor, decision),
            name,
            Choice(fold=fold.index, units=1, epoch=epoch, threshold=decision.threshold, note=models.note, fit=key),
            [original_candidate(epoch, fold, request.target, scores, decision)],
        )

    def decision_for(self, fold: Fold, request: Request, scores: Floats, original: Decision) -> Decision:
        members = fold.cohort.members(request.target)
        if fold.validation.lacking(members) or not fold.cohort.may_read(request.target):
            return original
        return self.decide(fold.validation.of(members), scores, original, request.rule)

    def attribute_use(self, readable: str, of_targets: str) -> str:
        picked = "a threshold" if self.risks_of else "a calibration and threshold"
        return f"{of_targets} to pick {picked}" if of_targets else ""
