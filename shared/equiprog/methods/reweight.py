"""Weights in the loss, in place of copies. They multiply any that the rows have already."""

from dataclasses import replace

import numpy as np

from equiprog.data.partition import Training
from equiprog.methods.correction import Correction, Task


class Reweight(Correction):
    """Each class carries half of the whole weight."""

    title = "Reweighting"
    description = "Weights the rows so that events and non-events count as much in all."
    section = "reweighting"
    explained = True

    def apply(self, task: Task) -> Training:
        outcome, weight = task.training.outcome, task.training.weight
        of_class = np.where(outcome, weight[outcome].sum(), weight[~outcome].sum())
        return replace(task.training, weight=weight * weight.sum() / (2 * of_class))


class DpReweight(Correction):
    title = "DP by weights"
    description = "As DP, with more weight on the target's events instead of copies."
    section = "reweighting"
    explained = True
    targeted = True

    def apply(self, task: Task) -> Training:
        weight = task.training.weight.copy()
        weight[task.events] *= task.units
        return replace(task.training, weight=weight)

    def size(self, rows: int, events: int, units: int) -> int:
        return rows
