"""The original model with a threshold, or a calibration too, from a group's own validation rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from equiprog.arrays import Floats
from equiprog.corrections.base import Redecision
from equiprog.partition import Validation

if TYPE_CHECKING:
    from equiprog.scoring.selection import Decision
    from equiprog.study import ThresholdRule


class GroupThreshold(Redecision):
    title = "Group threshold"

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: ThresholdRule) -> Decision:
        return original.with_threshold_for(group, scores, rule)


class GroupCalibration(Redecision):
    title = "Group calibration"

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: ThresholdRule) -> Decision:
        from equiprog.scoring.selection import decide

        return decide(group, scores, rule)
