"""Everything that a study needs, once its cohort is known."""

from dataclasses import dataclass

from equiprog.cohort.groups import EVERYONE, Group
from equiprog.cohort.model import Cohort
from equiprog.cohort.targets import resolve_targets
from equiprog.corrections import CORRECTIONS, ORIGINAL
from equiprog.jobs import EvaluateJob, Experiment, FoldCandidates, PreprocessJob, ReportJob, RouteJob, Step
from equiprog.study import Study


@dataclass(frozen=True)
class Plan:
    experiments: dict[Experiment, int]  # with the rows that each visits in training, fold by fold
    steps: list[Step]  # all else, the report included
    report: ReportJob


def plan_study(study: Study, preprocess: PreprocessJob, cohort: Cohort) -> Plan:
    planner = _Planner(study, preprocess.folder, cohort)
    evaluations = [job for model in study.models for method in study.methods for job in planner.method(model, method)]
    report = ReportJob(
        cohort=preprocess.folder,
        study=study.without_folder(),
        checksum=preprocess.checksum,
        targets=tuple(planner.targets),
        evaluations=tuple(job.key for job in evaluations),
    )
    # A worker keeps one fold's encoded rows, so a fold's experiments go together.
    experiments = dict(sorted(planner.experiments.items(), key=lambda item: item[0].fold))
    return Plan(experiments, [*evaluations, report], report)


class _Planner:
    def __init__(self, study: Study, folder: str, cohort: Cohort) -> None:
        self._study, self._folder, self._cohort = study, folder, cohort
        self._folds = [(cohort.training(fold), cohort.validation(fold)) for fold in range(cohort.manifest.folds)]
        self._models = study.models
        self.targets = resolve_targets(cohort, study.targets)
        self.groups = tuple(cohort.audited_groups(self.targets))
        self.experiments: dict[Experiment, int] = {}

    def method(self, model: str, method: str) -> list[EvaluateJob | RouteJob]:
        """The evaluations of one method, for the grid's model of this label."""
        if not CORRECTIONS[method].targeted:
            return [self.evaluation(model, method, EVERYONE)]
        own = [self.evaluation(model, method, target) for target in self.targets]
        routed = RouteJob(
            cohort=self._folder,
            method=method,
            model=model,
            original=self.evaluation(model, ORIGINAL, EVERYONE).key,
            routes=tuple((job.target, job.key) for job in own),
            groups=self.groups,
        )
        return [*own, routed] if own else []

    def evaluation(self, model: str, method: str, target: Group) -> EvaluateJob:
        members, folds = self._cohort.members(target), []
        for fold, (training, validation) in enumerate(self._folds):
            unit = int((members[training.rows] & training.outcome).sum())
            note = ""
            if lacking := validation.lacking(members):
                note = f"the target has no {lacking} among the validation rows"
            elif not unit:
                note = "the target has no events among the training rows"
            counts = (1,) if note or target == EVERYONE else self._study.units
            models = {
                units: self._experiment(model, fold, method, target, units, len(training.rows) + (units - 1) * unit)
                for units in counts
            }
            folds.append(FoldCandidates(models=models, note=note))
        return EvaluateJob(
            cohort=self._folder, method=method, target=target, model=model, folds=tuple(folds), groups=self.groups
        )

    def _experiment(self, model: str, fold: int, method: str, target: Group, units: int, rows: int) -> str:
        if units == 1 and target != EVERYONE:
            method, target = ORIGINAL, EVERYONE
        study = self._study
        experiment = Experiment(
            cohort=self._folder,
            fold=fold,
            method=method,
            target=target,
            units=units,
            model=self._models[model],
            threshold=study.threshold,
            seed=study.seed,
        )
        self.experiments[experiment] = rows * experiment.model.visits_per_row
        return experiment.key
