"""Making a finished results folder small: its store keeps no second copy of what the folder's files hold."""

from contextlib import suppress

from equiprog.evaluation.results import Evaluation
from equiprog.pipeline.jobs import EvaluateJob, NeighbourJob, ReportJob
from equiprog.report.files import PREDICTIONS
from equiprog.store import artifacts
from equiprog.store.directory import DirectoryStore
from equiprog.store.packing import ParquetRows

# Compressing a smaller result would save a few blocks of the disk at most.
WORTH_COMPRESSING = 2**16
# Only training reads the neighbours. Another study's evaluations and report are made again from its models.
NOT_KEPT = NeighbourJob.stored_as[0], EvaluateJob.stored_as[0], ReportJob.stored_as[0]


def compact(store: DirectoryStore, job: ReportJob) -> None:
    """Once the report's files are in the results folder."""
    needed = {job.key, *job.needs}
    for key in store.keys(job.cohort):
        if key not in needed and key.split("/")[-2] in NOT_KEPT:
            store.delete(key)
        elif store.size(key) >= WORTH_COMPRESSING and not store.is_packed(key):
            # One that is damaged is left to the run that next needs it.
            with suppress(artifacts.DamagedResult, ValueError):
                store.pack(key, files=key == job.key, rows=_rows_of(store, key) if key in job.evaluations else None)


def _rows_of(store: DirectoryStore, key: str) -> ParquetRows:
    evaluation = artifacts.load(store, key, Evaluation)[0]
    where = {"method": evaluation.method, "target": evaluation.target or None}
    where |= {"model": evaluation.model} if evaluation.model else {}
    return ParquetRows(file=PREDICTIONS, columns=("score", "risk", "flagged"), where=where)
