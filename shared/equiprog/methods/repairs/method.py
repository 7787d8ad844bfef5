"""The repairs of a given score. Each is fitted on all the rows outside a fold's test rows."""

from abc import abstractmethod
from collections.abc import Mapping

from equiprog.data.cohort.cohort import Cohort
from equiprog.data.partition import Validation
from equiprog.evaluation.results import Choice
from equiprog.methods import base
from equiprog.methods.base import Complexity, Fold, FoldFit, FoldPlan, ModelSpec, NeededModel, Request
from equiprog.methods.crossfit.inner_folds import INNER_FOLDS
from equiprog.methods.crossfit.method import trees_for
from equiprog.methods.neighbours.result import Neighbours, Search
from equiprog.methods.repairs.original import chosen_risk, recalibrated, score_of, stated_risk
from equiprog.methods.repairs.terms import fit_terms, offered_groups
from equiprog.methods.repairs.trees import TREES, boosting_run
from equiprog.models.callbacks import EarlyStopping, TrainingRun
from equiprog.models.formula import Formula
from equiprog.models.trained import TrainedModel
from equiprog.store import Store


class Repair(base.Method):
    takes_score = needs_score = adjusts_groups = True


class FormulaRepair(Repair):
    @abstractmethod
    def risks(self, cohort: Cohort, seen: Validation, request: Request) -> Formula:
        """Without a threshold."""

    def plan(self, fold: Fold, request: Request, options: base.TrainingOptions) -> FoldPlan:
        return FoldPlan([])

    def formula(self, cohort: Cohort, seen: Validation, request: Request) -> Formula:
        formula, threshold = self.risks(cohort, seen, request), stated_risk(cohort, seen, request.rule)
        if threshold is None:
            risks = formula.risks(score_of(cohort)[1][seen.rows], cohort.membership.take(seen.rows))
            threshold = chosen_risk(seen, risks, request.rule)
        return formula.model_copy(update={"threshold": threshold})

    def fit(self, fold: Fold, request: Request, models: base.StoredModels, store: Store) -> FoldFit:
        formula = self.formula(fold.cohort, fold.untested, request)
        return FoldFit(formula, request.method, Choice.of_repair(fold.index, formula.threshold))


class Recalibrate(FormulaRepair):
    title = "Recalibration"
    description = "Corrects the score's risks with one formula for everyone. Patients keep their order."
    keeps_order = True
    complexity = Complexity.ONE_LINE

    def risks(self, cohort: Cohort, seen: Validation, request: Request) -> Formula:
        return recalibrated(cohort, seen)


class Multicalibrate(FormulaRepair):
    title = "Multicalibration"
    description = "Corrects the score's risks with one formula, which has a term for each group that needs one."

    def risks(self, cohort: Cohort, seen: Validation, request: Request) -> Formula:
        formula, scores = recalibrated(cohort, seen), score_of(cohort)[1][seen.rows]
        groups = offered_groups(cohort, seen, request.targets)
        return formula.plus(fit_terms(cohort, seen, groups, formula.x(scores), formula.logits(scores)))

    def attribute_use(self, readable: str, of_targets: str) -> str:
        return f"{readable} to adjust the risk" if readable else ""


class Boost(Repair):
    title = "Boosting"
    description = "Corrects the score's risks with a second model, which reads the score and the patient's other data."
    adds_features = True
    complexity = Complexity.ENSEMBLE

    def why_inapplicable(self, cohort: Cohort) -> str:
        manifest = cohort.manifest
        if why := super().why_inapplicable(cohort):
            return why
        has_features = manifest.number_names or manifest.levels or manifest.channels
        return "" if has_features else "it needs features, and the study has none"

    def plan(self, fold: Fold, request: Request, options: base.TrainingOptions) -> FoldPlan:
        """The trees depend on no target. Early stopping ends them far short of their limit."""
        rows, trees = len(fold.training.rows), trees_for(len(fold.cohort.row), TREES)
        specs = (ModelSpec(method=request.method, model=trees, part=part) for part in range(INNER_FOLDS))
        return FoldPlan([NeededModel(spec, rows, share_of_epochs=0.05) for spec in specs])

    def training_run(
        self, fold: Fold, spec: ModelSpec, neighbours: Mapping[Search, Neighbours]
    ) -> TrainingRun[EarlyStopping]:
        return boosting_run(fold, spec)

    def fit(self, fold: Fold, request: Request, models: base.StoredModels, store: Store) -> FoldFit:
        from equiprog.methods.repairs.boosted import fit_boosted  # brings SciPy

        boosted = fit_boosted(fold, [TrainedModel.load(store, key) for key in models.keys], request)
        return FoldFit(boosted, request.method, Choice.of_repair(fold.index, boosted.boosting.formula.threshold))

    def attribute_use(self, readable: str, of_targets: str) -> str:
        return f"{readable} to adjust the risk" if readable else ""
