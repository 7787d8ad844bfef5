"""What a method is, and the original model as methods fall back on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from equiprog.arrays import Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.sequences import ModelInputs
from equiprog.data.partition import Training, Validation
from equiprog.errors import NotApplicable
from equiprog.evaluation.fitted import FittedFold
from equiprog.evaluation.results import Candidate, Choice
from equiprog.evaluation.selection import Decision, validation_metrics
from equiprog.evaluation.threshold_rule import DecisionRule
from equiprog.methods.neighbours.result import Neighbours, Search
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.formula import Formula
from equiprog.models.given_score import CANNOT_RETRAIN
from equiprog.models.kind import ModelKind
from equiprog.models.registry import AnyKind
from equiprog.models.trained import TrainedModel
from equiprog.store import Store

ORIGINAL = "original"


@dataclass(frozen=True)
class Fold:
    cohort: Cohort
    index: int
    seed: int
    # Given a name and a function, it returns the function's result, from memory if another job needed it lately.
    cached: Callable[[Hashable, Callable[[], Any]], Any] = lambda _, compute: compute()

    @cached_property
    def training(self) -> Training:
        return self.cohort.training(self.index)

    @cached_property
    def validation(self) -> Validation:
        return self.cohort.validation(self.index)

    @cached_property
    def untested(self) -> Validation:
        """The training and validation rows. A given score was trained on neither, so both can repair it."""
        rows = np.union1d(self.training.rows, self.validation.rows)
        return Validation(rows, self.cohort.outcome[rows], self.cohort.weight[rows])

    @property
    def inputs(self) -> ModelInputs:
        """Of all the cohort's rows, encoded as this fold's training rows decide."""
        inputs: ModelInputs = self.cached("inputs", lambda: self.cohort.inputs(self.index))
        return inputs

    def training_events(self, target: Group) -> int:
        return int(np.count_nonzero(self.cohort.members(target)[self.training.rows] & self.training.outcome))


class Request(BaseModel, frozen=True):
    """What one evaluation asks of a method."""

    method: str
    target: Group = EVERYONE
    rule: DecisionRule = DecisionRule()
    targets: tuple[Group, ...] = ()  # all the study's, for a method that `adjusts_groups`


class TrainingOptions(NamedTuple):
    model: ModelKind
    target_model: ModelKind  # the same, unless a preset trains a target's models for fewer epochs
    units: Sequence[int]


class ModelSpec(BaseModel, frozen=True):
    """One model of a fold. Methods that need equal ones share it."""

    method: str  # whose `training_run` prepares it
    target: Group = EVERYONE
    units: int = 1
    model: AnyKind = Field(discriminator="kind")
    rule: DecisionRule = DecisionRule()
    part: int | None = None  # of a cross-fitted model, the inner fold that it is held out from


class NeededModel(NamedTuple):
    spec: ModelSpec
    rows: int  # about how many it trains on; 0 where the method is going to refuse
    searches: tuple[Search, ...] = ()  # among the training rows of its target
    share_of_epochs: float = 1  # that it is expected to train before it stops


class FoldPlan(NamedTuple):
    models: list[NeededModel]
    note: str = ""  # why the fold keeps the original, if that is already known


class StoredModels(BaseModel, frozen=True):
    """A `FoldPlan`, once its models have keys."""

    keys: tuple[str, ...]
    units: tuple[int, ...]
    note: str = ""


class FoldFit(NamedTuple):
    model: FittedFold
    name: str  # as `predict` gives it, such as "dp for race=black at 4 units"
    choice: Choice
    candidates: Sequence[Candidate] = ()
    refusal: NotApplicable | None = None  # of a unit count that could not be trained
    counts: str = ""  # behind the choice's note; they may be small cells


class Complexity(IntEnum):
    """What a hospital must deploy and maintain."""

    ONE_LINE = 0
    THRESHOLDS = 1
    CALIBRATIONS = 2
    ONE_MODEL = 3
    MODEL_FOR_EACH_TARGET = 4
    ENSEMBLE = 5
    ENSEMBLE_WITH_THRESHOLDS = 6


# What a method of each complexity does, as a physician would be told.
GISTS = {
    Complexity.THRESHOLDS: "changes only the threshold, and only for some groups",
    Complexity.CALIBRATIONS: "corrects the risks and the threshold for some groups",
    Complexity.ONE_MODEL: "is the same model, trained again on rebalanced data",
    Complexity.MODEL_FOR_EACH_TARGET: "trains a separate model for a group, with more weight on that group's outcomes",
    Complexity.ENSEMBLE: "averages the model with a second kind of model",
    Complexity.ENSEMBLE_WITH_THRESHOLDS: "averages two kinds of model, with a lower threshold for some groups",
}


class Method(ABC):
    title: str
    description: str  # one sentence, for the report and the model card
    spelt_out = ""  # its title, if that is an abbreviation
    targeted = False  # it has a result for each target; other methods have one for everyone
    adjusts_groups = False  # its one model adjusts to each target and each large group, and is judged on them all
    post_processes = False  # it keeps the original's scores, so `decision_for` is tested on every group
    keeps_order = False  # of a target's scores, so it cannot beat the matched control and is not compared with it
    reweights_epochs = False  # it changes the rows' weights between epochs, which only the CPU's trainers allow
    takes_score = False  # it trains no model again, so it can repair a given score
    needs_score = False  # and nothing else
    adds_features = False  # it reads the features beside a given score, so a study with one must supply them
    risks_of = ""  # the method whose risks it keeps, if it changes only thresholds
    explained = False  # its models get SHAP values
    is_baseline = False  # the uncorrected model, with which every method is compared
    featured = False  # the report leads with it, and gives it the paper's analyses of DP
    section = ""  # the one of the paper's close comparisons that it joins: "thresholds" or "reweighting"

    @property
    def complexity(self) -> Complexity:
        """Of methods that cannot be told apart, the one with the least is recommended."""
        return Complexity.MODEL_FOR_EACH_TARGET if self.targeted else Complexity.ONE_MODEL

    def why_inapplicable(self, cohort: Cohort) -> str:
        """To follow "because", where that is known before anything is trained."""
        score = cohort.manifest.score
        if score and not self.takes_score:
            return CANNOT_RETRAIN
        return "it repairs an existing `score`, and the study has none" if self.needs_score and not score else ""

    @property
    def gist(self) -> str:
        """What it does in plain words, to follow its title. A repair's description is that already."""
        if self.needs_score:
            return self.description[0].lower() + self.description[1:].rstrip(".")
        return GISTS[self.complexity]

    @abstractmethod
    def plan(self, fold: Fold, request: Request, options: TrainingOptions) -> FoldPlan:
        """The models that `fit` will need."""

    def training_run(
        self, fold: Fold, spec: ModelSpec, neighbours: Mapping[Search, Neighbours]
    ) -> TrainingRun[EpochCallback]:
        """How to train a model whose spec names this method. Raises NotApplicable where it cannot be trained."""
        raise NotImplementedError(f"{self.title} trains no model of its own.")

    @abstractmethod
    def fit(self, fold: Fold, request: Request, models: StoredModels, store: Store) -> FoldFit:
        """From the planned models to what is deployed. It reads no test row, and may raise NotApplicable."""

    def formula(self, cohort: Cohort, seen: Validation, request: Request) -> Formula | None:
        """What it makes of a given score on these rows, if a formula can say it."""
        return None

    def decision_for(self, fold: Fold, request: Request, scores: Floats, original: Decision) -> Decision:
        """The target's calibration and threshold, given the original model's scores of its validation rows."""
        return original

    def attribute_use(self, readable: str, of_targets: str) -> str:
        """What it reads at prediction time beside the model's inputs, to follow "uses"; empty if nothing.

        `readable` lists the attributes that the study lets it read, and `of_targets` those of its targets.
        """
        return f"{of_targets} to pick a model" if self.targeted and of_targets else ""


def needs_original(fold: Fold, request: Request, options: TrainingOptions) -> NeededModel:
    spec = ModelSpec(method=ORIGINAL, model=options.model, rule=request.rule)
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
