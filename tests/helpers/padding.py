"""The stacked trainer's batches of stays that are alike in length."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from equiprog.data.inputs.passes import Passes


def with_packed_batches(run):
    """The same run, for which the CPU's kernel draws the stacked trainer's batches."""
    passes, random = Passes.over(run.data.inputs.series, run.data.training.rows), run.data.random
    packing = SimpleNamespace(
        integers=random.integers, permutation=lambda count: passes.packed(random.permutation(count), run.model.batch)
    )
    return replace(run, data=replace(run.data, random=packing))


def hours_run_per_true_hour(runs):
    """Over one epoch: every hour of every place in every step, against the hours of the stays."""
    stack, run = runs[0].model.stacked_trainer()(runs, torch.device("cpu")), []
    stack._take_steps = lambda items, seeds, hours: run.append(items.numel() * hours)
    stack.train(stack.draw(np.ones(len(runs), bool)))
    return sum(run) / sum(Passes.over(run.data.inputs.series, run.data.training.rows).hours.sum() for run in runs)
