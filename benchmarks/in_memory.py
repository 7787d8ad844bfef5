"""One method's work in a study, without the other methods, the metrics or the report."""

from dataclasses import replace

from equiprog.config.study import Study
from equiprog.data.cohort.cohort import Cohort
from equiprog.evaluation.results import Predictions
from equiprog.pipeline.handlers import handle
from equiprog.pipeline.jobs import EvaluateJob, PreprocessJob, TrainJob
from equiprog.pipeline.plan import plan_study
from equiprog.pipeline.stages.evaluate import fit_folds
from equiprog.pipeline.workspace import MemoryWorkspace


def held_out_predictions(method: str, study: Study, cohort: Cohort) -> Predictions:
    """From encoding the features to the test rows' risks, for a method that has one model for everyone."""
    cohort = replace(cohort)  # without the encoders that an earlier call fitted
    plan = plan_study(study, PreprocessJob(checksum="0" * 64, settings=study.cohort_settings()), cohort)
    job = next(step for step in plan.steps if isinstance(step, EvaluateJob) and step.method == method)
    workspace, keys = MemoryWorkspace(cohort), {key for models in job.folds for key in models.keys}
    handle(TrainJob(experiments=tuple(model for model in plan.experiments if model.key in keys)), workspace)
    return Predictions.on_test_rows(cohort, [fit.model for fit in fit_folds(job, workspace)])
