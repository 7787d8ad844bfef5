"""Group DRO (Sagawa et al. 2020): after each epoch, more weight for the groups with the highest loss."""

from dataclasses import replace

import numpy as np

from equiprog.arrays import Floats
from equiprog.data.partition import Training
from equiprog.methods.correction import Correction, Task
from equiprog.models.callbacks import Reweighting, log_losses

# The paper takes a small step after each batch. This one is for a whole epoch.
STEP_SIZE = 1.0


class GroupDro(Correction):
    """As in the paper, a group is an attribute's label with one outcome, such as the women who died.

    Each attribute has its own shares of the whole weight, and a row gets the mean of what they give it.
    """

    title = "Group DRO"
    description = "After each epoch, gives more weight to the groups' events or non-events that have the highest loss."
    reweights_epochs = True

    def apply(self, task: Task) -> Training:
        return replace(task.training, weight=task.training.weight.copy())

    def reweighting(self, task: Task) -> Reweighting:
        assert task.groups is not None
        outcome, weight = task.training.outcome, task.training.weight
        groups = [np.unique(2 * codes.astype(int) + outcome, return_inverse=True)[1] for codes in task.groups.codes]
        sizes = [np.bincount(group, weight) for group in groups]
        # Starting from each group's own share makes the first epoch an ordinary one.
        shares = [size / size.sum() for size in sizes]

        def weights_after(scores: Floats) -> Floats:
            losses, factors = weight * log_losses(outcome, scores), []
            for group, size, share in zip(groups, sizes, shares, strict=True):
                share *= np.exp(STEP_SIZE * np.bincount(group, losses) / size)
                share /= share.sum()
                factors.append((share * size.sum() / size)[group])
            return np.asarray(weight * np.mean(factors, axis=0))

        return weights_after
