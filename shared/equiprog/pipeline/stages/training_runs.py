"""From an experiment to what a trainer is given."""

from equiprog.errors import NotApplicable
from equiprog.methods.registry import METHODS
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.trained import save_refusal
from equiprog.pipeline.jobs import Experiment
from equiprog.pipeline.workspace import Workspace


def training_run(experiment: Experiment, workspace: Workspace) -> TrainingRun[EpochCallback] | None:
    """None where nothing is left to train: its result is stored, or its method refuses and that is now stored."""
    if workspace.store.has(experiment.key):
        return None
    fold = workspace.fold(experiment.cohort, experiment.fold, experiment.seed)
    neighbours = {search: workspace.neighbours(key) for search, key in experiment.neighbours}
    try:
        return METHODS[experiment.method].training_run(fold, experiment, neighbours)
    except NotApplicable as refusal:
        save_refusal(workspace.store, experiment.key, refusal)
        return None
