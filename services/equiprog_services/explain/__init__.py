"""The explain service: an evaluation's chosen models in, the importance of each variable out."""

from equiprog.importance.result import Importance
from equiprog.importance.variables import measure_importance
from equiprog.jobs import ExplainJob
from equiprog.models.fitting import load_fit
from equiprog.scoring.evaluation import Evaluation
from equiprog.store import artifacts
from equiprog_services.workspace import Workspace


def explain(job: ExplainJob, workspace: Workspace) -> None:
    evaluation, _ = artifacts.load(workspace.store, job.evaluation, Evaluation)
    populations = []
    if not evaluation.not_applicable:
        predictors = (load_fit(workspace.store, choice.fit).predictor for choice in evaluation.choices)
        populations = measure_importance(workspace.cohort(job.cohort), predictors, job.populations, job.seed)
    result = Importance(method=job.method, target=job.target.name, model=job.model, populations=populations)
    artifacts.save(workspace.store, job.key, result, {})
