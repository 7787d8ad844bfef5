"""Methods that change the training rows or their weights, and train the study's model on the result."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from equiprog.arrays import Integers, Mask
from equiprog.data.groups import EVERYONE, Membership
from equiprog.data.partition import Training
from equiprog.errors import NotApplicable
from equiprog.evaluation.fitted import CalibratedModel
from equiprog.evaluation.results import Candidate, Choice
from equiprog.evaluation.selection import choose
from equiprog.methods import base
from equiprog.methods.base import (
    ORIGINAL,
    Fold,
    FoldFit,
    FoldPlan,
    ModelSpec,
    NeededModel,
    Request,
    needs_original,
    original_candidate,
    target_scores,
    why_unvalidated,
)
from equiprog.methods.neighbours.result import Neighbours, Search
from equiprog.models.base import TrainingData
from equiprog.models.callbacks import PaperRule, Reweighting, TrainingRun
from equiprog.models.trained import TrainedModel
from equiprog.store import Store
from equiprog.streams import random_stream


@dataclass(frozen=True)
class Task:
    """All that a correction may see: nothing of the validation or test rows."""

    training: Training
    target: Mask  # the target's members among the training rows; without a target, all of them
    units: int
    random: np.random.Generator
    neighbours: Mapping[Search, Neighbours] = field(default_factory=dict)  # within the target
    groups: Membership | None = None  # of the training rows, for a method that `reweights_epochs`

    @property
    def events(self) -> Integers:
        """The target's events, by position in `training`. For DP they are one unit."""
        return np.flatnonzero(self.target & self.training.outcome)

    @property
    def non_events(self) -> Integers:
        return np.flatnonzero(self.target & ~self.training.outcome)

    def library_random(self) -> np.random.RandomState:
        """The kind that imbalanced-learn draws from, so that a sampler that it has too gives the very same rows."""
        return np.random.RandomState(self.random.integers(2**32))

    def imbalance(self) -> int:
        """How many more non-events there are than events. A sampler that balances the classes needs some."""
        surplus = len(self.non_events) - len(self.events)
        if surplus <= 0:
            raise NotApplicable("the event is not the rarer outcome among the training rows")
        return surplus

    def require(self, events: int, non_events: int = 0) -> None:
        for kind, needed, rows in ("event", events, self.events), ("non-event", non_events, self.non_events):
            if len(rows) < needed:
                whose = "the" if self.target.all() else "the target's"
                noun = f"{kind}s" if needed > 1 else kind
                raise NotApplicable(f"it needs {needed} {noun} among {whose} training rows", f"It has {len(rows)}.")


class Correction(base.Method):
    """If targeted, it is trained at each unit count, and the target's validation rows choose among those."""

    searches: tuple[Search, ...] = ()

    @abstractmethod
    def apply(self, task: Task) -> Training:
        """The rows to train on. Raises NotApplicable where the method cannot run."""

    def size(self, rows: int, events: int, units: int) -> int:
        """About how many rows `apply` returns, given the training rows and the target's events among them."""
        return rows + (units - 1) * events

    def shortfall(self, events: int, non_events: int) -> tuple[str, str] | None:
        """Given the rows that `apply` returned, how they fall short of its aim: in words, then in counts."""
        return None

    def reweighting(self, task: Task) -> Reweighting | None:
        """For a method that `reweights_epochs`, what sets the weights after each."""
        return None

    def plan(self, fold: Fold, request: Request, options: base.TrainingOptions) -> FoldPlan:
        rows, events = len(fold.training.rows), fold.training_events(request.target)
        no_distances = bool(self.searches and fold.cohort.why_no_distances)
        # A sampler for everyone refuses an event that is not the rarer class, before it reads any neighbour.
        searches = () if no_distances or (not self.targeted and 2 * events >= rows) else self.searches

        def corrected(units: int) -> NeededModel:
            model = options.target_model if self.targeted else options.model
            spec = ModelSpec(method=request.method, target=request.target, units=units, model=model, rule=request.rule)
            return NeededModel(spec, 0 if no_distances else self.size(rows, events, units), searches)

        if not self.targeted:
            return FoldPlan([corrected(1)])
        original, note = needs_original(fold, request, options), why_unvalidated(fold, request.target)
        if note or not events:
            return FoldPlan([original], note or "the target has no events among the training rows")
        return FoldPlan([original if units == 1 else corrected(units) for units in options.units])

    def training_run(
        self, fold: Fold, spec: ModelSpec, neighbours: Mapping[Search, Neighbours]
    ) -> TrainingRun[PaperRule]:
        if self.searches and fold.cohort.why_no_distances:
            raise NotApplicable(fold.cohort.why_no_distances)
        if self.reweights_epochs and not spec.model.rereads_weights:
            raise NotApplicable(f"it changes weights between epochs, which `{spec.model.kind}` does not allow")
        training, validation, members = fold.training, fold.validation, fold.cohort.members(spec.target)
        # Not by the target's name: the same patients get the same correction, whatever they are called.
        random = random_stream(fold.seed, "training", fold.index, spec.method, spec.units)
        groups = fold.cohort.membership.take(training.rows) if self.reweights_epochs else None
        task = Task(training, members[training.rows], spec.units, random, neighbours, groups)
        first_weights = random_stream(fold.seed, "weights", fold.index)
        data = TrainingData(fold.inputs, self.apply(task), validation.rows, first_weights, random)
        spec.model.check_training(data.training)
        callback = PaperRule(spec.model, validation, members[validation.rows], spec.rule)
        return TrainingRun(spec.model, data, callback, self.reweighting(task))

    def fit(self, fold: Fold, request: Request, models: base.StoredModels, store: Store) -> FoldFit:
        keys, trained, refusals = dict(zip(models.units, models.keys, strict=True)), {}, {}
        for units, key in keys.items():
            try:
                trained[units] = TrainedModel.load(store, key)
            except NotApplicable as refused:
                refusals[units] = NotApplicable(refused.reason, _in_fold(fold, refused.counts))
        refusal = next(iter(refusals.values()), None)
        if refusal and not trained:
            raise refusal
        candidates = [_candidate(model, units, fold, request) for units, model in trained.items()]
        best = candidates[choose([candidate.metrics for candidate in candidates]) if len(candidates) > 1 else 0]
        chosen, note, counts = trained[best.units], models.note, ""
        if refusal:
            which = "" if max(trained) == 1 else f"at {', '.join(map(str, refusals))} units "
            note, counts = which + refusal.reason, refusal.counts
        elif shortfall := self.shortfall(chosen.manifest.events, chosen.manifest.non_events):
            note, counts = shortfall[0], _in_fold(fold, shortfall[1])
        name, decision = request.method, chosen.decision
        if self.targeted:
            name = ORIGINAL if best.units == 1 else f"{name} for {request.target.name} at {best.units} units"
        key, threshold = keys[best.units], decision.threshold
        choice = Choice(fold=fold.index, units=best.units, epoch=best.epoch, threshold=threshold, note=note, fit=key)
        return FoldFit(CalibratedModel(chosen.predictor, decision), name, choice, candidates, refusal, counts)


def _candidate(model: TrainedModel, units: int, fold: Fold, request: Request) -> Candidate:
    epoch, target = model.manifest.epoch, request.target
    if units == 1 and target != EVERYONE:
        return original_candidate(epoch, fold, target, target_scores(model, fold, target), model.decision)
    return Candidate(fold=fold.index, units=units, epoch=epoch, history=dict(enumerate(model.manifest.history, 1)))


def _in_fold(fold: Fold, counts: str) -> str:
    return counts and f"Fold {fold.index}: {counts}"
