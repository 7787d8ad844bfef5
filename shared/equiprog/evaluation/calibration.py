"""Isotonic regression from score to risk."""

from dataclasses import dataclass

import numpy as np

from equiprog.arrays import Floats
from equiprog.data.partition import Validation
from equiprog.evaluation.tally import Tally, tally
from equiprog.kernels.compiler import compiled


@dataclass(frozen=True)
class Calibrator:
    """Linear between its points, and constant outside them."""

    scores: Floats
    risks: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self.scores, self.risks))


def calibrate(validation: Validation, scores: Floats) -> tuple[Calibrator, Tally]:
    """The calibrator, and the validation rows summed by the risks that it gives them."""
    ends, events, non_events = _pool_violators(*tally(scores, validation.outcome, validation.weight))
    risks = events / (events + non_events)
    return Calibrator(ends.ravel(), risks.repeat(2)), Tally(risks, events, non_events)


@compiled
def _pool_violators(scores: Floats, events: Floats, non_events: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge neighbours, in place, until the event rate strictly rises from each pool to the next."""
    ends = np.empty((scores.size, 2))
    top = -1
    for position in range(scores.size):
        top += 1
        ends[top, 0] = scores[position]
        events[top], non_events[top] = events[position], non_events[position]
        while top and events[top - 1] * non_events[top] >= events[top] * non_events[top - 1]:
            top -= 1
            events[top] += events[top + 1]
            non_events[top] += non_events[top + 1]
        ends[top, 1] = scores[position]
    return ends[: top + 1].copy(), events[: top + 1], non_events[: top + 1]
