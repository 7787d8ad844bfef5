"""Methods that keep the original model, and change how a group's scores become risks and flags."""

from abc import abstractmethod

from equiprog.arrays import Floats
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
from equiprog.models.trained import TrainedModel
from equiprog.store import Store


class PostProcessor(Method):
    targeted = post_processes = keeps_order = True
    section = "thresholds"
    complexity = Complexity.CALIBRATIONS

    @abstractmethod
    def decide(self, group: Validation, scores: Floats, original: Decision, rule: DecisionRule) -> Decision:
        """`group` is the group's validation rows, which hold both classes, and `scores` the original model's."""

    def plan(self, fold: Fold, request: Request, options: TrainingOptions) -> FoldPlan:
        return FoldPlan([needs_original(fold, request, options)], why_unvalidated(fold, request.target))

    def fit(self, fold: Fold, request: Request, models: StoredModels, store: Store) -> FoldFit:
        if not fold.cohort.may_read(request.target):
            raise NotApplicable("it would read an attribute in `group_blind`")
        (key,) = models.keys
        original = TrainedModel.load(store, key)
        scores, epoch = target_scores(original, fold, request.target), original.manifest.epoch
        decision = self.decision_for(fold, request, scores, original.decision)
        return FoldFit(
            CalibratedModel(original.predictor, decision),
            ORIGINAL if models.note else f"{request.method} for {request.target.name}",
            Choice(fold=fold.index, units=1, epoch=epoch, threshold=decision.threshold, note=models.note, fit=key),
            [original_candidate(epoch, fold, request.target, scores, decision)],
        )

    def decision_for(self, fold: Fold, request: Request, scores: Floats, original: Decision) -> Decision:
        members = fold.cohort.members(request.target)
        if fold.validation.lacking(members) or not fold.cohort.may_read(request.target):
            return original
        return self.decide(fold.validation.of(members), scores, original, request.rule)

    def attribute_use(self, readable: str, of_targets: str) -> str:
        return (
            of_targets and f"{of_targets} to pick {'a threshold' if self.risks_of else 'a calibration and threshold'}"
        )
