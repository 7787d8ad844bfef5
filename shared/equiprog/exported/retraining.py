"""Training a method once more with no test rows, by the study's own plan and handlers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from equiprog import __version__
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import routing
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.encoding import Encoder
from equiprog.data.inputs.scaling import Scaling
from equiprog.data.partition import TRAIN, VALIDATION
from equiprog.exported.model import Model, ModelManifest, Route
from equiprog.exported.new_rows import Layout
from equiprog.methods.base import Correction
from equiprog.methods.crossfit.method import Crossfit, member_models
from equiprog.methods.crossfit.mixture import Mixture
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.models.trained import Fit
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import CrossfitJob, EvaluateJob, NeighbourJob, PreprocessJob, ReportJob, Step, TrainJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.choosing import choose_folds
from equiprog.pipeline.stages.crossfitting import combine
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore


def without_test_rows(cohort: Cohort, targets: Sequence[Group]) -> Cohort:
    """One fold's validation rows stay so, from a fold that can judge as many targets as any. All others train."""
    validations = map(cohort.validation, range(cohort.manifest.folds))
    kept = min(validations, key=lambda own: sum(bool(own.lacking(cohort.members(target))) for target in targets))
    part = np.full_like(cohort.part, TRAIN)
    part[kept.rows] = VALIDATION
    training = np.flatnonzero(part == TRAIN)
    # One more level for each variable, which no training row has, stands for every new category.
    level_counts = [len(names) + 1 for names in cohort.manifest.levels.values()]
    return replace(
        cohort,
        manifest=cohort.manifest.model_copy(update={"folds": 1, "cross_validated": False}),
        part=part,
        encoders=[Encoder.fit(cohort.numbers, cohort.codes, level_counts, training)],
        scalings=[Scaling.fit(cohort.series, training)] if cohort.series else (),
    )


class FinalTraining:
    def __init__(self, job: ReportJob, label: str, cohort: Cohort, targets: Sequence[Group], scratch: Path) -> None:
        self._study = job.study.model_copy(update={"model": job.study.models[label], "explain": False})
        self._studied, self._cohort = job.targets, without_test_rows(cohort, targets)
        self._preprocess = PreprocessJob(checksum=job.checksum, settings=job.study.cohort_settings())
        self._workspace = Workspace(DirectoryStore(scratch))
        artifacts.save(self._workspace.store, self._preprocess.key, self._cohort.manifest, self._cohort.arrays())

    def model(self, method: str, units: Mapping[Group, int]) -> Model:
        """`units` has each target that gets a model of its own."""
        if isinstance(METHODS[method], Crossfit):
            return self._crossfit(method)
        fits = {group: self._fit(method, own, units[own]) for group, own in routing(self._cohort, list(units))}
        if EVERYONE not in fits:
            fits[EVERYONE] = self._fit(ORIGINAL if METHODS[method].targeted else method, EVERYONE, 1)
        routes = [
            Route(group=group, name=name, threshold=fit.decision.threshold) for group, (name, fit) in fits.items()
        ]
        own = [fit for _, fit in fits.values()]
        manifest = self._manifest(method, [fit.manifest.kind for fit in own], routes, None)
        return Model(
            manifest, *self._encoding(), [fit.predictor for fit in own], [fit.decision.calibrator for fit in own]
        )

    def _fit(self, method: str, target: Group, units: int) -> tuple[str, Fit]:
        steps = self._train(method, [] if target == EVERYONE else [target], units)
        job = next(
            own for own in steps if isinstance(own, EvaluateJob) and (own.method, own.target) == (method, target)
        )
        (chosen,) = choose_folds(job, self._cohort, self._workspace.store)
        if target == EVERYONE:
            return method, chosen.fit
        if not isinstance(METHODS[method], Correction):
            return ORIGINAL if chosen.choice.note else f"{method} for {target.name}", chosen.fit
        trained = chosen.choice.units
        return ORIGINAL if trained == 1 else f"{method} for {target.name} at {trained} units", chosen.fit

    def _crossfit(self, method: str) -> Model:
        job = next(own for own in self._train(method, self._studied, 1) if isinstance(own, CrossfitJob))
        ensemble, _ = combine(job, 0, self._workspace)
        members = member_models(self._study.models[""], len(self._cohort.row))
        kinds = [str(own.kind) for own in members] * len(ensemble.predictors)
        routes = [Route(group=EVERYONE, name=method, threshold=ensemble.mixture.threshold)]
        predictors = [own for part in ensemble.predictors for own in part]
        return Model(self._manifest(method, kinds, routes, ensemble.mixture), *self._encoding(), predictors, [])

    def _train(self, method: str, targets: Sequence[Group], units: int) -> list[Step]:
        """Train what the method alone needs, and return the steps that would follow."""
        changes = {"methods": (method,), "targets": tuple(target.name for target in targets), "units": (units,)}
        plan = plan_study(self._study.model_copy(update=changes), self._preprocess, self._cohort)
        needed = {key for step in plan.steps for key in step.needs}
        for search in (step for step in plan.steps if isinstance(step, NeighbourJob)):
            handle(search, self._workspace)
        handle(TrainJob(experiments=tuple(own for own in plan.experiments if own.key in needed)), self._workspace)
        return plan.steps

    def _encoding(self) -> tuple[Encoder, Scaling | None]:
        return self._cohort.encoder(0), next(iter(self._cohort.scalings), None)

    def _manifest(self, method: str, kinds: list[str], routes: list[Route], mixture: Mixture | None) -> ModelManifest:
        cohort, groups = self._cohort.manifest, [group for group, _ in mixture.shifts] if mixture else []
        read = dict.fromkeys(name for group in (*groups, *(own.group for own in routes)) for name in group.attributes)
        layout = Layout(
            numbers=cohort.number_names,
            levels=cohort.levels,
            attributes={name: (self._study.groups[name], cohort.attributes[name].labels) for name in read},
            channels=cohort.channels,
        )
        # `drop_rows` may list patients' ids.
        settings = self._preprocess.settings.model_copy(update={"drop_rows": {}})
        return ModelManifest(
            equiprog=__version__,
            method=method,
            settings=settings,
            layout=layout,
            kinds=kinds,
            routes=routes,
            mixture=mixture,
        )
