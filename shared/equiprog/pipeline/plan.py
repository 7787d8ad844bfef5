"""Everything that a study needs, once its cohort is known."""

from dataclasses import dataclass
from typing import Any, cast

from equiprog import limits
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import resolve_targets, routing
from equiprog.data.groups import EVERYONE, Group
from equiprog.errors import InputError
from equiprog.evaluation.threshold_rule import ThresholdRule
from equiprog.methods.base import Correction, PostProcessor
from equiprog.methods.crossfit.method import PARTS, Crossfit, member_models
from equiprog.methods.neighbours.result import Search
from equiprog.methods.registry import METHODS, ORIGINAL
from equiprog.models.kind import ModelKind
from equiprog.models.lstm.settings import LSTMSettings
from equiprog.pipeline.costs import Costs, seconds_per_sample
from equiprog.pipeline.jobs import (
    CrossfitJob,
    EvaluateJob,
    Evaluating,
    EveryGroupJob,
    Experiment,
    ExplainJob,
    FoldCandidates,
    NeighbourJob,
    PreprocessJob,
    ReportJob,
    RouteJob,
    Step,
    VerdictJob,
)

EXPLAINED_METHODS = ORIGINAL, "dp", "reweight", "dp-reweight"


@dataclass(frozen=True)
class Plan:
    experiments: dict[Experiment, int]  # with the rows that each visits in training, fold by fold
    steps: list[Step]  # all else, the report included
    report: ReportJob
    seconds_per_sample: float


def plan_study(study: Study, preprocess: PreprocessJob, cohort: Cohort) -> Plan:
    for model in study.models.values():
        _require_readable(model, cohort)
    planner = _Planner(study, preprocess.folder, cohort)
    each_fold = [len(planner.targets) * len(study.units) if METHODS[name].targeted else 1 for name in study.methods]
    limits.MODELS.require(len(study.models) * cohort.manifest.folds * sum(each_fold), "The study")
    by_method = [planner.method(model, method) for model in study.models for method in study.methods]
    evaluations = [job for jobs in by_method for job in jobs]
    judgements = [planner.judgement(jobs) for jobs in by_method if jobs and not isinstance(jobs[0], EveryGroupJob)]
    explanations = [
        planner.explanation(job)
        for job in evaluations
        if study.explain and isinstance(job, EvaluateJob) and job.method in EXPLAINED_METHODS
    ]
    report = ReportJob(
        cohort=preprocess.folder,
        study=study.without_folder(),
        checksum=preprocess.checksum,
        targets=tuple(planner.targets),
        evaluations=tuple(job.key for job in evaluations),
        judgements=tuple(job.key for job in judgements),
        explanations=tuple(job.key for job in explanations),
    )
    # A worker keeps one fold's encoded rows, so a fold's experiments go together.
    experiments = dict(sorted(planner.experiments.items(), key=lambda item: item[0].fold))
    searches = sorted(planner.searches.values(), key=lambda job: job.fold)
    steps: list[Step] = [*searches, *evaluations, *judgements, *explanations, report]
    return Plan(experiments, steps, report, seconds_per_sample(cohort))


def _require_readable(model: ModelKind, cohort: Cohort) -> None:
    if isinstance(model, LSTMSettings) and cohort.series is None:
        raise InputError("An `lstm` reads time series, and this data is a table. Make `model` an `mlp`.")
    if isinstance(model, LSTMSettings) and model.bidirectional and cohort.manifest.hourly:
        raise InputError(
            "A bidirectional `lstm` would score each hour from later measurements. "
            "On an hourly task, remove `model.bidirectional`."
        )
    if not isinstance(model, LSTMSettings) and (why := cohort.why_no_summaries):
        raise InputError(f"`{model.kind}` cannot run, because {why}. Make `model` an `lstm`, or use fewer stays.")


class _Planner:
    def __init__(self, study: Study, folder: str, cohort: Cohort) -> None:
        self._study, self._folder, self._cohort = study, folder, cohort
        self._folds = [(cohort.training(fold), cohort.validation(fold)) for fold in range(cohort.manifest.folds)]
        self._models, self._costs = study.models, Costs(cohort)
        self.targets = resolve_targets(cohort, study.targets)
        self.groups = tuple(cohort.audited_groups(self.targets))
        self._originals: dict[str, str] = {}
        self.experiments: dict[Experiment, int] = {}
        self.searches: dict[tuple[int, Group, Search], NeighbourJob] = {}

    def method(self, model: str, method: str) -> list[Evaluating]:
        """The evaluations of one method, for the grid's model of this label."""
        if isinstance(METHODS[method], Crossfit):
            return [self.crossfit(model, method)]
        if not METHODS[method].targeted:
            return [self.evaluation(model, method, EVERYONE)]
        shared: dict[str, Any] = {"cohort": self._folder, "method": method, "model": model, "groups": self.groups}
        original = self.original(model)
        own = [self.evaluation(model, method, target) for target in self.targets]
        jobs: list[Evaluating] = [*own]
        if own:
            keys = {job.target: job.key for job in own}
            routes = tuple((group, keys[target]) for group, target in routing(self._cohort, self.targets))
            jobs.append(RouteJob(**shared, original=original, routes=routes))
        if isinstance(METHODS[method], PostProcessor):
            jobs.append(EveryGroupJob(**shared, original=original, threshold=self._study.threshold))
        return jobs

    def original(self, model: str) -> str:
        if model not in self._originals:
            self._originals[model] = self.evaluation(model, ORIGINAL, EVERYONE).key
        return self._originals[model]

    def judgement(self, jobs: list[Evaluating]) -> VerdictJob:
        """Of the method that these are the evaluations of."""
        deployed = next((job for job in jobs if isinstance(job, RouteJob)), jobs[0])
        own = {job.target: job.key for job in jobs if isinstance(job, EvaluateJob)}
        return VerdictJob(
            cohort=self._folder,
            method=deployed.method,
            model=deployed.model,
            groups=self.groups,
            original=self.original(deployed.model),
            targets=tuple((target, own.get(target, deployed.key)) for target in self.targets),
            deployed=deployed.key,
        )

    def evaluation(self, model: str, method: str, target: Group) -> EvaluateJob:
        members, folds = self._cohort.members(target), []
        trains_units = target != EVERYONE and isinstance(METHODS[method], Correction)
        for fold, (training, validation) in enumerate(self._folds):
            events = int((members[training.rows] & training.outcome).sum())
            note = ""
            if lacking := validation.lacking(members):
                note = f"the target has no {lacking} among the validation rows"
            elif trains_units and not events:
                note = "the target has no events among the training rows"
            counts = self._study.units if trains_units and not note else (1,)
            models = {units: self._experiment(model, fold, method, target, units, events) for units in counts}
            folds.append(FoldCandidates(models=models, note=note))
        return EvaluateJob(
            cohort=self._folder,
            method=method,
            target=target,
            model=model,
            folds=tuple(folds),
            threshold=self._study.threshold,
            groups=self.groups,
            original="" if method == ORIGINAL else self.original(model),
        )

    def crossfit(self, model: str, method: str) -> CrossfitJob:
        kinds = member_models(self._models[model], len(self._cohort.row))
        return CrossfitJob(
            cohort=self._folder,
            method=method,
            model=model,
            members=tuple(
                tuple(tuple(self._member(kind, fold, part) for kind in kinds) for part in range(PARTS))
                for fold in range(len(self._folds))
            ),
            targets=tuple(self.targets),
            threshold=self._study.threshold,
            seed=self._study.seed,
            groups=self.groups,
            original=self.original(model),
        )

    def explanation(self, job: EvaluateJob) -> ExplainJob:
        targets = self.targets if job.target == EVERYONE else [job.target]
        return ExplainJob(
            cohort=self._folder,
            method=job.method,
            target=job.target,
            model=job.model,
            evaluation=job.key,
            populations=(EVERYONE, *targets),
            seed=self._study.seed,
        )

    def _experiment(self, model: str, fold: int, method: str, target: Group, units: int, events: int) -> str:
        if units == 1 and target != EVERYONE:
            method, target = ORIGINAL, EVERYONE
        correction, rows = cast(Correction, METHODS[method]), len(self._folds[fold][0].rows)
        # A sampler for everyone refuses an event that is not the rarer class, before it reads any neighbour.
        refused = self._cohort.why_no_distances or (target == EVERYONE and 2 * events >= rows)
        searches = () if refused else correction.searches
        experiment = Experiment(
            cohort=self._folder,
            fold=fold,
            method=method,
            target=target,
            units=units,
            model=self._models[model] if target == EVERYONE else self._study.for_dp(self._models[model]),
            threshold=self._study.threshold,
            seed=self._study.seed,
            neighbours=tuple(self._search(fold, target, search) for search in searches),
        )
        self.experiments[experiment] = self._costs.visits(experiment, rows, events)
        return experiment.key

    def _member(self, model: ModelKind, fold: int, part: int) -> str:
        # It depends on no target and no threshold, so both methods share it, and the trees serve a whole grid.
        fixed: dict[str, Any] = {"method": "crossfit", "target": EVERYONE, "units": 1, "threshold": ThresholdRule()}
        member = Experiment(**fixed, cohort=self._folder, fold=fold, part=part, model=model, seed=self._study.seed)
        self.experiments[member] = self._costs.member_visits(member, len(self._folds[fold][0].rows))
        return member.key

    def _search(self, fold: int, target: Group, search: Search) -> str:
        # The repeats of a holdout train on the same rows.
        named = fold if self._cohort.manifest.cross_validated else 0, target, search
        if named not in self.searches:
            self.searches[named] = NeighbourJob(cohort=self._folder, fold=named[0], target=target, search=search)
        return self.searches[named].key
