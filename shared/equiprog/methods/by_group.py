"""The original model with a threshold, or a calibration too, from a group's own validation rows."""

from equiprog.arrays import Floats
from equiprog.data.partition import Validation
from equiprog.evaluation.selection import Decision, decide
from equiprog.evaluation.threshold_rule import DecisionRule
from equiprog.methods.base import ORIGINAL, Complexity
from equiprog.methods.post_processor import PostProcessor


class GroupThreshold(PostProcessor):
    title = "Group threshold"
    description = "The original model, with a threshold chosen on the group's own validation rows."
    risks_of = ORIGINAL
    complexity = Complexity.THRESHOLDS

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: DecisionRule) -> Decision:
        return original.with_threshold_for(group, scores, rule)


class GroupCalibration(PostProcessor):
    title = "Group calibration"
    description = "The original model, calibrated and given a threshold on the group's own validation rows."

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: DecisionRule) -> Decision:
        return decide(group, scores, rule)
