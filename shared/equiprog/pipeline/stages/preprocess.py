"""The preprocess stage: the user's data in, the cohort and its nearest neighbours out."""

import hashlib
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from equiprog.data.cohort.build import cohort_from
from equiprog.data.cohort.cohort import Cohort
from equiprog.data.cohort.guards import refuse_unsound
from equiprog.data.cohort.leaks import Suspect
from equiprog.data.cohort.listed_codes import Lists, refuse_erased_values
from equiprog.data.readers.reading import Reading
from equiprog.data.readers.registry import read
from equiprog.data.settings import CohortSettings
from equiprog.data.sources import DataSource
from equiprog.errors import RunError, errors_in
from equiprog.pipeline.jobs import NeighbourJob, PreprocessJob, source_key
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def preprocess(job: PreprocessJob, workspace: Workspace) -> None:
    save_cohort(read_cohort(_stored_source(job, workspace), job.settings), job, workspace)


def _stored_source(job: PreprocessJob, workspace: Workspace) -> bytes:
    with suppress(KeyError):
        content = workspace.store.get(source_key(job.checksum))
        if hashlib.sha256(content).hexdigest() == job.checksum:
            return content
    raise RunError(f"The store's copy of {job.settings.data.title} is damaged or missing. Submit the study again.")


def save_cohort(cohort: Cohort, job: PreprocessJob, workspace: Workspace) -> None:
    artifacts.save(workspace.store, job.key, cohort.manifest, cohort.arrays())


def read_cohort(content: bytes, settings: CohortSettings) -> Cohort:
    return read_with_doubts(content, settings)[0]


def read_with_doubts(content: bytes, settings: CohortSettings) -> tuple[Cohort, list[Suspect]]:
    def read_with(lists: Lists) -> pl.DataFrame:
        source = settings.data.model_copy(update={"missing": lists})
        return read(content, settings.model_copy(update={"data": source})).table

    with errors_in(settings.data.title):
        reading = read(content, settings)
        cohort, doubts = sound_cohort(reading, settings)
        if isinstance(settings.data, DataSource):
            features = [*cohort.manifest.number_names, *cohort.manifest.levels]
            codes = refuse_erased_values(reading.table, settings.data.missing_by_column, read_with, settings, features)
            cohort = replace(cohort, manifest=cohort.manifest.model_copy(update={"doubtful_codes": codes}))
    return cohort, doubts


def sound_cohort(reading: Reading, settings: CohortSettings) -> tuple[Cohort, list[Suspect]]:
    """With the features that are doubtful. Raises InputError where a guard stops the study."""
    cohort = cohort_from(reading, settings)
    return cohort, refuse_unsound(cohort, reading, settings)


def find_neighbours(job: NeighbourJob, workspace: Workspace) -> None:
    from equiprog.methods.neighbours.search import search  # brings Numba

    fold = workspace.fold(job.cohort, job.fold, 0)
    in_target = fold.training.take(np.flatnonzero(fold.cohort.members(job.target)[fold.training.rows]))
    artifacts.save(workspace.store, job.key, artifacts.Manifest(), vars(search(job.search, fold.inputs, in_target)))
