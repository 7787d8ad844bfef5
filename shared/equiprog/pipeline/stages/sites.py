"""The evaluate stage's figures for each site that was left out."""

from equiprog.evaluation.sites import SiteResults, score_sites
from equiprog.pipeline.jobs import SiteJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def evaluate_sites(job: SiteJob, workspace: Workspace) -> None:
    cohort, (evaluation, predictions) = workspace.cohort(job.cohort), workspace.evaluation(job.evaluation)
    probability = workspace.evaluation(job.original)[0].threshold_probability
    cells = [] if evaluation.not_applicable else score_sites(cohort, predictions, probability)
    artifacts.save(workspace.store, job.key, SiteResults(method=evaluation.method, cells=cells), {})
