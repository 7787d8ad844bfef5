"""The preprocess service: the user's data in, the cohort out."""

from equiprog.data.cohort.build import cohort_from
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.guards import refuse_unsound
from equiprog.data.cohort.leaks import Suspect
from equiprog.data.readers.registry import read
from equiprog.data.settings import CohortSettings
from equiprog.errors import InputError
from equiprog.pipeline.jobs import PreprocessJob, source_key
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def preprocess(job: PreprocessJob, workspace: Workspace) -> None:
    cohort = read_cohort(workspace.store.get(source_key(job.checksum)), job.settings)
    artifacts.save(workspace.store, job.key, cohort.manifest, cohort.arrays())


def read_cohort(content: bytes, settings: CohortSettings) -> Cohort:
    return read_with_doubts(content, settings)[0]


def read_with_doubts(content: bytes, settings: CohortSettings) -> tuple[Cohort, list[Suspect]]:
    try:
        reading = read(content, settings)
        cohort = cohort_from(reading, settings)
        return cohort, refuse_unsound(cohort, reading, settings)
    except InputError as error:
        raise InputError(f"{settings.data.title}: {error}") from None
