"""Training many networks at once."""

import gc
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from equiprog.models.base import Epoch
from equiprog.models.callbacks import EpochCallback, TrainingRun
from equiprog.models.gpu.replay import side_stream

# Torch's allocator has an error of its own. CUDA, as in building a graph, and cuBLAS give only a message.
LACK_OF_MEMORY = "out of memory", "CUBLAS_STATUS_ALLOC_FAILED"


def train_together(runs: Sequence[TrainingRun[EpochCallback]], device: str, finish: Callable[[int], None]) -> None:
    """The runs share a cohort and a `stack_shape`. `finish` is called with each one's position as soon as it ends.

    Raises MemoryError where they do not fit the device. Either way its memory, cohort and all, is given back.
    """
    # A failed job's graphs may linger in a cycle. Freed later, they would break a recording, or free the cuBLAS
    # workspace that the new graphs use.
    gc.collect()
    fitted = False
    try:
        with side_stream(torch.device(device)):
            _train(runs, torch.device(device), finish)
        fitted = True
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in LACK_OF_MEMORY)):
            raise
    # Out here, since the error's traceback holds the tensors.
    gc.collect()
    torch.cuda.empty_cache()
    if not fitted:
        raise MemoryError(f"{len(runs)} models do not fit in the device's memory.")


def _train(runs: Sequence[TrainingRun[EpochCallback]], device: torch.device, finish: Callable[[int], None]) -> None:
    stack = runs[0].model.stacked_trainer()(runs, device)
    epochs_left = stack.epochs.copy()
    stack.train(stack.draw(epochs_left > 0))
    while epochs_left.any():
        # The device trains the next epoch while the callbacks see this one, and while the one after is drawn.
        next_epoch = stack.draw(epochs_left > 1)
        scores, weights = stack.scores(), stack.weights()
        stack.train(next_epoch)
        for model in np.flatnonzero(epochs_left).tolist():
            goes_on = runs[model].callback.on_epoch_end(Epoch(scores[model], partial(stack.predictor, weights, model)))
            epochs_left[model] = epochs_left[model] - 1 if goes_on else 0
            if not epochs_left[model]:
                finish(model)
