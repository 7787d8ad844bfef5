"""The evaluate stage: models or given scores in; test predictions, their metrics and verdicts out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from equiprog.arrays import Mask
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.targets import routing
from equiprog.data.groups import EVERYONE, OWN, ROUTED, Group
from equiprog.errors import NotApplicable
from equiprog.evaluation.bootstrap import WIDTH
from equiprog.evaluation.differences import flag_differences, loss_differences
from equiprog.evaluation.disparity import FEWEST_EVENTS, chance_by_attribute
from equiprog.evaluation.fitted import Prediction, flag_by_group
from equiprog.evaluation.intervals import paired_changes
from equiprog.evaluation.metrics import OF_RISKS
from equiprog.evaluation.results import Evaluation, Predictions, ScorePair, ScorePairs, score_groups
from equiprog.evaluation.sample import Sample, measure
from equiprog.evaluation.verdicts import BALANCED_ACCURACY, CohortEffect, Judgement, allow_for_groups, compare, losers
from equiprog.methods.base import FoldFit, Request
from equiprog.methods.registry import METHODS
from equiprog.models.given_score import as_baseline
from equiprog.models.trained import TrainedModel
from equiprog.pipeline.jobs import CompareJob, EvaluateJob, EveryGroupJob, RouteJob, ScoreJob, VerdictJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def fit_folds(job: EvaluateJob, workspace: Workspace) -> list[FoldFit]:
    """Raises NotApplicable if a fold has no model, or if the method was refused and so corrected none."""
    if why := METHODS[job.method].why_inapplicable(workspace.cohort(job.cohort)):
        raise NotApplicable(why)
    fits = [
        METHODS[job.method].fit(workspace.fold(job.cohort, index, job.seed), job.request, models, workspace.store)
        for index, models in enumerate(job.folds)
    ]
    refusal = next((fit.refusal for fit in fits if fit.refusal), None)
    if refusal and all(candidate.units == 1 for fit in fits for candidate in fit.candidates):
        raise refusal
    return fits


def evaluate(job: EvaluateJob, workspace: Workspace) -> None:
    evaluation, predictions = (_with_equal_recall if job.same_risks else _fit_and_test)(job, workspace)
    if not evaluation.not_applicable:
        probability = _baseline(job, workspace)[1] if job.original else evaluation.threshold_probability
        metrics = score_groups(workspace.cohort(job.cohort), predictions, job.groups, probability)
        evaluation = evaluation.model_copy(update={"metrics": metrics})
    workspace.save_evaluation(job.key, evaluation, predictions)


def _fit_and_test(job: EvaluateJob, workspace: Workspace) -> tuple[Evaluation, Predictions]:
    result = partial(Evaluation, method=job.method, target=job.request.target.name, model=job.model)
    try:
        fits = fit_folds(job, workspace)
    except NotApplicable as refusal:
        return result(not_applicable=refusal.reason, private_note=refusal.counts), Predictions.none()
    evaluation = result(
        private_note=" ".join(fit.counts for fit in fits if fit.counts),
        choices=[fit.choice for fit in fits],
        candidates=[candidate for fit in fits for candidate in fit.candidates],
    )
    return evaluation, Predictions.on_test_rows(workspace.cohort(job.cohort), [fit.model for fit in fits])


def _with_equal_recall(job: EvaluateJob, workspace: Workspace) -> tuple[Evaluation, Predictions]:
    cohort, (source, tested) = workspace.cohort(job.cohort), workspace.evaluation(job.same_risks)
    flagged = np.empty_like(tested.flagged)
    for choice in source.choices:
        at = np.flatnonzero(tested.fold == choice.fold)
        groups = cohort.membership.take(tested.row[at])
        flagged[at] = flag_by_group(tested.risk[at], choice.threshold, choice.equal_recall, groups)
    choices = [choice.with_equal_recall() for choice in source.choices]
    return source.model_copy(update={"method": job.method, "choices": choices}), replace(tested, flagged=flagged)


def _baseline(
    job: EvaluateJob | RouteJob | EveryGroupJob | VerdictJob, workspace: Workspace
) -> tuple[Predictions, float | None]:
    return as_baseline(workspace.cohort(job.cohort), *workspace.evaluation(job.original))


def route(job: RouteJob, workspace: Workspace) -> None:
    workspace.save_evaluation(job.key, *routed(job, workspace))


def routed(job: RouteJob, workspace: Workspace) -> tuple[Evaluation, Predictions | None]:
    """A target on which the method could not run gets the original."""
    cohort, result = (
        workspace.cohort(job.cohort),
        partial(Evaluation, method=job.method, target=ROUTED, model=job.model),
    )
    uncorrected, probability = _baseline(job, workspace)
    routes, refusals = [], []
    for group, key in job.routes:
        evaluation, predictions = workspace.evaluation(key)
        routes.append((group, uncorrected if evaluation.not_applicable else predictions))
        refusals.append(evaluation.not_applicable)
    if all(refusals):
        return result(not_applicable=refusals[0]), None
    predictions = Predictions.routed(cohort, [*routes, (EVERYONE, uncorrected)])
    return result(metrics=score_groups(cohort, predictions, job.groups, probability)), predictions


def post_process_every_group(job: EveryGroupJob, workspace: Workspace) -> None:
    cohort, (original, tested) = workspace.cohort(job.cohort), workspace.evaluation(job.original)
    method, probability, metrics = METHODS[job.method], _baseline(job, workspace)[1], []
    folds = [workspace.fold(job.cohort, index, 0) for index in range(cohort.manifest.folds)]
    tests, trained = [np.flatnonzero(tested.fold == fold.index) for fold in folds], {}
    for choice in original.choices:
        model, rows = TrainedModel.load(workspace.store, choice.fit), folds[choice.fold].validation.rows
        trained[choice.fold] = model.decision, model.predictor.scores(cohort.inputs(choice.fold, rows))
    for group in job.groups:
        members, parts = cohort.members(group), []
        request = Request(method=job.method, target=group, rule=job.rule)
        for fold, test in zip(folds, tests, strict=True):
            at = test[members[tested.row[test]]]
            if original.given and (formula := method.formula(cohort, fold.untested, request)):
                predicted = formula.applied(tested.score[at])
            else:
                common, scores = trained[fold.index]
                decision = method.decision_for(fold, request, scores[members[fold.validation.rows]], common)
                predicted = Prediction(tested.score[at], *decision(tested.score[at]))
            parts.append(Predictions(tested.row[at], tested.fold[at], *predicted))
        metrics += score_groups(cohort, Predictions.joined(parts), [group], probability)
    workspace.save_evaluation(job.key, Evaluation(method=job.method, target=OWN, model=job.model, metrics=metrics))


def evaluate_score(job: ScoreJob, workspace: Workspace) -> None:
    cohort = workspace.cohort(job.cohort)
    predictions, given = job.score.evaluate(cohort, job.method, job.rule)
    evaluation = Evaluation(method=job.method, target="", given=given)
    first = workspace.evaluation(job.original)[0] if job.original else evaluation
    probability = first.benefit_probability
    if probability is None:
        probability = evaluation.benefit_probability
    metrics = score_groups(cohort, predictions, job.groups, probability)
    if given.flags:
        metrics = [cell.of_flags_alone() for cell in metrics]
    workspace.save_evaluation(job.key, evaluation.model_copy(update={"metrics": metrics}), predictions)


def compare_scores(job: CompareJob, workspace: Workspace) -> None:
    cohort, tested = workspace.cohort(job.cohort), list(map(workspace.evaluation, job.evaluations))
    probability = tested[0][0].benefit_probability
    samples = {evaluation.method: predictions.sample(cohort, probability) for evaluation, predictions in tested}
    flags = {evaluation.method for evaluation, _ in tested if evaluation.given and evaluation.given.flags}
    pairs = [ScorePair(*names, []) for names in combinations(samples, 2)]
    for group in job.groups:
        replicates = {name: measure(sample.take(cohort.members(group)))[0] for name, sample in samples.items()}
        for name in flags:
            replicates[name] |= dict.fromkeys(OF_RISKS, np.full(WIDTH, np.nan))
        for pair in pairs:
            pair.by_group.append((group, paired_changes(replicates[pair.first], replicates[pair.second])))
    artifacts.save(workspace.store, job.key, ScorePairs(pairs=pairs), {})


def give_verdicts(job: VerdictJob, workspace: Workspace) -> None:
    cohort, (baseline, given) = workspace.cohort(job.cohort), workspace.evaluation(job.original)
    uncorrected, probability = given, baseline.threshold_probability
    if job.deployed != job.original:
        uncorrected, probability = as_baseline(cohort, baseline, given)
    original = uncorrected.sample(cohort, probability)
    members = {group: cohort.members(group)[uncorrected.row] for group in job.groups}
    judgement, deployed = Judgement(method=job.method, model=job.model), _tested(job.deployed, original, workspace)
    if deployed is None:
        artifacts.save(workspace.store, job.key, judgement, {})
        return
    targets = {}
    if job.deployed != job.original:
        for target, key in job.targets:
            if sample := deployed if key == job.deployed else _tested(key, original, workspace):
                targets[target] = sample.take(members[target])
        sizes = {metrics.group: metrics.cases[0] for metrics in baseline.metrics if metrics.group != EVERYONE}
        large = {group: members[group] for group, cases in sizes.items() if cases >= FEWEST_EVENTS}
        judgement = _judge(job, cohort, original, deployed, targets, members, large)
        if judgement.separable and 0 < len(judgement.served) < len(judgement.targets):
            keys = dict(job.targets)
            routes = [(target.group, workspace.evaluation(keys[target.group])[1]) for target in judgement.served]
            restricted = _sample_of(Predictions.routed(cohort, [*routes, (EVERYONE, uncorrected)]), original)
            found = flag_differences(original, restricted) | loss_differences(original, restricted)
            effect = CohortEffect(differences=found, losers=losers(original, restricted, large, _harm_shown_by(cohort)))
            judgement = judgement.model_copy(update={"restricted": effect})
    # As in the disparity itself, a target has its own model and, unless one model serves all, others the original.
    base = deployed if all(key == job.deployed for _, key in job.targets) else original
    chance = chance_by_attribute(base, members, {target: sample.flagged for target, sample in targets.items()})
    artifacts.save(workspace.store, job.key, judgement, chance)


def _judge(
    job: VerdictJob,
    cohort: Cohort,
    original: Sample,
    deployed: Sample,
    targets: Mapping[Group, Sample],
    members: Mapping[Group, Mask],
    large: Mapping[Group, Mask],
) -> Judgement:
    """`targets` has each one's rows under the model that serves it. The `large` groups have events enough to judge."""
    method, harm = METHODS[job.method], _harm_shown_by(cohort)
    comparisons = [
        compare(target, original.take(members[target]), sample, method.keeps_order)
        for target, sample in targets.items()
    ]
    for group, rows in large.items():
        if method.adjusts_groups and group not in targets:
            comparisons.append(
                compare(group, original.take(rows), deployed.take(rows), method.keeps_order, every_metric=False)
            )
    overall = compare(EVERYONE, original, deployed, method.keeps_order and not method.targeted)
    *comparisons, overall = (found.model_copy(update={"harm_shown_by": harm}) for found in (*comparisons, overall))
    unrouted = []
    if method.targeted:
        routed = [target for _, target in routing(cohort, [target for target, _ in job.targets])]
        unrouted = [target for target in targets if target not in routed]
        # Scores from several models or calibrations are on no one scale.
        overall.differences.pop("roc", None)
    return Judgement(
        method=job.method,
        model=job.model,
        targets=allow_for_groups(comparisons),
        cohort=overall,
        separable=method.targeted and all(map(cohort.may_read, targets)),
        losers=losers(original, deployed, large, harm),
        unrouted=unrouted,
        complexity=method.complexity,
    )


def _harm_shown_by(cohort: Cohort) -> str:
    """The threshold in use states what a false alarm costs. True risks may then rightly lower balanced accuracy."""
    score = cohort.manifest.score
    return "net_benefit" if score and score.threshold is not None else BALANCED_ACCURACY


def _tested(key: str, original: Sample, workspace: Workspace) -> Sample | None:
    evaluation, predictions = workspace.evaluation(key)
    return None if evaluation.not_applicable else _sample_of(predictions, original)


def _sample_of(predictions: Predictions, original: Sample) -> Sample:
    return replace(original, score=predictions.score, risk=predictions.risk, flagged=predictions.flagged)
