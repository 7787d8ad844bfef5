"""The original model, as the other methods need it and fall back on it."""

from equiprog.arrays import Floats
from equiprog.data.groups import Group
from equiprog.evaluation.results import Candidate
from equiprog.evaluation.selection import Decision, validation_metrics
from equiprog.methods.base import ORIGINAL, Fold, ModelSpec, NeededModel, Request, TrainingOptions
from equiprog.models.trained import TrainedModel


def needs_original(fold: Fold, request: Request, options: TrainingOptions) -> NeededModel:
    spec = ModelSpec(method=ORIGINAL, model=options.model, threshold=request.threshold)
    return NeededModel(spec, len(fold.training.rows))


def why_unvalidated(fold: Fold, target: Group) -> str:
    """Why the target's validation rows can choose nothing, if they cannot."""
    lacking = fold.validation.lacking(fold.cohort.members(target))
    return f"the target has no {lacking} among the validation rows" if lacking else ""


def target_scores(original: TrainedModel, fold: Fold, target: Group) -> Floats:
    """Of the target's validation rows."""
    rows = fold.validation.of(fold.cohort.members(target)).rows
    return original.predictor.scores(fold.cohort.inputs(fold.index, rows))


def original_candidate(epoch: int, fold: Fold, target: Group, scores: Floats, decision: Decision) -> Candidate:
    """The original's epoch was chosen on everyone, so it has yet to be measured on this target."""
    members = fold.cohort.members(target)
    validation = fold.validation.of(members)
    metrics = validation_metrics(validation, scores, decision, members[validation.rows])
    return Candidate(fold=fold.index, units=1, epoch=epoch, history={epoch: metrics})
