"""Choosing a threshold, an epoch and a unit count, from validation rows alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from equiprog.arrays import Floats, Integers, Mask
from equiprog.data.partition import Validation
from equiprog.errors import InputError
from equiprog.evaluation.calibration import Calibrator, calibrate
from equiprog.evaluation.metrics import Confusion, Tally, pr_area, tally
from equiprog.kernels.compiler import compiled_sums

if TYPE_CHECKING:  # Training needs no library but numpy and numba.
    from equiprog.evaluation.threshold_rule import DecisionRule, ThresholdRule

SHORTLIST = 3
GRID = np.arange(21) / 20
RARE = 0.05
# A risk of 3/20 must reach the threshold 0.15, however the two were rounded.
TOLERANCE = 1e-9


class ValidationMetrics(NamedTuple):
    """What the rule ranks a candidate by, on the target's validation rows."""

    threshold: float
    balanced_accuracy: float | None
    pr_c1: float | None


@dataclass(frozen=True)
class Decision:
    """How a model's scores become risks and flags."""

    calibrator: Calibrator
    threshold: float

    def __call__(self, scores: Floats) -> tuple[Floats, Mask]:
        risks = self.calibrator(scores)
        return risks, risks >= self.threshold - TOLERANCE

    def with_threshold_for(self, validation: Validation, scores: Floats, rule: ThresholdRule) -> Decision:
        """The same risks, with the threshold that these rows would choose."""
        return Decision(self.calibrator, choose_threshold(validation, self.calibrator(scores), rule))


def decide(validation: Validation, scores: Floats, rule: DecisionRule) -> Decision:
    if validation.outcome.all() or not validation.outcome.any():
        kind = "non-events" if validation.outcome.any() else "events"
        raise InputError(f"No threshold can be chosen, because validation has no {kind}. Use fewer folds.")
    calibrator, risks = calibrate(validation, scores, rule.calibration)
    return Decision(calibrator, _threshold(risks, rule))


def choose_threshold(validation: Validation, risks: Floats, rule: ThresholdRule) -> float:
    """For risks that need no calibration."""
    return _threshold(Tally.by_row(risks, validation.outcome, validation.weight), rule)


def _threshold(risks: Tally, rule: ThresholdRule) -> float:
    """The risks may come in any order."""
    if rule.risk is not None:
        return rule.risk
    if rule.recall is None and rule.flag_rate is None:
        return _threshold_on_grid(risks, rule)
    values, events, non_events = risks.merged()
    # What is flagged when the threshold is each risk in turn.
    caught, flagged = events[::-1].cumsum()[::-1], (events + non_events)[::-1].cumsum()[::-1]
    if rule.recall is not None:
        return float(values[caught / caught[0] >= rule.recall - TOLERANCE][-1])
    return float(values[np.abs(flagged / flagged[0] - rule.flag_rate).argmin()])


def _threshold_on_grid(risks: Tally, rule: ThresholdRule) -> float:
    """The paper's rule: of the three with the best F1, the one with the best balanced accuracy."""
    events = risks.events.sum()
    prevalence = events / (events + risks.non_events.sum())
    grid = GRID * (20 * prevalence) if prevalence < RARE and rule.grid is None else GRID
    tp, fp = _flagged_from(grid - TOLERANCE, *risks)
    # The first threshold flags every row.
    tables = Confusion(fp[0] - fp, fp, tp[0] - tp, tp)
    best = np.argsort(-tables.f1(), kind="stable")[:SHORTLIST]
    return float(grid[best[tables.balanced_accuracy()[best].argmax()]])


@compiled_sums
def _flagged_from(thresholds: Floats, risks: Floats, events: Floats, non_events: Floats) -> tuple[Floats, Floats]:
    """The true and the false positives at each threshold. With so few thresholds, this is faster than sorting."""
    tp, fp = np.empty(thresholds.size), np.empty(thresholds.size)
    for step in range(thresholds.size):
        threshold, caught, alarms = thresholds[step], 0.0, 0.0
        for row in range(risks.size):
            flagged = 1.0 if risks[row] >= threshold else 0.0
            caught, alarms = caught + flagged * events[row], alarms + flagged * non_events[row]
        tp[step], fp[step] = caught, alarms
    return tp, fp


def validation_metrics(
    validation: Validation, scores: Floats, decision: Decision, target: Mask | Integers
) -> ValidationMetrics:
    """`target` picks the target's members among the validation rows."""
    outcome, weight = validation.outcome[target], validation.weight[target]
    risks, flagged = decision(scores[target])
    balanced_accuracy = Confusion.of(outcome, flagged, weight).balanced_accuracy()
    return ValidationMetrics(decision.threshold, balanced_accuracy, pr_area(tally(risks, outcome, weight)))


def _ranked(values: Sequence[float | None]) -> list[int]:
    """Positions from the highest value down, the earlier first at a tie. A null takes no part."""
    defined = {position: value for position, value in enumerate(values) if value is not None}
    return sorted(defined, key=defined.__getitem__, reverse=True)


def shortlist(candidates: Sequence[ValidationMetrics]) -> list[int]:
    return _ranked([candidate.balanced_accuracy for candidate in candidates])[:SHORTLIST]


def choose(candidates: Sequence[ValidationMetrics]) -> int:
    """The paper's rule: of the three with the best balanced accuracy, the one with the best PR area."""
    best = shortlist(candidates)
    return best[_ranked([candidates[position].pr_c1 for position in best])[0]]
