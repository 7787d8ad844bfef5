"""Choosing a threshold, an epoch and a unit count, from validation rows alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from equiprog.arrays import Floats, Mask
from equiprog.data.partition import Validation
from equiprog.errors import InputError
from equiprog.evaluation.calibration import Calibrator, calibrate
from equiprog.evaluation.metrics import Confusion, Tally, pr_area, tally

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
    return _threshold(tally(risks, validation.outcome, validation.weight), rule)


def _threshold(risks: Tally, rule: ThresholdRule) -> float:
    if rule.risk is not None:
        return rule.risk
    # What is flagged when the threshold is each risk in turn.
    caught, alarms = risks.events[::-1].cumsum()[::-1], risks.non_events[::-1].cumsum()[::-1]
    events, non_events = float(caught[0]), float(alarms[0])
    if rule.recall is not None:
        return float(risks.values[caught / events >= rule.recall - TOLERANCE][-1])
    if rule.flag_rate is not None:
        return float(risks.values[np.abs((caught + alarms) / (events + non_events) - rule.flag_rate).argmin()])
    prevalence = events / (events + non_events)
    grid = GRID * (20 * prevalence) if prevalence < RARE and rule.grid is None else GRID
    first_flagged = np.searchsorted(risks.values, grid - TOLERANCE)
    flagged = zip(
        np.append(caught, 0)[first_flagged].tolist(),
        np.append(alarms, 0)[first_flagged].tolist(),
        strict=True,
    )
    tables = [Confusion(non_events - fp, fp, events - tp, tp) for tp, fp in flagged]
    best = _ranked([table.f1() for table in tables])[:SHORTLIST]
    return float(grid[best[_ranked([tables[step].balanced_accuracy() for step in best])[0]]])


def validation_metrics(validation: Validation, scores: Floats, decision: Decision, target: Mask) -> ValidationMetrics:
    """`target` marks the target's members among the validation rows."""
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
