"""Every job that a study needs once its cohort is known, and what its training costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from equiprog import limits
from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.cross_tables import refuse_large_tables
from equiprog.data.cohort.searched import resolve_search
from equiprog.data.cohort.targets import resolve_targets, routing
from equiprog.data.groups import EVERYONE, Group
from equiprog.data.inputs.passes import Passes
from equiprog.data.series import Series
from equiprog.errors import InputError, suggestion
from equiprog.methods.base import ORIGINAL, Fold, NeededModel, Request, StoredModels, TrainingOptions
from equiprog.methods.neighbours.result import Search
from equiprog.methods.registry import METHODS
from equiprog.models.given_score import ScoreSettings
from equiprog.pipeline import jobs
from equiprog.pipeline.jobs import EvaluateJob, Experiment, NeighbourJob, ReportJob

# On one core of a recent server, for a row of up to 70 numbers. A category costs about as much as three numbers.
SECONDS_PER_SAMPLE, USUAL_WIDTH, WIDTH_OF_CATEGORY = 1.3e-7, 70, 3


@dataclass(frozen=True)
class Plan:
    experiments: dict[Experiment, int]  # with each one's cost, fold by fold
    steps: list[jobs.Step]  # all else, the report included
    report: ReportJob
    seconds_per_sample: float


def plan_study(study: Study, preprocess: jobs.PreprocessJob, cohort: Cohort) -> Plan:
    for model in study.models.values():
        model.check(cohort)
    _check_labels(study, cohort)
    planner = _Planner(study, preprocess.folder, cohort)
    each_fold = [len(planner.targets) * len(study.units) if METHODS[name].targeted else 1 for name in study.methods]
    limits.MODELS.require(len(study.models) * cohort.manifest.folds * sum(each_fold), "The study")
    comparisons = planner.add_scores(study.given_scores)
    for label, method in product(study.models, study.methods):
        if not (study.score and METHODS[method].is_baseline):
            planner.add_method(label, method)
    rule_searches, by_site = planner.rule_searches(), planner.by_site()
    report = ReportJob(
        cohort=preprocess.folder,
        study=study.without_folder(),
        checksum=preprocess.checksum,
        targets=planner.targets,
        evaluations=tuple(job.key for job in planner.evaluations),
        judgements=tuple(job.key for job in planner.verdicts),
        explanations=tuple(job.key for job in planner.explanations),
        comparisons=tuple(job.key for job in comparisons),
        searches=tuple(job.key for job in rule_searches),
        sites=tuple(job.key for job in by_site),
    )
    # A worker keeps one fold's encoded rows, so a fold's experiments go together.
    experiments = dict(sorted(planner.experiments.items(), key=lambda item: item[0].fold))
    searches = sorted(planner.searches.values(), key=lambda job: job.fold)
    steps: list[jobs.Step] = [
        *searches,
        *planner.evaluations,
        *rule_searches,
        *comparisons,
        *planner.verdicts,
        *by_site,
    ]
    return Plan(experiments, [*steps, *planner.explanations, report], report, seconds_per_sample(cohort))


def _check_labels(study: Study, cohort: Cohort) -> None:
    manifest = cohort.manifest
    known = [*study.groups, *(group.column for group in study.groups.values()), *manifest.number_names]
    known += [*manifest.levels, *(channel.name for channel in manifest.channels), *manifest.unused, *study.exclude]
    for key in study.labels:
        if not any(key == name or key.startswith(f"{name}=") for name in known):
            name = key.partition("=")[0]
            raise InputError(
                f"`labels` has {name!r}, which is no attribute or predictor of the study. {suggestion(name, known)}"
            )


class _Planner:
    def __init__(self, study: Study, folder: str, cohort: Cohort) -> None:
        self._study, self._folder, self._cohort, self._models = study, folder, cohort, study.models
        self._folds = [Fold(cohort, index, study.seed) for index in range(cohort.manifest.folds)]
        self._costs = Costs(cohort)
        self._originals: dict[str, str] = {}
        self.targets = tuple(resolve_targets(cohort, (study.targets or ()) if study.is_audit else study.targets))
        tables = [*(target.attributes for target in self.targets), *study.cross_tables]
        refuse_large_tables(cohort.membership, tables, "cross-table" in study.accept)
        self._groups = tuple(cohort.audited_groups(self.targets, study.cross_tables))
        self.experiments: dict[Experiment, int] = {}
        self.searches: dict[tuple[int, Group, Search], NeighbourJob] = {}
        self.evaluations: list[jobs.Evaluating] = []
        self.verdicts: list[jobs.VerdictJob] = []
        self.explanations: list[jobs.ExplainJob] = []

    def add_method(self, label: str, name: str) -> None:
        """All the jobs of one method, for the grid's model of this label."""
        method, original = METHODS[name], self._original(label)
        common: dict[str, Any] = {"method": name, "model": label, "groups": self._groups, "original": original}
        common["cohort"] = self._folder
        tested = [self._evaluation(label, name, target) for target in (self.targets if method.targeted else [EVERYONE])]
        keys = {job.request.target: job.key for job in tested}
        self.evaluations += tested
        if method.targeted and tested:
            routes = tuple((group, keys[target]) for group, target in routing(self._cohort, self.targets))
            self.evaluations.append(jobs.RouteJob(**common, routes=routes))
        if tested:
            deployed = self.evaluations[-1].key
            by_target = tuple((target, keys.get(target, deployed)) for target in self.targets)
            self.verdicts.append(jobs.VerdictJob(**common, targets=by_target, deployed=deployed))
        if method.post_processes and not method.why_inapplicable(self._cohort):
            self.evaluations.append(jobs.EveryGroupJob(**common, rule=self._study.decision_rule))
        if method.explained and self._study.explain and not self._study.score:
            self.explanations += map(self._explanation, tested)

    def add_scores(self, scores: Mapping[str, ScoreSettings]) -> list[jobs.CompareJob]:
        """The first is the original. Returns the job that compares them, if there are several."""
        keys: list[str] = []
        common: dict[str, Any] = {"cohort": self._folder, "groups": self._groups}
        for label, score in scores.items():
            first = self._originals.get("", "")
            job = jobs.ScoreJob(**common, method=label, score=score, rule=self._study.threshold, original=first)
            self._originals.setdefault("", job.key)
            keys.append(job.key)
            self.evaluations.append(job)
            self.verdicts.append(
                jobs.VerdictJob(**common, method=label, original=job.key, targets=(), deployed=job.key)
            )
        return [jobs.CompareJob(**common, method="", original="", evaluations=tuple(keys))] if keys[1:] else []

    def rule_searches(self) -> list[jobs.SearchJob]:
        """Of the first model's original, or of each given score."""
        study = self._study
        if study.search is False:
            return []
        columns = resolve_search(self._cohort.manifest, study.groups, None if study.search is True else study.search)
        common: dict[str, Any] = {"columns": columns, "seed": study.seed, "min_cell": study.min_cell}
        baselines = self.evaluations[: max(len(study.score), 1)]
        return [jobs.SearchJob(cohort=self._folder, evaluation=job.key, **common) for job in baselines]

    def by_site(self) -> list[jobs.SiteJob]:
        """For the first model: each method, as it would be deployed."""
        first = [job for job in self.verdicts if job.model == self.verdicts[0].model and self._cohort.manifest.sites]
        return [jobs.SiteJob(cohort=self._folder, evaluation=job.deployed, original=job.original) for job in first]

    def _original(self, label: str) -> str:
        if label not in self._originals:
            self._originals[label] = self._evaluation(label, ORIGINAL, EVERYONE).key
        return self._originals[label]

    def _evaluation(self, label: str, name: str, target: Group) -> EvaluateJob:
        study, method, model, folds = self._study, METHODS[name], self._models[label], []
        targets = self.targets if method.adjusts_groups else ()
        request = Request(method=name, target=target, rule=study.decision_rule, targets=targets)
        if not method.why_inapplicable(self._cohort):
            for fold in self._folds:
                needed, note = method.plan(fold, request, TrainingOptions(model, study.for_dp(model), study.units))
                keys = tuple(self._experiment(fold, need) for need in needed)
                folds.append(StoredModels(keys=keys, units=tuple(need.spec.units for need in needed), note=note))
        shares_risks = method.adjusts_groups and method.risks_of in study.methods
        return EvaluateJob(
            cohort=self._folder,
            method=name,
            model=label,
            groups=self._groups,
            original="" if method.is_baseline else self._original(label),
            request=request,
            folds=tuple(folds),
            seed=study.seed,
            same_risks=self._evaluation(label, method.risks_of, target).key if shares_risks else "",
        )

    def _experiment(self, fold: Fold, needed: NeededModel) -> str:
        experiment = Experiment(
            **dict(needed.spec),
            cohort=self._folder,
            fold=fold.index,
            seed=self._study.seed,
            neighbours=tuple((search, self._search(fold, needed.spec.target, search)) for search in needed.searches),
        )
        self.experiments[experiment] = self._costs.of(needed, fold)
        return experiment.key

    def _search(self, fold: Fold, target: Group, search: Search) -> str:
        # The repeats of a holdout train on the same rows.
        index = fold.index if self._cohort.manifest.cross_validated else 0
        job = NeighbourJob(cohort=self._folder, fold=index, target=target, search=search)
        return self.searches.setdefault((index, target, search), job).key

    def _explanation(self, job: EvaluateJob) -> jobs.ExplainJob:
        target = job.request.target
        return jobs.ExplainJob(
            cohort=self._folder,
            method=job.method,
            target=target,
            model=job.model,
            evaluation=job.key,
            populations=(EVERYONE, *(self.targets if target == EVERYONE else [target])),
            seed=self._study.seed,
        )


def seconds_per_sample(cohort: Cohort) -> float:
    width = cohort.numbers.shape[1] + WIDTH_OF_CATEGORY * cohort.codes.shape[1]
    return SECONDS_PER_SAMPLE * max(1, width / USUAL_WIDTH)


class Costs:
    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self._counted: dict[tuple[int, Group | None], tuple[int, int]] = {}

    def of(self, needed: NeededModel, fold: Fold) -> int:
        size, model, series = needed.rows, needed.spec.model, self._cohort.series
        if series is not None and model.reads_series:
            rows, hours = self._rows_and_hours(series, fold)
            if size >= rows:
                events, event_hours = self._rows_and_hours(series, fold, needed.spec.target)
                size = hours + (size - rows) * event_hours // max(1, events)
            else:
                # A stay is read up to the last of its rows that is kept.
                size = min(hours, round(size * series.hours.mean()))
        return max(1, int(size * model.cost_per_row * needed.share_of_epochs))

    def _rows_and_hours(self, series: Series, fold: Fold, events_of: Group | None = None) -> tuple[int, int]:
        """Of the training rows, or of one unit of a target."""
        if (fold.index, events_of) not in self._counted:
            rows = fold.training.rows
            if events_of is not None:
                rows = rows[fold.training.outcome & self._cohort.members(events_of)[rows]]
            self._counted[fold.index, events_of] = len(rows), int(Passes.over(series, rows).hours.sum())
        return self._counted[fold.index, events_of]
