"""The report job: evaluations and explanations in, the files of the results folder out."""

import numpy as np

from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.results import Evaluation, Predictions
from equiprog.evaluation.verdicts import Judgement
from equiprog.explain.result import Importance
from equiprog.pipeline.jobs import ReportJob
from equiprog.pipeline.workspace import Workspace
from equiprog.report.files import JOB, ReportManifest
from equiprog.report.render import render_files
from equiprog.report.summary import summary_lines
from equiprog.report.tables import PredictionsFile
from equiprog.results import StudyResults
from equiprog.store import artifacts


def assemble(job: ReportJob, workspace: Workspace) -> None:
    outcomes, predictions = gather(job, workspace)
    shareable, private = DisclosedResults(outcomes, shareable=True), DisclosedResults(outcomes, shareable=False)
    files = render_files(shareable, private, predictions, job.checksum) | {JOB: job.model_dump_json().encode()}
    manifest = ReportManifest(summary=summary_lines(shareable), study=shareable.resolved_study())
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
    artifacts.save(workspace.store, job.key, manifest, arrays)


def gather(job: ReportJob, workspace: Workspace) -> tuple[StudyResults, bytes]:
    """What the study found, and its predictions as Parquet. The first evaluation is the first model's original."""
    cohort, evaluations = workspace.cohort(job.cohort), []
    file = PredictionsFile(cohort, Predictions(**artifacts.load(workspace.store, job.evaluations[0], Evaluation)[1]))
    for key in job.evaluations:
        own, arrays = artifacts.load(workspace.store, key, Evaluation)
        evaluations.append(own)
        if len(arrays["row"]):  # none where the method is not applicable, or has no one flag for each row
            file.add(own, Predictions(**arrays))
    explanations = [artifacts.load(workspace.store, key, Importance)[0] for key in job.explanations]
    judged = [artifacts.load(workspace.store, key, Judgement) for key in job.judgements]
    judgements, chance = [own for own, _ in judged], {(own.model, own.method): arrays for own, arrays in judged}
    return StudyResults(job.study, cohort, job.targets, evaluations, explanations, judgements, chance), file.finish()
