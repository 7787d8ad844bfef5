"""The evaluate stage's figures for each site that was left out."""

from equiprog.evaluation.sites import SiteResults, score_sites
from equiprog.models.given_score import as_baseline
from equiprog.pipeline.jobs import SiteJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def evaluate_sites(job: SiteJob, workspace: Workspace) -> None:
    cohort, (evaluation, predictions) = workspace.cohort(job.cohort), workspace.evaluation(job.evaluation)
    if evaluation.given:
        probability = evaluation.threshold_probability
    else:
        # Points state no risk, but their repair does.
        probability = as_baseline(cohort, *workspace.evaluation(job.original))[1]
    cells = [] if evaluation.not_applicable else score_sites(cohort, predictions, probability)
    artifacts.save(workspace.store, job.key, SiteResults(method=evaluation.method, cells=cells), {})
