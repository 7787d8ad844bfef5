"""Training a method once more with no test rows, by the study's own plan and handlers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from equiprog import __version__
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import routing
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.encoding import Encoder, Scaling
from equiprog.data.partition import TRAIN, VALIDATION
from equiprog.evaluation.fitted import RoutedModel
from equiprog.exported.folder import stored_parts
from equiprog.exported.model import Model, ModelManifest, Route
from equiprog.exported.new_rows import Layout
from equiprog.methods.base import FoldFit
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.models.registry import kind_name
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import EvaluateJob, NeighbourJob, PreprocessJob, ReportJob, TrainJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.evaluate import fit_folds
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore


def without_test_rows(cohort: Cohort, targets: Sequence[Group]) -> Cohort:
    """One fold's validation rows stay so, from a fold that can judge as many targets as any. All others train."""
    validations = map(cohort.validation, range(cohort.manifest.folds))
    kept = min(validations, key=lambda rows: sum(bool(rows.lacking(cohort.members(target))) for target in targets))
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

    def fits(self, method: str, units: Mapping[Group, int]) -> dict[Group, FoldFit]:
        """By the group that each serves, in order of precedence. `units` has the targets that get their own."""
        fits = {group: self._fit(method, target, units[target]) for group, target in routing(self._cohort, [*units])}
        if EVERYONE not in fits:
            fits[EVERYONE] = self._fit(ORIGINAL if METHODS[method].targeted else method, EVERYONE, 1)
        return fits

    def _fit(self, method: str, target: Group, units: int) -> FoldFit:
        targets = tuple(group.name for group in (self._studied if target == EVERYONE else [target]))
        study = self._study.model_copy(update={"methods": (method,), "targets": targets, "units": (units,)})
        plan = plan_study(study, self._preprocess, self._cohort)
        job = next(step for step in plan.steps if isinstance(step, EvaluateJob))
        for search in (step for step in plan.steps if isinstance(step, NeighbourJob)):
            handle(search, self._workspace)
        needed = tuple(experiment for experiment in plan.experiments if experiment.key in job.needs)
        handle(TrainJob(experiments=needed), self._workspace)
        return fit_folds(job, self._workspace)[0]

    def model(self, method: str, fits: Mapping[Group, FoldFit]) -> Model:
        cohort, fitted = self._cohort.manifest, RoutedModel([(group, fit.model) for group, fit in fits.items()])
        predictors, _, mixture = stored_parts(fitted)
        groups = [*(group for group, _ in (mixture.shifts if mixture else ())), *fits]
        read = dict.fromkeys(name for group in groups for name in group.attributes)
        manifest = ModelManifest(
            equiprog=__version__,
            method=method,
            # `drop_rows` may list patients' ids.
            settings=self._preprocess.settings.model_copy(update={"drop_rows": {}}),
            layout=Layout(
                numbers=cohort.number_names,
                levels=cohort.levels,
                attributes={name: (self._study.groups[name], cohort.attributes[name].labels) for name in read},
                channels=cohort.channels,
            ),
            kinds=list(map(kind_name, predictors)),
            routes=[Route(group=group, name=fit.name, threshold=fit.choice.threshold) for group, fit in fits.items()],
            mixture=mixture,
        )
        return Model(manifest, self._cohort.encoder(0), next(iter(self._cohort.scalings), None), fitted)
