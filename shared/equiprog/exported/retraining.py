"""Training a method once more with no test rows, and putting each model on the scale of those that were tested."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median_low
from typing import Any, cast

import numpy as np

from equiprog import __version__
from equiprog.arrays import Floats
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.partition import VALIDATION
from equiprog.disclosure.rounding import Rounding
from equiprog.evaluation.calibration import IsotonicCalibrator
from equiprog.evaluation.deployment import quantile_map
from equiprog.evaluation.fitted import CalibratedModel, FittedFold, RoutedModel
from equiprog.evaluation.results import Choice
from equiprog.evaluation.selection import Decision
from equiprog.exported.folder import stored_parts
from equiprog.exported.model import Model, ModelManifest, Route
from equiprog.exported.own_estimator import with_common_labels
from equiprog.exported.rare_levels import (
    common_layout,
    common_settings,
    off_patients_scores,
    reading_settings,
    refuse_rare_targets,
    with_common_series,
)
from equiprog.exported.summaries import summarise
from equiprog.methods.registry import METHODS
from equiprog.models.base import Epoch, Predictor
from equiprog.models.callbacks import Checkpoint, EpochCallback, TrainingRun
from equiprog.models.registry import kind_name
from equiprog.models.trained import TrainedModel, train
from equiprog.pipeline.deployment import DeployedRoute, median_units, with_all_rows_training
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import EvaluateJob, NeighbourJob, PreprocessJob, ReportJob, TrainJob
from equiprog.pipeline.plan import Plan, plan_study
from equiprog.pipeline.stages.evaluate import fit_folds
from equiprog.pipeline.workspace import MemoryWorkspace
from equiprog.store import Store
from equiprog.store.artifacts import DamagedResult

# Of each model's training rows, this many show the distribution of its risks well enough.
MOST_ROWS = 200_000


def without_test_rows(cohort: Cohort, min_cell: int) -> Cohort:
    """The first fold's validation rows stay so, since trees stop early on them. A repair of a score needs none."""
    final = with_all_rows_training(cohort, min_cell)
    if not cohort.manifest.score:
        final.part[cohort.partition(0).validation] = VALIDATION
    return final


def _with_features(cohort: Cohort, names: Collection[str]) -> Cohort:
    """A formula's model must not ask for the features that only another method read."""
    manifest = cohort.manifest
    numbers, levels = (np.isin(list(known), list(names)) for known in (manifest.number_names, manifest.levels))
    kept = {
        "number_names": [name for name in manifest.number_names if name in names],
        "levels": {name: labels for name, labels in manifest.levels.items() if name in names},
        "channels": (),
    }
    table: dict[str, Any] = {"numbers": cohort.numbers[:, numbers], "codes": cohort.codes[:, levels]}
    return replace(cohort, manifest=manifest.model_copy(update=kept), **table, series=None, scalings=())


class StopAtEpoch:
    def __init__(self, epochs: int) -> None:
        self._epochs, self._done = epochs, 0

    def on_epoch_end(self, epoch: Epoch) -> bool:
        self._done += 1
        self._last = Checkpoint(self._done, epoch.snapshot(), {})
        return self._done < self._epochs

    def best(self) -> Checkpoint:
        return self._last


class FinalTraining:
    """`store` is the study's. A fold's model that is missing or damaged is trained again, in memory."""

    def __init__(self, job: ReportJob, label: str, cohort: Cohort, store: Store) -> None:
        self._study = job.study.model_copy(update={"model": job.study.models[label], "explain": False})
        self._targets, self._store = job.targets, store
        self._preprocess = PreprocessJob(checksum=job.checksum, settings=job.study.cohort_settings())
        self._studied, self._final = cohort, with_common_series(without_test_rows(cohort, job.study.min_cell))
        self._final = with_common_labels(self._final)
        self._aligned: dict[tuple[str, Group], tuple[Predictor, IsotonicCalibrator]] = {}

    def model(self, method: str, routes: Sequence[DeployedRoute]) -> Model:
        """Raises NotApplicable where the method refuses these rows."""
        refuse_rare_targets(self._final, (group for route in routes for group in (route.group, route.target)))
        formulas = [(route.group, route.formula) for route in routes if route.formula]
        adjusted, boosting = [term.group for _, formula in formulas for term in formula.terms], None
        if formulas:
            fitted, named = RoutedModel(formulas), [*adjusted, *dict(formulas)]
            self._final = _with_features(self._final, {name for group in named for name in group.features})
        elif self._study.score:
            boosted = self._fitted_again(routes[-1])
            boosting = boosted.boosting.at(routes[-1].threshold)
            fitted, adjusted = RoutedModel([(EVERYONE, replace(boosted, boosting=boosting))]), boosting.groups
        elif routes[0].recalibration:
            fitted = RoutedModel([(route.group, self._calibrated(route)) for route in routes])
        else:
            fitted = RoutedModel([(EVERYONE, self._ensemble(routes))])
        predictors, _, mixture = stored_parts(fitted)
        if mixture:
            adjusted += [group for group, _ in (*mixture.shifts, *mixture.experts)]
        read = dict.fromkeys(name for group in (*adjusted, *(r.group for r in routes)) for name in group.attributes)
        layout = common_layout(self._final, {name: self._study.groups[name] for name in read})
        layout = layout.model_copy(update={"score": self._final.manifest.score})
        # A cohort's settings lack the alerts' window and snooze, by which `validate` must count as the study did.
        settings = self._preprocess.settings.model_copy(update={"alerts": self._study.alerts})
        manifest = ModelManifest(
            equiprog=__version__,
            method=method,
            settings=reading_settings(common_settings(settings, self._final), layout),
            layout=layout,
            kinds=list(map(kind_name, predictors)),
            routes=[Route(group=r.group, name=r.name, threshold=r.threshold, formula=r.formula) for r in routes],
            mixture=mixture,
            boosting=boosting,
            types_to_trust=sorted({name for one in predictors for name in one.types_to_trust(one.arrays())}),
            patient_rows=sorted({part for predictor in predictors for part in predictor.patient_rows()}),
            summaries=summarise(self._final, Rounding.of(self._studied, self._study.min_cell)),
        )
        encoder = self._final.encoder(0).without_rare_levels()
        return Model(manifest, encoder, next(iter(self._final.scalings), None), fitted)

    def _ensemble(self, routes: Sequence[DeployedRoute]) -> FittedFold:
        """It calibrates itself out of fold, as the tested ones did, so only its thresholds are set."""
        ensemble = self._fitted_again(routes[-1])
        *lowered, (_, common) = [(route.group, route.threshold) for route in routes]
        mixture = ensemble.mixture.model_copy(update={"threshold": common, "lowered": lowered})
        return cast(FittedFold, replace(ensemble, mixture=mixture))

    def _fitted_again(self, route: DeployedRoute) -> Any:
        """A method's cross-fitted `predictors`, with whatever joins them."""
        plan, workspace = self._plan(route, 1, self._final), MemoryWorkspace(self._final)
        job = next(step for step in plan.steps if isinstance(step, EvaluateJob))
        handle(TrainJob(experiments=tuple(model for model in plan.experiments if model.key in job.needs)), workspace)
        fitted: Any = fit_folds(job, workspace)[0].model
        inputs = self._final.inputs(0, slice(1))
        return replace(fitted, predictors=[predictor.restored(inputs).for_export() for predictor in fitted.predictors])

    def _calibrated(self, route: DeployedRoute) -> CalibratedModel:
        key = (route.source.method, route.target)
        if key not in self._aligned:
            self._aligned[key] = self._train_aligned(route)
        predictor, to_fold_risks = self._aligned[key]
        assert route.recalibration
        return CalibratedModel(predictor, Decision(route.recalibration.after(to_fold_risks), route.threshold))

    def _train_aligned(self, route: DeployedRoute) -> tuple[Predictor, IsotonicCalibrator]:
        """The final model, and the map from its scores to the risks that the folds' models would give.

        Each model scores its own training rows, so that what they have memorised cancels.
        """
        choices, units = route.source.choices, median_units(route.source)
        typical = next(choice for choice in choices if choice.units == units)
        epochs = median_low(choice.epoch for choice in choices if (choice.units > 1) == (units > 1))
        run = replace(self._run(route, typical, self._final), callback=StopAtEpoch(epochs))
        train(run)
        predictor, risks, weights = run.callback.best().predictor, [], []
        for choice in choices:
            model = self._fold_model(route, choice)
            scores, weight = _in_sample(model.predictor, self._studied, choice.fold, route)
            risks.append(model.decision.calibrator(scores))
            weights.append(weight)
        scores, weight = _in_sample(predictor, self._final, 0, route)
        to_fold_risks = quantile_map(scores, weight, np.concatenate(risks), np.concatenate(weights))
        return predictor.for_export(), off_patients_scores(to_fold_risks) if self._study.min_cell else to_fold_risks

    def _fold_model(self, route: DeployedRoute, choice: Choice) -> TrainedModel:
        with suppress(DamagedResult):
            return TrainedModel.load(self._store, choice.fit)
        run = self._run(route, choice, self._studied)
        train(run)
        return TrainedModel.of(run)

    def _run(self, route: DeployedRoute, choice: Choice, cohort: Cohort) -> TrainingRun[EpochCallback]:
        """The training that gave a fold its chosen model, on the rows of `cohort`."""
        plan, workspace = self._plan(route, choice.units, self._studied), MemoryWorkspace(cohort)
        job = next(step for step in plan.steps if isinstance(step, EvaluateJob))
        experiment = next(model for model in plan.experiments if model.key in job.folds[choice.fold].keys)
        for step in plan.steps:
            if isinstance(step, NeighbourJob) and step.key in experiment.needs:
                handle(step, workspace)
        neighbours = {search: workspace.neighbours(key) for search, key in experiment.neighbours}
        fold = workspace.fold(experiment.cohort, experiment.fold, experiment.seed)
        return METHODS[experiment.method].training_run(fold, experiment, neighbours)

    def _plan(self, route: DeployedRoute, units: int, cohort: Cohort) -> Plan:
        targets = tuple(group.name for group in (self._targets if route.target == EVERYONE else [route.target]))
        study = self._study.model_copy(
            update={"methods": (route.source.method,), "targets": targets, "units": (units,), "labels": {}}
        )
        return plan_study(study, self._preprocess, cohort)


def _in_sample(predictor: Predictor, cohort: Cohort, fold: int, route: DeployedRoute) -> tuple[Floats, Floats]:
    """A model's scores of the route's training rows, and their weights."""
    rows = cohort.partition(fold).training
    rows = rows[route.rows[rows]]
    if len(rows) > MOST_ROWS:
        rows = np.sort(np.random.default_rng(fold).choice(rows, MOST_ROWS, replace=False))
    return predictor.scores(cohort.inputs(fold, rows)), cohort.weight[rows]
