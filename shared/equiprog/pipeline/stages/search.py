"""The evaluate stage's search for groups that nobody named."""

from equiprog.evaluation.search.predictions import search_predictions
from equiprog.pipeline.jobs import SearchJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def search(job: SearchJob, workspace: Workspace) -> None:
    cohort, (evaluation, predictions) = workspace.cohort(job.cohort), workspace.evaluation(job.evaluation)
    found = search_predictions(cohort, evaluation, predictions, job.columns, job.seed, job.min_cell)
    artifacts.save(workspace.store, job.key, found, {})
