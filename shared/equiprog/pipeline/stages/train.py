"""The train stage: experiments in, models out. It never reads a test row's outcome."""

from itertools import islice

from equiprog.errors import NotApplicable, RunError
from equiprog.methods.registry import METHODS
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.trained import TrainedModel, save_refusal, train
from equiprog.pipeline.devices import Device, log
from equiprog.pipeline.jobs import Experiment, TrainJob
from equiprog.pipeline.workspace import Workspace, bytes_of

# What a stack may hold on the host, which gives no error that could be answered: it kills the process.
STACK_BYTES = 2**31
# Of each model's weights: the first ones, the latest, and those of the epochs that may yet be chosen.
COPIES_OF_WEIGHTS = 6


def train_models(job: TrainJob, workspace: Workspace) -> None:
    waiting = list(job.experiments)
    if job.stacked and workspace.device:
        waiting = train_stacked(waiting, workspace, workspace.device)
    for experiment in waiting:
        if run := training_run(experiment, workspace):
            train(run)
            TrainedModel.of(run).save(workspace.store, experiment.key)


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


def train_stacked(experiments: list[Experiment], workspace: Workspace, device: Device) -> list[Experiment]:
    """Returns those that are left, where not even one fits the device."""
    waiting, width = {experiment.key: experiment for experiment in experiments}, len(experiments)
    while waiting and width:
        width = _train_one_stack(waiting, width, workspace, device)
    return list(waiting.values())


def _train_one_stack(waiting: dict[str, Experiment], width: int, workspace: Workspace, device: Device) -> int:
    """Takes what it stores out of `waiting`, and returns the width to try next."""
    from equiprog.models.gpu.training import train_together  # brings torch

    stack: list[tuple[str, TrainingRun[EpochCallback]]] = []
    held: dict[int, int] = {}
    for key, experiment in list(waiting.items()):
        # The first is one fold's inputs, however large, which training on a core would hold too.
        if len(stack) == width or sum(islice(held.values(), 1, None)) > STACK_BYTES:
            break
        if run := training_run(experiment, workspace):
            stack.append((key, run))
            held |= _host_bytes(run)
        else:
            del waiting[key]

    def finish(position: int) -> None:
        key, run = stack[position]
        TrainedModel.of(run, device.name).save(workspace.store, key)
        del waiting[key]

    try:
        if stack:
            train_together([run for _, run in stack], device.in_torch, finish)
    except MemoryError:
        width = len(stack) // 2
        log.warning("Out of memory on %s. Going on %s.", device.name, f"{width} at a time" if width else "on the CPU")
    except RuntimeError as error:
        # Torch's words are about kernels and shapes, never values.
        cause = str(error).partition("\n")[0]
        raise RunError(f"Training on {device.name} failed: {cause}. `--device cpu` goes on without it.") from error
    return width


def _host_bytes(run: TrainingRun[EpochCallback]) -> dict[int, int]:
    """By the id of what holds them, since the models of a fold share their inputs."""
    inputs = run.data.inputs if run.model.reads_series else run.data.inputs.table
    weights = 4 * COPIES_OF_WEIGHTS * run.model.weight_count(inputs.columns)
    return {id(inputs): bytes_of(inputs), id(run): bytes_of(run.data.training) + weights}
