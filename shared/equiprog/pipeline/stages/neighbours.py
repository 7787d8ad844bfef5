"""The neighbour search that a fold's experiments share."""

import numpy as np

from equiprog.methods.neighbours.search import search
from equiprog.pipeline.jobs import NeighbourJob
from equiprog.pipeline.workspace import Workspace
from equiprog.store import artifacts


def find_neighbours(job: NeighbourJob, workspace: Workspace) -> None:
    cohort = workspace.cohort(job.cohort)
    training = cohort.training(job.fold)
    own = training.take(np.flatnonzero(cohort.members(job.target)[training.rows]))
    found = search(job.search, workspace.inputs(job.cohort, job.fold), own)
    artifacts.save(workspace.store, job.key, artifacts.Manifest(), vars(found))
