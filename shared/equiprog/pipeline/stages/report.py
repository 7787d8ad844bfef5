"""The report job: evaluations and explanations in, the files of the results folder out."""

from dataclasses import replace
from functools import partial

import numpy as np

from equiprog.disclosure.results import DisclosedResults
from equiprog.evaluation.alerts import AlertJudge
from equiprog.evaluation.results import Predictions, ScorePairs
from equiprog.evaluation.search.results import SearchResult
from equiprog.evaluation.sites import SiteResults
from equiprog.evaluation.verdicts import Judgement
from equiprog.explain.variables import Importance
from equiprog.pipeline.deployment import recommendation_record
from equiprog.pipeline.jobs import ReportJob
from equiprog.pipeline.workspace import Workspace
from equiprog.report import sections, tables
from equiprog.report.drawing import Chart
from equiprog.report.files import FRAMES, JOB, ReportManifest
from equiprog.report.render import render_files
from equiprog.report.summary import summary_lines
from equiprog.report.tables import PredictionsFile
from equiprog.results import StudyResults
from equiprog.spreadsheets import to_parquet
from equiprog.store import artifacts, records


def assemble(job: ReportJob, workspace: Workspace) -> None:
    results, predictions = gather(job, workspace)
    shareable = DisclosedResults(results, shareable=True)
    private = shareable.private
    files = render_files(shareable, private, predictions, job.checksum) | {JOB: records.dump(job)}
    frames = {"metrics": tables.metrics, "findings": tables.findings, "verdicts": tables.verdicts}
    frames |= {"thresholds": tables.thresholds, "alerts": tables.alerts}
    files |= {FRAMES[name]: to_parquet(frame(private)) for name, frame in frames.items()}
    summary, study = summary_lines(shareable), shareable.resolved_study()
    manifest = ReportManifest(summary=summary, study=study, recommendation=shareable.advice)
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
    artifacts.save(workspace.store, job.key, manifest, arrays)


def gather(job: ReportJob, workspace: Workspace) -> tuple[StudyResults, bytes]:
    """What the study found, and its predictions as Parquet."""
    file = PredictionsFile(workspace.cohort(job.cohort), workspace.evaluation(job.evaluations[0])[1])
    return with_advice(load_results(job, workspace, file), job, workspace), file.finish()


def shareable_charts(job: ReportJob, workspace: Workspace) -> list[Chart]:
    results = with_advice(load_results(job, workspace), job, workspace)
    return list(sections.charts(DisclosedResults(results, shareable=True)))


def with_advice(results: StudyResults, job: ReportJob, workspace: Workspace) -> StudyResults:
    return results if job.study.is_audit else replace(results, advice=recommendation_record(results, job, workspace))


def _predictions(job: ReportJob, workspace: Workspace, place: int) -> Predictions:
    return workspace.evaluation(job.evaluations[place])[1]


def load_results(job: ReportJob, workspace: Workspace, file: PredictionsFile | None = None) -> StudyResults:
    evaluations, baselines, judgements, chance, stays = [], [], [], {}, {}
    cohort, alerts = workspace.cohort(job.cohort), None
    for key in job.evaluations:
        evaluation, predictions = workspace.evaluation(key)
        is_baseline = evaluation.given or key == job.evaluations[0]
        if cohort.manifest.hourly and len(predictions.row):
            alerts = alerts or AlertJudge(cohort, predictions, job.study.alerts, job.study.data.label_hours or 0)
            alerted = alerts.stays(predictions.flagged)
            evaluation = alerted.added_to(evaluation)
            if is_baseline:
                stays[evaluation.method] = alerted
        evaluations.append(evaluation)
        if is_baseline:
            baselines.append(predictions)
        if file and len(predictions.row):  # none where the method is not applicable, or has no one flag for each row
            file.add(evaluation, predictions)
    for key in job.judgements:
        judgement, permuted = artifacts.load(workspace.store, key, Judgement)
        judgements.append(judgement)
        chance[judgement.model, judgement.method] = permuted
    explanations = [artifacts.load(workspace.store, key, Importance)[0] for key in job.explanations]
    scores = [evaluation.given for evaluation in evaluations if evaluation.given and job.study.is_audit]
    pairs = [pair for key in job.comparisons for pair in artifacts.load(workspace.store, key, ScorePairs)[0].pairs]
    found = evaluations, explanations, judgements, chance, scores, pairs, baselines
    load = partial(_predictions, job, workspace)
    searched = (artifacts.load(workspace.store, key, SearchResult)[0] for key in job.searches)
    searches = {search.method: search for search in searched}
    sites = [artifacts.load(workspace.store, key, SiteResults)[0] for key in job.sites]
    return StudyResults(job.study, cohort, job.targets, *found, load, stays=stays, searches=searches, sites=sites)
