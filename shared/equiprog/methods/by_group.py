"""The original model with a threshold, or a calibration too, from a group's own validation rows."""

from equiprog.arrays import Floats
from equiprog.data.partition import Validation
from equiprog.evaluation.selection import Decision, decide
from equiprog.evaluation.threshold_rule import DecisionRule
from equiprog.methods.base import ORIGINAL, Complexity
from equiprog.methods.post_processor import PostProcessor
from equiprog.methods.repairs.original import chosen_risk, round_cut, with_cut
from equiprog.models.formula import Formula


class GroupThreshold(PostProcessor):
    title = "Group threshold"
    description = "The original model, with a threshold of the group's own."
    risks_of = ORIGINAL
    complexity = Complexity.THRESHOLDS

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: DecisionRule) -> Decision:
        return original.with_threshold_for(group, scores, rule)

    def adjust(
        self, group: Validation, scores: Floats, original: Formula, rule: DecisionRule, risk: float | None
    ) -> Formula:
        """A stated threshold is kept as a risk: the group is flagged from the score at which it truly has that risk."""
        if risk is None:
            return with_cut(original, round_cut(original.score, group, scores, rule))
        return with_cut(original, original.refitted(group, scores).score_at(risk))


class GroupCalibration(PostProcessor):
    title = "Group calibration"
    description = "The original model, with a calibration and a threshold of the group's own."

    def decide(self, group: Validation, scores: Floats, original: Decision, rule: DecisionRule) -> Decision:
        return decide(group, scores, rule)

    def adjust(
        self, group: Validation, scores: Floats, original: Formula, rule: DecisionRule, risk: float | None
    ) -> Formula:
        formula = original.refitted(group, scores)
        threshold = chosen_risk(group, formula.risks(scores), rule) if risk is None else risk
        return formula.model_copy(update={"threshold": threshold, "cut": None})
