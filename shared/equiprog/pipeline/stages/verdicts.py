"""The judge job: a method's test predictions and the original's in, verdicts and chance disparity out."""

from dataclasses import replace

from equiprog.arrays import Mask
from equiprog.data.groups import EVERYONE, Group
from equiprog.evaluation.chance import chance_by_attribute
from equiprog.evaluation.disparity import FEWEST_EVENTS
from equiprog.evaluation.results import Evaluation, Predictions, threshold_probability_of
from equiprog.evaluation.sample import Sample
from equiprog.evaluation.verdicts import Judgement, compare, corrected, differences, judge_targets
from equiprog.methods.registry import METHODS
from equiprog.pipeline.jobs import VerdictJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def judge(job: VerdictJob, workspace: Workspace) -> None:
    cohort = workspace.cohort(job.cohort)
    uncorrected, columns = artifacts.load(workspace.store, job.original, Evaluation)
    original = Predictions(**columns).sample(cohort, threshold_probability_of(uncorrected.choices))
    members = {group: cohort.members(group)[columns["row"]] for group in job.groups}

    def tested(key: str) -> Sample | None:
        evaluation, own = artifacts.load(workspace.store, key, Evaluation)
        predicted = {name: own[name] for name in ("score", "risk", "flagged")}
        return None if evaluation.not_applicable else replace(original, **predicted)  # type: ignore[arg-type]

    judgement, deployed, pairs = Judgement(method=job.method, model=job.model), tested(job.deployed), {}
    if deployed is None:
        artifacts.save(workspace.store, job.key, judgement, {})
        return
    if job.deployed != job.original:
        for target, key in job.targets:
            if own := deployed if key == job.deployed else tested(key):
                pairs[target] = original.take(members[target]), own.take(members[target])
        compared = [own.group for own in uncorrected.metrics if own.group != EVERYONE and own.cases[0] >= FEWEST_EVENTS]
        judgement = Judgement(
            method=job.method,
            model=job.model,
            targets=judge_targets(pairs),
            cohort=compare(EVERYONE, original, deployed),
            separable=METHODS[job.method].targeted and all(map(cohort.may_read, pairs)),
            losers=_losers(original, deployed, {group: members[group] for group in compared}),
        )
    # As in the disparity itself, a target has its own model and, unless one model serves all, others the original.
    base = deployed if all(key == job.deployed for _, key in job.targets) else original
    chance = chance_by_attribute(base, members, {target: own.flagged for target, (_, own) in pairs.items()})
    artifacts.save(workspace.store, job.key, judgement, chance)


def _losers(original: Sample, deployed: Sample, members: dict[Group, Mask]) -> list[Group]:
    found = {group: differences(original.take(rows), deployed.take(rows)) for group, rows in members.items()}
    family = {group: own["balanced_accuracy"] for group, own in found.items() if "balanced_accuracy" in own}
    return [group for group, difference in corrected(family).items() if difference.falls]
