"""A fitted fold: all that a method learnt from one fold. Tests, exports and the estimator all predict through it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.groups import Group, Membership
from equiprog.evaluation.selection import TOLERANCE, Decision


class Prediction(NamedTuple):
    score: Floats  # the model's output, before calibration
    risk: Floats
    flagged: Mask


class Scorer(Protocol):
    def scores(self, inputs: Any) -> Floats: ...


class FittedFold(ABC):
    @abstractmethod
    def predict(self, inputs: Any, groups: Membership) -> Prediction:
        """`inputs` and `groups` describe the same rows, and each has `take(rows)`."""


@dataclass(frozen=True)
class CalibratedModel(FittedFold):
    predictor: Scorer
    decision: Decision

    def predict(self, inputs: Any, groups: Membership) -> Prediction:
        scores = self.predictor.scores(inputs)
        return Prediction(scores, *self.decision(scores))


def flag_by_group(risks: Floats, threshold: float, lowered: Sequence[tuple[Group, float]], groups: Membership) -> Mask:
    """A row in several of the `lowered` groups takes the lowest threshold."""
    flagged = risks >= threshold - TOLERANCE
    for group, lower in lowered:
        flagged |= groups.members(group) & (risks >= lower - TOLERANCE)
    return flagged


@dataclass(frozen=True)
class RoutedModel(FittedFold):
    """A row gets the model of the first group that it is in. Some group must be everyone."""

    routes: Sequence[tuple[Group, FittedFold]]

    def route(self, groups: Membership) -> Integers:
        return np.asarray(np.argmax([groups.members(group) for group, _ in self.routes], axis=0))

    def predict(self, inputs: Any, groups: Membership) -> Prediction:
        route = self.route(groups)
        routed = Prediction(np.empty(len(route)), np.empty(len(route)), np.empty(len(route), np.bool_))
        for position, (_, model) in enumerate(self.routes):
            rows = np.flatnonzero(route == position)
            if len(rows) == len(route) > 0:
                return model.predict(inputs, groups)
            if len(rows):
                for column, values in zip(routed, model.predict(inputs.take(rows), groups.take(rows)), strict=True):
                    column[rows] = values
        return routed
