"""Teaching many courses at once."""

import gc
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from equiprog.models.base import Epoch
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.gpu.lstm import StackedLSTMs
from equiprog.models.gpu.mlp import StackedMLPs
from equiprog.models.gpu.replay import own_stream

STACKS: dict[str, type[StackedMLPs | StackedLSTMs]] = {"mlp": StackedMLPs, "lstm": StackedLSTMs}
# Torch's allocator has an error of its own. CUDA, as in building a graph, and cuBLAS have only their words.
LACK_OF_MEMORY = "out of memory", "CUBLAS_STATUS_ALLOC_FAILED"


def train_together(runs: Sequence[TrainingRun[EpochCallback]], device: str, finish: Callable[[int], None]) -> None:
    """The courses share a cohort and their models' `shape`. `finish` hears each one's position as soon as it ends.

    Raises MemoryError where they do not fit the device. Either way its memory, cohort and all, is given back.
    """
    # A failed job's graphs may linger in a cycle. Freed later, they would break a recording, or free the cuBLAS
    # workspace that the new graphs use.
    gc.collect()
    fitted = False
    try:
        with own_stream(torch.device(device)):
            _teach(runs, torch.device(device), finish)
        fitted = True
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in LACK_OF_MEMORY)):
            raise
    # Out here, since the error's traceback holds the tensors.
    gc.collect()
    torch.cuda.empty_cache()
    if not fitted:
        raise MemoryError(f"{len(runs)} models do not fit in the device's memory.")


def _teach(runs: Sequence[TrainingRun[EpochCallback]], device: torch.device, finish: Callable[[int], None]) -> None:
    stack = STACKS[runs[0].model.kind](runs, device)
    left = np.array([run.model.epochs for run in runs])  # type: ignore[attr-defined]
    stack.train(stack.draw(left > 0))
    while left.any():
        # The device trains the next epoch while the judges hear this one, and while the one after is drawn.
        coming = stack.draw(left > 1)
        scores, weights = stack.scores(), stack.weights()
        stack.train(coming)
        for model in np.flatnonzero(left).tolist():
            goes_on = runs[model].callback.on_epoch_end(Epoch(scores[model], partial(stack.predictor, weights, model)))
            left[model] = left[model] - 1 if goes_on else 0
            if not left[model]:
                finish(model)
