"""The report job: evaluations and explanations in, the files of the results folder out."""

import numpy as np

from equiprog.importance.result import Importance
from equiprog.jobs import ReportJob
from equiprog.report.files import JOB, ReportManifest
from equiprog.report.findings import Findings, Outcomes
from equiprog.report.render import render_files
from equiprog.report.summary import summary_lines
from equiprog.report.tables import PredictionsFile
from equiprog.scoring.evaluation import Evaluation, Predictions
from equiprog.scoring.verdicts import Judgement
from equiprog.store import artifacts
from equiprog_services.workspace import Workspace


def assemble(job: ReportJob, workspace: Workspace) -> None:
    outcomes, predictions = gather(job, workspace)
    shareable, private = Findings(outcomes, shareable=True), Findings(outcomes, shareable=False)
    files = render_files(shareable, private, predictions, job.checksum) | {JOB: job.model_dump_json().encode()}
    manifest = ReportManifest(summary=summary_lines(shareable), study=shareable.resolved_study())
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
    artifacts.save(workspace.store, job.key, manifest, arrays)


def gather(job: ReportJob, workspace: Workspace) -> tuple[Outcomes, bytes]:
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
    return Outcomes(job.study, cohort, job.targets, evaluations, explanations, judgements, chance), file.finish()
