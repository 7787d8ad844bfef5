"""The original model with a threshold, or a calibration too, from a group's own validation rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from equiprog.arrays import Floats
from equiprog.data.partition import Validation
from equiprog.methods.base import PostProcessor

if TYPE_CHECKING:
    from equiprog.evaluation.selection import Decision
    from equiprog.evaluation.threshold_rule import ThresholdRule


class GroupThreshold(PostProcessor):
    title = "Group threshold"
    description = "The original model, with a threshold chosen on the group's own validation rows."
    risks_of = "original"

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: ThresholdRule) -> Decision:
        return original.with_threshold_for(group, scores, rule)


class GroupCalibration(PostProcessor):
    title = "Group calibration"
    description = "The original model, calibrated and given a threshold on the group's own validation rows."

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: ThresholdRule) -> Decision:
        from equiprog.evaluation.selection import decide

        return decide(group, scores, rule)
