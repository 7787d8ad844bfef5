"""The explain stage: an evaluation's chosen models in, the importance of each variable out."""

from equiprog.explain.variables import Importance, measure_importance
from equiprog.models.trained import TrainedModel
from equiprog.pipeline.jobs import ExplainJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def explain(job: ExplainJob, workspace: Workspace) -> None:
    evaluation, _ = workspace.evaluation(job.evaluation)
    populations = []
    if not evaluation.not_applicable:
        predictors = (TrainedModel.load(workspace.store, choice.fit).predictor for choice in evaluation.choices)
        populations = measure_importance(workspace.cohort(job.cohort), predictors, job.populations, job.seed)
    result = Importance(method=job.method, target=job.target.name, model=job.model, populations=populations)
    artifacts.save(workspace.store, job.key, result, {})
