"""The report job: evaluations in, the files of the results folder out."""

import numpy as np

from equiprog.jobs import ReportJob
from equiprog.report.files import ReportManifest
from equiprog.report.findings import Findings
from equiprog.report.render import render_files
from equiprog.report.summary import summary_lines
from equiprog.scoring.evaluation import Evaluation, Predictions
from equiprog.store import artifacts
from equiprog_services.workspace import Workspace


def assemble(job: ReportJob, workspace: Workspace) -> None:
    stored = [artifacts.load(workspace.store, key, Evaluation) for key in job.evaluations]
    evaluations = [evaluation for evaluation, _ in stored]
    shareable, private = (
        Findings(job.study, workspace.cohort(job.cohort), job.targets, evaluations, shareable)
        for shareable in (True, False)
    )
    files = render_files(shareable, private, [Predictions(**arrays) for _, arrays in stored], job.checksum)
    manifest = ReportManifest(summary=summary_lines(shareable), study=shareable.resolved_study())
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
    artifacts.save(workspace.store, job.key, manifest, arrays)
