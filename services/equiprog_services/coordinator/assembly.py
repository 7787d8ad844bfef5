"""The report job: evaluations and explanations in, the files of the results folder out."""

import numpy as np

from equiprog.cohort.groups import EVERYONE, ROUTED
from equiprog.importance.result import Importance
from equiprog.jobs import ReportJob
from equiprog.report.files import ReportManifest
from equiprog.report.findings import Findings, Outcomes
from equiprog.report.paired import Baseline
from equiprog.report.render import render_files
from equiprog.report.summary import summary_lines
from equiprog.report.tables import PredictionsFile
from equiprog.scoring.evaluation import Evaluation, Predictions
from equiprog.store import artifacts
from equiprog_services.workspace import Workspace


def assemble(job: ReportJob, workspace: Workspace) -> None:
    outcomes, predictions = gather(job, workspace)
    shareable, private = Findings(outcomes, shareable=True), Findings(outcomes, shareable=False)
    files = render_files(shareable, private, predictions, job.checksum)
    manifest = ReportManifest(summary=summary_lines(shareable), study=shareable.resolved_study())
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
    artifacts.save(workspace.store, job.key, manifest, arrays)


def gather(job: ReportJob, workspace: Workspace) -> tuple[Outcomes, bytes]:
    """What the study found, and its predictions as Parquet. The first evaluation is the first model's original."""
    cohort, groups = workspace.cohort(job.cohort), (EVERYONE, *job.targets)
    first, arrays = artifacts.load(workspace.store, job.evaluations[0], Evaluation)
    file, baseline = PredictionsFile(cohort, Predictions(**arrays)), Baseline(cohort, Predictions(**arrays), groups)
    evaluations, change_errors = [], {}
    for key in job.evaluations:
        own, arrays = artifacts.load(workspace.store, key, Evaluation)
        evaluations.append(own)
        predictions = Predictions(**arrays)
        if not len(predictions.row):  # the method is not applicable, or has no one flag for each row
            continue
        file.add(own, predictions)
        if own.model == first.model:
            served = [group for group in groups if own.target in ("", group.name or ROUTED)]
            errors = {group: baseline.change_errors(predictions, group) for group in served}
            change_errors[own.model, own.method, own.target] = errors
    explanations = [artifacts.load(workspace.store, key, Importance)[0] for key in job.explanations]
    return Outcomes(job.study, cohort, job.targets, evaluations, explanations, change_errors), file.finish()
