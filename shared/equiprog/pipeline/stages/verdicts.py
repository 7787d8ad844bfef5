"""The end of the evaluate stage: a method's and the original's predictions in, verdicts and chance disparity out."""

from dataclasses import replace

from equiprog.arrays import Mask
from equiprog.data.groups import EVERYONE, Group
from equiprog.evaluation.chance import chance_by_attribute
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.sample import Sample
from equiprog.evaluation.verdicts import Judgement, compare, corrected, differences, judge_targets
from equiprog.methods.registry import METHODS
from equiprog.pipeline.jobs import VerdictJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def give_verdicts(job: VerdictJob, workspace: Workspace) -> None:
    cohort, (baseline, uncorrected) = workspace.cohort(job.cohort), workspace.evaluation(job.original)
    original = uncorrected.sample(cohort, baseline.threshold_probability)
    members = {group: cohort.members(group)[uncorrected.row] for group in job.groups}

    def tested(key: str) -> Sample | None:
        if key == job.original:
            return original
        evaluation, predictions = workspace.evaluation(key)
        if evaluation.not_applicable:
            return None
        return replace(original, score=predictions.score, risk=predictions.risk, flagged=predictions.flagged)

    judgement, deployed, pairs = Judgement(method=job.method, model=job.model), tested(job.deployed), {}
    if deployed is None:
        artifacts.save(workspace.store, job.key, judgement, {})
        return
    if job.deployed != job.original:
        for target, key in job.targets:
            if sample := deployed if key == job.deployed else tested(key):
                pairs[target] = original.take(members[target]), sample.take(members[target])
        large = [metrics.group for metrics in baseline.metrics if metrics.cases[0] >= FEWEST_EVENTS]
        judgement = Judgement(
            method=job.method,
            model=job.model,
            targets=judge_targets(pairs),
            cohort=compare(EVERYONE, original, deployed),
            separable=METHODS[job.method].targeted and all(map(cohort.may_read, pairs)),
            losers=_losers(original, deployed, {group: members[group] for group in large if group != EVERYONE}),
        )
    # As in the disparity itself, a target has its own model and, unless one model serves all, others the original.
    base = deployed if all(key == job.deployed for _, key in job.targets) else original
    chance = chance_by_attribute(base, members, {target: sample.flagged for target, (_, sample) in pairs.items()})
    artifacts.save(workspace.store, job.key, judgement, chance)


def _losers(original: Sample, deployed: Sample, members: dict[Group, Mask]) -> list[Group]:
    found = {group: differences(original.take(rows), deployed.take(rows)) for group, rows in members.items()}
    family = {group: changes["balanced_accuracy"] for group, changes in found.items() if "balanced_accuracy" in changes}
    return [group for group, difference in corrected(family).items() if difference.falls]
