"""Crossfit: one model for everyone, which may hold an expert for any group."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import median_low

from equiprog.evaluation.results import Choice
from equiprog.methods import base
from equiprog.methods.base import Fold, FoldFit, FoldPlan, ModelSpec, NeededModel, Request
from equiprog.methods.crossfit.inner_folds import INNER_FOLDS, inner_folds
from equiprog.methods.neighbours.result import Neighbours, Search
from equiprog.models.base import TrainingData
from equiprog.models.callbacks import EarlyStopping, TrainingRun
from equiprog.models.lightgbm import LightGBMSettings
from equiprog.models.trained import TrainedModel
from equiprog.store import Store
from equiprog.streams import random_stream

# Small trees on a share of the columns: clinical signal is mostly additive, and events are few.
TREES = LightGBMSettings(trees=1000, leaves=8, learning_rate=0.08, column_share=0.3, penalty=10, bins=63)
# More rows bear more trees, so at one rate the time would grow faster than the rows. Longer steps fit as well there.
ROWS_AT_FIRST_RATE, LONGEST_STEP = 20_000, 3


def _step(rows: int) -> float:
    return float(min(LONGEST_STEP, max(1, rows / ROWS_AT_FIRST_RATE) ** 0.5))


def trees_for(rows: int, trees: LightGBMSettings) -> LightGBMSettings:
    return trees.model_copy(update={"learning_rate": round(trees.learning_rate * _step(rows), 2)})


def crossfit_trees(rows: int) -> LightGBMSettings:
    """More rows also show more interactions, so the leaves grow as the rate does."""
    return trees_for(rows, TREES).model_copy(update={"leaves": round(TREES.leaves * _step(rows))})


class Crossfit(base.Method):
    title = "Crossfit"
    description = "Averages the study's model and boosted trees over five parts of the patients, and calibrates them."
    adjusts_groups = True
    complexity = base.Complexity.ENSEMBLE
    equal_recall = False

    def plan(self, fold: Fold, request: Request, options: base.TrainingOptions) -> FoldPlan:
        """The models depend on no target and no threshold, so both methods share them, and a grid shares the trees."""
        rows = 0 if fold.cohort.why_no_summaries else len(fold.training.rows)
        # Early stopping ends a network about halfway, and the trees far short of their limit.
        shares = {options.model: 0.5} | {crossfit_trees(len(fold.cohort.row)): 0.1}
        specs = (ModelSpec(method="crossfit", model=kind, part=part) for part in range(INNER_FOLDS) for kind in shares)
        return FoldPlan([NeededModel(spec, rows, share_of_epochs=shares[spec.model]) for spec in specs])

    def training_run(
        self, fold: Fold, spec: ModelSpec, neighbours: Mapping[Search, Neighbours]
    ) -> TrainingRun[EarlyStopping]:
        inner, part = inner_folds(fold), spec.part or 0
        # Each starts from its own weights, so that their errors cancel.
        held_out, random = inner.held_out(part), random_stream(fold.seed, "member", fold.index, part)
        data = TrainingData(fold.inputs, inner.training(part), held_out.rows, random, random)
        return TrainingRun(spec.model, data, EarlyStopping(spec.model, held_out))

    def fit(self, fold: Fold, request: Request, models: base.StoredModels, store: Store) -> FoldFit:
        from equiprog.methods.crossfit.ensemble import fit_ensemble  # brings SciPy

        trained, kinds = [TrainedModel.load(store, key) for key in models.keys], len(models.keys) // INNER_FOLDS
        ensemble = fit_ensemble(fold, inner_folds(fold), trained, request)
        mixture, epoch = ensemble.mixture, median_low(model.manifest.epoch for model in trained[::kinds])
        served = ", ".join(group.name for group, _ in mixture.experts)
        choice = Choice(
            fold=fold.index,
            units=1,
            epoch=epoch,
            threshold=mixture.threshold,
            note=served and f"an expert serves {served}",
            fit="",
            equal_recall=mixture.lowered,
        )
        if self.equal_recall:
            return FoldFit(ensemble, request.method, choice.with_equal_recall())
        return FoldFit(replace(ensemble, mixture=mixture.model_copy(update={"lowered": []})), request.method, choice)

    def attribute_use(self, readable: str, of_targets: str) -> str:
        thresholds = f", and {of_targets} to pick a threshold" if self.equal_recall and of_targets else ""
        return f"{readable} to adjust the risk{thresholds}" if readable else ""


class EqualRecallCrossfit(Crossfit):
    title = "Crossfit with equal recall"
    description = "As crossfit, with a lower threshold for a target whose sensitivity is below the cohort's."
    equal_recall = True
    risks_of = "crossfit"
    complexity = base.Complexity.ENSEMBLE_WITH_THRESHOLDS
