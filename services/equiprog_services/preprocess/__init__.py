"""The preprocess service: the user's file in, the cohort out."""

from equiprog.cohort.build import build_cohort
from equiprog.errors import InputError
from equiprog.jobs import PreprocessJob, source_key
from equiprog.readers.table import read_table
from equiprog.store import artifacts
from equiprog_services.workspace import Workspace


def preprocess(job: PreprocessJob, workspace: Workspace) -> None:
    store, source = workspace.store, job.settings.data
    try:
        cohort = build_cohort(read_table(store.get(source_key(job.checksum)), source), job.settings)
    except InputError as error:
        raise InputError(f"{source.path.name}: {error}") from None
    artifacts.save(store, job.key, cohort.manifest, cohort.arrays())
