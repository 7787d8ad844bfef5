"""The evaluate stage for given scores, which need no model."""

from itertools import combinations

from equiprog.evaluation.intervals import paired_changes
from equiprog.evaluation.results import Evaluation, ScorePair, ScorePairs, score_groups
from equiprog.evaluation.sample import measure
from equiprog.pipeline.jobs import CompareJob, ScoreJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def evaluate_score(job: ScoreJob, workspace: Workspace) -> None:
    cohort = workspace.cohort(job.cohort)
    predictions, given = job.score.evaluate(cohort, job.method)
    evaluation = Evaluation(method=job.method, target="", given=given)
    first = workspace.evaluation(job.original)[0] if job.original else evaluation
    metrics = score_groups(cohort, predictions, job.groups, first.threshold_probability)
    workspace.save_evaluation(job.key, evaluation.model_copy(update={"metrics": metrics}), predictions)


def compare_scores(job: CompareJob, workspace: Workspace) -> None:
    cohort, tested = workspace.cohort(job.cohort), list(map(workspace.evaluation, job.evaluations))
    probability = tested[0][0].threshold_probability
    samples = {evaluation.method: predictions.sample(cohort, probability) for evaluation, predictions in tested}
    pairs = [ScorePair(*names, []) for names in combinations(samples, 2)]
    for group in job.groups:
        replicates = {name: measure(sample.take(cohort.members(group)))[0] for name, sample in samples.items()}
        for pair in pairs:
            pair.by_group.append((group, paired_changes(replicates[pair.first], replicates[pair.second])))
    artifacts.save(workspace.store, job.key, ScorePairs(pairs=pairs), {})
